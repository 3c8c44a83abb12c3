//! Runs a program that calls a model itself. Its calls pass the same meter as a plugin's, and it holds no key.

mod blame;
mod calls;
mod clock;
mod http;
mod names;
mod replay;
mod script;
mod steps;

pub use names::ModelMap;
pub use script::Script;

use super::scope::{Halt, Scope};
use super::trace::AgentTrace;
use crate::model::ModelConfig;
use crate::model::agent::KeptThoughts;
use crate::sandbox::{Executed, exports};
use blame::{Blame, Course};
use clock::{Clock, TICK};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

/// How long an agent may run if neither its node nor its task says.
const AGENT_SECONDS: f64 = 3_600.0;

struct Agent<'a> {
    scope: &'a Scope,
    /// The model that answers what `map` does not name.
    alias: &'a str,
    map: &'a ModelMap,
    /// The seconds that it has.
    limit: f64,
    /// A reply was still coming when those had passed.
    overran: Arc<AtomicBool>,
    thoughts: KeptThoughts,
    state: Mutex<State>,
}

struct State {
    clock: Clock,
    course: Course,
    /// How many replies it has had, and when the last came.
    heard: u32,
    heard_at: Instant,
    steps: steps::Steps,
    unmapped: names::Unmapped,
    /// In a replay.
    script: Option<Script>,
    trace: AgentTrace,
    /// Its process has ended, or is to be ended for lack of time.
    ended: bool,
}

impl Scope {
    /// Runs a command whose own calls the model `alias` answers, unless `map` names another.
    pub async fn exec_with_model(
        &self,
        command: &str,
        (alias, map): (&str, &ModelMap),
        timeout: Option<f64>,
    ) -> Result<Executed, Halt> {
        let (left, sandbox) = (self.seconds_left()?, self.sandbox()?);
        let usual = if left.is_finite() { left } else { AGENT_SECONDS };
        let limit = timeout.filter(|seconds| *seconds > 0.0).unwrap_or(usual).min(left);
        let config = self.context.models.config(alias).map_err(|problem| self.halt(Halt::Broken(problem)))?;
        let listener = sandbox.listen().await.map_err(|error| self.halt(error.into()))?;
        let line = variables(config, listener.port) + command;
        let agent = Agent::new(self, alias, map, limit);

        let (asks, mut asked) = mpsc::unbounded_channel();
        let (mut server, mut calls) = (JoinSet::new(), FuturesUnordered::new());
        server.spawn(http::serve(listener, asks, self.context.memory().secrets.clone()));
        let mut running = sandbox.exec_until(&line, Box::pin(agent.must_stop()));
        let ended = loop {
            tokio::select! {
                ended = &mut running => break ended,
                Some((ask, outlet)) = asked.recv() => calls.push(agent.answer(ask, outlet)),
                Some(()) = calls.next() => {}
            }
        };
        agent.end();
        server.shutdown().await;
        // Those that were sent are paid for, and count.
        while calls.next().await.is_some() {}
        agent.meter_unheard().await?;

        let mut ended = ended.map_err(|error| self.halt(error.into()))?;
        let blame = agent.settle(command, &mut ended, &config.name);
        let halt = self.record().halt.clone();
        halt.map_or(Ok(()), Err)?;
        match blame {
            Blame::SetUp(why) => {
                return Err(self.halt(Halt::Fatal(format!("{}node `{}`: {why}", self.context.place(), self.id))));
            }
            Blame::Outside(why) => return Err(self.halt(Halt::Missing(why))),
            Blame::AgentUnlessSetUp(alias) if !self.context.models.is_sealed() => {
                let checked = self.context.models.check_set_up(&alias, self.seed()).await;
                checked.map_err(|error| self.halt(error.into()))?;
            }
            Blame::Blocked(why) => {
                ended.stderr += &format!("\nharnest: {why}");
                ended.exit_code = if ended.exit_code == 0 { 1 } else { ended.exit_code };
            }
            Blame::Agent | Blame::AgentUnlessSetUp(_) => {}
        }
        if ended.timed_out && limit >= left { Err(self.halt(Halt::Timeout)) } else { Ok(ended) }
    }
}

/// Shell that points the usual clients at `port`.
fn variables(model: &ModelConfig, port: u16) -> String {
    const NO_KEY: &str = "the-host-keeps-the-key";
    let (root, versioned) = (format!("http://127.0.0.1:{port}"), format!("http://127.0.0.1:{port}/v1"));
    exports([
        ("HARNEST_MODEL", model.name.as_str()),
        ("HARNEST_API", &model.best_api().to_string()),
        ("OPENAI_BASE_URL", &versioned),
        ("OPENAI_API_BASE", &versioned),
        ("OPENAI_API_KEY", NO_KEY),
        ("ANTHROPIC_BASE_URL", &root),
        ("ANTHROPIC_API_KEY", NO_KEY),
    ])
}

impl<'a> Agent<'a> {
    fn new(scope: &'a Scope, alias: &'a str, map: &'a ModelMap, limit: f64) -> Self {
        let trace = scope.record().step.agent.take().unwrap_or_default();
        let state = State {
            clock: Clock::new(Instant::now()),
            course: Course::default(),
            heard: scope
                .record()
                .step
                .calls
                .iter()
                .filter(|traced| traced.agent.is_some_and(|call| !call.unheard))
                .count() as u32,
            heard_at: Instant::now(),
            steps: Default::default(),
            unmapped: Default::default(),
            script: scope.context.memory().scripts.remove(&(scope.attempt, scope.id.clone())),
            trace,
            ended: false,
        };
        Self {
            scope,
            alias,
            map,
            limit,
            overran: Arc::default(),
            thoughts: KeptThoughts::default(),
            state: Mutex::new(state),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }

    /// Resolves once its time is up, or its trial is halted.
    async fn must_stop(&self) {
        while !self.is_out_of_time() && self.scope.record().halt.is_none() {
            tokio::time::sleep(TICK).await;
        }
    }

    fn is_out_of_time(&self) -> bool {
        let State { clock, script, ended, .. } = &mut *self.state();
        let used = clock.read(Instant::now());
        // No two runs take the same, so a replay gets to its last call unless it is slow by itself.
        *ended |= if script.as_ref().is_some_and(Script::has_more_to_hear) { clock.own } else { used } >= self.limit;
        *ended |= self.overran.load(Relaxed);
        *ended
    }

    /// Stops the clock for good.
    fn end(&self) {
        let mut state = self.state();
        state.clock.wait(Instant::now());
        state.ended = true;
    }

    /// Puts what it did in the trace. `name` is what the provider calls the node's model.
    fn settle(&self, command: &str, ended: &mut Executed, name: &str) -> Blame {
        let (scope, state) = (self.scope, &mut *self.state());
        ended.seconds = state.clock.own;
        scope.record().step.commands.append(&mut state.steps.commands);
        scope.meter_command(command, ended, false);
        let used = if ended.timed_out && scope.record().halt.is_none() { self.limit } else { state.clock.used };
        scope.record().step.seconds += used - state.clock.own;
        state.trace.timed_out |= ended.timed_out;
        state.trace.refusal = state.course.refusal();
        if let Some(refusal) = &state.trace.refusal {
            scope.notice(format!("An agent ended on a refusal, and its trial is graded as it stands: {refusal}"));
        }
        scope.record().step.agent = Some(std::mem::take(&mut state.trace));
        state.unmapped.notices(self.alias, name).into_iter().for_each(|notice| scope.notice(notice));

        let mut memory = scope.context.memory();
        // The node may run another agent.
        memory.scripts.extend(state.script.take().map(|script| ((scope.attempt, scope.id.clone()), script)));
        let blame = state.course.blame(ended, memory.agent_has_called);
        memory.proxied = true;
        memory.agent_has_called |= state.course.calls > 0;
        blame
    }
}
