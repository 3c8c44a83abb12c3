//! The one door to every model, for plugins and for agents.

use super::agent::{AgentRequest, Outlet};
use super::backend::{Backend, api_key};
use super::body::{Body, Packed};
use super::call::{Call, CallStore, key_of};
use super::chat::{ModelError, Reply, Request, Role};
use super::config::ModelConfig;
use super::dispatch::{Ask, Job, Outcome};
use super::flight::{Flights, lock};
use super::history::History;
use super::recording::Recording;
use super::spend::{Budget, Spent};
use crate::error::{Error, Result};
use crate::score::Cost;
use crate::text::{digest, printable, suggest};
use serde::Serialize;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, OnceLock};
use tokio::sync::{OnceCell, Semaphore};

pub struct Setup {
    /// By alias, the name that specs use.
    pub configs: BTreeMap<String, ModelConfig>,
    pub store: Arc<dyn CallStore>,
    pub recording: Option<Recording>,
    pub budget: Budget,
    pub already_spent: Spent,
    /// Says whether a model may be called live. Asked once for each model, one at a time, and may block.
    pub on_first_live: Box<dyn Fn(LiveNotice) -> bool + Send + Sync>,
}

impl Setup {
    /// With no recording and no budget, and with no live call allowed.
    pub fn new(configs: BTreeMap<String, ModelConfig>, store: Arc<dyn CallStore>) -> Self {
        let (budget, already_spent) = Default::default();
        Self { configs, store, recording: None, budget, already_spent, on_first_live: Box::new(|_| false) }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct LiveNotice {
    /// The model's name, not its alias.
    pub model: String,
    pub missed_recording: bool,
    pub needs_download: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Answer {
    pub key: String,
    pub reply: Reply,
    pub reused: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, serde::Deserialize)]
pub struct CallCounts {
    pub live: u64,
    pub reused: u64,
}

/// Clones share their calls, counts and budget.
#[derive(Clone)]
pub struct Models(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub setup: Setup,
    pub lanes: BTreeMap<String, Arc<Lane>>,
    flights: Flights<Outcome>,
    pub spent: Mutex<Spent>,
    pub counts: Mutex<CallCounts>,
    /// The first fatal error, which every later live call repeats.
    pub halt: OnceLock<ModelError>,
    /// Keeps two questions from sharing a terminal.
    pub asking: Mutex<()>,
}

/// The way to one live model. Aliases of a model share it, and so its weights and its limit on calls.
pub(super) struct Lane {
    /// Or why it has no key, which is no error while a recording answers for it.
    pub backend: Result<Arc<Backend>, String>,
    pub slots: Semaphore,
    pub allowed: OnceCell<bool>,
}

impl Models {
    pub fn new(setup: Setup) -> Result<Self> {
        Self::with_env(setup, |name| std::env::var(name).ok())
    }

    pub(super) fn with_env(setup: Setup, env: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let mut lanes: BTreeMap<String, Arc<Lane>> = BTreeMap::new();
        for (alias, config) in &setup.configs {
            config.validate().map_err(|problem| in_table(alias, &problem))?;
            let identity = config.identity();
            let twin = lanes.iter().find(|(other, _)| setup.configs[*other].identity() == identity);
            let lane = match twin {
                Some((other, lane)) => match same_access(config, &setup.configs[other]) {
                    true => lane.clone(),
                    false => return Err(in_table(alias, &twin_problem(other))),
                },
                None => {
                    let recorded = setup.recording.as_ref().is_some_and(|calls| calls.has_calls_to(&identity));
                    let backend = match api_key(config, &env) {
                        Ok(key) => Ok(Arc::new(Backend::new(config, key)?)),
                        Err(problem) if recorded => Err(problem),
                        Err(problem) => return Err(in_table(alias, &problem)),
                    };
                    Arc::new(Lane { backend, slots: Semaphore::new(config.max_in_flight()), allowed: OnceCell::new() })
                }
            };
            lanes.insert(alias.clone(), lane);
        }
        Ok(Self(Arc::new(Shared {
            spent: Mutex::new(setup.already_spent),
            setup,
            lanes,
            flights: Flights::new(),
            counts: Mutex::default(),
            halt: OnceLock::new(),
            asking: Mutex::default(),
        })))
    }

    /// A call that goes on from no other.
    pub async fn call(&self, alias: &str, request: &Request, seed: u64) -> Result<Answer, ModelError> {
        let answer = self.call_after(&History::default(), alias, request, seed).await?;
        answer.reply.objection().map_or(Ok(()), |why| Err(ModelError::Refused(why))).map(|()| answer)
    }

    /// Dropping this future withdraws a call that still queues. One that was sent is finished and stored.
    /// A reply that the provider blocked is an answer here, since it is paid for.
    pub async fn call_after(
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
        let job = |packed| Job {
            alias: alias.into(),
            key: key.clone(),
            seed,
            packed,
            ask: Ask::Plugin(request.clone().into()),
        };
        let answer = self.share(&key, history, body, job).await?.ok_or_else(|| self.crashed(alias))?;
        if answer.reply.refused { Err(ModelError::Refused(answer.reply.text)) } else { Ok(answer) }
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
            let ask = Ask::Agent(request.clone(), outlet.clone());
            let job = |packed| Job { alias: alias.into(), key: key.clone(), seed, packed, ask };
            match self.share(&key, history, request.body.clone(), job).await? {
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
        let job = |packed| Job { alias: alias.into(), key: key.clone(), seed, packed, ask: Ask::Probe };
        self.share(&key, &History::default(), Body::default(), job).await.map(drop)
    }

    /// The provider's count of a request's tokens, where it speaks the agent's API; else an estimate.
    pub async fn count_tokens(&self, alias: &str, request: &AgentRequest) -> u64 {
        let counted = match self.0.lanes.get(alias).map(|lane| lane.backend.as_deref()) {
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
        job: impl FnOnce(Packed) -> Job,
    ) -> Result<Option<Answer>, ModelError> {
        let job = job(history.pack(&body));
        let (alias, after) = (job.alias.clone(), job.packed.after.clone());
        let outcome = self.0.flights.share(key, |flight| self.clone().answer(job, flight)).await;
        let Some(found) = outcome.ok_or_else(|| self.crashed(&alias))?? else { return Ok(None) };
        let reused = !found.fresh.swap(false, Ordering::Relaxed);
        lock(&self.0.counts).reused += u64::from(reused);
        history.add(&found.key, body, after.as_deref());
        Ok(Some(Answer { key: found.key.clone(), reply: found.reply.clone(), reused }))
    }

    fn crashed(&self, alias: &str) -> ModelError {
        self.halt(format!("the call to `{}` crashed, which is a bug in harnest", self.0.setup.configs[alias].name))
    }

    /// Whether this is a replay, in which only the recording answers.
    pub fn is_sealed(&self) -> bool {
        self.0.setup.recording.as_ref().is_some_and(Recording::is_sealed)
    }

    /// A call of the recording, for a replay that matches calls by itself.
    pub fn recorded(&self, key: &str) -> Result<Call, ModelError> {
        let call = self.0.setup.recording.as_ref().map(|calls| calls.get(key)).transpose();
        call.map_err(|cause| self.halt(cause.to_string()))?.flatten().ok_or_else(Self::not_recorded)
    }

    /// Takes a call of the recording as made.
    pub async fn reuse(&self, call: Call) -> Result<Answer, ModelError> {
        lock(&self.0.counts).reused += 1;
        Ok(Answer { key: call.key.clone(), reply: self.keep(call, None).await?, reused: true })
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
        *lock(&self.0.spent)
    }

    pub fn aliases(&self) -> Vec<String> {
        self.0.lanes.keys().cloned().collect()
    }

    /// Finds a wrong address or a refused key before any token is spent.
    pub async fn check_reachable(&self, alias: &str) -> Result<()> {
        self.config(alias).map_err(Error::Input)?;
        let backend = self.0.lanes[alias].backend.as_ref().map_err(|problem| in_table(alias, problem))?;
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

/// Whether two tables that name one model also reach it in the same way.
fn same_access(a: &ModelConfig, b: &ModelConfig) -> bool {
    (a.url(), a.api, &a.ignore, a.key_variable(), a.max_in_flight(), a.timeout(), a.retries())
        == (b.url(), b.api, &b.ignore, b.key_variable(), b.max_in_flight(), b.timeout(), b.retries())
}

fn twin_problem(other: &str) -> String {
    format!(
        "it has the same `name` as [models.{}], so each would reuse the other's replies; if they are different \
         models give them different names, and if not give them the same server, key and limits",
        printable(other)
    )
}

fn in_table(alias: &str, problem: &str) -> Error {
    Error::Input(format!("[models.{}]: {problem}", printable(alias)))
}
