//! What a call needs of its node's middleware.

use crate::flow::scope::Scope;
use async_trait::async_trait;
use harnest_gateway::agent::AgentRequest;
use harnest_gateway::middleware::{Edit, ReplyView, View};
use std::sync::Arc;

/// One plugin with its settings. `state` is its own, as JSON: each call gets what the last one gave.
#[async_trait]
pub trait Middleware: Send + Sync {
    fn name(&self) -> &str;

    /// Whether it is to see each reply before the agent does.
    fn reads_replies(&self) -> bool;

    /// Whether it works on a request that holds only the news of a conversation which the provider keeps.
    fn works_without_history(&self) -> bool;

    async fn before_call(
        &self,
        view: &Arc<View>,
        state: &str,
        scope: &Arc<Scope>,
    ) -> Result<(Vec<Edit>, String), String>;

    /// Gives its answer to the reply, if the model is to go on.
    async fn after_reply(
        &self,
        view: &Arc<View>,
        reply: &ReplyView,
        state: &str,
        scope: &Arc<Scope>,
    ) -> Result<(Option<String>, String), String>;
}

/// A node's middleware, in the order in which it edits.
#[derive(Clone, Default)]
pub struct Chain {
    pub list: Vec<Arc<dyn Middleware>>,
    /// The text by which the node's agent ends its work, if it does not simply stop calling tools.
    pub finish: Option<String>,
}

impl Chain {
    pub fn of(list: &[impl Middleware + Clone + 'static]) -> Self {
        Self { list: list.iter().map(|middleware| Arc::new(middleware.clone()) as _).collect(), finish: None }
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn reads_replies(&self) -> bool {
        self.list.iter().any(|middleware| middleware.reads_replies())
    }

    /// What `request` asks for that this middleware cannot work with, and the fix.
    pub fn objection(&self, request: &AgentRequest) -> Option<String> {
        let field = request.stored_history?;
        let name = self.list.iter().find(|middleware| !middleware.works_without_history())?.name();
        Some(format!(
            "`{field}`, a history that the provider keeps, where the middleware `{name}` cannot reach it; have the \
             agent send its whole conversation with each call"
        ))
    }
}
