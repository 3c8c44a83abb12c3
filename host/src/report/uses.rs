//! The commands that put a study's best spec to use, and the lines by which its file names its models.

use crate::search::Outcome;
use crate::spec::Spec;
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::Path;

/// In a spec's file, each such comment goes on in TOML.
const MEASURED: &str = "# Measured with ";

#[derive(Serialize)]
pub struct Use {
    pub purpose: String,
    pub command: String,
}

/// For the first pick that has a winner, or else the baseline. Its file is in `dir`. Without a `config`, the commands
/// find the one in the folders above that.
pub fn uses(outcome: &Outcome, dir: &Path, config: Option<&Path>) -> Vec<Use> {
    let (objective, id) = outcome.to_use();
    let Some(best) = outcome.candidate(id).map(|best| &best.spec) else { return Vec::new() };
    let file = dir.join(super::spec_files(outcome, objective)[0]);
    let quoted = |word: &str| shlex::try_quote(word).map_or(word.into(), String::from);
    let config = config.map_or(String::new(), |config| format!(" --config {}", quoted(&config.to_string_lossy())));
    let file = quoted(&file.to_string_lossy());
    let run = Use {
        purpose: "To have it do a job in a copy of a folder".into(),
        command: format!("harnest run {file}{config} --workspace FOLDER --instruction \"THE JOB\""),
    };
    let ([node], None) = (&best.nodes[..], &best.retry) else { return vec![run] };
    if node.middleware.is_empty() && !node.with.contains_key("model") {
        return vec![run];
    }
    let baseline =
        outcome.candidate(&outcome.search.baseline).and_then(|it| it.spec.nodes.iter().find(|it| it.id == node.id));
    let tuned = node
        .with
        .iter()
        .filter(|(key, value)| *key != "model" && baseline.is_some_and(|it| it.with.get(*key) != Some(value)));
    let tuned = Vec::from_iter(
        tuned.map(|(key, value)| format!("{key} = {}", harnest_base::text::clip(&value.to_string(), 200))),
    );
    let yourself = match tuned.is_empty() {
        true => String::new(),
        false => format!(", in which you must set {} yourself", tuned.join(" and ")),
    };
    let (alone, flag) = if outcome.needs_unattended { (" while nobody attends it", " --unattended") } else { ("", "") };
    let purpose = format!("To put it in front of your own agent{alone}{yourself}");
    vec![run, Use { purpose, command: format!("harnest serve {file}{config}{flag}") }]
}

/// Comments that name those of the study's models which `spec` may call.
pub fn measured_lines(outcome: &Outcome, spec: &Spec) -> String {
    let written = json!(spec).to_string();
    let named =
        outcome.models.iter().filter(|(alias, _)| *alias == "default" || written.contains(&json!(alias).to_string()));
    let key = |alias: &str| {
        if harnest_base::text::is_plain_name(alias) { alias.into() } else { Value::from(alias).to_string() }
    };
    named.map(|(alias, name)| format!("{MEASURED}models.{} = {}\n", key(alias), json!(name))).collect()
}

/// The models that the comments of a spec's file name, by their names in the config.
pub fn measured_models(text: &str) -> BTreeMap<String, String> {
    let read =
        |line: &str| toml::from_str::<BTreeMap<String, BTreeMap<String, String>>>(line.strip_prefix(MEASURED)?).ok();
    text.lines().map(str::trim).filter_map(read).filter_map(|mut line| line.remove("models")).flatten().collect()
}
