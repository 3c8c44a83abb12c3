//! The models to which a proposal may not send a wrapped agent's calls.
//!
//! A call that cannot be translated stops the whole command, and only the call itself shows whether it can. So the
//! search turns only to models that take the agent's calls as they are.

use crate::flow::Step;
use crate::plugin::Need;
use crate::spec::{NodeSpec, Spec};
use crate::trial::ReadySpec;
use harnest_gateway::{Api, ModelConfig, Provider};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;

/// By which an agent learns the API of its node's model.
const API_VARIABLE: &str = "HARNEST_API";

/// A part of a node's evidence.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Barred {
    /// As the node's own model.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    barred_models: Vec<String>,
    /// As one that middleware chooses, of which the agent knows nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    barred_routes: Vec<String>,
}

impl Barred {
    /// `own` are the models that take its main conversation as it is: the node's, and then its middleware's.
    pub fn new(node: &NodeSpec, own: &[String], steps: &[&Step], models: &BTreeMap<String, ModelConfig>) -> Self {
        let seen = Vec::from_iter(steps.iter().filter_map(|step| step.conversation.as_ref()));
        let main = own.first().and_then(|name| models.get(name));
        let takes_calls = |model: &ModelConfig| {
            let is_same_server = main.is_some_and(|main| main.base_url == model.base_url);
            seen.iter().all(|it| it.api.is_none_or(|api| speaks(model, api, is_same_server && !it.translated)))
        };
        let adapts = node.with.values().any(|value| value.to_string().contains(API_VARIABLE));
        let is_usual = |model: &ModelConfig| [Api::Chat, Api::Messages].iter().any(|api| speaks(model, *api, false));
        let others = || models.iter().filter(|(name, model)| !own.contains(name) && !takes_calls(model));
        Self {
            barred_models: others().filter(|(_, it)| !(adapts && is_usual(it))).map(|(name, _)| name.clone()).collect(),
            barred_routes: others().map(|(name, _)| name.clone()).collect(),
        }
    }
}

/// `is_proven` is whether its server has taken calls in `api`.
fn speaks(model: &ModelConfig, api: Api, is_proven: bool) -> bool {
    match (model.provider(), model.api) {
        (Provider::Gemini | Provider::Ollama | Provider::Embedded, _) => false,
        (Provider::Anthropic, _) => api == Api::Messages,
        (_, Some(only)) => api == only,
        // Many compatible servers have only Chat.
        (_, None) => api == Api::Chat || (api == Api::Responses && (is_proven || model.best_api() == api)),
    }
}

/// Refuses an edit that brings a barred model to a node of `parent`, or to a copy of one. What the user lists under
/// `tune` is the user's own choice.
pub(super) fn check(edited: &ReadySpec, parent: &Spec, evidence: &Value) -> Result<(), String> {
    for (node, new) in edited.spec.nodes.iter().zip(&edited.nodes) {
        let alike = || parent.nodes.iter().filter(|old| old.uses == node.uses);
        let Some(source) = alike().find(|old| old.id == node.id).or_else(|| alike().next()) else {
            continue;
        };
        let barred = Barred::deserialize(&evidence["nodes"][&source.id]).unwrap_or_default();
        let tunes = std::iter::once(&source.tune).chain(source.middleware.iter().map(|it| &it.tune));
        let listed = Vec::from_iter(tunes.flat_map(|tune| tune.values().flatten()));
        let is_new = |name: &&String| !listed.iter().any(|value| *value == *name);
        let own = new.traits.models.first().filter(|name| barred.barred_models.contains(name));
        // Middleware that calls models itself may name one for its own calls, which are always translated.
        let routers = new.middleware.iter().filter(|it| !it.plugin.needs(Need::Model));
        let routed = routers.flat_map(|it| &it.traits.models).filter(|name| barred.barred_routes.contains(name));
        if let Some(name) = own.into_iter().chain(routed).find(is_new) {
            return Err(format!(
                "[models.{name}] does not speak the API of the agent `{}`, and a call that cannot be translated would \
                 stop the study; to try it all the same, list it under that node's `tune`",
                source.id
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::flow::ConversationTrace;

    #[test]
    fn an_agent_goes_only_to_servers_that_speak_its_api_unless_it_follows_its_model() {
        let models: BTreeMap<String, ModelConfig> = toml::from_str(
            "own = { name = 'a', base_url = 'http://one' }\nnear = { name = 'b', base_url = 'http://one' }\n\
             far = { name = 'c', base_url = 'http://two' }\nclaude = { name = 'd', provider = 'anthropic' }\n\
             gemini = { name = 'e', provider = 'gemini' }",
        )
        .unwrap();
        let barred = |api, command: &str| {
            let step = Step { conversation: Some(ConversationTrace { api, ..Default::default() }), ..Step::default() };
            let node = NodeSpec { with: [("command".into(), command.into())].into(), ..NodeSpec::new("it", "cli") };
            let Barred { barred_models, barred_routes } = Barred::new(&node, &["own".into()], &[&step], &models);
            [barred_models.join(" "), barred_routes.join(" ")]
        };
        assert_eq!(barred(None, ""), ["", ""]);
        assert_eq!(barred(Some(Api::Chat), ""), ["claude gemini"; 2]);
        assert_eq!(barred(Some(Api::Responses), ""), ["claude far gemini"; 2]);
        assert_eq!(barred(Some(Api::Chat), "go --api $HARNEST_API"), ["gemini", "claude gemini"]);
    }
}
