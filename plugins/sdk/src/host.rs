//! A plugin's only way out: the log, models, and the task's sandbox.

#[cfg(not(target_family = "wasm"))]
use crate::fake::Backend;
#[cfg(target_family = "wasm")]
use crate::guest::common::Backend;
use crate::{Chat, Conversation, Reply, Result};

/// The host's services. In a native build it is a fake, for tests.
// A struct and not a trait object, so that the linker drops the imports that no plugin calls.
#[derive(Default)]
pub struct Host(pub(crate) Backend);

impl Host {
    /// Writes a line to the trace.
    pub fn log(&self, message: &str) {
        self.0.log(message);
    }

    /// Calls a model. A reply that the provider blocked or refused is an error. Needs `model`.
    pub fn chat(&self, chat: &Chat) -> Result<Reply> {
        self.0.chat(chat)
    }

    /// As [`Host::chat`], with the turns of `earlier` ahead of those of `chat`. It leaves `earlier` as it was.
    pub fn chat_after(&self, earlier: &mut Conversation, chat: &Chat) -> Result<Reply> {
        self.0.chat_after(earlier, chat)
    }

    /// Makes several calls at once, and gives the replies in the same order. Needs `model`.
    pub fn chat_all(&self, chats: &[Chat]) -> Vec<Result<Reply>> {
        self.0.chat_all(chats)
    }

    /// The models that the config defines. Needs `model`.
    pub fn configured_models(&self) -> Vec<String> {
        self.0.configured_models()
    }

    /// The models that this trial has called so far. Needs `model`.
    pub fn used_models(&self) -> Vec<String> {
        self.0.used_models()
    }

    /// Runs `command` in a new `bash -c` in the workspace. Needs `shell`.
    pub fn exec(&self, command: &str, timeout_sec: Option<f64>) -> Executed {
        self.0.exec(command, timeout_sec)
    }

    /// Runs `command` once for each system, with the network and at no cost, and gives the folder `$PREFIX` in which it
    /// left a program. It must be the node's setting `install`, as the user's own spec gives it. Needs `shell`.
    pub fn install(&self, command: &str) -> String {
        self.0.install(command)
    }

    /// As [`Host::exec`], for a program whose OpenAI or Anthropic client is to reach `model`. Needs `shell` and `model`.
    pub fn exec_with_model(&self, command: &str, model: &str, timeout_sec: Option<f64>) -> Executed {
        self.0.exec_with_model(command, model, timeout_sec)
    }

    /// Turns on the command memo for the nodes after this one. Needs `shell`.
    pub fn enable_memo(&self) {
        self.0.enable_memo();
    }

    /// Reads a file, relative to the workspace. Needs `files`.
    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        self.0.read(path)
    }

    /// Writes a file, relative to the workspace. Needs `files`.
    pub fn write(&self, path: &str, contents: &[u8]) -> Result<()> {
        self.0.write(path, contents)
    }

    /// A unified diff of the workspace against the task's first files. Needs `files`.
    pub fn diff(&self) -> Result<String> {
        self.0.diff()
    }

    /// For middleware: the text of the view's item with this index. A call's is its arguments.
    pub fn text(&self, item: usize) -> String {
        self.0.text(item)
    }

    /// A value that this node stored earlier in the trial. Needs `state`.
    pub fn recall(&self, key: &str) -> Option<String> {
        self.0.recall(key)
    }

    /// Stores a value for this node's later attempts. Needs `state`.
    pub fn remember(&self, key: &str, value: &str) {
        self.0.remember(key, value);
    }
}

/// The result of a command.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Executed {
    /// The shell's exit code.
    pub exit_code: i32,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
    /// It was stopped at its time limit.
    pub timed_out: bool,
    /// The command memo answered: the command ran before on the same workspace, and changed nothing.
    pub reused: bool,
}

impl Executed {
    /// It ended in time with exit code 0.
    pub fn succeeded(&self) -> bool {
        self.exit_code == 0 && !self.timed_out
    }

    /// Standard output, then standard error, without space at the end.
    pub fn output(&self) -> String {
        let streams = [self.stdout.trim_end(), self.stderr.trim_end()];
        streams.into_iter().filter(|stream| !stream.is_empty()).collect::<Vec<_>>().join("\n")
    }
}
