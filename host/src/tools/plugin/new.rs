//! Writes a small plugin that works, with all that its build needs.
//!
//! A project is its language's `common` folder under templates/, and its kind's.

use crate::plugin::Kind;
use crate::report::Printout;
use harnest_base::error::{Error, Result};
use harnest_base::files::write_whole;
use include_dir::{Dir, DirEntry, File, include_dir};
use std::path::{Path, PathBuf};

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");

/// A language that harnest has a plugin library for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Language {
    /// Built with cargo
    Rust,
    /// Built with componentize-py
    Python,
    /// JavaScript, built with componentize-qjs
    #[value(alias = "javascript")]
    Js,
    /// Built with Zig and wit-bindgen
    C,
}

struct Toolchain {
    folder: &'static str,
    source: &'static str,
    install: &'static str,
    test: Option<&'static str>,
}

impl Language {
    fn toolchain(self) -> Toolchain {
        let (folder, source, install, test) = match self {
            Self::Rust => ("rust", "src/lib.rs", "rustup target add wasm32-wasip2", Some("cargo test")),
            Self::Python => ("python", "plugin.py", "pip install 'componentize-py==0.25.*' pytest", Some("pytest")),
            Self::Js => ("js", "plugin.js", "cargo install --locked componentize-qjs-cli@0.4.5", None),
            Self::C => ("c", "plugin.c", "pip install ziglang && cargo install --locked wit-bindgen-cli@0.61.1", None),
        };
        Toolchain { folder, source, install, test }
    }
}

/// `harnest plugin new`: writes a small plugin that works, as a project in a new folder of that `name`, which is made
/// in the current one.
pub fn new_plugin(name: &str, language: Language, kind: Kind) -> Result<Printout> {
    // Such a name can stand unquoted in a command, and inside a string of any of the languages.
    if !(harnest_base::text::is_plain_name(name) && name.starts_with(|c: char| c.is_ascii_alphanumeric())) {
        let fix = "use 1 to 64 ASCII letters, digits, `-` or `_`, starting with a letter or digit";
        return Err(Error::Input(format!("{name:?} cannot be a plugin's name; {fix}")));
    }
    let (Toolchain { folder, source, install, test }, kind) = (language.toolchain(), kind.to_string());
    let dir = Path::new(name);
    std::fs::create_dir(dir).map_err(|cause| match cause.kind() {
        std::io::ErrorKind::AlreadyExists => {
            Error::in_file(dir, "exists, and plugin new overwrites nothing; choose another name")
        }
        _ => Error::in_file(dir, format!("cannot be made a folder: {cause}")),
    })?;
    let mut written = Vec::new();
    for part in ["common", &kind] {
        let template = TEMPLATES.get_dir(format!("{folder}/{part}")).expect("each language has each kind");
        for file in files(template) {
            let path = path_in_project(file, template);
            let text = file.contents_utf8().expect("templates are text");
            write_whole(&dir.join(&path), text.replace("my-kind", &kind).replace("my-plugin", name))?;
            written.push(path);
        }
    }

    let (build, component) = (format!("sh {name}/build.sh"), format!("{name}/{name}.wasm"));
    let test = test.map(|test| format!("(cd {name} && {test})"));
    let json = serde_json::json!({
        "dir": name, "files": written, "install": install, "test": test, "build": build, "component": component,
    });
    let test = test.map_or(String::new(), |test| format!("Test:  {test}\n"));
    let text = format!(
        "Wrote a working {kind} to {name}/{source}.\n\
         Tools: {install}\n{test}Build: {build}\nCheck: harnest plugin check {component}"
    );
    Ok(Printout::new(text, json))
}

/// All files below `dir`, but for what Python may have left beside its sources.
fn files<'a>(dir: &Dir<'a>) -> Vec<&'a File<'a>> {
    let below = |entry: &'a DirEntry<'a>| match entry {
        DirEntry::Dir(dir) if dir.path().ends_with("__pycache__") => Vec::new(),
        DirEntry::Dir(dir) => files(dir),
        DirEntry::File(file) => vec![file],
    };
    dir.entries().iter().flat_map(below).collect()
}

/// `cargo package` skips any folder that holds a Cargo.toml, so the templates have Cargo.toml.in.
fn path_in_project(file: &File, template: &Dir) -> PathBuf {
    let path = file.path().strip_prefix(template.path()).expect("a file lies below its folder");
    if path.ends_with("Cargo.toml.in") { path.with_extension("") } else { path.into() }
}
