//! Answers what an agent asks: refuses what must not be passed on, and meters the rest.

use super::http::{Asked, error};
use super::script::first_change;
use super::{Agent, State};
use crate::flow::scope::Halt;
use crate::flow::trace::AgentCall;
use crate::model::agent::{AgentRequest, Outlet};
use crate::model::{Answer, Call, ModelError, Models};
use crate::score::Unit;
use crate::text::{clip, printable, seed_of};
use serde_json::json;
use std::sync::Arc;
use std::time::Instant;

const MAX_CALLS: usize = 5_000;
/// Clients give up at once on this status, and try again on most others.
const STOP: u16 = 401;

/// What came of a request.
enum Outcome {
    /// With the tokens of the cache that count as the trial's own, if a replay says.
    Answered(Box<Answer>, Option<u64>),
    /// The agent went before it was sent, or sent again.
    Withdrawn,
    /// In a replay: when it was recorded, the agent did not wait for its reply, or was out of time.
    Unheard,
}

impl Agent<'_> {
    pub(super) async fn answer(&self, asked: Asked, outlet: Outlet) {
        let models = &self.scope.context.models;
        match asked {
            Asked::Call(mut request) => {
                request.thoughts = self.thoughts.clone();
                if let Err(halt) = self.call(Arc::from(request), outlet.clone()).await {
                    outlet.answer(STOP, &error(&halt.to_string()));
                }
            }
            Asked::Count(request) => {
                let tokens = models.count_tokens(self.mapped(&request).unwrap_or(self.alias), &request).await;
                outlet.answer(200, &json!({ "object": "response.input_tokens", "input_tokens": tokens }));
            }
            Asked::Models => {
                let name = models.config(self.alias).map(|config| &config.name).ok();
                outlet.answer(
                    200,
                    &json!({ "object": "list", "data": [{ "id": name, "object": "model" }], "models": [] }),
                );
            }
            Asked::Unanswerable(status, why) => {
                outlet.answer(status, &error(&why));
                // Clients probe for what a server has with other methods.
                if why.starts_with("POST") {
                    self.scope.notice(format!("The agent was refused {why}."));
                    self.state().course.unanswerable = Some(why);
                }
            }
        }
    }

    fn mapped(&self, request: &AgentRequest) -> Option<&str> {
        // A preset's glob for side models may fit the model that the user chose as the main one.
        let is_main = self.scope.context.models.config(self.alias).is_ok_and(|main| main.name == request.model);
        self.map.find(&request.model, &self.scope.configured_models()).filter(|_| !is_main)
    }

    async fn call(&self, request: Arc<AgentRequest>, outlet: Outlet) -> Result<(), Halt> {
        let (scope, alias) = (self.scope, self.mapped(&request).unwrap_or(self.alias));
        self.state().steps.add_results(&request);
        self.admit(&request, alias)?;
        let (asked_at, began) = (Instant::now(), self.state().clock.wait(Instant::now()));
        let mut outcome = std::pin::pin!(self.outcome(&request, alias, &outlet));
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
        let (answer, warm) = match outcome.map_err(|error| scope.halt(error.into()))? {
            Outcome::Answered(answer, warm) => (answer, warm),
            Outcome::Withdrawn => {
                self.state().course.left_waiting(alias, &request);
                return Ok(());
            }
            Outcome::Unheard if self.is_out_of_time() => {
                outlet.closed().await;
                return Ok(());
            }
            Outcome::Unheard => {
                outlet
                    .clone()
                    .answer(400, &error("when this trial was recorded, the agent never had a reply to this call"));
                return Ok(());
            }
        };

        let reply = &answer.reply;
        self.state().clock.count_call(began, waited.map_or(reply.seconds, |waited| waited.min(reply.seconds)));
        // A replay hears all that its recording did.
        let unheard = warm.is_none() && (outlet.is_closed() || self.is_out_of_time());
        let warm = warm.unwrap_or_else(|| scope.warm_tokens(alias).min(reply.usage.cache_read));
        scope.meter_call(alias, answer.key.clone(), reply, Some(AgentCall { turn: request.turn, warm, unheard }));
        if unheard {
            // One that is out of time waits until it is stopped, and does not see a failure to act on.
            outlet.closed().await;
        } else {
            self.thoughts.keep(reply);
            let State { course, steps, .. } = &mut *self.state();
            course.replied(alias, &request, reply);
            steps.add_calls(reply);
            outlet.clone().finish(&request, &answer.key, reply);
        }
        Ok(())
    }

    /// Fails if the call may not be made.
    fn admit(&self, request: &AgentRequest, alias: &str) -> Result<(), Halt> {
        let (scope, context) = (self.scope, &self.scope.context);
        let halt = scope.record().halt.clone();
        halt.map_or(Ok(()), Err)?;
        if self.state().script.as_ref().is_none_or(|script| !script.has_more_to_hear()) {
            scope.check_allowance()?;
        }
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
        let in_background =
            request.in_background.then(|| "`background`, whose cost no reply shows; turn it off in the agent".into());
        if let Some(what) = request.provider_tools.iter().find_map(objection).or(in_background) {
            return Err(scope.halt(Halt::Fatal(format!(
                "{}node `{}`: the agent asks for {what}",
                context.place(),
                scope.id
            ))));
        }
        let mut state = self.state();
        state.course.calls += 1;
        if self.mapped(request).is_none() {
            state.unmapped.count(&request.model);
        }
        Ok(())
    }

    async fn outcome(&self, request: &Arc<AgentRequest>, alias: &str, outlet: &Outlet) -> Result<Outcome, ModelError> {
        let (scope, models) = (self.scope, &self.scope.context.models);
        // Calls that race each other come in any order, so no count of them all may go into a seed.
        let repeats =
            *scope.record().requests.entry(request.digest.clone()).and_modify(|count| *count += 1).or_default();
        let seed = seed_of(&(scope.seed(), request.turn, repeats));
        if self.state().script.is_some() {
            return self.replay(request, &models.key_for(alias, request, seed)?).await;
        }
        match models.serve(&scope.history(), alias, (request, outlet), seed).await {
            Ok(Some(answer)) => Ok(Outcome::Answered(Box::new(answer), None)),
            Ok(None) => Ok(Outcome::Withdrawn),
            Err(ModelError::Unavailable(_)) if outlet.is_closed() => Ok(Outcome::Withdrawn),
            Err(error) => Err(error),
        }
    }

    async fn replay(&self, request: &AgentRequest, key: &str) -> Result<Outcome, ModelError> {
        let (models, history) = (&self.scope.context.models, self.scope.history());
        let packed = history.pack(&request.body);
        let found = {
            let State { script, trace, ended, .. } = &mut *self.state();
            let script = script.as_mut().expect("this is a replay");
            let found = script.take(models, request.turn, key, &packed)?;
            let change = found
                .as_ref()
                .filter(|(line, _)| line.key != key)
                .and_then(|(_, call)| first_change(&call.packed, &packed));
            trace.changed_calls += u32::from(change.is_some());
            trace.first_change = trace.first_change.take().or(change);
            let was_asked = script.calls.iter().any(|line| line.call.turn == request.turn);
            *ended |= found.is_none() && script.timed_out && !script.has_more_to_hear();
            if found.is_none() && (was_asked || *ended) {
                return Ok(Outcome::Unheard);
            }
            found
        };
        let Some((line, recorded)) = found else {
            // With those, the trial may be out of money, as it was when it was recorded.
            drop(self.meter_unheard().await);
            return if self.scope.check_allowance().is_err() {
                Ok(Outcome::Unheard)
            } else {
                Err(Models::not_recorded())
            };
        };
        history.add(&line.key, request.body.clone(), packed.after.as_deref());
        let answer = models.reuse(Call { packed, ..recorded }).await?;
        Ok(Outcome::Answered(Box::new(answer), Some(line.call.warm)))
    }

    /// In a replay, counts the calls that the agent had abandoned.
    pub(super) async fn meter_unheard(&self) -> Result<(), Halt> {
        let (scope, models) = (self.scope, &self.scope.context.models);
        let unheard = self.state().script.as_mut().map(|script| script.take_unheard()).unwrap_or_default();
        for line in unheard {
            let answer = async { models.reuse(models.recorded(&line.key)?).await };
            let answer = answer.await.map_err(|error| scope.halt(error.into()))?;
            scope.meter_call(&line.model, answer.key, &answer.reply, Some(line.call));
        }
        Ok(())
    }
}
