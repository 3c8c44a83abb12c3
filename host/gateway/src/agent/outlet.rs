//! The way from a call back to the agent that waits for it.

use super::request::AgentRequest;
use crate::chat::{Failure, Reply, Wire};
use crate::lock::lock;
use crate::protocol::Api;
use crate::rejection::Rejection;
use harnest_base::clock::Stopwatch;
use harnest_base::secrets::Secrets;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use serde_json::{Value, json};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::sync::mpsc;

/// The headers of a provider's reply that an agent gets.
const PASSED: [&str; 7] = [
    "content-type",
    "request-id",
    "x-request-id",
    "openai-model",
    "x-codex-turn-state",
    "x-reasoning-included",
    "x-models-etag",
];

/// While a reply is kept back, keep-alives come no closer together than this.
const PING_GAP: Duration = Duration::from_secs(1);

/// A reply is a head and then its body, which is whole once the channel closes.
pub enum Piece {
    Head { status: u16, headers: HeaderMap, is_whole: bool },
    Body(String),
}

/// Clones lead to the same agent.
#[derive(Clone)]
pub struct Outlet {
    pieces: mpsc::UnboundedSender<Piece>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// The provider's, until they are sent.
    headers: HeaderMap,
    /// The head has gone out, and something of the reply itself.
    started: bool,
    has_spoken: bool,
    delay: Option<Delay>,
    /// The events that it has kept back.
    delayed: String,
    /// The end of the reply, or all of it.
    held: String,
    failure: Option<String>,
    rejection: Option<Rejection>,
    /// How long a try may take, and the flag to raise if a reply goes on after that.
    allowed: Option<(Duration, Arc<AtomicBool>)>,
    tried_at: Option<Stopwatch>,
}

/// How long a reply is kept from the agent, so that another can take its place.
#[derive(Clone)]
struct Delay {
    /// Otherwise only until the model begins to answer, since a refusal may come after a stream's first events.
    is_whole: bool,
    api: Api,
    /// What keeps this agent's connection alive, and when it last had one.
    ping: &'static str,
    pinged_at: Instant,
}

impl State {
    fn is_overdue(&self) -> bool {
        self.allowed.as_ref().zip(self.tried_at).is_some_and(|((allowed, _), tried_at)| tried_at.elapsed() >= *allowed)
    }
}

impl Outlet {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Piece>) {
        let (pieces, receiver) = mpsc::unbounded_channel();
        (Self { pieces, state: Arc::default() }, receiver)
    }

    /// Resolves once the agent no longer waits.
    pub async fn closed(&self) {
        self.pieces.closed().await;
    }

    pub fn is_closed(&self) -> bool {
        self.pieces.is_closed()
    }

    /// The agent has this much time left. Nothing that a stream says later reaches it, and `overran` is then set.
    pub fn allow(&self, time: Duration, overran: Arc<AtomicBool>) {
        lock(&self.state).allowed = Some((time, overran));
    }

    /// Keeps back the start of each reply to `request` or, if `is_whole`, all of it.
    pub fn delay(&self, request: &AgentRequest, is_whole: bool) {
        let ping = match request.api {
            Api::Messages => "event: ping\ndata: {\"type\": \"ping\"}\n\n",
            // Codex counts only events as life, and OpenAI's clients take none before a response's first.
            Api::Responses if request.headers.contains_key("originator") => {
                "event: keepalive\ndata: {\"type\": \"keepalive\"}\n\n"
            }
            _ => ": keep-alive\n\n",
        };
        lock(&self.state).delay = Some(Delay { is_whole, api: request.api, ping, pinged_at: Instant::now() });
    }

    /// Whether the agent has had a part of a reply, so that no other can take its place.
    pub fn has_spoken(&self) -> bool {
        lock(&self.state).has_spoken
    }

    /// Drops what was kept back, for another reply to take its place.
    pub fn discard(&self) {
        let mut state = lock(&self.state);
        (state.delayed, state.held, state.failure) = Default::default();
    }

    /// Whether the agent has time to wait, and does.
    pub(crate) fn is_patient(&self) -> bool {
        !self.is_closed() && !lock(&self.state).is_overdue()
    }

    /// The provider has taken the request that was sent at `tried_at`. An earlier try's bytes, none of which were sent, are dropped.
    pub(crate) fn begin(&self, headers: &HeaderMap, tried_at: Stopwatch) {
        let passed = headers.iter().filter(|(name, _)| PASSED.contains(&name.as_str()));
        let headers = passed.map(|(name, value)| (name.clone(), value.clone())).collect();
        let mut state = lock(&self.state);
        (state.headers, state.tried_at) = (headers, Some(tried_at));
        (state.delayed, state.held, state.failure) = Default::default();
    }

    /// Passes on an event of a stream, whose JSON is `json`.
    pub(crate) fn send(&self, event: String, json: &Value, is_keep_alive: bool) {
        let state = &mut *lock(&self.state);
        if let Some((_, overran)) = state.allowed.as_ref().filter(|_| state.is_overdue() && !is_keep_alive) {
            return overran.store(true, Relaxed);
        }
        let opens = json["type"] == "response.created" || json["type"] == "response.in_progress";
        match state.delay.as_mut().filter(|delay| !state.has_spoken && (delay.is_whole || opens)) {
            Some(delay) => {
                state.delayed += if is_keep_alive { "" } else { &event };
                // The agent hears as much of the provider as it would have.
                if delay.pinged_at.elapsed() >= PING_GAP {
                    let ping = delay.ping.to_owned();
                    delay.pinged_at = Instant::now();
                    self.emit(state, 200, false, ping);
                }
            }
            None => {
                let events = std::mem::take(&mut state.delayed) + &event;
                state.has_spoken = true;
                self.emit(state, 200, false, events);
            }
        }
    }

    /// Keeps bytes back until [`Self::finish`].
    pub(crate) fn hold(&self, bytes: &str) {
        lock(&self.state).held += bytes;
    }

    /// Keeps back the event that ends a failed stream, if clients know it for an error.
    pub(crate) fn hold_failure(&self, json: &Value, event: String) {
        lock(&self.state).failure = (json["type"].is_string() || !json["error"].is_null()).then_some(event);
    }

    /// That event. What else was held is dropped, since it would say that the reply is whole.
    pub(crate) fn take_failure(&self) -> Option<String> {
        let mut state = lock(&self.state);
        state.held.clear();
        state.failure.take()
    }

    /// Sends what the agent has not had yet of `reply`. For one that did not come through here, that is all of it.
    pub fn finish(self, request: &AgentRequest, key: &str, reply: &Reply) {
        let mut state = lock(&self.state);
        let held = std::mem::take(&mut state.delayed) + &std::mem::take(&mut state.held);
        if state.has_spoken || !held.is_empty() {
            return self.emit(&mut state, 200, true, held);
        }
        let whole = match &reply.wire {
            Some(Wire::Raw { status, text }) => {
                return self.emit_own(&mut state, *status, *status == 200, text.clone());
            }
            Some(Wire::Whole(whole)) => whole.clone(),
            None if reply.refused => {
                let refusal = request.api.refusal(reply.failure.unwrap_or(Failure::Request), &reply.text);
                return self.emit_own(&mut state, 400, false, refusal.to_string());
            }
            None => request.api.write_reply(reply, &key[..key.floor_char_boundary(24)], &request.body.to_value()),
        };
        let text = if request.streams { request.api.stream(whole, request.wants_usage) } else { whole.to_string() };
        self.emit_own(&mut state, 200, request.streams, text);
    }

    /// Keeps the provider's answer to a call that failed, for [`Self::pass_rejection`].
    pub(crate) fn hold_rejection(&self, rejection: Rejection) {
        lock(&self.state).rejection = Some(rejection);
    }

    /// Gives an agent that speaks `api` the provider's own status and error, without any of `keys`. False if the
    /// provider gave none.
    pub fn pass_rejection(&self, api: Api, keys: &Secrets) -> bool {
        let state = &mut *lock(&self.state);
        let Some(mut rejection) = state.rejection.take() else { return false };
        let (status, body) = if state.started {
            // The status has gone out, so only an event can say that the call failed.
            (200, api.error_event(&rejection.error(api)))
        } else if rejection.suits(api) {
            rejection.headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
            (rejection.status, rejection.body)
        } else {
            rejection.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            (rejection.status, json!({ "type": "error", "error": rejection.error(api) }).to_string())
        };
        state.headers = rejection.headers;
        self.emit(state, status, true, keys.hide(body));
        true
    }

    /// Answers with JSON of our own.
    pub fn answer(self, status: u16, json: &Value) {
        let mut state = lock(&self.state);
        if !state.has_spoken {
            self.emit_own(&mut state, status, false, json.to_string());
        }
    }

    fn emit_own(&self, state: &mut State, status: u16, is_stream: bool, text: String) {
        // After a keep-alive, only an event can say that the call failed.
        if let Some(delay) = state.delay.as_ref().filter(|_| state.started && !is_stream) {
            let json: Value = serde_json::from_str(&text).unwrap_or_default();
            let event = delay.api.error_event(json.get("error").unwrap_or(&json!({ "message": text })));
            return self.emit(state, 200, true, event);
        }
        let kind = HeaderValue::from_static(if is_stream { "text/event-stream" } else { "application/json" });
        state.headers = HeaderMap::from_iter([(CONTENT_TYPE, kind)]);
        self.emit(state, status, true, text);
    }

    fn emit(&self, state: &mut State, status: u16, is_last: bool, bytes: String) {
        // An agent that has gone gets nothing, and its call is read to the end for its bill.
        if !std::mem::replace(&mut state.started, true) {
            let headers = std::mem::take(&mut state.headers);
            drop(self.pieces.send(Piece::Head { status, headers, is_whole: is_last }));
        }
        drop(self.pieces.send(Piece::Body(bytes)));
    }
}
