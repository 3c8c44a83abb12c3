//! A request as its agent or plugin wrote it.

use crate::agent::AgentRequest;
use crate::body::Body;
use crate::chat::Request;
use crate::protocol::Api;

/// The way in which a request is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Api(Api),
    /// A [`Request`] of a plugin's.
    Own,
}

pub const CHAT: Dialect = Dialect::Api(Api::Chat);
pub const RESPONSES: Dialect = Dialect::Api(Api::Responses);
pub const MESSAGES: Dialect = Dialect::Api(Api::Messages);

impl Dialect {
    /// The field that holds the system text, where that is no part of the conversation.
    pub fn system_field(self) -> Option<&'static str> {
        match self {
            MESSAGES => Some("system"),
            RESPONSES => Some("instructions"),
            _ => None,
        }
    }

    pub fn conversation_field(self) -> &'static str {
        if self == RESPONSES { "input" } else { "messages" }
    }
}

#[derive(Clone)]
pub struct Source {
    pub(super) dialect: Dialect,
    pub(super) body: Body,
    /// The agent says that this is not its main work.
    pub(super) is_side: bool,
}

impl Source {
    pub fn of_agent(request: &AgentRequest) -> Self {
        Self { dialect: Dialect::Api(request.api), body: request.body.clone(), is_side: request.is_side }
    }

    pub fn of_plugin(request: &Request) -> Self {
        Self::recorded(None, Body::of(request))
    }

    pub(crate) fn recorded(api: Option<Api>, body: Body) -> Self {
        Self { dialect: api.map_or(Dialect::Own, Dialect::Api), body, is_side: false }
    }
}
