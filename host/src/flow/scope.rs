//! One plugin call's way to models, the sandbox and its state. All cost is metered here, and nowhere else.

use super::context::{Context, Spend};
use super::halt::Halt;
use super::memo::reaches_past_the_workspace;
use super::middleware::Chain;
use super::trace::{AgentCall, Aside, CallTrace, CommandTrace, Step};
use super::watch::{Sent, Watch};
use harnest_base::text::{clip, seed_of, suggest};
use harnest_gateway::middleware::{Draft, Source, Target};
use harnest_gateway::{History, Key, Reply};
use harnest_sandbox::{Executed, Sandbox, SandboxError};
use harnest_stats::Cost;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

/// How long a command may run if neither the plugin nor the task's timeout says less.
const COMMAND_SECONDS: f64 = 600.0;
/// How much of a command, and of its output, the trace keeps.
pub(super) const TRACED_BYTES: usize = 2_000;
const MAX_NOTICES: usize = 10;

pub struct Scope {
    pub(super) context: Arc<Context>,
    pub(super) id: String,
    pub(super) attempt: u32,
    /// The trial's clock when this call began.
    pub(super) started: f64,
    /// The dollars of the trial's budget that this call may spend.
    pub(super) allowance: f64,
    pub(super) sandbox: Option<Arc<dyn Sandbox>>,
    pub(super) uses_memo: bool,
    pub(super) middleware: Chain,
    pub(super) salt: Option<String>,
    pub(super) aside: Option<Aside>,
    pub(super) record: Mutex<Record>,
    /// Shared with its parts.
    pub(super) watch: Arc<Mutex<Watch>>,
}

#[derive(Default)]
pub(super) struct Record {
    pub step: Step,
    pub halt: Option<Halt>,
    pub enables_memo: bool,
    /// By all before this call, and by the call so far.
    pub spend: Spend,
    pub calls_made: u64,
    /// The bytes that its parts have logged.
    pub absorbed_log: usize,
    /// How often an agent has repeated each request, by its digest.
    pub requests: HashMap<String, u32>,
}

impl Scope {
    /// A scope with no sandbox, for the caller named `id`.
    pub fn new(context: &Arc<Context>, id: &str, attempt: u32) -> Self {
        let memory = context.memory();
        let record = Mutex::new(Record { spend: memory.spend.clone(), ..Record::default() });
        let allowance = context.caps.usd.unwrap_or(f64::INFINITY) - memory.spend.usd;
        let (context, id, started) = (context.clone(), id.to_owned(), memory.seconds);
        let (middleware, salt, aside) = Default::default();
        Self {
            context,
            id,
            attempt,
            started,
            allowance,
            sandbox: None,
            uses_memo: false,
            middleware,
            salt,
            aside,
            record,
            watch: Arc::default(),
        }
    }

    /// The same scope, whose model calls pass `middleware`.
    pub fn with_middleware(self, middleware: Chain) -> Self {
        Self { middleware, ..self }
    }

    /// A seed of this call's own, for the plugin's random numbers.
    pub fn seed(&self) -> u64 {
        let own = seed_of(&(self.context.seed, self.attempt, &self.id));
        self.salt.as_ref().map_or(own, |salt| seed_of(&(own, salt)))
    }

    pub(super) fn meter_call(&self, model: &str, key: String, reply: &Reply, agent: Option<AgentCall>) {
        let cost =
            self.context.models.cost(model, reply, agent.map_or_else(|| self.warm_tokens(model), |call| call.warm));
        for setting in &reply.ignored {
            self.notice(format!("[models.{model}] does not take `{setting}`, so calls that ask for it go without."));
        }
        let price = self.context.models.config(model).ok().and_then(|config| config.usd_per_million.as_ref());
        if reply.usage.cache_read > 0 && price.is_some_and(|price| price.input > 0.0 && price.cache_read.is_none()) {
            self.notice(format!(
                "[models.{model}] reads from a cache and has no `cache_read` price, so those tokens count as plain \
                 input. An edit that breaks the cache then seems cheaper than it is; add the price, and run again."
            ));
        }
        let Record { step, spend, .. } = &mut *self.record();
        spend.add_call(model, &reply.usage);
        spend.usd += cost.usd;
        step.cost += cost;
        let (usage, seconds, aside) = (reply.usage, reply.seconds, self.aside.clone());
        step.calls.push(CallTrace { model: model.into(), key, usage, seconds, agent, aside, held: false });
    }

    /// As [`Watch::see`]. What middleware itself asks a model is no part of the conversation.
    pub(super) fn observe(&self, sent: Sent, alias: &str, reply: &Reply, is_side: bool) {
        if self.aside.is_none() {
            self.watch.lock().expect("no holder panics").see(sent, alias, reply, is_side);
        }
    }

    pub(super) fn warm_tokens(&self, model: &str) -> u64 {
        // Outside a trial, what counts is the provider's own bill.
        let others = if self.context.models.is_serving() { u64::MAX } else { 0 };
        self.record().spend.warm_tokens.get(model).copied().unwrap_or(0).max(others)
    }

    /// This node's conversations, which may go on in a later attempt.
    pub(super) fn history(&self) -> History {
        self.context.memory().histories.entry(self.id.clone()).or_default().clone()
    }

    /// A request to the model `alias`, with the edits that its conversation has had at this node.
    pub fn draft(&self, source: Source, alias: &str, is_pinned: bool) -> Draft {
        let target = Target { models: Arc::new(self.context.models.configs().clone()), alias: alias.into(), is_pinned };
        let memory = self.context.memory().edits.entry(self.id.clone()).or_default().clone();
        Draft::open(source, target, memory, Key::of(&self.id))
    }

    pub(super) fn notice(&self, notice: String) {
        let notices = &mut self.record().step.notices;
        if notices.len() < MAX_NOTICES {
            notices.insert(notice);
        }
    }

    /// `text` as a plugin may read it.
    pub fn without_secrets(&self, text: String) -> String {
        self.context.memory().secrets.hide(text)
    }

    pub fn configured_models(&self) -> Vec<String> {
        self.context.models.aliases()
    }

    /// Refuses a model in a node's overrides that the config lacks, so that the error is that node's own.
    pub fn check_routed_model(&self, model: &str) -> Result<(), String> {
        let known = self.configured_models();
        if known.iter().any(|name| name == model) {
            return Ok(());
        }
        let hint = suggest(model, known.iter().map(String::as_str));
        Err(format!("`data.overrides.model` is `{0}`, and the config has no [models.{0}]{hint}", clip(model, 200)))
    }

    pub fn used_models(&self) -> Vec<String> {
        self.record().spend.warm_tokens.keys().cloned().collect()
    }

    /// Runs a command, and says whether the memo answered in its place.
    pub async fn exec(&self, command: &str, timeout: Option<f64>) -> Result<(Executed, bool), Halt> {
        let (timeout, left) = self.allowed(timeout)?;
        let is_reaching = reaches_past_the_workspace(command);
        if is_reaching {
            self.context.memory().memo.clear();
        }
        let before = if self.uses_memo && !is_reaching { Some(self.fingerprint().await?) } else { None };
        let key = before.map(|fingerprint| (fingerprint, command.to_owned()));
        if let Some(done) = key.as_ref().and_then(|key| self.context.memory().memo.get(key).cloned()) {
            self.meter_command(command, &done, true);
            return Ok((done, true));
        }
        let done = self.sandbox()?.exec(command, Duration::from_secs_f64(timeout)).await;
        let done = done.map_err(|error| self.halt(error.into()))?;
        self.meter_command(command, &done, false);
        if done.timed_out && timeout >= left {
            return Err(self.halt(Halt::Timeout));
        }
        if let Some(key) = key.filter(|_| !done.timed_out)
            && self.fingerprint().await? == key.0
        {
            self.context.memory().memo.insert(key, done.clone());
        }
        Ok((done, false))
    }

    /// Takes none of the trial's time. What cannot be installed for one trial cannot be for the next.
    pub async fn install(&self, command: &str) -> Result<String, Halt> {
        self.sandbox()?.install(command).await.map_err(|error| match error {
            SandboxError::Unavailable(why) => {
                self.halt(Halt::Fatal(format!("{}node `{}`: {why}", self.context.place(), self.id)))
            }
            error => self.halt(error.into()),
        })
    }

    /// How long a command may run, and how long the trial has left.
    fn allowed(&self, timeout: Option<f64>) -> Result<(f64, f64), Halt> {
        let left = self.seconds_left()?;
        Ok((timeout.filter(|seconds| *seconds > 0.0).unwrap_or(COMMAND_SECONDS).min(left).min(1e7), left))
    }

    pub(super) fn meter_command(&self, command: &str, done: &Executed, reused: bool) {
        let seconds = if reused { 0.0 } else { done.seconds };
        let step = &mut self.record().step;
        step.seconds += seconds;
        step.cost += Cost { seconds, sandbox_seconds: seconds, ..Cost::default() };
        step.commands.push(CommandTrace {
            tool: None,
            command: clip(command, TRACED_BYTES),
            exit_code: done.exit_code,
            output: clip(&format!("{}{}", done.stdout, done.stderr), TRACED_BYTES),
            timed_out: done.timed_out,
            reused,
        });
    }

    /// Counts what a program's own node paid outside harnest.
    pub fn charge(&self, cost: Cost) {
        let Record { step, spend, .. } = &mut *self.record();
        step.cost += cost;
        step.seconds += cost.seconds;
        spend.usd += cost.usd;
    }

    /// Counts the part of `seconds`, the time that such a node took, which no call, command or charge accounts for.
    pub fn charge_own_time(&self, seconds: f64) {
        let own = (seconds - self.record().step.seconds).max(0.0);
        self.charge(Cost { seconds: own, ..Cost::default() });
    }

    /// Notes that the plugin is being stopped for one model call too many.
    pub fn note_call_limit(&self) {
        self.record().step.passed_call_limit = true;
    }

    pub fn enable_memo(&self) {
        self.record().enables_memo = true;
    }

    pub(super) async fn fingerprint(&self) -> Result<String, Halt> {
        self.sandbox()?.fingerprint().await.map_err(|error| self.halt(error.into()))
    }

    pub fn sandbox(&self) -> Result<&dyn Sandbox, Halt> {
        self.sandbox
            .as_deref()
            .ok_or_else(|| Halt::Broken("only a node that says `needs_workspace` has a sandbox".into()))
    }

    /// Tells an ordinary failure of a file operation, which the plugin handles, from one that ends the trial.
    pub fn file_result<T>(&self, result: Result<T, SandboxError>) -> Result<Result<T, String>, Halt> {
        match result {
            Ok(value) => Ok(Ok(value)),
            Err(SandboxError::File(cause)) => Ok(Err(cause)),
            Err(error) => Err(self.halt(error.into())),
        }
    }

    pub fn state(&self, key: &str) -> Option<String> {
        self.context.memory().state.get(&self.id)?.get(key).cloned()
    }

    /// Stores a value, and returns the size in bytes of all this node's state.
    pub fn set_state(&self, key: String, value: String) -> usize {
        let mut memory = self.context.memory();
        let state = memory.state.entry(self.id.clone()).or_default();
        state.insert(key, value);
        state.iter().map(|(key, value)| key.len() + value.len()).sum()
    }

    pub fn log(&self, line: String) {
        self.record().step.log.push(line);
    }

    /// What the call did, and why the trial must stop, if it must. Moves the trial's clock to the call's end.
    pub fn finish(&self, uses: &str) -> (Step, Option<Halt>) {
        let record = self.take(uses);
        let mut memory = self.context.memory();
        (memory.seconds, memory.spend) = (self.started + record.step.seconds, record.spend);
        (record.step, record.halt)
    }

    pub(super) fn take(&self, uses: &str) -> Record {
        let mut record = std::mem::take(&mut *self.record());
        (record.step.id, record.step.uses) = (self.id.clone(), uses.into());
        let watch = std::mem::take(&mut *self.watch.lock().expect("no holder panics"));
        record.step.conversation = watch.finish(&self.context, self.middleware.finish.as_deref());
        record
    }

    pub(super) fn seconds_left(&self) -> Result<f64, Halt> {
        let deadline = self.context.memory().deadline.unwrap_or(f64::INFINITY);
        let left = deadline - self.started - self.record().step.seconds;
        if left <= 0.0 { Err(self.halt(Halt::Timeout)) } else { self.check_allowance().map(|()| left) }
    }

    pub fn check_allowance(&self) -> Result<(), Halt> {
        let spent = self.record().step.cost.usd;
        if spent >= self.allowance { Err(self.halt(Halt::OverBudget)) } else { Ok(()) }
    }

    /// Halts for an agent that cannot work as its spec sets it up. A user's mistake stops the command, and a move's
    /// costs only its proposal.
    pub(super) fn wrong_set_up(&self, why: &str) -> Halt {
        if !self.context.caps.is_proposal {
            return self.halt(Halt::Fatal(format!("{}node `{}`: {why}", self.context.place(), self.id)));
        }
        let why = format!("node `{}`: {why}", self.id);
        self.notice(format!("A spec that a move proposed could not run, and scores 0: {}", clip(&why, 500)));
        self.halt(Halt::Broken(why))
    }

    /// A fault from outside stands, whatever the harness does after it.
    pub fn halt(&self, halt: Halt) -> Halt {
        let standing = &mut self.record().halt;
        *standing = standing
            .take()
            .filter(|earlier| !earlier.is_own_doing() && !matches!(halt, Halt::Fatal(_)))
            .or(Some(halt.clone()));
        halt
    }

    pub(super) fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().expect("no holder panics")
    }
}
