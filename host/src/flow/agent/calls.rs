//! Answers what an agent asks: refuses what must not be passed on, and meters the rest.

use super::http::{Asked, error, model_list, token_count, unmetered};
use super::state::{Agent, Outcome, State};
use crate::flow::halt::Halt;
use crate::flow::middleware::Passage;
use crate::flow::trace::AgentCall;
use crate::flow::watch::Sent;
use harnest_base::text::{clip, printable, seed_of};
use harnest_gateway::agent::{AgentRequest, Outlet};
use harnest_gateway::middleware::Source;
use harnest_gateway::{Answer, Failure, ModelError};
use harnest_stats::Unit;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

const MAX_CALLS: usize = 5_000;
/// Clients give up at once on this status, and try again on most others.
const STOP: u16 = 401;
const NEVER_HEARD: &str = "when this trial was recorded, the agent had no reply to this call";

impl Agent<'_> {
    pub(super) async fn answer(&self, asked: Asked, outlet: Outlet) {
        let models = &self.scope.context.models;
        match asked {
            Asked::Call(mut request) => {
                (request.thoughts, request.is_tentative) = (self.thoughts.clone(), self.scope.context.caps.is_proposal);
                if let Err(halt) = self.call(Arc::from(request), outlet.clone()).await {
                    outlet.answer(STOP, &error(&halt.to_string()));
                }
            }
            Asked::Count(request) => {
                let tokens = models.count_tokens(self.mapped(&request).unwrap_or(self.alias), &request).await;
                outlet.answer(200, &token_count(tokens));
            }
            Asked::Models => {
                outlet.answer(200, &model_list(models.config(self.alias).map(|config| &*config.name).ok()));
            }
            Asked::Unanswerable(status, why) => {
                outlet.answer(status, &error(&why));
                self.scope.notice(format!("The agent was refused {why}."));
                self.state().course.unanswerable = Some(why);
            }
            Asked::Probe(status, why) => outlet.answer(status, &error(&why)),
        }
    }

    fn mapped(&self, request: &AgentRequest) -> Option<&str> {
        // A preset's glob for side models may fit the model that the user chose as the main one.
        let is_main = self.scope.context.models.config(self.alias).is_ok_and(|main| main.name == request.model);
        self.map.find(&request.model, &self.scope.configured_models()).filter(|_| !is_main)
    }

    async fn call(&self, request: Arc<AgentRequest>, outlet: Outlet) -> Result<(), Halt> {
        let (scope, mapped) = (self.scope, self.mapped(&request));
        let alias = mapped.unwrap_or(self.alias);
        self.state().steps.add_results(&request);
        self.admit(&request, alias)?;
        let answer = match scope.middleware.is_empty() {
            true => self.send(&request, &request, alias, &outlet).await?.inspect(|answer| {
                scope.observe(Sent::Agent(&request), alias, &answer.reply, request.is_side || mapped.is_some());
            }),
            false => Box::pin(self.through_middleware(&request, (alias, mapped.is_some()), &outlet)).await?,
        };
        if let Some(Answer { key, reply, .. }) = answer {
            self.state().steps.add_calls(&reply);
            outlet.finish(&request, &key, &reply);
        }
        Ok(())
    }

    /// Sends what middleware makes of `request`, until there is a reply for the agent.
    async fn through_middleware(
        &self,
        request: &Arc<AgentRequest>,
        (alias, is_pinned): (&str, bool),
        outlet: &Outlet,
    ) -> Result<Option<Answer>, Halt> {
        let scope = self.scope;
        outlet.delay(request, scope.middleware.reads_replies());
        let repeats = scope.record().requests.get(&request.digest).map_or(0, |count| count + 1);
        let draft = scope.draft(Source::of_agent(request), alias, is_pinned);
        let (begun, mut began) = self.off_the_clock(Passage::begin(scope, draft, (request.turn, repeats))).await;
        let mut passage = begun?;
        loop {
            self.state().clock.count_call(began, std::mem::take(&mut passage.seconds));
            let edited = Arc::new(passage.rewritten.agent_request(request));
            let Some(answer) = self.send(request, &edited, passage.draft.alias(), outlet).await? else {
                return Ok(None);
            };
            let goes_on;
            (goes_on, began) = self.off_the_clock(passage.goes_on(&answer.reply, !outlet.has_spoken())).await;
            if !goes_on? {
                self.state().clock.count_call(began, passage.seconds);
                scope.observe(Sent::Agent(&edited), passage.draft.alias(), &answer.reply, request.is_side || is_pinned);
                return Ok(Some(answer));
            }
            outlet.discard();
            self.may_call()?;
        }
    }

    /// Waits for work that is ours. Gives the agent's time at its start too.
    async fn off_the_clock<T>(&self, work: impl Future<Output = T>) -> (T, f64) {
        let began = self.state().clock.wait(Instant::now());
        let done = work.await;
        self.state().clock.go_on(Instant::now());
        (done, began)
    }

    /// Sends and meters `request`, which stands for the agent's `own`. `None` if the agent is to have no reply.
    async fn send(
        &self,
        own: &AgentRequest,
        request: &Arc<AgentRequest>,
        alias: &str,
        outlet: &Outlet,
    ) -> Result<Option<Answer>, Halt> {
        let scope = self.scope;
        let (asked_at, heard_before, began) = {
            let State { clock, heard, .. } = &mut *self.state();
            (Instant::now(), *heard, clock.wait(Instant::now()))
        };
        outlet.allow(Duration::try_from_secs_f64(self.limit - began).unwrap_or_default(), self.overran.clone());
        let repeats = *scope.record().requests.entry(own.digest.clone()).and_modify(|count| *count += 1).or_default();
        let mut outcome = std::pin::pin!(self.outcome(request, alias, repeats, outlet));
        let in_time = tokio::select! {
            biased;
            outcome = &mut outcome => Some(outcome),
            () = outlet.closed() => None,
        };
        self.state().clock.go_on(Instant::now());
        let waited = in_time.is_none().then(|| asked_at.elapsed().as_secs_f64());
        let outcome = match in_time {
            Some(outcome) => outcome,
            None => outcome.await,
        };
        // An agent that has had another reply since did not give up on this one.
        let is_latest = self.state().heard == heard_before;
        let (answer, recorded) = match outcome.map_err(|error| scope.halt(error.into()))? {
            Outcome::Answered(answer, recorded) => (answer, recorded),
            Outcome::Withdrawn if is_latest => {
                self.state().course.left_waiting(alias, request);
                return Ok(None);
            }
            Outcome::Withdrawn | Outcome::Unheard => {
                match self.is_out_of_time() {
                    true => outlet.closed().await,
                    false => outlet.clone().answer(503, &error(NEVER_HEARD)),
                }
                return Ok(None);
            }
        };

        let reply = &answer.reply;
        self.state().clock.count_call(began, waited.map_or(reply.seconds, |waited| waited.min(reply.seconds)));
        let call = recorded.unwrap_or_else(|| {
            let unheard = outlet.is_closed() || self.is_out_of_time();
            let warm = scope.warm_tokens(alias).min(reply.usage.cache_read);
            let State { heard, heard_at, .. } = *self.state();
            let gap_ms = heard_at.elapsed().as_millis().try_into().unwrap_or(u32::MAX);
            AgentCall { turn: request.turn, repeats, asked: heard_before, heard, gap_ms, warm, unheard }
        });
        scope.meter_call(alias, answer.key.clone(), reply, Some(call));
        if call.unheard {
            if is_latest && reply.failure == Some(Failure::Outage) && !self.overran.load(Relaxed) {
                self.state().course.replied(alias, request, reply);
            }
            // One that is out of time waits until it is stopped, and does not see a failure to act on.
            outlet.closed().await;
            return Ok(None);
        }
        self.thoughts.keep(reply);
        let State { course, heard, heard_at, .. } = &mut *self.state();
        course.replied(alias, request, reply);
        (*heard, *heard_at) = (*heard + 1, Instant::now());
        Ok(Some(*answer))
    }

    /// Fails if the trial may make no more calls.
    fn may_call(&self) -> Result<(), Halt> {
        let halt = self.scope.record().halt.clone();
        halt.map_or(Ok(()), Err)?;
        if self.state().script.as_ref().is_none_or(|script| !script.has_more_to_hear()) {
            self.scope.check_allowance()?;
        }
        Ok(())
    }

    /// Fails if the call may not be made.
    fn admit(&self, request: &AgentRequest, alias: &str) -> Result<(), Halt> {
        let (scope, context) = (self.scope, &self.scope.context);
        self.may_call()?;
        if self.state().course.calls >= MAX_CALLS {
            return Err(scope.halt(Halt::Broken(format!("the agent went past its limit of {MAX_CALLS} model calls"))));
        }
        let prices = context.models.config(alias).map(|config| &config.usd_per_use).ok();
        let objection = |tool: &String| {
            let (shown, fix) = (printable(&clip(tool, 100)), "turn it off in the agent");
            if !context.caps.online {
                Some(format!(
                    "the tool `{shown}`, which the provider runs outside this task's sandbox, and the task has no network; {fix}"
                ))
            } else if context.unit == Unit::Usd && prices.is_none_or(|prices| !prices.contains_key(tool)) {
                Some(format!(
                    "the tool `{shown}`, which the provider runs and bills; {fix}, or price it under [models.{alias}], as in usd_per_use = {{ {shown} = 0.01 }}"
                ))
            } else {
                None
            }
        };
        let objection = request.provider_tools.iter().find_map(objection).or_else(|| unmetered(request));
        if let Some(what) = objection.or_else(|| scope.middleware.objection(request)) {
            return Err(scope.wrong_set_up(&format!("the agent asks for {what}")));
        }
        let mut state = self.state();
        state.course.calls += 1;
        if self.mapped(request).is_none() {
            state.unmapped.count(&request.model);
        }
        Ok(())
    }

    async fn outcome(
        &self,
        request: &Arc<AgentRequest>,
        alias: &str,
        repeats: u32,
        outlet: &Outlet,
    ) -> Result<Outcome, ModelError> {
        let (scope, models) = (self.scope, &self.scope.context.models);
        // Calls that race each other come in any order, so no count of them all may go into a seed.
        let seed = seed_of(&(scope.seed(), request.turn, repeats));
        if self.state().script.is_some() {
            return self.replay(request, repeats, &models.key_for(alias, request, seed)?, outlet).await;
        }
        match models.serve(&scope.history(), alias, (request, outlet), seed).await {
            Ok(Some(answer)) => Ok(Outcome::Answered(Box::new(answer), None)),
            Ok(None) => Ok(Outcome::Withdrawn),
            Err(ModelError::Unavailable(_)) if outlet.is_closed() => Ok(Outcome::Withdrawn),
            Err(error) => Err(error),
        }
    }
}
