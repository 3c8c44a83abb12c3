//! The spec to use as plain steps, with every default spelled out, for people who will rebuild it elsewhere.

use super::StudyView;
use crate::plugin::{Description, fill_placeholders, namesake, plugin_name};
use crate::spec::{Graph, Settings, Spec, Workspace};
use harnest_base::error::{Error, Result};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// One for each winner, or else the baseline's.
pub async fn all(study: &StudyView<'_>) -> Result<Vec<Value>> {
    let mut recipes = Vec::new();
    for winner in study.finalists.iter().filter(|finalist| finalist.is_winner) {
        recipes.push(write(study, &winner.role, winner.candidate.spec.clone()).await?);
    }
    if recipes.is_empty() {
        recipes.push(write(study, "baseline", study.baseline.spec.clone()).await?);
    }
    Ok(recipes)
}

async fn write(study: &StudyView<'_>, whose: &str, mut spec: Spec) -> Result<Value> {
    let graph = Graph::new(&spec).map_err(Error::Failed)?;
    let plugins = study.db.fact(crate::study::facts::DESCRIPTIONS).await?.unwrap_or_default();
    // A bundle names its components by other paths.
    let described =
        |uses: &str| plugins.get(uses).or_else(|| plugins.get(namesake(uses, plugins.keys().map(String::as_str))?));
    let part = |uses: &str, with: &Settings| {
        let about = described(uses);
        json!({
            "uses": plugin_name(uses),
            "summary": about.map(|about| &about.summary),
            "settings": settings(study, about, with),
        })
    };
    let step = |&index: &usize| {
        let node = &spec.nodes[index];
        let tuned = |uses: &String, with: &Settings, tune| {
            let filled = described(uses).and_then(|about| fill_placeholders(with, tune, about).ok());
            part(uses, filled.as_ref().unwrap_or(with))
        };
        let mut step = tuned(&node.uses, &node.with, &node.tune);
        step["middleware"] = node.middleware.iter().map(|it| tuned(&it.uses, &it.with, &it.tune)).collect();
        (step["id"], step["cached"]) = (json!(node.id), json!(node.cache));
        step["feeders"] = graph.feeders(index).iter().map(|&feeder| graph.id(feeder)).collect();
        step
    };
    let steps: Vec<Value> = graph.order().iter().map(step).collect();
    let retry = spec.retry.as_ref().map(|retry| {
        let mut rule = part(&retry.policy, &retry.with);
        (rule["attempts"], rule["resets"]) = (json!(retry.max_attempts), json!(retry.workspace == Workspace::Reset));
        rule
    });
    // A page that is published should not show the folders of the machine that made it.
    spec.plugins_mut().filter(|uses| uses.contains('/')).for_each(|uses| *uses = format!("./{}", plugin_name(uses)));
    Ok(json!({ "whose": whose, "steps": steps, "retry": retry, "toml": spec.to_toml().map_err(Error::Failed)? }))
}

/// Those that have a value, each with what its plugin says of it.
fn settings(study: &StudyView, about: Option<&Description>, with: &Settings) -> Vec<Value> {
    let declared = about.iter().flat_map(|about| &about.settings);
    let values: BTreeMap<&String, &Value> =
        declared.map(|(name, setting)| (name, &setting.default)).chain(with).collect();
    let setting = |(name, value): (&String, &Value)| {
        let explained = about.and_then(|about| about.settings.get(name)?.rest.get("about"));
        let text = match value {
            Value::String(alias) if name.ends_with("model") => study.outcome.models.get(alias).unwrap_or(alias).clone(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        // A command that is left out has a meaning of its own, which its plugin explains.
        let is_set = !value.is_null() && !text.is_empty() && text != "[]";
        (is_set || name == "command")
            .then(|| json!({ "name": name, "value": is_set.then_some(text), "about": explained }))
    };
    values.into_iter().filter_map(setting).collect()
}
