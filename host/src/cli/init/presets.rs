//! The files that `harnest init` writes for the user's own tasks, with a built-in loop or an existing agent.

use crate::error::{Error, Result};
use crate::text::suggest;
use std::path::Path;

const CONFIG: &str = include_str!("../../../templates/projects/harnest.toml.in");
const BUILT_IN: &str = include_str!("../../../templates/projects/built-in.toml");
const AGENTS: [(&str, &str); 4] = [
    ("claude-code", include_str!("../../../templates/projects/claude-code.toml")),
    ("codex", include_str!("../../../templates/projects/codex.toml")),
    ("mini-swe-agent", include_str!("../../../templates/projects/mini-swe-agent.toml")),
    ("custom", include_str!("../../../templates/projects/custom.toml")),
];

pub fn project(agent: Option<&str>, tasks: &Path) -> Result<Vec<(&'static str, Vec<u8>)>> {
    let spec = match agent {
        None => BUILT_IN,
        Some(name) => AGENTS
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
            .map(|(_, spec)| *spec)
            .ok_or_else(|| {
                let hint = suggest(name, AGENTS.map(|(known, _)| known));
                Error::Input(format!("--agent: there is no preset `{name}`{hint} (`custom` writes a spec to fill in)"))
            })?,
    };
    let config = CONFIG.replace("{tasks}", &toml::Value::from(&*tasks.to_string_lossy()).to_string());
    Ok(vec![("harnest.toml", config.into()), ("harness.toml", spec.into())])
}
