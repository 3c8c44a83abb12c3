//! Finds plugins: the built-ins by name, and anyone else's by the path of their component.

use super::binary::{Binary, current_built_ins};
use super::bindings::about;
use super::component::{Component, Runtime};
use super::description::{Description, Kind, Need};
use super::json::parse;
use super::limits::Limits;
use super::store::Installs;
use harnest_base::error::{Error, Result};
use harnest_base::text::suggest;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

/// Several times a component that holds a whole Python.
pub const MAX_COMPONENT_BYTES: u64 = 256 << 20;

/// `[plugins]` in the config.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PluginConfig {
    /// Components whose nodes and policies the moves may use, and whose extractors run.
    pub load: Vec<String>,
    /// Capabilities that a plugin does not get, by its name.
    pub withhold: BTreeMap<String, Vec<Need>>,
    pub limits: Limits,
    /// Those of a study or a bundle, in place of this release's.
    #[serde(skip)]
    pub built_ins: Option<Vec<Binary>>,
}

pub struct Plugin {
    /// How a spec names it.
    pub uses: String,
    pub description: Description,
    pub built_in: bool,
    pub(super) component: Arc<Component>,
    /// The commands that it may install by.
    pub(super) installs: Installs,
}

impl Plugin {
    pub fn name(&self) -> &str {
        &self.description.name
    }

    /// The version of harnest:plugin that its component was built for.
    pub fn interface(&self) -> &str {
        &self.component.interface.version
    }

    /// The capabilities that its component imports, declared or not.
    pub fn imports(&self) -> Vec<Need> {
        self.component.interface.capabilities()
    }

    pub fn digest(&self) -> &str {
        &self.component.digest
    }

    /// The same for the same plugin, wherever its file lies. A built-in keeps it across releases.
    pub fn identity(&self) -> String {
        let name = &self.description.name;
        if self.built_in { name.clone() } else { format!("{name}@{}", self.digest()) }
    }

    pub fn needs(&self, need: Need) -> bool {
        self.description.needs.contains(&need)
    }
}

/// Only files that the user named are ever loaded: a move can use what is here, and add nothing.
pub struct Registry {
    runtime: Arc<Runtime>,
    withheld: BTreeMap<String, Vec<Need>>,
    plugins: Vec<Arc<Plugin>>,
    binaries: Vec<Binary>,
}

/// Makes a `uses` that is a path absolute, so that it means the same wherever the spec goes.
pub fn resolve_path(uses: &mut String, base: &Path) {
    if let Some((file, _)) = split_path(uses) {
        let joined = base.join(file);
        let path = joined.canonicalize().or_else(|_| std::path::absolute(&joined)).unwrap_or(joined);
        *uses = format!("{}{}", path.display(), &uses[file.len()..]);
    }
}

/// The file that `uses` names. None for a built-in.
pub fn component_file(uses: &str) -> Option<&str> {
    split_path(uses).map(|(file, _)| file)
}

/// A built-in's name, or a component's file without its folder.
pub fn plugin_name(uses: &str) -> &str {
    uses.rsplit('/').next().unwrap_or(uses)
}

/// The one among the `known` that is `uses` in another folder. None if there are several, since any could be the wrong one.
pub fn namesake<'a>(uses: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let mut same = BTreeSet::from_iter(known.filter(|known| plugin_name(known) == plugin_name(uses)));
    same.pop_first().filter(|_| same.is_empty())
}

/// The file and the plugin's name in `dir/file.wasm#name`. None for a built-in's name.
fn split_path(uses: &str) -> Option<(&str, Option<&str>)> {
    match uses.rsplit_once('#').filter(|(_, name)| !name.contains(['/', '.'])) {
        Some((file, name)) => Some((file, Some(name))),
        None => uses.contains(['/', '.']).then_some((uses, None)),
    }
}

impl Registry {
    pub async fn new(config: &PluginConfig) -> Result<Self> {
        let failed = |cause: String| Error::Failed(format!("the plugin host could not start: {cause}"));
        let runtime = Runtime::new(config.limits).map_err(|cause| failed(format!("{cause:#}")))?;
        let (runtime, withheld) = (Arc::new(runtime), config.withhold.clone());
        let mut registry = Self { runtime, withheld, plugins: Vec::new(), binaries: Vec::new() };
        for binary in config.built_ins.clone().unwrap_or_else(current_built_ins) {
            registry.add(binary).await.map_err(|cause| match config.limits == Limits::default() {
                true => failed(cause),
                false => Error::Input(format!("[plugins.limits] is too tight for the built-in plugins: {cause}")),
            })?;
        }
        for uses in &config.load {
            registry.load(uses).await?;
        }
        Ok(registry)
    }

    /// Loads the component that `uses` names, unless it is loaded or is a built-in.
    pub async fn load(&mut self, uses: &str) -> Result<()> {
        let Some((file, _)) = split_path(uses).filter(|(file, _)| self.in_file(file).next().is_none()) else {
            return Ok(());
        };
        let path = Path::new(file);
        let bytes = harnest_base::files::read_bytes(path, MAX_COMPONENT_BYTES)?;
        self.add(Binary::own(file, bytes)).await.map_err(|problem| Error::in_file(path, problem))
    }

    /// Loads a component as if the file of that name held it.
    pub async fn load_bytes(&mut self, file: &str, bytes: Vec<u8>) -> Result<()> {
        if component_file(file) != Some(file) || self.in_file(file).next().is_some() {
            return Err(Error::Input(format!(
                "`{file}` cannot name a component; give each its own name, such as mine.wasm"
            )));
        }
        self.add(Binary::own(file, bytes)).await.map_err(|problem| Error::in_file(Path::new(file), problem))
    }

    async fn add(&mut self, binary: Binary) -> Result<(), String> {
        let (runtime, loaded) = (self.runtime.clone(), binary.clone());
        let compiled = tokio::task::spawn_blocking(move || runtime.load(&loaded)).await;
        let file = (!binary.built_in).then_some(binary.name.as_str());
        let component = Arc::new(compiled.map_err(|cause| cause.to_string())??);
        let label = file.map_or("built-in", plugin_name);
        let descriptions = describe(&component, label).await?;
        let several = descriptions.len() > 1;
        for description in descriptions {
            let uses = match file {
                None => description.name.clone(),
                Some(file) if several => format!("{file}#{}", description.name),
                Some(file) => file.to_owned(),
            };
            self.plugins.push(Arc::new(Plugin {
                uses,
                description,
                built_in: file.is_none(),
                component: component.clone(),
                installs: Installs::default(),
            }));
        }
        self.binaries.push(binary);
        Ok(())
    }

    /// Every component that is loaded, in that order.
    pub fn binaries(&self) -> &[Binary] {
        &self.binaries
    }

    /// The plugins of one component, or for a name, that built-in.
    pub fn named(&self, uses: &str) -> Vec<&Arc<Plugin>> {
        match split_path(uses) {
            Some((file, name)) => {
                self.in_file(file).filter(|p| name.is_none_or(|name| p.description.name == name)).collect()
            }
            None => self.plugins.iter().filter(|plugin| plugin.uses == uses).collect(),
        }
    }

    fn in_file(&self, file: &str) -> impl Iterator<Item = &Arc<Plugin>> {
        self.plugins.iter().filter(move |plugin| split_path(&plugin.uses).is_some_and(|(other, _)| other == file))
    }

    pub fn all(&self) -> &[Arc<Plugin>] {
        &self.plugins
    }

    /// The plugins of a kind that have all they need.
    pub fn usable(&self, kind: Kind) -> impl Iterator<Item = &Arc<Plugin>> {
        self.plugins
            .iter()
            .filter(move |plugin| plugin.description.kind == kind && self.withheld_need(plugin).is_none())
    }

    /// A capability that the plugin needs and the config keeps from it.
    pub fn withheld_need(&self, plugin: &Plugin) -> Option<Need> {
        self.withheld.get(&plugin.description.name)?.iter().copied().find(|&need| plugin.needs(need))
    }

    /// The plugin that `uses` names, if it is of this kind, has the pinned digest, and is granted its needs.
    pub fn get(&self, uses: &str, kind: Kind, pin: Option<&str>) -> Result<Arc<Plugin>, String> {
        let named = self.named(uses);
        let of_kind: Vec<_> = named.iter().filter(|plugin| plugin.description.kind == kind).collect();
        let plugin = match (&of_kind[..], named.first()) {
            ([plugin], _) => (**plugin).clone(),
            ([], Some(other)) => {
                return Err(format!("`{uses}` is a plugin of kind {}, not {kind}", other.description.kind));
            }
            ([], None) => {
                let hint = suggest(uses, self.usable(kind).map(|plugin| plugin.uses.as_str()));
                return Err(format!("there is no {kind} `{uses}`{hint}"));
            }
            ([first, ..], _) => {
                return Err(format!("`{uses}` holds several plugins; name one, as in `{}`", first.uses));
            }
        };
        if let Some(pin) = pin.filter(|pin| !pin.trim_start_matches("sha256:").eq_ignore_ascii_case(plugin.digest())) {
            let digest = plugin.digest();
            return Err(format!(
                "`{uses}` has the digest {digest}, not the pinned {pin}; if you trust the new file, update `digest`"
            ));
        }
        match self.withheld_need(&plugin) {
            Some(need) => Err(format!("`{uses}` needs `{need}`, which plugins.withhold keeps from it")),
            None => Ok(plugin),
        }
    }
}

async fn describe(component: &Component, label: &str) -> Result<Vec<Description>, String> {
    let call = |store, api: about::Guest| async move {
        let json = api.call_describe(store).await?;
        Ok(parse::<Vec<Description>>("the list of plugins that `describe` gives", &json, &component.limits))
    };
    let called = component.call(label, "describing itself", None, call).await;
    let descriptions = called.result.map_err(|error| error.to_string())?;
    component.interface.check(&descriptions)?;
    Ok(descriptions)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_moved_component_is_known_by_its_name_only_if_no_other_has_it() {
        let among = |known: &[&'static str]| super::namesake("/old/a/p.wasm", known.iter().copied());
        assert_eq!(among(&["/new/a/p.wasm", "/new/a/p.wasm", "/new/q.wasm"]), Some("/new/a/p.wasm"));
        assert_eq!(among(&["/new/a/p.wasm", "/new/b/p.wasm"]), None);
    }
}
