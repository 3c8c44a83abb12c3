//! A model on a server: asks it in its own protocol, sends again after a passing fault, and adapts to what it refuses.

mod fault;
mod forward;
mod receive;
mod server;
mod settings;

use super::api::{Api, Protocol, RawReply, Style, Target};
use super::backend::{Caller, Omit};
use super::chat::{Failure, Message, ModelError, Reply, Request, Role};
use super::config::ModelConfig;
use super::flight::lock;
use crate::error::Result;
use fault::{Fault, wait_before};
use receive::Received;
use server::{Failed, Server};
use settings::Setting;
use std::collections::HashMap;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

/// Some servers hold a seed in a signed 32-bit number.
const SEED_RANGE: u64 = 1 << 31;
/// Leaves room for reasoning: some models refuse a request whose limit they use up before they answer.
const PLAIN_TOKENS: u32 = 1024;

pub struct Remote {
    server: Server,
    /// For each kind of request: how the server took it, and the settings that it refused.
    learned: Mutex<HashMap<String, (Style, Vec<Setting>)>>,
    /// The API that the server wants in place of the other one, which an agent spoke.
    wanted_api: OnceLock<Api>,
}

impl Remote {
    pub fn new(config: &ModelConfig, key: Option<String>) -> Result<Self> {
        Ok(Self { server: Server::new(config, key)?, learned: Mutex::default(), wanted_api: OnceLock::new() })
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
        let failed = match self.persist(request, seed, omit, caller).await? {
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
    pub async fn check_set_up(
        &self,
        tools: &[super::Tool],
        seed: u64,
        caller: &impl Caller,
    ) -> Result<Reply, ModelError> {
        caller.pause(Duration::ZERO).await?;
        let messages = vec![Message::new(Role::User, "Say OK.")];
        let plain = Request { messages, max_tokens: Some(PLAIN_TOKENS), tools: tools.into(), ..Request::default() };
        self.persist(&plain, seed, Omit::Any, caller).await?.map_err(|failed| {
            let (with, tools) =
                if tools.is_empty() { ("", "") } else { (" with these tools", ", that it takes tools") };
            let what = self.server.describe(&failed);
            ModelError::Fatal(format!(
                "{what}; it refuses even a plain request{with}: check `name`, `provider`{tools} and the account"
            ))
        })
    }

    fn refusal(&self, failed: &Failed) -> Reply {
        let failure = if let Fault::Refused(failure) = failed.fault { failure } else { Failure::Outage };
        let mut text = self.server.describe(failed);
        if failure == Failure::Overflow {
            text += "; the request exceeds the model's context window";
        }
        Reply { text, refused: true, failure: Some(failure), ..Reply::default() }
    }

    /// Sends `request` until it is answered, or refused for good.
    async fn persist(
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
            let started = Instant::now();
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
                _ => return Err(self.server.give_up(&failed, retry + 1)),
            }
            caller.pause(wait.unwrap_or_default()).await?;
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

    fn first_style(&self) -> Style {
        let guess = Style::guess(&self.server.config);
        self.wanted_api.get().map_or(guess, |api| Style { protocol: Protocol::Api(*api), ..guess })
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
async fn charge_if_billed(failed: Option<RawReply>, caller: &impl Caller) -> Result<(), ModelError> {
    match failed.filter(|reply| reply.usage.input > 0 || reply.usage.output > 0) {
        Some(reply) => {
            caller.charge(Reply { failure: Some(Failure::Outage), ..reply.into_plain_reply(0.0, || 0) }).await
        }
        None => Ok(()),
    }
}
