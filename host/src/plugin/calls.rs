//! Calls each kind of plugin, and turns what it gives into the host's types.

use super::bindings::{extractor_api, move_api, node_api, policy_api, types};
use super::component::Called;
use super::error::PluginError;
use super::json::{parse, to_json};
use super::limits::{Limits, exceeded, size_once_read};
use super::settings::Configured;
use super::store::{Grant, Store};
use crate::flow::{Feeder, Input, NodeVerdict, Output, Run, Runnable, Scope};
use crate::spec::{Settings, Spec};
use async_trait::async_trait;
use harnest_gateway::middleware::View;
use serde_json::{Value, json};
use std::sync::Arc;
use wasmtime::ensure;

/// What a policy decided after a run that was not accepted.
pub struct Decision {
    /// Feedback and overrides for the next attempt; None stops the trial.
    pub next: Option<(String, Settings)>,
    pub handoff: Option<Value>,
    pub state: String,
}

/// What a move proposed. A spec that cannot be read is kept as its error.
pub struct Proposal {
    pub candidates: Vec<(Result<Spec, String>, String)>,
    pub state: String,
}

impl Configured {
    pub async fn extract(&self, run: &Run, previous: Option<&Run>) -> Called<Vec<(String, f64)>> {
        let (name, settings) = (self.plugin.name(), to_json(&self.settings));
        let (run, previous) = (to_json(run), previous.map(to_json));
        let call = |store, api: extractor_api::Guest| async move {
            Ok(api.call_extract(store, name, &settings, &run, previous.as_ref()).await?.and_then(signals))
        };
        self.plugin.component.call(name, "reading a run", None, call).await
    }

    pub async fn decide(
        &self,
        input: &Input,
        run: &Run,
        state: String,
        scope: &Arc<Scope>,
    ) -> Result<Decision, PluginError> {
        let (name, settings, limits) = (self.plugin.name(), to_json(&self.settings), &self.plugin.component.limits);
        let (input, run) = (trial_input(input, &input.overrides), to_json(run));
        let call = |store, api: policy_api::Guest| async move {
            let given = api.call_decide(store, name, &settings, &input, &run, &state).await?;
            // A search holds the handoffs of all its trials, so they get less room than other values.
            let handoff = given.as_ref().ok().and_then(|given| given.handoff.as_deref()).map_or(0, size_once_read);
            ensure!(handoff <= limits.log_bytes(), exceeded(format_args!("{} KB of handoff", limits.log_kb), "log_kb"));
            Ok(given.and_then(|given| decision(given, limits)))
        };
        self.call_in(scope, None, "deciding on a retry", call).await
    }

    pub async fn propose(
        &self,
        spec: &Spec,
        evidence: &Value,
        catalog: &Value,
        state: String,
        scope: &Arc<Scope>,
    ) -> Result<Proposal, PluginError> {
        let (name, settings, limits) = (self.plugin.name(), to_json(&self.settings), &self.plugin.component.limits);
        let (spec, evidence, catalog) = (to_json(spec), to_json(evidence), to_json(catalog));
        let call = |store, api: move_api::Guest| async move {
            match api.call_propose(store, name, &settings, &spec, &evidence, &catalog, &state).await? {
                Ok(given) => proposal(given, limits).map(Ok),
                Err(message) => Ok(Err(message)),
            }
        };
        self.call_in(scope, None, "proposing specs", call).await
    }

    /// A node must declare the models that it routes to, since only those have their prices checked before a run.
    fn check_route(&self, output: Output, scope: &Scope) -> Result<Output, String> {
        let Some(model) = output.routed_model() else { return Ok(output) };
        scope.check_routed_model(model)?;
        let mut declared = self.traits.models.iter().chain(&self.traits.optional_models);
        if model != "default" && !declared.any(|name| name == model) {
            return Err(format!(
                "`data.overrides.model` is `{model}`, which it has not declared; add it to `models` in `configure`"
            ));
        }
        Ok(output)
    }

    /// A call that is granted what the plugin needs, and whose log goes to the scope's trace.
    pub(super) async fn call_in<A: super::bindings::Api, T, F: Future<Output = wasmtime::Result<Result<T, String>>>>(
        &self,
        scope: &Arc<Scope>,
        view: Option<Arc<View>>,
        phase: &'static str,
        call: impl FnOnce(Store, A) -> F,
    ) -> Result<T, PluginError> {
        let grant = Grant {
            scope: scope.clone(),
            needs: self.plugin.description.needs.clone(),
            installs: self.plugin.installs.clone(),
            model_map: self.traits.model_map.clone(),
            view,
        };
        let called = self.plugin.component.call(self.plugin.name(), phase, Some(grant), call).await;
        called.log.into_iter().for_each(|line| scope.log(line));
        called.result
    }
}

#[async_trait]
impl Runnable for Configured {
    async fn run(&self, input: &Input, feeders: &[Feeder], scope: &Arc<Scope>) -> Result<Output, String> {
        let none = Settings::new();
        let overrides = if self.plugin.description.accepts_overrides { &input.overrides } else { &none };
        let overridden = self.settings.iter().map(|(key, value)| (key, overrides.get(key).unwrap_or(value)));
        let settings = to_json(&overridden.collect::<std::collections::BTreeMap<_, _>>());
        let (name, limits) = (self.plugin.name(), &self.plugin.component.limits);
        let (input, feeders) = (trial_input(input, overrides), feeders.iter().map(feeder).collect::<Vec<_>>());
        let call = |store, api: node_api::Guest| async move {
            let given = api.call_run(store, name, &settings, &input, &feeders).await?;
            Ok(given.and_then(|given| output(given, limits)).and_then(|output| self.check_route(output, scope)))
        };
        self.call_in(scope, None, "running", call).await.map_err(|error| error.to_string())
    }
}

fn trial_input(input: &Input, overrides: &Settings) -> types::TrialInput {
    types::TrialInput {
        instruction: input.instruction.clone(),
        attempt: input.attempt,
        feedback: input.feedback.clone(),
        overrides: to_json(overrides),
        task: json!({ "check": input.check }).to_string(),
    }
}

fn feeder(Feeder { id, output, cost }: &Feeder) -> types::Feeder {
    types::Feeder {
        id: id.clone(),
        text: output.text.clone(),
        verdict: output.verdict.map(|verdict| match verdict {
            NodeVerdict::Passed => types::Verdict::Passed,
            NodeVerdict::Failed => types::Verdict::Failed,
        }),
        quality: output.quality,
        cost: *cost,
        errored: output.errored,
        data: to_json(&output.data),
    }
}

fn output(given: types::Output, limits: &Limits) -> Result<Output, String> {
    let output = Output {
        data: parse("`data`, which must be a JSON object,", &given.data, limits)?,
        text: given.text,
        verdict: given.verdict.map(|verdict| match verdict {
            types::Verdict::Passed => NodeVerdict::Passed,
            types::Verdict::Failed => NodeVerdict::Failed,
        }),
        quality: given.quality,
        picked: given.picked.map(|picked| picked as usize),
        ..Output::default()
    };
    output.checked()
}

fn signals(given: Vec<extractor_api::Signal>) -> Result<Vec<(String, f64)>, String> {
    match given.iter().find(|signal| !signal.value.is_finite()) {
        Some(signal) => Err(format!("the signal `{}` is not a finite number", signal.name)),
        None => Ok(given.into_iter().map(|signal| (signal.name, signal.value)).collect()),
    }
}

fn decision(given: policy_api::Decision, limits: &Limits) -> Result<Decision, String> {
    let next = |next: policy_api::NextInput| {
        parse("`overrides`", &next.overrides, limits).map(|overrides| (next.feedback, overrides))
    };
    Ok(Decision {
        next: given.next.map(next).transpose()?,
        handoff: given.handoff.map(|json| parse("`handoff`", &json, limits)).transpose()?,
        state: given.state,
    })
}

fn proposal(
    move_api::Proposal { candidates, state }: move_api::Proposal,
    limits: &Limits,
) -> wasmtime::Result<Proposal> {
    let most = limits.candidates;
    ensure!(candidates.len() <= most, exceeded(format_args!("{most} specs at once"), "candidates"));
    let size: usize = candidates.iter().map(|candidate| size_once_read(&candidate.spec)).sum();
    ensure!(size <= limits.memory_bytes(), exceeded(format_args!("{} MB of specs", limits.memory_mb), "memory_mb"));
    let read = |candidate: move_api::Candidate| (parse("the spec", &candidate.spec, limits), candidate.reason);
    Ok(Proposal { candidates: candidates.into_iter().map(read).collect(), state })
}
