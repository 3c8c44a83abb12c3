//! Starts an agent's process beside its server, and decides at its end whose doing a failure was.

use super::blame::Blame;
use super::http;
use super::names::ModelMap;
use super::state::Agent;
use crate::flow::halt::Halt;
use crate::flow::scope::Scope;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use harnest_gateway::ModelConfig;
use harnest_sandbox::{Executed, exports};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

/// How long an agent may run if neither its node nor its task says.
const AGENT_SECONDS: f64 = 3_600.0;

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
        let offers = exports(self.context.memory().variables.iter().map(|(name, value)| (&**name, &**value)));
        let line = variables(config, listener.port) + &offers + command;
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
            Blame::SetUp(why) => return Err(self.wrong_set_up(&why)),
            Blame::Translation(why) if self.context.caps.is_proposal => return Err(self.wrong_set_up(&why)),
            Blame::Outside(why) | Blame::Translation(why) => return Err(self.halt(Halt::Missing(why))),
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
    let variables = http::variables(model, &format!("http://127.0.0.1:{port}"), "the-host-keeps-the-key");
    exports(variables.iter().map(|(name, value)| (*name, value.as_str())))
}
