//! The one door to every model. A call is answered by the same call in flight, by the store, by the
//! recording, or, within the budget, live.

use super::backend::{Backend, api_key};
use super::call::{Call, CallStore, key_of};
use super::chat::{ModelError, Reply, Request, Role, Usage};
use super::config::ModelConfig;
use super::flight::{Flight, Flights, lock};
use super::recording::Recording;
use super::spend::{Budget, Spent};
use crate::error::{Error, Result};
use crate::score::Cost;
use crate::text::{printable, suggest};
use serde::Serialize;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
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
pub struct Models(Arc<Shared>);

struct Shared {
    setup: Setup,
    lanes: BTreeMap<String, Arc<Lane>>,
    flights: Flights<Outcome>,
    spent: Mutex<Spent>,
    counts: Mutex<CallCounts>,
    /// The first fatal error, which every later live call repeats.
    halt: OnceLock<ModelError>,
    /// Keeps two questions from sharing a terminal.
    asking: Mutex<()>,
}

/// The way to one live model. Aliases of a model share it, and so its weights and its limit on calls.
struct Lane {
    /// Or why it has no key, which is no error while a recording answers for it.
    backend: Result<Arc<Backend>, String>,
    slots: Semaphore,
    allowed: OnceCell<bool>,
}

type Outcome = Result<Arc<Found>, ModelError>;

struct Found {
    reply: Reply,
    /// True of a live reply until its first caller takes it; for the others it is reused.
    fresh: AtomicBool,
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

    /// Dropping this future withdraws a call that still queues. One that was sent is finished and stored.
    pub async fn call(&self, alias: &str, request: &Request, seed: u64) -> Result<Answer, ModelError> {
        let config = self.config(alias).map_err(ModelError::Refused)?;
        check_request(request).map_err(|problem| ModelError::Refused(problem.into()))?;
        let key = key_of(&config.identity(), seed, request);
        let work = |flight| {
            let job = Job { alias: alias.to_owned(), key: key.clone(), seed, request: request.clone() };
            self.clone().answer(job, flight)
        };
        let lost = || Err(self.halt(format!("the call to `{}` crashed, which is a bug in harnest", config.name)));
        let found = self.0.flights.share(&key, work).await.unwrap_or_else(lost)?;
        let reused = !found.fresh.swap(false, Ordering::Relaxed);
        lock(&self.0.counts).reused += u64::from(reused);
        if found.reply.refused {
            return Err(ModelError::Refused(found.reply.text.clone()));
        }
        Ok(Answer { key, reply: found.reply.clone(), reused })
    }

    /// What a call counts toward Φ. Of the provider's cache, only `warm_tokens` can be the trial's own
    /// doing; the rest was warmed by other trials, and a new task would pay for it in full.
    pub fn cost(&self, alias: &str, usage: &Usage, seconds: f64, warm_tokens: u64) -> Cost {
        let price = self.0.setup.configs.get(alias).and_then(|config| config.usd_per_million.as_ref());
        let Spent { usd, tokens } =
            Spent::on(&Usage { cache_read: usage.cache_read.min(warm_tokens), ..*usage }, price);
        Cost { tokens, usd, seconds, ..Cost::default() }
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

    /// What its provider calls it.
    pub fn name_of(&self, alias: &str) -> Option<&str> {
        self.0.setup.configs.get(alias).map(|config| config.name.as_str())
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

    fn config(&self, alias: &str) -> Result<&ModelConfig, String> {
        let configs = &self.0.setup.configs;
        configs.get(alias).ok_or_else(|| {
            format!("there is no model `{}`{}", printable(alias), suggest(alias, configs.keys().map(String::as_str)))
        })
    }

    async fn answer(self, job: Job, flight: Flight<Outcome>) {
        let outcome = match self.earlier(&job).await {
            Ok(None) => self.live(&job, &flight).await.map(|reply| reply.map(|reply| (reply, true))),
            earlier => earlier.map(|reply| reply.map(|reply| (reply, false))),
        };
        if let Some(outcome) = outcome.transpose() {
            flight.finish(outcome.map(|(reply, fresh)| Arc::new(Found { reply, fresh: fresh.into() })));
        }
    }

    async fn earlier(&self, job: &Job) -> Result<Option<Reply>, ModelError> {
        let Setup { store, recording, .. } = &self.0.setup;
        let stored = store.get(&job.key).await.map_err(|cause| self.halt(format!("cannot read a call: {cause}")))?;
        match (stored, recording.as_ref().and_then(|calls| calls.get(&job.key))) {
            // Copied, so that the study stands without the recording.
            (None, Some(recorded)) => self.keep(job, recorded.clone(), None).await.map(Some),
            (None, None) if let Some(sealed) = recording.as_ref().filter(|calls| calls.is_sealed()) => {
                let retimed = sealed.get_retimed(&self.0.setup.configs[&job.alias].identity(), job.seed, &job.request);
                let lacking = || ModelError::Unavailable("it makes a model call that was not recorded".into());
                self.keep(job, retimed.ok_or_else(lacking)?.clone(), None).await.map(Some)
            }
            (stored, _) => Ok(stored),
        }
    }

    /// `None` if every caller went before the call's turn came.
    async fn live(&self, job: &Job, flight: &Flight<Outcome>) -> Result<Option<Reply>, ModelError> {
        let (config, lane) = (&self.0.setup.configs[&job.alias], &self.0.lanes[&job.alias]);
        self.may_send()?;
        let backend = lane
            .backend
            .as_ref()
            .map_err(|problem| self.halt(format!("a call is not in the recording, and {problem}")))?;
        // The slot is held until the call is charged, so that the next in line sees what it cost.
        let Some(_slot) = flight.while_wanted(lane.slots.acquire()).await else { return Ok(None) };
        if !*lane.allowed.get_or_init(|| self.ask(&config.name, backend)).await {
            return Err(self.halt(format!(
                "stopped before the first live call to `{}`; to go on, run the same command again and allow it, \
                 or choose another model with --model and --base-url",
                config.name
            )));
        }
        // The question may have been open for a long time.
        let Some(()) = flight.while_wanted(async {}).await else { return Ok(None) };
        self.may_send()?;
        let pause = |wait| async move {
            let waited = flight.while_wanted(tokio::time::sleep(wait)).await;
            waited.ok_or_else(|| ModelError::Unavailable("nobody waits for this call any more".into()))?;
            self.may_send()
        };
        let reply = match backend.complete(&job.request, job.seed, pause).await {
            Err(ModelError::Fatal(why)) => return Err(self.halt(why)),
            Err(ModelError::Refused(text)) => Reply { text, refused: true, ..Reply::default() },
            other => other?,
        };
        let paid = Spent::on(&reply.usage, config.usd_per_million.as_ref());
        *lock(&self.0.spent) += paid;
        lock(&self.0.counts).live += 1;
        self.keep(job, reply, Some(paid)).await.map(Some)
    }

    async fn ask(&self, name: &str, backend: &Arc<Backend>) -> bool {
        let (models, backend, model) = (self.clone(), backend.clone(), name.to_owned());
        let question = tokio::task::spawn_blocking(move || {
            let Shared { setup, asking, .. } = &*models.0;
            let _alone = lock(asking);
            let missed_recording = setup.recording.is_some();
            (setup.on_first_live)(LiveNotice { model, missed_recording, needs_download: backend.needs_download() })
        });
        question.await.unwrap_or(false)
    }

    async fn keep(&self, job: &Job, reply: Reply, paid: Option<Spent>) -> Result<Reply, ModelError> {
        let model = self.0.setup.configs[&job.alias].identity();
        let call = Call { key: job.key.clone(), model, seed: job.seed, request: job.request.clone(), reply };
        self.0.setup.store.put(&call, paid).await.map_err(|cause| self.halt(format!("cannot save a call: {cause}")))?;
        Ok(call.reply)
    }

    fn may_send(&self) -> Result<(), ModelError> {
        match self.0.halt.get() {
            Some(error) => Err(error.clone()),
            None => self.0.setup.budget.allows_more(self.spent()).map_err(|why| self.halt(why)),
        }
    }

    fn halt(&self, why: String) -> ModelError {
        let error = ModelError::Fatal(why);
        self.0.halt.get_or_init(|| error.clone());
        error
    }
}

/// A call that has no reply yet.
struct Job {
    alias: String,
    key: String,
    seed: u64,
    request: Request,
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
    (a.url(), a.key_variable(), a.max_in_flight(), a.timeout(), a.retries())
        == (b.url(), b.key_variable(), b.max_in_flight(), b.timeout(), b.retries())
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
