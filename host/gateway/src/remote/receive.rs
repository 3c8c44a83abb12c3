//! Reads a server's reply, whole or as a stream, and tells an answer from a failure under the status 200.

use super::fault::Fault;
use super::server::{Failed, Server, content_type};
use crate::api::{End, Event, Progress, RawReply, Splitter};
use crate::lenient_json;
use crate::protocol::{Api, Protocol};
use reqwest::Response;
use serde_json::Value;
use std::time::Instant;

/// What came of a request that the server took.
pub struct Received {
    /// The reply as it came or, from a stream, as far as it came.
    pub whole: Value,
    pub reply: Option<RawReply>,
    /// Set if there is no answer, though `reply` may have cost something.
    pub failed: Option<Failed>,
    /// The text of a reply that was no stream.
    pub text: Option<String>,
}

/// A comment has no JSON.
pub fn is_keep_alive(event: &Value) -> bool {
    event.is_null() || event["type"] == "ping" || event["type"] == "keepalive"
}

impl Server {
    /// `pass` gets each event of a stream as it arrives, with its JSON and what it means. Keep-alives alone may go
    /// on for longer than `timeout_sec`, as they do while a model thinks, only while the caller `is_patient`.
    pub async fn receive(
        &self,
        protocol: Protocol,
        response: Response,
        pass: impl FnMut(String, &Value, &Progress),
        is_patient: impl Fn() -> bool,
    ) -> Result<Received, Failed> {
        let (text, whole, failed) = match protocol {
            Protocol::Api(api) if content_type(&response).starts_with("text/event-stream") => {
                let (whole, failed) = self.stream(api, response, pass, is_patient).await;
                (None, whole, failed)
            }
            _ => {
                let (text, whole) = self.json(response).await?;
                let error = [&whole["error"], &whole["choices"][0]["error"]].into_iter().find(|error| !error.is_null());
                let failed = error.map(|error| self.rejected_within(error));
                (Some(text), whole, failed)
            }
        };
        let reply = protocol.read_reply(&whole);
        let failed = failed.or_else(|| match &reply {
            None => Some(Failed { fault: Fault::Passing, ..self.rejected_within(&whole) }),
            Some(RawReply { end: End::Outage, stop, .. }) => Some(Failed::passing(match stop.as_deref() {
                Some(stop) if End::of(stop) == End::Outage => format!("the reply ended with `{stop}`"),
                _ => "the reply has no content and no usage".into(),
            })),
            Some(_) => None,
        });
        Ok(Received { whole, reply, failed, text })
    }

    async fn stream(
        &self,
        api: Api,
        mut response: Response,
        mut pass: impl FnMut(String, &Value, &Progress),
        is_patient: impl Fn() -> bool,
    ) -> (Value, Option<Failed>) {
        let (mut splitter, mut assembler) = (Splitter::default(), api.assembler());
        let (mut read, mut progress, mut spoke_at) = (0, Progress::More, Instant::now());
        let failed = 'reading: loop {
            let chunk = self.chunk(&mut response, &mut read).await;
            let events = match &chunk {
                Ok(Some(bytes)) => splitter.push(bytes),
                _ => Vec::from_iter(splitter.rest()),
            };
            for event in events {
                let event = Event(self.without_key(event.0));
                let data = event.data();
                let json = lenient_json::parse(data.as_bytes()).unwrap_or_default();
                if data == "[DONE]" && api == Api::Chat {
                    progress = Progress::Ended;
                } else if !data.is_empty() {
                    progress = assembler.add(&json);
                }
                if !is_keep_alive(&json) {
                    spoke_at = Instant::now();
                }
                pass(event.0, &json, &progress);
                match &progress {
                    Progress::Ended => break 'reading None,
                    Progress::Failed(error) => break 'reading Some(self.rejected_within(error)),
                    _ => {}
                }
            }
            match chunk {
                Ok(Some(_)) if spoke_at.elapsed() > self.config.timeout() && !is_patient() => {
                    break Some(Failed::passing("nothing but keep-alives came in time (`timeout_sec`)".into()));
                }
                Ok(Some(_)) => {}
                Ok(None) if progress == Progress::Ending => break None,
                Ok(None) => break Some(Failed::passing("the stream ended before the reply did".into())),
                Err(failed) => break Some(failed),
            }
        };
        if failed.is_none() {
            // Only a connection that is read to its end is used again.
            tokio::spawn(async move { while let Ok(Some(_)) = response.chunk().await {} });
        }
        (assembler.whole(), failed)
    }
}
