//! Asks a server in its own protocol, sends again after a passing fault, and adapts to what it refuses.

use super::fault::{Fault, wait_before};
use super::receive::Received;
use super::server::{Failed, Server};
use super::settings::{self, Setting};
use crate::api::{RawReply, Style, Target};
use crate::caller::Caller;
use crate::chat::{Failure, Message, ModelError, Reply, Request, Role, Tool};
use crate::config::ModelConfig;
use crate::lock::lock;
use crate::omit::Omit;
use crate::protocol::{Api, Protocol};
use harnest_base::clock::Stopwatch;
use harnest_base::error::Result;
use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// Some servers hold a seed in a signed 32-bit number.
const SEED_RANGE: u64 = 1 << 31;
/// Leaves room for reasoning: some models refuse a request whose limit they use up before they answer.
const PLAIN_TOKENS: u32 = 1024;
/// How long a long-lived process believes that a server lacks an API.
const API_BELIEVED: Duration = Duration::from_secs(60);

pub struct Remote {
    pub(super) server: Server,
    /// For each kind of request: how the server took it, and the settings that it refused.
    learned: Mutex<HashMap<String, (Style, Vec<Setting>)>>,
    /// The API that the server wants in place of the other one, which an agent spoke, and when it said so.
    wanted_api: Mutex<Option<(Api, Instant)>>,
}

impl Remote {
    pub fn new(config: &ModelConfig, key: Option<String>) -> Result<Self> {
        Ok(Self { server: Server::new(config, key)?, learned: Mutex::default(), wanted_api: Mutex::default() })
    }

    pub(super) fn wanted_api(&self) -> Option<Api> {
        lock(&self.wanted_api).map(|(api, _)| api)
    }

    pub(super) fn want_api(&self, api: Api) {
        lock(&self.wanted_api).get_or_insert((api, Instant::now()));
    }

    /// A 404 in an outage looks like a missing API. So the agent's own is tried again after a failure, and in time.
    pub fn reconsider_api(&self, has_failed: bool) {
        lock(&self.wanted_api).take_if(|(_, since)| has_failed || since.elapsed() > API_BELIEVED);
    }

    pub async fn check_reachable(&self) -> Result<(), String> {
        self.server.check_reachable().await
    }

    /// A request that the model will not take gives a reply that is marked as refused.
    pub async fn complete(
        &self,
        request: &Request,
        seed: u64,
        omit: Omit,
        caller: &impl Caller,
    ) -> Result<Reply, ModelError> {
        let failed = match self.send_until_final(request, seed, omit, caller).await? {
            Ok(reply) => return Ok(reply),
            Err(failed) => failed,
        };
        let mut reply = self.refusal(&failed);
        if reply.failure == Some(Failure::Request) && omit == Omit::Any {
            reply.usage = self.check_set_up(&request.tools, seed, caller).await?.usage;
        }
        Ok(reply)
    }

    /// Servers word a closed account, a wrong model or a lack of tools in many ways. A request is to blame for its
    /// refusal only if a plain one with the same tools passes.
    pub async fn check_set_up(&self, tools: &[Tool], seed: u64, caller: &impl Caller) -> Result<Reply, ModelError> {
        caller.pause(Duration::ZERO).await?;
        let messages = vec![Message::new(Role::User, "Say OK.")];
        let plain = Request { messages, max_tokens: Some(PLAIN_TOKENS), tools: tools.into(), ..Request::default() };
        self.send_until_final(&plain, seed, Omit::Any, caller).await?.map_err(|failed| {
            let (with, tools) =
                if tools.is_empty() { ("", "") } else { (" with these tools", ", that it takes tools") };
            let what = self.server.describe(&failed);
            ModelError::Fatal(format!(
                "{what}; it refuses even a plain request{with}: check `name`, `provider`{tools} and the account"
            ))
        })
    }

    pub(super) fn refusal(&self, failed: &Failed) -> Reply {
        let failure = if let Fault::Refused(failure) = failed.fault { failure } else { Failure::Outage };
        let mut text = self.server.describe(failed);
        if failure == Failure::Overflow {
            text += "; the request exceeds the model's context window";
        }
        Reply { text, refused: true, failure: Some(failure), ..Reply::default() }
    }

    /// Sends `request` until it is answered, or refused for good.
    async fn send_until_final(
        &self,
        request: &Request,
        seed: u64,
        omit: Omit,
        caller: &impl Caller,
    ) -> Result<Result<Reply, Failed>, ModelError> {
        let (config, kind) = (&self.server.config, settings::kind_of(request, omit));
        let (mut style, mut left_out) =
            lock(&self.learned).get(&kind).cloned().unwrap_or((self.first_style(), Vec::new()));
        let (mut sent, mut sent_seed) = (request.clone(), Some(seed % SEED_RANGE));
        let (mut retry, mut was_refused, mut tried) = (0, false, vec![style]);
        let (raw, seconds) = loop {
            omit.allows(config, style.protocol.lacks(request), "its API has no such thing")?;
            left_out.iter().for_each(|setting| setting.remove(&mut sent, &mut sent_seed));
            let started = Stopwatch::start();
            let failed = match self.send(&sent, Target { config, style, seed: sent_seed }, caller).await? {
                Ok(raw) => break (raw, started.elapsed().as_secs_f64()),
                Err(failed) => failed,
            };
            let refusal = failed.text.to_lowercase();
            let named = Setting::named_by(&refusal, &sent, sent_seed, omit);
            // To say it another way is better than not to say it.
            let other_style = style.corrected(&refusal, &sent, config).filter(|style| !tried.contains(style));
            let other_style = other_style.filter(|_| named.is_none_or(Setting::has_other_spellings));
            let wait = wait_before(retry, failed.retry_after, seed).filter(|_| retry < config.retries());
            match (failed.fault, other_style, named) {
                (Fault::Refused(Failure::Request) | Fault::Address, Some(other), _) => {
                    style = other;
                    tried.push(other);
                }
                (Fault::Refused(Failure::Request), _, Some(setting)) => {
                    let name = setting.reported_as().filter(|_| setting.changes_the_reply(request));
                    omit.allows(config, name, &failed.cause)?;
                    left_out.push(setting);
                }
                // Gateways give this status for a passing fault behind them, too.
                (Fault::Refused(Failure::Request), ..) if !was_refused => was_refused = true,
                (Fault::Refused(_), ..) => return Ok(Err(failed)),
                (Fault::Passing, ..) if wait.is_some() => retry += 1,
                _ => return Err(self.server.give_up(&failed, retry + 1, style.protocol, caller)),
            }
            self.pause_after(&failed, retry, wait, caller).await?;
        };
        let mut reply = raw.into_reply(config.identity(), request, seed, seconds);
        let ignored = left_out.iter().filter_map(|setting| setting.reported_as()).chain(style.protocol.lacks(request));
        reply.ignored.extend(ignored.map(str::to_owned));
        reply.ignored.sort();
        reply.ignored.dedup();
        // Only a success shows that those were the trouble.
        if !left_out.is_empty() || tried.len() > 1 {
            lock(&self.learned).insert(kind, (style, left_out));
        }
        Ok(Ok(reply))
    }

    /// Waits before the next try of a request. `retry` counts the passing faults so far.
    pub(super) async fn pause_after(
        &self,
        failed: &Failed,
        retry: u32,
        wait: Option<Duration>,
        caller: &impl Caller,
    ) -> Result<(), ModelError> {
        let (model, wait) = (&self.server.config.name, wait.unwrap_or_default());
        // Not its cause, in which a server may quote the prompt.
        tracing::info!(?model, status = failed.status, fault = ?failed.fault, retry, ?wait, "sending a request again");
        caller.pause(wait).await
    }

    fn first_style(&self) -> Style {
        let guess = Style::guess(&self.server.config);
        self.wanted_api().map_or(guess, |api| Style { protocol: Protocol::Api(api), ..guess })
    }

    async fn send(
        &self,
        request: &Request,
        target: Target<'_>,
        caller: &impl Caller,
    ) -> Result<Result<RawReply, Failed>, ModelError> {
        let (protocol, server) = (target.style.protocol, &self.server);
        let post = server.post(&protocol.path(&server.config.name), "", &Default::default(), false);
        let received = async {
            let response = server.send(post.body(protocol.write_request(request, &target).to_string())).await?;
            server.receive(protocol, response, |_, _, _| {}, || false).await
        };
        Ok(match received.await {
            Ok(Received { reply: Some(reply), failed: None, .. }) => Ok(reply),
            Ok(Received { reply, failed, .. }) => {
                charge_if_billed(reply, caller).await?;
                Err(failed.expect("there is a reply or a failure"))
            }
            Err(failed) => Err(failed),
        })
    }
}

/// A try that failed costs the budget what its provider says that it used.
pub async fn charge_if_billed(failed: Option<RawReply>, caller: &impl Caller) -> Result<(), ModelError> {
    match failed.filter(|reply| reply.usage.input > 0 || reply.usage.output > 0) {
        Some(reply) => {
            caller.charge(Reply { failure: Some(Failure::Outage), ..reply.into_plain_reply(0.0, || 0) }).await
        }
        None => Ok(()),
    }
}
