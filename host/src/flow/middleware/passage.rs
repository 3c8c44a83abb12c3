//! One call of an agent's on its way through middleware. It may take several requests, and gives the agent one reply.

use super::chain::{Chain, Middleware};
use crate::flow::halt::Halt;
use crate::flow::scope::Scope;
use crate::flow::trace::{Aside, EditTrace};
use harnest_base::text::clip;
use harnest_gateway::middleware::{Draft, Edit, Rewritten, View};
use harnest_gateway::{Failure, Reply, Spent};
use harnest_stats::Unit;
use std::sync::Arc;

/// The most requests that one call of the agent's may lead to.
const MAX_REQUESTS: u32 = 12;
/// For so many steps, middleware that called a model and failed is not asked again, since each try costs.
const REST_STEPS: u32 = 10;
const ADRIFT: &str = "An agent rewrites its opening or its earlier replies at each call, so middleware's edits do not \
    stick, and are made anew each time.";
/// A refusal with one of these words may be about reasoning that an edit broke, or an effort that one set.
const ABOUT_REASONING: [&str; 4] = ["signature", "thinking", "reasoning", "encrypted"];
const ABOUT_EFFORT: [&str; 4] = ["effort", "reasoning", "thinking", "output_config"];

pub struct Passage<'a> {
    scope: &'a Scope,
    chain: &'a Chain,
    pub draft: Draft,
    /// The call's position among the node's, and how often it has been made before.
    place: (u32, u32),
    requests: u32,
    /// How many calls of plugins there have been.
    asked: u32,
    takes_effort: bool,
    /// What the next request is.
    pub rewritten: Rewritten,
    /// The time that middleware's own model calls have taken, until the caller takes it.
    pub seconds: f64,
    /// About what the agent's call would have cost without middleware.
    pub unedited: Option<Spent>,
}

impl<'a> Passage<'a> {
    /// Has the scope's middleware edit the first request.
    pub async fn begin(scope: &'a Scope, draft: Draft, place: (u32, u32)) -> Result<Self, Halt> {
        let mut passage = Self {
            scope,
            chain: &scope.middleware,
            draft,
            place,
            requests: 0,
            asked: 0,
            takes_effort: true,
            rewritten: Rewritten::default(),
            seconds: 0.0,
            unedited: None,
        };
        if passage.draft.is_adrift() && !passage.chain.is_empty() {
            scope.notice(ADRIFT.into());
        }
        passage.edit().await?;
        Ok(passage)
    }

    /// Takes the reply to the latest request. Says whether another request is to be sent, or the agent is to get this.
    ///
    /// `is_held` is whether the agent has had nothing of it yet.
    pub async fn goes_on(&mut self, reply: &Reply, is_held: bool) -> Result<bool, Halt> {
        let unedited = self.draft.replied(reply);
        self.unedited = self.unedited.or(unedited);
        self.requests += 1;
        let says = |words: &[&str]| words.iter().any(|word| reply.text.to_lowercase().contains(word));
        let goes_on = match reply.failure {
            _ if !is_held => false,
            _ if self.requests == MAX_REQUESTS => {
                self.scope.notice(format!(
                    "Middleware made {MAX_REQUESTS} requests of one call, and the agent got the last reply."
                ));
                false
            }
            None => self.answer(reply).await?,
            Some(Failure::Overflow) => {
                let refused = self.draft.size();
                self.edit().await?;
                self.draft.size() < refused
            }
            Some(Failure::Request) if self.draft.respell_reasoning(&reply.text.to_lowercase()) => {
                self.finish_request();
                true
            }
            Some(Failure::Request)
                if says(&ABOUT_EFFORT)
                    && !says(&["signature", "reasoning_content", "encrypted"])
                    && self.draft.forget_effort() =>
            {
                let model = self.draft.alias();
                self.scope
                    .notice(format!("[models.{model}] refuses the effort that middleware sets, so calls go without."));
                self.takes_effort = false;
                self.finish_request();
                true
            }
            Some(Failure::Request) if says(&ABOUT_REASONING) && self.draft.forget_all_reasoning() => {
                self.trace("harnest", "all reasoning left out, since the provider refused it".into());
                self.finish_request();
                true
            }
            Some(_) => false,
        };
        if !goes_on && !reply.refused {
            self.draft.deliver(reply);
        }
        Ok(goes_on)
    }

    /// Each middleware sees what those before it have done.
    async fn edit(&mut self) -> Result<(), Halt> {
        self.draft.begin_request();
        let mut view = Arc::new(self.draft.view());
        for (position, middleware) in self.chain.list.iter().enumerate() {
            if self.draft.is_resting(position) {
                continue;
            }
            let scope = self.scope_for(&**middleware);
            let given = middleware.before_call(&view, self.draft.state(position), &scope).await;
            if given.is_err() && scope.record().calls_made > 0 {
                self.draft.rest(position, REST_STEPS);
            }
            self.absorb(&scope)?;
            let applied = given.and_then(|(edits, state)| {
                let applied = self.apply(&view, edits);
                Ok((
                    applied.map_err(|problem| format!("plugin `{}` gave a bad edit: {problem}", middleware.name()))?,
                    state,
                ))
            });
            match applied {
                Ok((what, state)) => {
                    self.draft.set_state(position, state);
                    if !what.is_empty() {
                        self.trace(middleware.name(), what);
                        view = Arc::new(self.draft.view());
                    }
                }
                Err(problem) => self.failed(&problem),
            }
        }
        self.finish_request();
        Ok(())
    }

    fn apply(&mut self, view: &View, mut edits: Vec<Edit>) -> Result<String, String> {
        edits.retain(|edit| self.takes_effort || !matches!(edit, Edit::Effort { .. }));
        for edit in &edits {
            let (Edit::Model { name }, context) = (edit, &self.scope.context) else { continue };
            if !context.models.config(name)?.has_price() && context.unit == Unit::Usd {
                return Err(format!("it chooses [models.{name}], which has no price"));
            }
        }
        self.draft.apply(view, edits)
    }

    fn finish_request(&mut self) {
        self.draft.keep_edits();
        self.rewritten = self.draft.rewrite();
    }

    /// The first answer counts. Says whether there was one.
    async fn answer(&mut self, reply: &Reply) -> Result<bool, Halt> {
        if !self.chain.reads_replies() || self.draft.has_lost_an_answer() {
            return Ok(false);
        }
        // The reply has only just been metered.
        let metered = self.scope.record().step.calls.len().wrapping_sub(1);
        let (view, shown) = (Arc::new(self.draft.view()), self.draft.reply_view(reply, self.chain.finish.as_deref()));
        for (position, middleware) in self.chain.list.iter().enumerate() {
            if !middleware.reads_replies() {
                continue;
            }
            let scope = self.scope_for(&**middleware);
            let given = middleware.after_reply(&view, &shown, self.draft.state(position), &scope).await;
            self.absorb(&scope)?;
            let Ok((answer, state)) = given.inspect_err(|problem| self.failed(problem)) else { continue };
            self.draft.set_state(position, state);
            if let Some(answer) = answer.filter(|answer| !answer.trim().is_empty()) {
                self.trace(
                    middleware.name(),
                    format!("reply kept from the agent, and answered: {}", clip(&answer, 200)),
                );
                self.scope.record().step.calls.get_mut(metered).into_iter().for_each(|call| call.held = true);
                self.draft.answer(reply, &answer);
                self.edit().await?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn scope_for(&mut self, middleware: &dyn Middleware) -> Arc<Scope> {
        self.asked += 1;
        let aside = Aside { middleware: middleware.name().into(), turn: self.place.0 };
        Arc::new(self.scope.part(&(self.place, self.asked), Some(aside)))
    }

    fn absorb(&mut self, part: &Scope) -> Result<(), Halt> {
        let (cost, seconds, halt) = self.scope.absorb(part);
        self.draft.add_spent(cost.into());
        self.seconds += seconds;
        // A trial must not be scored on an outage. Outside one, that is a failure of the plugin like any other.
        halt.filter(|_| !self.scope.context.models.is_serving()).map_or(Ok(()), Err)
    }

    fn failed(&self, problem: &str) {
        self.scope.notice(format!("A call went on without new edits of one middleware: {}", clip(problem, 1_000)));
    }

    fn trace(&self, middleware: &str, what: String) {
        let step = &mut self.scope.record().step;
        let (middleware, call) = (middleware.into(), step.calls.len());
        step.edits.push(EditTrace { middleware, step: self.draft.step(), call, what });
    }
}
