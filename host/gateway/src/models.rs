//! The one way to call a model, for plugins and for agents, so that every call is metered.

use crate::agent::{AgentRequest, Outlet};
use crate::backend::Backend;
use crate::body::{Body, Packed};
use crate::call::{Call, NoStore, key_of};
use crate::chat::{ModelError, Reply, Request, Role, Usage};
use crate::config::ModelConfig;
use crate::dispatch::{CallKind, Dispatcher, PendingCall, not_recorded};
use crate::history::History;
use crate::live::{LiveModel, in_table, live_models};
use crate::lock::lock;
use crate::recording::Recording;
use crate::setup::Setup;
use crate::spend::{CallCounts, Spent};
use harnest_base::error::{Error, Result};
use harnest_base::text::{digest, printable, suggest};
use harnest_stats::Cost;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

#[derive(Debug, Clone, PartialEq)]
pub struct Answer {
    pub key: String,
    pub reply: Reply,
    pub reused: bool,
}

/// Clones share their calls, counts and budget.
#[derive(Clone)]
pub struct Models(Arc<Dispatcher>);

impl Models {
    pub fn new(setup: Setup) -> Result<Self> {
        Self::with_env(setup, |name| std::env::var(name).ok())
    }

    /// Models that are never called, and so need no key and no server.
    pub fn for_prices(configs: BTreeMap<String, ModelConfig>) -> Self {
        let model = Arc::new(LiveModel::unreachable("it is only priced"));
        let live_models = configs.keys().map(|alias| (alias.clone(), model.clone())).collect();
        Self(Arc::new(Dispatcher::new(live_models, Setup::new(configs, Arc::new(NoStore)))))
    }

    pub(crate) fn with_env(setup: Setup, env: impl Fn(&str) -> Option<String>) -> Result<Self> {
        Ok(Self(Arc::new(Dispatcher::new(live_models(&setup, env)?, setup))))
    }

    /// A call that goes on from no other.
    pub async fn call(&self, alias: &str, request: &Request, seed: u64) -> Result<Answer, ModelError> {
        let answer = self.ask(&History::default(), alias, request, seed).await?;
        let why = answer.reply.refused.then(|| answer.reply.text.clone()).or_else(|| answer.reply.objection());
        why.map_or(Ok(answer), |why| Err(ModelError::Refused(why)))
    }

    /// Dropping this future withdraws a call that still queues. One that was sent is finished and stored.
    /// A reply that the provider blocked is an answer here, since it is paid for. So is a refusal, which says its kind.
    pub async fn ask(
        &self,
        history: &History,
        alias: &str,
        request: &Request,
        seed: u64,
    ) -> Result<Answer, ModelError> {
        let config = self.config(alias).map_err(ModelError::Refused)?;
        check_request(request).map_err(|problem| ModelError::Refused(problem.into()))?;
        let key = key_of(&config.identity(), seed, request);
        let body = Body::of(request);
        let pending = |packed| PendingCall {
            alias: alias.into(),
            key: key.clone(),
            seed,
            packed,
            kind: CallKind::Plugin(request.clone().into()),
        };
        self.share(&key, history, body, pending).await?.ok_or_else(|| self.crashed(alias))
    }

    /// An agent's call. A live reply goes to `outlet` as it arrives, but for its end. A refusal is an answer here.
    /// `None` if the agent went before the call was sent.
    pub async fn serve(
        &self,
        history: &History,
        alias: &str,
        (request, outlet): (&Arc<AgentRequest>, &Outlet),
        seed: u64,
    ) -> Result<Option<Answer>, ModelError> {
        let key = self.key_for(alias, request, seed)?;
        loop {
            let kind = CallKind::Agent(request.clone(), outlet.clone());
            let pending = |packed| PendingCall { alias: alias.into(), key: key.clone(), seed, packed, kind };
            match self.share(&key, history, request.body.clone(), pending).await? {
                // Another trial had made the same call, and its agent went.
                None if !outlet.is_closed() => {}
                answer => return Ok(answer),
            }
        }
    }

    pub fn key_for(&self, alias: &str, request: &AgentRequest, seed: u64) -> Result<String, ModelError> {
        let config = self.config(alias).map_err(ModelError::Fatal)?;
        // What a translation leaves out changes the reply.
        Ok(digest(serde_json::json!([config.identity(), seed, request.digest, config.ignore]).to_string()))
    }

    /// Stops the command if the server refuses even a plain request, which the budget pays for.
    pub async fn check_set_up(&self, alias: &str, seed: u64) -> Result<(), ModelError> {
        let key = format!("probe of {alias}");
        let pending =
            |packed| PendingCall { alias: alias.into(), key: key.clone(), seed, packed, kind: CallKind::Probe };
        self.share(&key, &History::default(), Body::default(), pending).await.map(drop)
    }

    /// The provider's count of a request's tokens, where it speaks the agent's API; else an estimate.
    pub async fn count_tokens(&self, alias: &str, request: &AgentRequest) -> u64 {
        let counted = match self.0.live_models.get(alias).map(|model| model.backend.as_deref()) {
            Some(Ok(Backend::Remote(server))) if !self.is_sealed() => server.count_tokens(request).await,
            _ => None,
        };
        counted.unwrap_or_else(|| request.estimated_tokens())
    }

    async fn share(
        &self,
        key: &str,
        history: &History,
        body: Body,
        pending: impl FnOnce(Packed) -> PendingCall,
    ) -> Result<Option<Answer>, ModelError> {
        let pending = pending(if self.0.setup.is_serving { Packed::default() } else { history.pack(&body) });
        let (alias, after) = (pending.alias.clone(), pending.packed.after.clone());
        let outcome = self.0.flights.share(key, |flight| self.0.clone().answer(pending, flight)).await;
        let Some(found) = outcome.ok_or_else(|| self.crashed(&alias))?? else { return Ok(None) };
        let reused = !found.fresh.swap(false, Ordering::Relaxed);
        lock(&self.0.counts).reused += u64::from(reused);
        log(&alias, &found.key, &found.reply, reused);
        history.add(&found.key, body, after.as_deref());
        Ok(Some(Answer { key: found.key.clone(), reply: found.reply.clone(), reused }))
    }

    fn crashed(&self, alias: &str) -> ModelError {
        self.halt(format!("the call to `{}` crashed, which is a bug in harnest", self.0.setup.configs[alias].name))
    }

    /// From here on, no live call is made.
    pub fn halt(&self, why: String) -> ModelError {
        self.0.halt(why)
    }

    /// The error of a replay whose recording lacks a call.
    pub fn not_recorded() -> ModelError {
        not_recorded()
    }

    /// Whether this is a replay, in which only the recording answers.
    pub fn is_sealed(&self) -> bool {
        self.0.setup.recording.as_ref().is_some_and(Recording::is_sealed)
    }

    /// Whether the calls are those of anyone's agents, and of no study.
    pub fn is_serving(&self) -> bool {
        self.0.setup.is_serving
    }

    /// A call of the recording, for a replay that matches calls by itself.
    pub fn recorded(&self, key: &str) -> Result<Call, ModelError> {
        let call = self.0.setup.recording.as_ref().map(|calls| calls.get(key)).transpose();
        call.map_err(|cause| self.halt(cause.to_string()))?.flatten().ok_or_else(Self::not_recorded)
    }

    /// Takes a call of the recording as made.
    pub async fn reuse(&self, call: Call) -> Result<Answer, ModelError> {
        lock(&self.0.counts).reused += 1;
        Ok(Answer { key: call.key.clone(), reply: self.0.keep(call, None).await?, reused: true })
    }

    /// What a call counts toward Φ. Of the provider's cache, only `warm_tokens` can be the trial's own
    /// doing; the rest was warmed by other trials, and a new task would pay for it in full.
    pub fn cost(&self, alias: &str, reply: &Reply, warm_tokens: u64) -> Cost {
        let spent = self.0.setup.configs.get(alias).map(|config| Spent::on(reply, config, warm_tokens));
        let Spent { usd, tokens } = spent.unwrap_or_default();
        Cost { tokens, usd, seconds: reply.seconds, ..Cost::default() }
    }

    pub fn counts(&self) -> CallCounts {
        *lock(&self.0.counts)
    }

    /// In a replay, the calls that had to be matched without the times of day in them.
    pub fn retimed(&self) -> u64 {
        self.0.setup.recording.as_ref().map_or(0, Recording::retimed)
    }

    /// Live spend, that of earlier commands included.
    pub fn spent(&self) -> Spent {
        self.0.spent()
    }

    /// By alias.
    pub fn configs(&self) -> &BTreeMap<String, ModelConfig> {
        &self.0.setup.configs
    }

    pub fn aliases(&self) -> Vec<String> {
        self.0.live_models.keys().cloned().collect()
    }

    /// Finds a wrong address or a refused key before any token is spent.
    pub async fn check_reachable(&self, alias: &str) -> Result<()> {
        self.config(alias).map_err(Error::Input)?;
        let backend = self.0.live_models[alias].backend.as_ref().map_err(|problem| in_table(alias, problem))?;
        backend.check_reachable().await.map_err(|problem| in_table(alias, &problem))
    }

    /// Waits for calls whose callers have gone. Without this, ending the process would lose them.
    pub async fn settle(&self) {
        self.0.flights.settle().await;
    }

    pub fn config(&self, alias: &str) -> Result<&ModelConfig, String> {
        let configs = &self.0.setup.configs;
        configs.get(alias).ok_or_else(|| {
            format!("there is no model `{}`{}", printable(alias), suggest(alias, configs.keys().map(String::as_str)))
        })
    }
}

fn log(alias: &str, key: &str, reply: &Reply, reused: bool) {
    let (Usage { input, output, .. }, failure) = (reply.usage, reply.failure.map(tracing::field::debug));
    tracing::debug!(?alias, call = ?key, reused, input, output, seconds = reply.seconds, failure, "answered a call");
}

fn check_request(request: &Request) -> Result<(), &'static str> {
    if request.messages.is_empty() {
        Err("a model call needs at least one message")
    } else if request.temperature.is_some_and(|temperature| !temperature.is_finite() || temperature < 0.0) {
        Err("`temperature` must be a number, 0 or more")
    } else if request.max_tokens == Some(0) {
        Err("`max_tokens` must be 1 or more")
    } else if request.messages.iter().any(|message| (message.role == Role::Tool) != message.tool_call_id.is_some()) {
        Err("a message needs a `tool_call_id` if its role is `tool`, and only then")
    } else if request.tool_choice.is_some() && request.tools.is_empty() {
        Err("`tool_choice` needs `tools`")
    } else {
        Ok(())
    }
}
