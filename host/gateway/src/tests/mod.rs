//! The model layer against servers on loopback, and what its tests share.

mod calls;
mod files;
mod providers;
mod refusals;
mod server;

use super::lock::lock;
use super::*;
use harnest_base::error::{Error, Result};
use serde_json::{Value, json};
use std::sync::{Arc, Mutex};
use wiremock::{Mock, MockServer, Respond, ResponseTemplate, matchers};

const KEY: &str = "sk-test/0123456789";

#[derive(Default)]
struct MemoryStore {
    calls: Mutex<Vec<(Call, Option<Spent>)>>,
    full: bool,
}

#[async_trait::async_trait]
impl CallStore for MemoryStore {
    async fn get(&self, key: &str) -> Result<Option<Reply>> {
        Ok(lock(&self.calls).iter().find(|(call, _)| call.key == key).map(|(call, _)| call.reply.clone()))
    }

    async fn put(&self, call: &Call, paid: Option<Spent>) -> Result<()> {
        if self.full {
            return Err(Error::Failed("the disk is full".into()));
        }
        lock(&self.calls).push((call.clone(), paid));
        Ok(())
    }
}

fn config(toml: &str) -> ModelConfig {
    toml::from_str(toml).unwrap()
}

/// The model `m` at `url`, under the alias `default`, with the settings in `more`.
fn setup(url: &str, more: &str) -> Setup {
    Setup {
        configs: [("default".into(), config(&format!("name = 'm'\nbase_url = '{url}'\n{more}")))].into(),
        store: Arc::new(MemoryStore::default()),
        recording: None,
        budget: Budget::default(),
        already_spent: Spent::default(),
        is_serving: false,
        on_first_live: Box::new(|_| true),
    }
}

/// In an environment where `MY_KEY` and `OPENAI_API_KEY` are set.
fn start(setup: Setup) -> Models {
    Models::with_env(setup, |name| matches!(name, "MY_KEY" | "OPENAI_API_KEY").then(|| format!("{KEY}\n"))).unwrap()
}

fn ask(content: &str) -> Request {
    Request { messages: vec![Message::new(Role::User, content)], ..Request::default() }
}

fn recorded(prompt: &str, text: &str) -> Call {
    let (model, request) = ("openai:m".to_owned(), ask(prompt));
    let usage = Usage { input: 7, output: 3, ..Usage::default() };
    let reply = Reply { text: text.into(), usage, seconds: 0.25, ..Reply::default() };
    let (key, packed) = (call::key_of(&model, 1, &request), body::Body::of(&request).pack(None));
    Call { key, unique: false, model, seed: 1, api: None, packed, reply }
}

fn open(bytes: impl AsRef<[u8]>) -> Result<Recording> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Recording::open(file.path())
}

fn json_reply(status: u16, body: Value) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_json(body)
}

/// A reply that cost 100 tokens in and 10 out.
fn says(text: &str) -> ResponseTemplate {
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 10});
    json_reply(200, json!({"choices": [{"message": {"content": text}, "finish_reason": "stop"}], "usage": usage}))
}

async fn serve(reply: impl Respond + 'static) -> MockServer {
    let server = MockServer::start().await;
    Mock::given(matchers::any()).respond_with(reply).mount(&server).await;
    server
}

async fn requests(server: &MockServer) -> Vec<wiremock::Request> {
    server.received_requests().await.unwrap()
}

#[track_caller]
fn fatal(result: Result<Answer, ModelError>) -> String {
    match result {
        Err(ModelError::Fatal(why)) => why,
        other => panic!("not fatal: {other:?}"),
    }
}

#[track_caller]
fn bad_input<T>(result: Result<T>) -> String {
    match result.err() {
        Some(Error::Input(why)) => why,
        other => panic!("not an input error: {other:?}"),
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in: {text}");
}
