//! Passes an agent's call to a server of the same API, and the reply back as it arrives.

use super::client::{Remote, charge_if_billed};
use super::fault::{Fault, wait_before};
use super::receive::{Received, is_keep_alive};
use super::server::Failed;
use crate::agent::{AgentRequest, Outlet};
use crate::api::{Progress, Style};
use crate::caller::Caller;
use crate::chat::{Failure, ModelError, Reply, Wire};
use crate::protocol::{Api, Protocol};
use harnest_base::clock::Stopwatch;
use serde_json::Value;

/// A response repeats these from its request, at each step.
const ECHOED: [&str; 2] = ["instructions", "tools"];

/// One try of a call.
enum Try {
    /// The agent has had a part of it, or is to get it as it is.
    Final(Box<Reply>),
    Failed(Failed),
}

impl Remote {
    /// Whether an agent's calls in `api` can go to the server as they are.
    pub fn speaks(&self, api: Api) -> bool {
        let config = &self.server.config;
        config.api.or(self.wanted_api()).map_or(config.provider().apis().contains(&api), |only| only == api)
    }

    /// `None` if the server wants the other of OpenAI's APIs, and nothing has reached `outlet`.
    pub async fn forward(
        &self,
        request: &AgentRequest,
        outlet: &Outlet,
        seed: u64,
        caller: &impl Caller,
    ) -> Result<Option<Reply>, ModelError> {
        let (config, mut retry) = (&self.server.config, 0);
        let mut adds_usage = request.api == Api::Chat && request.streams && !request.wants_usage;
        loop {
            let failed = match self.try_once(request, adds_usage, outlet, caller).await? {
                Try::Final(reply) => return Ok(Some(*reply)),
                Try::Failed(failed) => failed,
            };
            if let Some(api) = self.other_api(request, &failed) {
                self.want_api(api);
                return Ok(None);
            }
            let wait = wait_before(retry, failed.retry_after, seed).filter(|_| retry < config.retries());
            match failed.fault {
                Fault::Refused(_) if adds_usage && failed.text.contains("stream_options") => adds_usage = false,
                // The agent may know what to do about it, as when it compacts its conversation.
                Fault::Refused(_) => {
                    let status = if failed.status == 200 { 400 } else { failed.status };
                    let text = if failed.status == 200 {
                        format!("{{\"error\":{}}}", failed.text)
                    } else {
                        failed.text.clone()
                    };
                    return Ok(Some(Reply { wire: Some(Wire::Raw { status, text }), ..self.refusal(&failed) }));
                }
                Fault::Passing if wait.is_some() => retry += 1,
                _ => return Err(self.server.give_up(&failed, retry + 1, Protocol::Api(request.api), caller)),
            }
            self.pause_after(&failed, retry, wait, caller).await?;
        }
    }

    pub async fn count_tokens(&self, request: &AgentRequest) -> Option<u64> {
        let server = Some(&self.server).filter(|_| self.speaks(request.api))?;
        let post = server.post(request.path, request.query, &request.headers, false);
        let response = server.send(post.body(request.bytes_for(&server.config.name, false))).await.ok()?;
        server.json(response).await.ok()?.1["input_tokens"].as_u64()
    }

    fn other_api(&self, request: &AgentRequest, failed: &Failed) -> Option<Api> {
        let refusal = failed.text.to_lowercase();
        let is_free = self.server.config.api.is_none() && request.path == request.api.path();
        match request.api {
            Api::Chat if failed.fault != Fault::Passing && Style::asks_for_responses(&refusal) => Some(Api::Responses),
            Api::Responses if matches!(failed.status, 404 | 405 | 501) && !refusal.contains("model") => Some(Api::Chat),
            _ => None,
        }
        .filter(|_| is_free)
    }

    async fn try_once(
        &self,
        request: &AgentRequest,
        adds_usage: bool,
        outlet: &Outlet,
        caller: &impl Caller,
    ) -> Result<Try, ModelError> {
        let (server, api, started) = (&self.server, request.api, Stopwatch::start());
        let post = server.post(request.path, request.query, &request.headers, request.streams);
        let mut passed = String::new();
        let received = async {
            let response = server.send(post.body(request.bytes_for(&server.config.name, adds_usage))).await?;
            outlet.begin(response.headers(), started);
            let pass = |event: String, json: &Value, progress: &Progress| {
                // An agent that did not ask for it may not expect a chunk with no choice.
                let is_ours = adds_usage && json["choices"] == Value::Array(Vec::new()) && json["usage"].is_object();
                // A server's first comments are left out, so that a failure after them can still be sent again.
                let is_padding = passed.is_empty() && json.is_null() && *progress == Progress::More;
                match progress {
                    _ if is_ours || is_padding => {}
                    Progress::More => {
                        passed += &event;
                        outlet.send(event, json, is_keep_alive(json));
                    }
                    // It waits until the call is stored, since the agent's next call builds on it.
                    Progress::Ending | Progress::Ended => outlet.hold(&event),
                    Progress::Failed(_) => outlet.hold_failure(json, event),
                }
            };
            server.receive(Protocol::Api(api), response, pass, || outlet.is_patient()).await
        };
        let Received { mut whole, reply, failed, text } = match received.await {
            Ok(received) => received,
            Err(failed) => return Ok(Try::Failed(failed)),
        };
        let (seconds, estimate) = (started.elapsed().as_secs_f64(), || request.estimated_tokens());
        let Some(failed) = failed else {
            // Each of these APIs promises an id, and agents tell their turns apart by it.
            let lacks_id = whole["id"].is_null();
            if lacks_id {
                whole["id"] = format!("reply_{:x}", rand::random::<u128>()).into();
            }
            // A server that does not stream leaves the outlet to write the events.
            text.filter(|_| !lacks_id && !request.streams).inspect(|text| outlet.hold(text));
            if let Some(fields) = whole.as_object_mut().filter(|_| api == Api::Responses) {
                fields.retain(|name, _| !ECHOED.contains(&name.as_str()));
            }
            let mut reply = reply.expect("there is a reply or a failure").into_plain_reply(seconds, estimate);
            if api == Api::Chat {
                // Nothing in a completion says whether they were used.
                reply.tool_uses = request.provider_tools.iter().map(|tool| (tool.clone(), 1)).collect();
            }
            return Ok(Try::Final(Box::new(Reply { wire: Some(Wire::Whole(whole)), ..reply })));
        };
        let own_error = outlet.take_failure();
        if passed.is_empty() || !matches!(failed.fault, Fault::Passing | Fault::Refused(_)) {
            charge_if_billed(reply, caller).await?;
            return Ok(Try::Failed(failed));
        }
        let ending = own_error.unwrap_or_else(|| api.outage_event(&format!("the provider failed: {}", failed.cause)));
        outlet.hold(&ending);
        let mut broken =
            Reply { wire: Some(Wire::Raw { status: 200, text: passed + &ending }), ..self.refusal(&failed) };
        // A refusal that comes within a stream is as free as any other, unless the provider counts something.
        if let Some(reply) = reply.filter(|reply| broken.failure == Some(Failure::Outage) || reply.usage.input > 0) {
            broken.usage = reply.into_plain_reply(seconds, estimate).usage;
        }
        Ok(Try::Final(Box::new(broken)))
    }
}
