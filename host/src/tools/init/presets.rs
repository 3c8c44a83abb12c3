//! The files that `harnest init` writes for the user's own tasks, with a built-in loop or an existing agent.

use harnest_base::error::{Error, Result};
use harnest_base::text::suggest;
use std::path::Path;

const CONFIG: &str = include_str!("../../../templates/projects/harnest.toml.in");
const BUILT_IN: &str = include_str!("../../../templates/projects/built-in.toml");

/// A provider, and a current model of its.
type Model = (&'static str, &'static str);
const ANTHROPIC: Model = ("anthropic", "claude-sonnet-5-5");
const OPENAI: Model = ("openai", "gpt-6.2-sol");

/// Each agent's name and spec, with a model that speaks its API.
const AGENTS: [(&str, &str, Model); 4] = [
    ("claude-code", include_str!("../../../templates/projects/claude-code.toml"), ANTHROPIC),
    ("codex", include_str!("../../../templates/projects/codex.toml"), OPENAI),
    ("mini-swe-agent", include_str!("../../../templates/projects/mini-swe-agent.toml"), OPENAI),
    ("custom", include_str!("../../../templates/projects/custom.toml"), OPENAI),
];

pub fn project(agent: Option<&str>, tasks: &Path) -> Result<Vec<(&'static str, Vec<u8>)>> {
    let (_, spec, (provider, model)) = match agent {
        None => ("", BUILT_IN, OPENAI),
        Some(name) => AGENTS.into_iter().find(|(known, ..)| known.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let hint = suggest(name, AGENTS.map(|(known, ..)| known));
            Error::Input(format!("--agent: there is no preset `{name}`{hint} (`custom` writes a spec to fill in)"))
        })?,
    };
    let config = CONFIG.replace("{provider}", provider).replace("{model}", model);
    let config = config.replace("{tasks}", &toml::Value::from(&*tasks.to_string_lossy()).to_string());
    Ok(vec![("harnest.toml", config.into()), ("harness.toml", spec.into())])
}
