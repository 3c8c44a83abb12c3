//! Whether a component will work, found out before a study pays for it.

use super::dry_call::{NO_MODEL, has_model, prepare};
use super::find::{load, read_config};
use super::sample::{Answer, Sample};
use super::words::{labelled, listed};
use crate::plugin::{Configured, Kind, Need, Plugin, PluginConfig, Registry};
use crate::project::Options;
use crate::report::Printout;
use crate::spec::Settings;
use harnest_base::error::{Error, Result};
use harnest_base::text::suggest;
use serde::Serialize;
use serde_json::{Value, json};
use std::path::Path;
use std::sync::Arc;

/// How far a plugin's trial call got.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Call {
    Answered,
    Failed,
    /// It called a model, and none was named.
    NeedsModel,
    /// It has a required setting that was not given.
    NeedsSetting,
}

#[derive(Serialize)]
struct Checked {
    name: String,
    kind: Kind,
    needs: Vec<Need>,
    call: Call,
    output: Value,
    log: Vec<String>,
    notes: Vec<String>,
    problems: Vec<String>,
    #[serde(skip)]
    lines: Vec<String>,
}

/// `harnest plugin check`: checks a component's interface and needs, and calls each of its plugins on a sample task.
///
/// `file` may be `FILE#NAME`, for one of them. They get the settings `with`, and a model only if the options name one.
pub async fn check_plugin(file: &str, with: &Settings, options: &Options) -> Result<Printout> {
    let mut config = read_config(options)?;
    let models = prepare(&mut config, options)?;
    // What the user withholds stays withheld, but their other components have no part in this.
    let mut registry = Registry::new(&PluginConfig { load: Vec::new(), ..config.plugins.clone() }).await?;
    let uses = load(&mut registry, file).await?;
    let plugins = registry.named(&uses);
    let declared = || plugins.iter().flat_map(|plugin| plugin.description.settings.keys()).map(String::as_str);
    if let Some(key) = with.keys().find(|key| declared().all(|known| known != *key)) {
        return Err(Error::Input(format!("--with: {file} has no setting `{key}`{}", suggest(key, declared()))));
    }

    let sample = Sample { config: &config, registry: &registry, models };
    let mut checked = Vec::new();
    for plugin in &plugins {
        checked.push(check(plugin, &sample, with, has_model(options)).await?);
    }
    let (interface, digest, imports) = (plugins[0].interface(), plugins[0].digest(), plugins[0].imports());
    let in_component = registry.all().iter().filter(|plugin| plugin.digest() == digest);
    let is_undeclared = |need: &Need| in_component.clone().all(|plugin| !plugin.needs(*need));
    let undeclared: Vec<Need> = imports.iter().copied().filter(is_undeclared).collect();
    let notes = Vec::from_iter((!undeclared.is_empty()).then(|| {
        format!(
            "it imports {} with no such need declared. Toolchains often import the whole world; only a call is refused",
            listed(&undeclared)
        )
    }));

    let problems: Vec<&str> = checked.iter().flat_map(|plugin| &plugin.problems).map(String::as_str).collect();
    let json = json!({
        "ok": problems.is_empty(), "interface": interface, "digest": digest, "imports": imports, "notes": notes,
        "plugins": checked,
    });
    let mut head = vec![format!("{file}: built for harnest:plugin@{interface}")];
    head.extend([labelled("digest", digest), labelled("imports", &listed(&imports))]);
    head.extend(notes.iter().map(|note| labelled("note", note)));
    let parts: Vec<String> = [head.join("\n")].into_iter().chain(checked.iter().map(describe)).collect();
    let failure = (!problems.is_empty()).then(|| Error::in_file(Path::new(file), problems.join("\n")));
    Ok(Printout::new(parts.join("\n\n"), json).failing(failure))
}

async fn check(plugin: &Arc<Plugin>, sample: &Sample<'_>, with: &Settings, has_model: bool) -> Result<Checked> {
    let (about, name, imports) = (&plugin.description, plugin.name(), plugin.imports());
    sample.registry.get(&plugin.uses, about.kind, None).map_err(|problem| sample.config.problem(problem))?;
    let unimported = about.needs.iter().filter(|need| !imports.contains(need));
    let mut problems: Vec<String> = unimported
        .map(|need| format!("`{name}` declares that it needs `{need}`, but never imports it; remove it from `needs`"))
        .collect();

    let with: Settings = with.clone().into_iter().filter(|(key, _)| about.settings.contains_key(key)).collect();
    let missing = about.settings.iter().find(|(key, setting)| setting.required && !with.contains_key(*key));
    let answer = match missing {
        Some(_) => Answer::default(),
        None => match Configured::new(plugin.clone(), &with).await {
            Ok(configured) => sample.call(&configured).await?,
            Err(error) => Answer { error: Some(error), ..Answer::default() },
        },
    };
    let (call, note) = match (missing, answer.error) {
        (Some((key, _)), _) => {
            (Call::NeedsSetting, Some(format!("it was not called, since `{key}` is required; add --with {key}=VALUE")))
        }
        (None, None) => (Call::Answered, None),
        (None, Some(_)) if answer.passed_call_limit && !has_model => (Call::NeedsModel, Some(NO_MODEL.into())),
        (None, Some(error)) => {
            problems.push(error);
            (Call::Failed, None)
        }
    };
    let Answer { output, lines, log, mut notes, .. } = answer;
    notes.extend(note);
    let (name, kind, needs) = (name.to_owned(), about.kind, about.needs.clone());
    Ok(Checked { name, kind, needs, call, output, log, notes, problems, lines })
}

fn describe(checked: &Checked) -> String {
    let verdict = match checked.call {
        _ if !checked.problems.is_empty() => "FAILED",
        Call::NeedsModel | Call::NeedsSetting => "no fault so far",
        _ => "ok",
    };
    let mut lines = vec![format!("{} ({}, needs {}): {verdict}", checked.name, checked.kind, listed(&checked.needs))];
    lines.extend(checked.log.iter().map(|line| labelled("log", line)));
    lines.extend(checked.lines.iter().cloned());
    lines.extend(checked.notes.iter().map(|note| labelled("note", note)));
    lines.extend(checked.problems.iter().map(|problem| labelled("problem", problem)));
    lines.join("\n")
}
