//! What each plugin says of itself, and its digest.

use super::find::{load, read_config};
use super::words::{labelled, listed};
use crate::plugin::{Plugin, Registry};
use crate::project::Options;
use crate::report::Printout;
use harnest_base::error::Result;
use harnest_base::text::clip;
use serde_json::{Value, json};

/// `harnest plugin list`: the built-in plugins, the config's, and those in `files`.
pub async fn list_plugins(files: &[String], options: &Options) -> Result<Printout> {
    let config = read_config(options)?;
    let mut registry = Registry::new(&config.plugins).await?;
    for uses in config.search.moves.iter().flatten() {
        registry.load(uses).await?;
    }
    for file in files {
        load(&mut registry, file).await?;
    }
    let plugins = registry.all().iter();
    let entries: Value = plugins.clone().map(|plugin| entry(plugin, &registry)).collect();
    let texts: Vec<String> = plugins.map(|plugin| describe(plugin, &registry)).collect();
    Ok(Printout::new(texts.join("\n\n"), json!({ "plugins": entries })))
}

fn entry(plugin: &Plugin, registry: &Registry) -> Value {
    let mut entry = json!(plugin.description);
    entry["uses"] = json!(plugin.uses);
    entry["built_in"] = json!(plugin.built_in);
    entry["digest"] = json!(plugin.digest());
    entry["withheld"] = json!(registry.withheld_need(plugin));
    entry
}

fn describe(plugin: &Plugin, registry: &Registry) -> String {
    let about = &plugin.description;
    let one_line = |text: &str| clip(text, 200).replace('\n', " ");
    let title = format!("{} ({} {})", about.name, about.kind, one_line(&about.version));
    let mut lines =
        vec![if about.summary.is_empty() { title } else { format!("{title}: {}", one_line(&about.summary)) }];
    lines.extend((!plugin.built_in).then(|| labelled("uses", &plugin.uses)));
    let withheld =
        registry.withheld_need(plugin).map(|need| format!("; the config withholds {need}, so it cannot run"));
    lines.push(labelled("needs", &(listed(&about.needs) + &withheld.unwrap_or_default())));
    lines.push(labelled("digest", plugin.digest()));
    let cures = about.rest.get("cures").and_then(Value::as_array).into_iter().flatten();
    let cures: Vec<String> = cures.filter_map(Value::as_str).map(one_line).collect();
    lines.extend((!cures.is_empty()).then(|| labelled("cures", &listed(&cures))));
    if about.rest.get("aims_at_cost") == Some(&Value::Bool(true)) {
        lines.push(labelled("aims at", "cost, so the search prices it on recorded calls before any trial"));
    }
    for (key, setting) in &about.settings {
        let shown = |value: &Value| clip(&value.to_string(), 80);
        let mut line = match setting.required {
            true => format!("{key} (required)"),
            false => format!("{key} = {}", shown(&setting.default)),
        };
        if let Some(values) = setting.rest.get("tune").and_then(Value::as_array).filter(|values| !values.is_empty()) {
            line += &format!(", tuned over {}", listed(&values.iter().map(shown).collect::<Vec<_>>()));
        }
        if let Some(about) = setting.rest.get("about").and_then(Value::as_str) {
            line += &format!("\n{}", about.trim());
        }
        lines.push(labelled("setting", &line));
    }
    lines.join("\n")
}
