//! Where a call's reply comes from: the same call in flight, the store, the recording, or, within the budget, live.

use super::agent::{AgentRequest, Outlet};
use super::backend::{Backend, Caller, Omit};
use super::body::Packed;
use super::call::Call;
use super::chat::{Failure, ModelError, Reply, Request};
use super::flight::{Flight, lock};
use super::models::{LiveNotice, Models, Setup, Shared};
use super::spend::Spent;
use crate::text::digest;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

/// A call that has no reply yet.
pub(super) struct Job {
    pub alias: String,
    pub key: String,
    pub seed: u64,
    pub packed: Packed,
    pub ask: Ask,
}

pub(super) enum Ask {
    Plugin(Box<Request>),
    Agent(Arc<AgentRequest>, Outlet),
    /// A plain request, to see whether the server takes any.
    Probe,
}

/// `None` if whoever started the call went before its turn came.
pub(super) type Outcome = Result<Option<Arc<Found>>, ModelError>;

pub(super) struct Found {
    /// What the call is stored under.
    pub key: String,
    pub reply: Reply,
    /// True of a live reply until its first caller takes it; for the others it is reused.
    pub fresh: AtomicBool,
}

/// A job on its way to a live model.
struct Sending<'a> {
    models: &'a Models,
    job: &'a Job,
    flight: &'a Flight<Outcome>,
}

impl Sending<'_> {
    /// Waits for `turn`, unless nobody waits for the call any more.
    async fn while_wanted<R>(&self, turn: impl Future<Output = R>) -> Option<R> {
        match &self.job.ask {
            Ask::Agent(_, outlet) => {
                tokio::select! { biased; () = outlet.closed() => None, value = turn => Some(value) }
            }
            _ => self.flight.while_wanted(turn).await,
        }
    }
}

impl Caller for Sending<'_> {
    async fn pause(&self, wait: Duration) -> Result<(), ModelError> {
        let waited = self.while_wanted(tokio::time::sleep(wait)).await;
        waited
            .ok_or_else(|| ModelError::Unavailable("the provider failed, and nobody waits for another try".into()))?;
        self.models.may_send()
    }

    async fn charge(&self, failed: Reply) -> Result<(), ModelError> {
        self.models.pay(self.job, failed).await.map(drop)
    }
}

impl Models {
    pub(super) async fn answer(self, job: Job, flight: Flight<Outcome>) {
        let outcome = match self.earlier(&job).await {
            Ok(None) => self.live(&Sending { models: &self, job: &job, flight: &flight }).await,
            earlier => {
                earlier.map(|reply| reply.map(|reply| Found { key: job.key.clone(), reply, fresh: false.into() }))
            }
        };
        // The agent's reply ends when the last way to it is dropped.
        drop(job);
        flight.finish(outcome.map(|found| found.map(Arc::new)));
    }

    async fn earlier(&self, job: &Job) -> Result<Option<Reply>, ModelError> {
        let Setup { store, recording, .. } = &self.0.setup;
        let unreadable = |cause| self.halt(format!("cannot read a call: {cause}"));
        if let Some(stored) = store.get(&job.key).await.map_err(unreadable)? {
            return Ok(Some(stored));
        }
        let Some(recording) = recording else { return Ok(None) };
        let mut reply = recording.get(&job.key).map_err(unreadable)?.map(|call| call.reply);
        if reply.is_none() && recording.is_sealed() {
            if let Ask::Plugin(request) = &job.ask {
                let model = self.0.setup.configs[&job.alias].identity();
                reply = recording.get_retimed(&model, job.seed, request).map_err(unreadable)?;
            }
            reply.as_ref().ok_or_else(Self::not_recorded)?;
        }
        match reply {
            // Copied, so that the study stands without the recording.
            Some(reply) => self.keep(self.to_call(job, job.key.clone(), reply), None).await.map(Some),
            None => Ok(None),
        }
    }

    pub fn not_recorded() -> ModelError {
        ModelError::Unavailable("it makes a model call that was not recorded".into())
    }

    async fn live(&self, sending: &Sending<'_>) -> Result<Option<Found>, ModelError> {
        let job = sending.job;
        let (config, lane) = (&self.0.setup.configs[&job.alias], &self.0.lanes[&job.alias]);
        self.may_send()?;
        let backend = lane
            .backend
            .as_ref()
            .map_err(|problem| self.halt(format!("a call is not in the recording, and {problem}")))?;
        // The slot is held until the call is charged, so that the next in line sees what it cost.
        let Some(_slot) = sending.while_wanted(lane.slots.acquire()).await else { return Ok(None) };
        if !*lane.allowed.get_or_init(|| self.ask(&config.name, backend)).await {
            return Err(self.halt(format!(
                "stopped before the first live call to `{}`; to go on, run the same command again and allow it, \
                 or choose another model with --model and --base-url",
                config.name
            )));
        }
        // The question may have been open for a long time.
        let Some(()) = sending.while_wanted(async {}).await else { return Ok(None) };
        self.may_send()?;
        let reply = match &job.ask {
            Ask::Plugin(request) => backend.complete(config, request, (job.seed, Omit::Any), sending).await,
            Ask::Agent(request, outlet) => backend.serve(config, (request, outlet), job.seed, sending).await,
            Ask::Probe => backend.check_set_up(job.seed, sending).await,
        };
        let reply = match reply {
            Err(ModelError::Fatal(why)) => return Err(self.halt(why)),
            // The embedded model refuses nothing else.
            Err(ModelError::Refused(text)) => {
                Reply { text, refused: true, failure: Some(Failure::Overflow), ..Reply::default() }
            }
            other => other?,
        };
        self.pay(job, reply).await.map(Some)
    }

    /// Counts and stores a live reply.
    async fn pay(&self, job: &Job, reply: Reply) -> Result<Found, ModelError> {
        let paid = Spent::on(&reply, &self.0.setup.configs[&job.alias], u64::MAX);
        *lock(&self.0.spent) += paid;
        lock(&self.0.counts).live += 1;
        // These say nothing of the request, so the same call must not find them: the server may be mended by then.
        let is_passing = matches!(
            (&job.ask, reply.failure.filter(|failure| reply.refused || *failure == Failure::Outage)),
            (Ask::Probe, _) | (_, Some(Failure::Outage)) | (Ask::Agent(..), Some(Failure::Request | Failure::Policy))
        );
        let mut call = self.to_call(job, job.key.clone(), reply);
        if is_passing {
            (call.key, call.unique) = (digest(format!("{}{}", job.key, rand::random::<u128>())), true);
        }
        Ok(Found { key: call.key.clone(), reply: self.keep(call, Some(paid)).await?, fresh: true.into() })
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

    fn to_call(&self, job: &Job, key: String, reply: Reply) -> Call {
        let api = if let Ask::Agent(request, _) = &job.ask { Some(request.api) } else { None };
        let model = self.0.setup.configs[&job.alias].identity();
        Call { key, unique: false, model, seed: job.seed, api, packed: job.packed.clone(), reply }
    }

    pub(super) async fn keep(&self, call: Call, paid: Option<Spent>) -> Result<Reply, ModelError> {
        self.0.setup.store.put(&call, paid).await.map_err(|cause| self.halt(format!("cannot save a call: {cause}")))?;
        Ok(call.reply)
    }

    fn may_send(&self) -> Result<(), ModelError> {
        match self.0.halt.get() {
            Some(error) => Err(error.clone()),
            None => self.0.setup.budget.allows_more(self.spent()).map_err(|why| self.halt(why)),
        }
    }

    /// From here on, no live call is made.
    pub fn halt(&self, why: String) -> ModelError {
        let error = ModelError::Fatal(why);
        self.0.halt.get_or_init(|| error.clone());
        error
    }
}
