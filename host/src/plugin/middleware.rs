//! Calls a plugin of the kind middleware.

use super::bindings::middleware_api;
use super::json::{parse, to_json};
use super::limits::{Limits, exceeded};
use super::settings::Configured;
use crate::flow::{Middleware, Scope};
use async_trait::async_trait;
use harnest_gateway::middleware::{Edit, ReplyView, View};
use std::sync::Arc;

#[async_trait]
impl Middleware for Configured {
    fn name(&self) -> &str {
        self.plugin.name()
    }

    fn reads_replies(&self) -> bool {
        self.traits.reads_replies
    }

    fn works_without_history(&self) -> bool {
        self.traits.works_without_history && !self.traits.reads_replies
    }

    async fn before_call(
        &self,
        view: &Arc<View>,
        state: &str,
        scope: &Arc<Scope>,
    ) -> Result<(Vec<Edit>, String), String> {
        let (name, settings, limits) = (self.plugin.name(), to_json(&self.settings), &self.plugin.component.limits);
        let (shown, state) = (to_json(view), state.to_owned());
        let call = |store, api: middleware_api::Guest| async move {
            let given = api.call_before_call(store, name, &settings, &shown, &state).await?;
            Ok(given
                .and_then(|given| Ok((parse("its list of edits", &given.edits, limits)?, kept(given.state, limits)?))))
        };
        self.call_in(scope, Some(view.clone()), "editing a call", call).await.map_err(|error| error.to_string())
    }

    async fn after_reply(
        &self,
        view: &Arc<View>,
        reply: &ReplyView,
        state: &str,
        scope: &Arc<Scope>,
    ) -> Result<(Option<String>, String), String> {
        let (name, settings, limits) = (self.plugin.name(), to_json(&self.settings), &self.plugin.component.limits);
        let (shown, reply, state) = (to_json(view), scope.without_secrets(to_json(reply)), state.to_owned());
        let call = |store, api: middleware_api::Guest| async move {
            let given = api.call_after_reply(store, name, &settings, &shown, &reply, &state).await?;
            Ok(given.and_then(|given| Ok((given.answer, kept(given.state, limits)?))))
        };
        self.call_in(scope, Some(view.clone()), "reading a reply", call).await.map_err(|error| error.to_string())
    }
}

/// A state is stored anew at each call, so it gets less room than other values.
fn kept(state: String, limits: &Limits) -> Result<String, String> {
    match state.len() <= limits.log_bytes() {
        true => Ok(state),
        false => Err(exceeded(format_args!("{} KB of state", limits.log_kb), "log_kb")),
    }
}
