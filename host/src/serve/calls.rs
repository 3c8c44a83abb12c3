//! Answers an agent's requests, through the same middleware and gateway as in a study.

use super::names::{Names, Way};
use super::store::Store;
use super::tally::Served;
use crate::events::Listener;
use crate::flow::http::{Asked, error, model_list, token_count, unmetered};
use crate::flow::{Caps, Chain, Context, Passage, Scope};
use harnest_base::secrets::Secrets;
use harnest_gateway::agent::{AgentRequest, KeptThoughts, Outlet};
use harnest_gateway::middleware::{Draft, Source};
use harnest_gateway::{Answer, History, Key, ModelError, Spent};
use harnest_stats::Unit;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

/// Past this many different notes, more go only to the log.
const MAX_NOTES: usize = 200;

pub struct Calls {
    pub names: Names,
    pub middleware: Chain,
    pub store: Arc<Store>,
    /// Tells this spec's edits from those of an earlier one in the store.
    pub root: Key,
    /// An agent may print its environment, and no plugin is to read a key there.
    pub keys: Secrets,
    pub listener: Listener,
    pub thoughts: KeptThoughts,
    pub served: Mutex<Served>,
    pub noted: Mutex<BTreeSet<String>>,
}

impl Calls {
    pub async fn answer(&self, asked: Asked, outlet: Outlet) {
        let (api, answered) = match asked {
            Asked::Call(mut request) => {
                request.thoughts = self.thoughts.clone();
                (request.api, self.call(*request, &outlet).await)
            }
            Asked::Count(request) => (request.api, self.count(&request, &outlet).await),
            Asked::Models => return outlet.answer(200, &model_list(Some(&self.names.main_config().name))),
            Asked::Unanswerable(status, why) => {
                self.note(format!("A caller was refused {why}."));
                return outlet.answer(status, &error(&why));
            }
            Asked::Probe(status, why) => return outlet.answer(status, &error(&why)),
        };
        if let Err(failure) = answered {
            let why = self.keys.hide(failure.to_string());
            self.note(format!("A call failed: {why}"));
            if !outlet.pass_rejection(api, &self.keys) {
                // Clients try again after the one status, and give up on the other.
                let status = if matches!(failure, ModelError::Unavailable(_)) { 502 } else { 400 };
                outlet.answer(status, &error(&why));
            }
        }
    }

    async fn count(&self, request: &AgentRequest, outlet: &Outlet) -> Result<(), ModelError> {
        let Way { models, target } = self.names.find(&request.model).map_err(ModelError::Refused)?;
        outlet.clone().answer(200, &token_count(models.count_tokens(&target.alias, request).await));
        Ok(())
    }

    async fn call(&self, request: AgentRequest, outlet: &Outlet) -> Result<(), ModelError> {
        if let Some(what) = unmetered(&request).or_else(|| self.middleware.objection(&request)) {
            return Err(ModelError::Refused(format!("the agent asks for {what}")));
        }
        let way = self.names.find(&request.model).map_err(ModelError::Refused)?;
        let context = Context::new(way.models.clone(), rand::random(), Unit::Tokens, Caps::default());
        context.begin("", self.keys.clone(), Vec::new(), &[]);
        let scope = Scope::new(&context, "", 1).with_middleware(self.middleware.clone());
        let unpriced_calls = u64::from(!way.target.models[&way.target.alias].has_price());
        let (request, mut served) = (Arc::new(request), Served { calls: 1, unpriced_calls, ..Served::default() });
        let answer = match self.middleware.is_empty() {
            true => self.send(&way, &way.target.alias, &request, outlet, &mut served.spent).await,
            false => self.through_middleware(&scope, &way, &request, outlet, &mut served).await,
        };
        served.estimated_unedited = if self.middleware.is_empty() { served.spent } else { served.estimated_unedited };

        let (step, _) = scope.finish("");
        served.spent += step.cost.into();
        *self.served.lock().expect("no holder panics") += served;
        step.notices.into_iter().for_each(|notice| self.note(notice));
        step.edits.iter().for_each(
            |edit| tracing::info!(middleware = ?edit.middleware, edit.step, what = ?edit.what, "edited a call"),
        );
        step.log.iter().for_each(|line| tracing::debug!(?line, "middleware logged"));
        if let Some(Answer { key, reply, .. }) = answer? {
            outlet.clone().finish(&request, &key, &reply);
        }
        Ok(())
    }

    async fn through_middleware(
        &self,
        scope: &Scope,
        way: &Way,
        request: &AgentRequest,
        outlet: &Outlet,
        served: &mut Served,
    ) -> Result<Option<Answer>, ModelError> {
        let stopped = |halt: crate::flow::Halt| ModelError::Unavailable(halt.to_string());
        outlet.delay(request, self.middleware.reads_replies());
        let draft = Draft::open(Source::of_agent(request), way.target.clone(), self.store.clone(), self.root);
        let mut passage = Passage::begin(scope, draft, (request.turn, 0)).await.map_err(stopped)?;
        loop {
            let edited = Arc::new(passage.rewritten.agent_request(request));
            let sent = self.send(way, passage.draft.alias(), &edited, outlet, &mut served.spent).await?;
            let Some(answer) = sent else { return Ok(None) };
            let goes_on =
                passage.goes_on(&answer.reply, !outlet.has_spoken() && !outlet.is_closed()).await.map_err(stopped)?;
            served.estimated_unedited = passage.unedited.unwrap_or(served.spent);
            if !goes_on {
                return Ok(Some(answer));
            }
            outlet.discard();
        }
    }

    /// `None` if the agent went before the request was sent.
    async fn send(
        &self,
        way: &Way,
        alias: &str,
        request: &Arc<AgentRequest>,
        outlet: &Outlet,
        spent: &mut Spent,
    ) -> Result<Option<Answer>, ModelError> {
        // With a seed of its own, no call shares another's reply.
        let answer = way.models.serve(&History::default(), alias, (request, outlet), rand::random()).await?;
        if let Some(Answer { reply, .. }) = &answer {
            *spent += Spent::on(reply, &way.target.models[alias], u64::MAX);
            self.thoughts.keep(reply);
            for setting in &reply.ignored {
                self.note(format!("[models.{alias}] does not take `{setting}`, so calls that ask for it go without."));
            }
        }
        Ok(answer)
    }

    /// Each is told once.
    fn note(&self, note: String) {
        let mut noted = self.noted.lock().expect("no holder panics");
        match noted.len() < MAX_NOTES && noted.insert(note.clone()) {
            true => self.listener.note(&note),
            false => tracing::info!(?note, "again"),
        }
    }
}
