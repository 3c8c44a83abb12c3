//! Tells a plugin of this interface from other files, and says what those are.

use super::description::{Description, Need};
use harnest_base::text::clip;
use std::collections::BTreeSet;
use wasmtime::component::Component;

const PACKAGE: &str = "harnest:plugin/";

/// The names that a component imports and exports.
pub struct Interface {
    /// Of harnest:plugin, as the component was built for it.
    pub version: String,
    imports: Vec<String>,
    exports: Vec<String>,
}

/// Looks only at the first bytes, so that nothing else is compiled.
pub fn check_header(bytes: &[u8]) -> Result<(), &'static str> {
    match bytes {
        [0, b'a', b's', b'm', _, _, 0, 0, ..] => Err("is a core WebAssembly module, not a component; build it for \
            the target wasm32-wasip2, or wrap it with `wasm-tools component new`"),
        [0, b'a', b's', b'm', ..] => Ok(()),
        [] => Err("is empty; build or download it again"),
        _ => Err("is not WebAssembly; name the .wasm file that the plugin's build makes"),
    }
}

impl Interface {
    pub fn of(component: &Component) -> Result<Self, String> {
        let (ty, engine) = (component.component_type(), component.engine());
        let imports = ty.imports(engine).map(|(name, _)| name.to_owned()).collect();
        let exports: Vec<String> = ty.exports(engine).map(|(name, _)| name.to_owned()).collect();
        match version_of("about", &exports) {
            Some(version) if version.starts_with("1.") => Ok(Self { version: version.into(), imports, exports }),
            Some(version) => Err(format!(
                "was built for harnest:plugin@{version}, and this harnest speaks 1.1.0; rebuild it with this \
                 release's WIT, or upgrade harnest"
            )),
            None => Err(format!(
                "is a component, but not a harnest plugin: it exports [{}]; build it for one of the worlds of \
                 harnest:plugin@1.1.0",
                clip(&exports.join(", "), 500)
            )),
        }
    }

    /// The capabilities whose interfaces it imports.
    pub fn capabilities(&self) -> Vec<Need> {
        Need::ALL.into_iter().filter(|need| version_of(&need.to_string(), &self.imports).is_some()).collect()
    }

    /// Whether the component can be what it says that it is.
    pub fn check(&self, descriptions: &[Description]) -> Result<(), String> {
        let mut names = BTreeSet::new();
        for Description { name, kind, needs, .. } in descriptions {
            if !harnest_base::text::is_plain_name(name) {
                return Err(format!(
                    "the plugin name `{}` must be 1 to 64 letters, digits, `-` or `_`",
                    clip(name, 80)
                ));
            }
            if !names.insert(name) {
                return Err(format!("it describes two plugins named `{name}`; rename one"));
            }
            if version_of(&format!("{kind}-api"), &self.exports).is_none() {
                return Err(format!(
                    "`{name}` has the kind `{kind}`, but the component was not built for that world; change the one or \
                     the other"
                ));
            }
            if let Some(need) = needs.iter().find(|need| !kind.may_need().contains(need)) {
                return Err(format!("`{name}` declares that it needs `{need}`, which no {kind} may have"));
            }
        }
        if names.is_empty() { Err("its `describe` lists no plugin".into()) } else { Ok(()) }
    }
}

fn version_of<'a>(interface: &str, names: &'a [String]) -> Option<&'a str> {
    names.iter().find_map(|name| name.strip_prefix(PACKAGE)?.strip_prefix(interface)?.strip_prefix('@'))
}
