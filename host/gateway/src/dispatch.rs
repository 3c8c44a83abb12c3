//! Where a call's reply comes from: the same call in flight, the store, the recording, or, within the budget, live.

use crate::agent::{AgentRequest, Outlet};
use crate::backend::Backend;
use crate::body::Packed;
use crate::call::Call;
use crate::caller::Caller;
use crate::chat::{Failure, ModelError, Reply, Request};
use crate::flight::{Flight, Flights};
use crate::live::LiveModel;
use crate::lock::lock;
use crate::omit::Omit;
use crate::rejection::Rejection;
use crate::setup::{LiveNotice, Setup};
use crate::spend::{CallCounts, Spent};
use harnest_base::text::digest;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

/// A call that has no reply yet.
pub struct PendingCall {
    pub alias: String,
    pub key: String,
    pub seed: u64,
    pub packed: Packed,
    pub kind: CallKind,
}

pub enum CallKind {
    Plugin(Box<Request>),
    Agent(Arc<AgentRequest>, Outlet),
    /// A plain request, to see whether the server takes any.
    Probe,
}

/// `None` if whoever started the call went before its turn came.
pub type Outcome = Result<Option<Arc<Found>>, ModelError>;

pub struct Found {
    /// What the call is stored under.
    pub key: String,
    pub reply: Reply,
    /// True of a live reply until its first caller takes it; for the others it is reused.
    pub fresh: AtomicBool,
}

/// What the clones of one `Models` share.
pub struct Dispatcher {
    pub setup: Setup,
    pub live_models: BTreeMap<String, Arc<LiveModel>>,
    pub flights: Flights<Outcome>,
    spent: Mutex<Spent>,
    pub counts: Mutex<CallCounts>,
    /// The first fatal error, which every later live call repeats.
    halt: OnceLock<ModelError>,
    /// Keeps two questions from sharing a terminal.
    asking: Mutex<()>,
}

/// A call on its way to a live model.
struct Sending<'a> {
    dispatcher: &'a Arc<Dispatcher>,
    pending: &'a PendingCall,
    flight: &'a Flight<Outcome>,
}

impl Sending<'_> {
    /// Waits for `turn`, unless nobody waits for the call any more.
    async fn while_wanted<R>(&self, turn: impl Future<Output = R>) -> Option<R> {
        match &self.pending.kind {
            CallKind::Agent(_, outlet) => {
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
        self.dispatcher.may_send()
    }

    fn rejected(&self, rejection: Rejection) {
        if let CallKind::Agent(_, outlet) = &self.pending.kind {
            outlet.hold_rejection(rejection);
        }
    }

    async fn charge(&self, failed: Reply) -> Result<(), ModelError> {
        self.dispatcher.pay(self.pending, failed).await.map(drop)
    }
}

pub fn not_recorded() -> ModelError {
    ModelError::Unavailable("it makes a model call that was not recorded".into())
}

impl Dispatcher {
    pub fn new(live_models: BTreeMap<String, Arc<LiveModel>>, setup: Setup) -> Self {
        Self {
            spent: Mutex::new(setup.already_spent),
            setup,
            live_models,
            flights: Flights::new(),
            counts: Mutex::default(),
            halt: OnceLock::new(),
            asking: Mutex::default(),
        }
    }

    pub fn spent(&self) -> Spent {
        *lock(&self.spent)
    }

    pub async fn answer(self: Arc<Self>, pending: PendingCall, flight: Flight<Outcome>) {
        let outcome = match self.earlier(&pending).await {
            Ok(None) => self.live(&Sending { dispatcher: &self, pending: &pending, flight: &flight }).await,
            earlier => {
                earlier.map(|reply| reply.map(|reply| Found { key: pending.key.clone(), reply, fresh: false.into() }))
            }
        };
        // The agent's reply ends when the last way to it is dropped.
        drop(pending);
        flight.finish(outcome.map(|found| found.map(Arc::new)));
    }

    async fn earlier(&self, pending: &PendingCall) -> Result<Option<Reply>, ModelError> {
        let Setup { store, recording, .. } = &self.setup;
        let unreadable = |cause| self.halt(format!("cannot read a call: {cause}"));
        if let Some(stored) = store.get(&pending.key).await.map_err(unreadable)? {
            return Ok(Some(stored));
        }
        let Some(recording) = recording else { return Ok(None) };
        let mut reply = recording.get(&pending.key).map_err(unreadable)?.map(|call| call.reply);
        if reply.is_none() && recording.is_sealed() {
            if let CallKind::Plugin(request) = &pending.kind {
                let model = self.setup.configs[&pending.alias].identity();
                reply = recording.get_retimed(&model, pending.seed, request).map_err(unreadable)?;
            }
            reply.as_ref().ok_or_else(not_recorded)?;
        }
        match reply {
            // Copied, so that the study stands without the recording.
            Some(reply) => self.keep(self.to_call(pending, pending.key.clone(), reply), None).await.map(Some),
            None => Ok(None),
        }
    }

    async fn live(&self, sending: &Sending<'_>) -> Result<Option<Found>, ModelError> {
        let pending = sending.pending;
        let (config, model) = (&self.setup.configs[&pending.alias], &self.live_models[&pending.alias]);
        self.may_send()?;
        let backend = model
            .backend
            .as_ref()
            .map_err(|problem| self.halt(format!("a call is not in the recording, and {problem}")))?;
        // The slot is held until the call is charged, so that the next in line sees what it cost.
        let Some(_slot) = sending.while_wanted(model.slots.acquire()).await else { return Ok(None) };
        if !*model.allowed.get_or_init(|| sending.dispatcher.ask_permission(&config.name, backend)).await {
            return Err(self.halt(format!(
                "stopped before the first live call to `{}`; to go on, run the same command again and allow it, \
                 or choose another model with --model and --base-url",
                config.name
            )));
        }
        // The question may have been open for a long time.
        let Some(()) = sending.while_wanted(async {}).await else { return Ok(None) };
        self.may_send()?;
        let reply = match &pending.kind {
            CallKind::Plugin(request) => backend.complete(config, request, (pending.seed, Omit::Any), sending).await,
            CallKind::Agent(request, outlet) => backend.serve(config, (request, outlet), pending.seed, sending).await,
            CallKind::Probe => backend.check_set_up(pending.seed, sending).await,
        };
        if let (true, Backend::Remote(server)) = (self.setup.is_serving, &**backend) {
            server.reconsider_api(reply.is_err());
        }
        let may_be_refused = matches!(&pending.kind, CallKind::Agent(request, _) if request.is_tentative);
        let reply = match reply {
            Err(ModelError::Untranslatable(text)) if may_be_refused => {
                Reply { text, refused: true, failure: Some(Failure::Request), ..Reply::default() }
            }
            Err(ModelError::Fatal(why) | ModelError::Untranslatable(why)) => return Err(self.halt(why)),
            // The embedded model refuses nothing else.
            Err(ModelError::Refused(text)) => {
                Reply { text, refused: true, failure: Some(Failure::Overflow), ..Reply::default() }
            }
            other => other?,
        };
        self.pay(pending, reply).await.map(Some)
    }

    /// Counts and stores a live reply.
    async fn pay(&self, pending: &PendingCall, reply: Reply) -> Result<Found, ModelError> {
        let paid = Spent::on(&reply, &self.setup.configs[&pending.alias], u64::MAX);
        *lock(&self.spent) += paid;
        lock(&self.counts).live += 1;
        // These say nothing of the request, so the same call must not find them: the server may be mended by then.
        let is_passing = matches!(
            (&pending.kind, reply.failure.filter(|failure| reply.refused || *failure == Failure::Outage)),
            (CallKind::Probe, _)
                | (_, Some(Failure::Outage))
                | (CallKind::Agent(..), Some(Failure::Request | Failure::Policy))
        );
        let mut call = self.to_call(pending, pending.key.clone(), reply);
        if is_passing {
            (call.key, call.unique) = (digest(format!("{}{}", pending.key, rand::random::<u128>())), true);
        }
        Ok(Found { key: call.key.clone(), reply: self.keep(call, Some(paid)).await?, fresh: true.into() })
    }

    async fn ask_permission(self: &Arc<Self>, name: &str, backend: &Arc<Backend>) -> bool {
        let (dispatcher, backend, model) = (self.clone(), backend.clone(), name.to_owned());
        let question = tokio::task::spawn_blocking(move || {
            let Self { setup, asking, .. } = &*dispatcher;
            let _alone = lock(asking);
            let missed_recording = setup.recording.is_some();
            (setup.on_first_live)(LiveNotice { model, missed_recording, needs_download: backend.needs_download() })
        });
        question.await.unwrap_or(false)
    }

    fn to_call(&self, pending: &PendingCall, key: String, reply: Reply) -> Call {
        let api = if let CallKind::Agent(request, _) = &pending.kind { Some(request.api) } else { None };
        let model = self.setup.configs[&pending.alias].identity();
        Call { key, unique: false, model, seed: pending.seed, api, packed: pending.packed.clone(), reply }
    }

    pub async fn keep(&self, call: Call, paid: Option<Spent>) -> Result<Reply, ModelError> {
        self.setup.store.put(&call, paid).await.map_err(|cause| self.halt(format!("cannot save a call: {cause}")))?;
        Ok(call.reply)
    }

    fn may_send(&self) -> Result<(), ModelError> {
        match self.halt.get() {
            Some(error) => Err(error.clone()),
            None => self.setup.budget.allows_more(self.spent()).map_err(|why| self.halt(why)),
        }
    }

    /// From here on, no live call is made.
    pub fn halt(&self, why: String) -> ModelError {
        let error = ModelError::Fatal(why);
        if !self.setup.is_serving {
            self.halt.get_or_init(|| error.clone());
        }
        error
    }
}
