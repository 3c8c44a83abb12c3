//! `harnest plugin new`: writes a small plugin that works, with all that its build needs.
//!
//! A project is its language's `common` folder under templates/, and its kind's.

use crate::cli::{print, print_json};
use crate::error::{Error, Result};
use crate::files::write_whole;
use clap::ValueEnum;
use include_dir::{Dir, DirEntry, File, include_dir};
use std::path::{Path, PathBuf};

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The plugin's name, which is also the new folder's
    #[arg(value_parser = parse_name)]
    name: String,
    /// The language to write it in
    #[arg(long, ignore_case = true)]
    lang: Lang,
    /// What it does
    #[arg(long, ignore_case = true, value_parser = ["node", "extractor", "move", "policy"])]
    kind: String,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Lang {
    Rust,
    Python,
    #[value(alias = "javascript")]
    Js,
    C,
}

struct Toolchain {
    folder: &'static str,
    source: &'static str,
    install: &'static str,
    test: Option<&'static str>,
}

impl Lang {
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

/// Such a name can stand unquoted in a command, and inside a string of any of the languages.
fn parse_name(name: &str) -> Result<String, &'static str> {
    match crate::text::is_plain_name(name) && name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        true => Ok(name.into()),
        false => Err("use 1 to 64 ASCII letters, digits, `-` or `_`, starting with a letter or digit"),
    }
}

pub fn run(Args { name, lang, kind, json }: Args) -> Result<()> {
    let (Toolchain { folder, source, install, test }, kind) = (lang.toolchain(), kind.to_lowercase());
    let dir = Path::new(&name);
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
            write_whole(&dir.join(&path), text.replace("my-kind", &kind).replace("my-plugin", &name))?;
            written.push(path);
        }
    }

    let (build, component) = (format!("sh {name}/build.sh"), format!("{name}/{name}.wasm"));
    let test = test.map(|test| format!("(cd {name} && {test})"));
    if json {
        return print_json(&serde_json::json!({
            "dir": name, "files": written, "install": install, "test": test, "build": build, "component": component,
        }));
    }
    let test = test.map_or(String::new(), |test| format!("Test:  {test}\n"));
    print(&format!(
        "Wrote a working {kind} to {name}/{source}.\n\
         Tools: {install}\n{test}Build: {build}\nCheck: harnest plugin check {component}"
    ))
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
