//! What the worlds have in common: the `about` export, and the imports behind the real [`Host`](crate::Host).

use self::harnest::plugin::{conversation, files, log, model, shell, state};
use super::{Component, Registry, parse, write};
use crate::{Chat, Conversation, Executed, Reply};

wit_bindgen::generate!({
    inline: "
        package harnest:sdk;
        world common {
            import harnest:plugin/log@1.1.0;
            import harnest:plugin/model@1.1.0;
            import harnest:plugin/shell@1.1.0;
            import harnest:plugin/files@1.1.0;
            import harnest:plugin/state@1.1.0;
            import harnest:plugin/conversation@1.1.0;
            export harnest:plugin/about@1.1.0;
        }",
    path: "wit",
    generate_all,
    pub_export_macro: true,
});

impl<R: Registry> exports::harnest::plugin::about::Guest for Component<R> {
    fn describe() -> String {
        super::describe::<R>()
    }

    fn configure(plugin: String, settings: String) -> crate::Result<String> {
        super::configure(R::PLUGINS, &plugin, &settings)
    }
}

#[derive(Default)]
pub(crate) struct Backend;

impl Backend {
    pub fn log(&self, message: &str) {
        log::write(message);
    }

    pub fn chat(&self, chat: &Chat) -> crate::Result<Reply> {
        parse("reply", &model::chat(&request(chat))?)
    }

    pub fn chat_after(&self, earlier: &mut Conversation, chat: &Chat) -> crate::Result<Reply> {
        let reply = earlier.with_body(chat, |body| {
            // The record owns its text, so the body moves in and out again in place of being copied.
            let request = model::Request {
                model: chat.model.clone(),
                body: std::mem::take(body),
                timeout_seconds: chat.timeout_sec,
            };
            let reply = model::chat(&request);
            *body = request.body;
            reply
        });
        parse("reply", &reply?)
    }

    pub fn chat_all(&self, chats: &[Chat]) -> Vec<crate::Result<Reply>> {
        let requests: Vec<_> = chats.iter().map(request).collect();
        model::chat_all(&requests).into_iter().map(|reply| parse("reply", &reply?)).collect()
    }

    pub fn configured_models(&self) -> Vec<String> {
        model::configured()
    }

    pub fn used_models(&self) -> Vec<String> {
        model::used()
    }

    pub fn exec(&self, command: &str, timeout_sec: Option<f64>) -> Executed {
        let shell::Executed { exit_code, stdout, stderr, timed_out, reused } = shell::exec(command, timeout_sec);
        Executed { exit_code, stdout, stderr, timed_out, reused }
    }

    pub fn install(&self, command: &str) -> String {
        shell::install(command)
    }

    pub fn exec_with_model(&self, command: &str, model: &str, timeout_sec: Option<f64>) -> Executed {
        let shell::Executed { exit_code, stdout, stderr, timed_out, reused } =
            shell::exec_with_model(command, model, timeout_sec);
        Executed { exit_code, stdout, stderr, timed_out, reused }
    }

    pub fn enable_memo(&self) {
        shell::enable_memo();
    }

    pub fn read(&self, path: &str) -> crate::Result<Vec<u8>> {
        files::read(path)
    }

    pub fn write(&self, path: &str, contents: &[u8]) -> crate::Result<()> {
        files::write(path, contents)
    }

    pub fn diff(&self) -> crate::Result<String> {
        files::diff()
    }

    pub fn text(&self, item: usize) -> String {
        conversation::text(item as u32)
    }

    pub fn recall(&self, key: &str) -> Option<String> {
        state::get(key)
    }

    pub fn remember(&self, key: &str, value: &str) {
        state::set(key, value);
    }
}

fn request(chat: &Chat) -> model::Request {
    model::Request { model: chat.model.clone(), body: write(chat), timeout_seconds: chat.timeout_sec }
}
