//! A plugin with its settings complete, and accepted by the plugin itself.

use super::bindings::about;
use super::description::{Description, Traits};
use super::json::{parse, to_json};
use super::registry::Plugin;
use crate::flow::Chain;
use crate::spec::{NodeSpec, Settings};
use harnest_base::text::suggest;
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The setting that holds a command to run with the network.
const INSTALL: &str = "install";

#[derive(Clone)]
pub struct Configured {
    pub plugin: Arc<Plugin>,
    /// Every setting that the plugin declares.
    pub settings: Settings,
    pub traits: Traits,
    /// For a node: what edits its model calls.
    pub middleware: Vec<Self>,
}

impl Configured {
    pub async fn new(plugin: Arc<Plugin>, with: &Settings) -> Result<Self, String> {
        let declared = &plugin.description.settings;
        let name = plugin.name();
        if let Some(key) = with.keys().find(|key| !declared.contains_key(*key)) {
            return Err(format!(
                "`{name}` has no setting `{key}`{}",
                suggest(key, declared.keys().map(String::as_str))
            ));
        }
        if let Some((key, _)) = declared.iter().find(|(key, setting)| setting.required && !with.contains_key(*key)) {
            return Err(format!("`{name}` needs the setting `{key}`; add it to `with`"));
        }
        let value = |key: &String| with.get(key).unwrap_or(&declared[key].default).clone();
        let settings: Settings = declared.keys().map(|key| (key.clone(), value(key))).collect();

        let (json, component) = (to_json(&settings), &plugin.component);
        let call = |store, api: about::Guest| async move {
            let traits = api.call_configure(store, name, &json).await?;
            Ok(traits.and_then(|json| parse("the result of `configure`", &json, &component.limits)))
        };
        let called = component.call(name, "checking its settings", None, call).await;
        let traits = called.result.map_err(|error| error.to_string())?;
        Ok(Self { plugin, settings, traits, middleware: Vec::new() })
    }

    /// Itself and its middleware.
    pub fn with_middleware(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.middleware)
    }

    /// Its middleware, as its calls take it.
    pub fn chain(&self) -> Chain {
        Chain { finish: self.traits.finish.clone(), ..Chain::of(&self.middleware) }
    }

    /// The commands by which `node`, which this plugin runs, may install an agent.
    pub fn installs<'a>(&'a self, node: &'a NodeSpec) -> impl Iterator<Item = &'a str> {
        let tuned = node.tune.get(INSTALL).into_iter().flatten();
        self.settings.get(INSTALL).into_iter().chain(tuned).filter_map(Value::as_str)
    }

    /// Lets it run those with the network, if `node` sets them. Only for a spec that the user wrote, never a move's.
    pub fn allow_installs(&self, node: &NodeSpec) {
        if node.with.contains_key(INSTALL) {
            self.plugin.installs.lock().expect("no holder panics").extend(self.installs(node).map(String::from));
        }
    }
}

/// A plugin's `with`, after the values under its `tune` have filled their placeholders.
///
/// A key under `tune` that the plugin does not declare is only a placeholder. Its value is the one in
/// `with`, or else the first in the list.
pub fn fill_placeholders(
    with: &Settings,
    tune: &BTreeMap<String, Vec<Value>>,
    plugin: &Description,
) -> Result<Settings, String> {
    let declared = &plugin.settings;
    let mut with = with.clone();
    for (key, values) in tune {
        let first = values.first().ok_or_else(|| format!("`tune.{key}` lists no values; add some, or remove it"))?;
        let value = match declared.get(key) {
            Some(setting) => with.get(key).unwrap_or(&setting.default).clone(),
            None => with.remove(key).unwrap_or_else(|| first.clone()),
        };
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let placeholder = format!("{{{key}}}");
        let mut filled = false;
        for setting in with.values_mut() {
            if let Value::String(template) = setting
                && template.contains(&placeholder)
            {
                *template = template.replace(&placeholder, &text);
                filled = true;
            }
        }
        if !filled && !declared.contains_key(key) {
            let hint = suggest(key, declared.keys().map(String::as_str));
            return Err(format!(
                "`tune.{key}` is not a setting, and no setting holds the placeholder {placeholder}{hint}"
            ));
        }
    }
    Ok(with)
}
