//! The host of native builds: a test scripts its answers, then reads what the plugin asked of it.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::{Chat, Conversation, Executed, Host, Reply, Result};

type Shell = Box<dyn FnMut(&str) -> Executed>;

#[derive(Default)]
pub(crate) struct Backend {
    replies: RefCell<VecDeque<Reply>>,
    shell: Option<RefCell<Shell>>,
    models: Vec<String>,
    diff: String,
    texts: Vec<String>,
    files: RefCell<BTreeMap<String, Vec<u8>>>,
    state: RefCell<BTreeMap<String, String>>,
    chats: RefCell<Vec<Chat>>,
    commands: RefCell<Vec<String>>,
    lines: RefCell<Vec<String>>,
    memo: Cell<bool>,
}

/// For tests: these exist in native builds only. Files and state are kept in memory.
impl Host {
    /// Scripts the model's replies, in order. A call past the last one is an error.
    pub fn with_replies<R: Into<Reply>>(self, replies: impl IntoIterator<Item = R>) -> Self {
        self.0.replies.borrow_mut().extend(replies.into_iter().map(Into::into));
        self
    }

    /// Scripts the shell. Without this, a command panics.
    pub fn on_exec(mut self, shell: impl FnMut(&str) -> Executed + 'static) -> Self {
        self.0.shell = Some(RefCell::new(Box::new(shell)));
        self
    }

    /// Sets what [`Host::configured_models`] gives.
    pub fn with_models(mut self, models: &[&str]) -> Self {
        self.0.models = models.iter().map(ToString::to_string).collect();
        self
    }

    /// Sets what [`Host::diff`] gives.
    pub fn with_diff(mut self, diff: &str) -> Self {
        self.0.diff = diff.into();
        self
    }

    /// Sets what [`Host::text`] gives for each item of a view.
    pub fn with_texts(mut self, texts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.0.texts = texts.into_iter().map(Into::into).collect();
        self
    }

    /// The model calls so far.
    pub fn chats(&self) -> Vec<Chat> {
        self.0.chats.borrow().clone()
    }

    /// The commands so far.
    pub fn commands(&self) -> Vec<String> {
        self.0.commands.borrow().clone()
    }

    /// The log so far.
    pub fn logged(&self) -> Vec<String> {
        self.0.lines.borrow().clone()
    }

    /// Whether [`Host::enable_memo`] was called.
    pub fn memo_enabled(&self) -> bool {
        self.0.memo.get()
    }
}

impl From<&str> for Reply {
    fn from(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

impl Executed {
    /// For tests: a command that printed `stdout` and ended in time.
    pub fn new(exit_code: i32, stdout: &str) -> Self {
        Self { exit_code, stdout: stdout.into(), ..Self::default() }
    }
}

impl Backend {
    pub fn log(&self, message: &str) {
        self.lines.borrow_mut().push(message.into());
    }

    pub fn chat(&self, chat: &Chat) -> Result<Reply> {
        self.chats.borrow_mut().push(chat.clone());
        self.replies.borrow_mut().pop_front().ok_or_else(|| "no reply is left: add one to `with_replies`".into())
    }

    pub fn chat_after(&self, earlier: &mut Conversation, chat: &Chat) -> Result<Reply> {
        self.chat(&Chat { messages: [earlier.messages(), &chat.messages].concat(), ..chat.clone() })
    }

    pub fn chat_all(&self, chats: &[Chat]) -> Vec<Result<Reply>> {
        chats.iter().map(|chat| self.chat(chat)).collect()
    }

    pub fn configured_models(&self) -> Vec<String> {
        self.models.clone()
    }

    pub fn used_models(&self) -> Vec<String> {
        self.chats.borrow().iter().map(|chat| chat.model.clone()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn exec(&self, command: &str, _timeout_sec: Option<f64>) -> Executed {
        self.commands.borrow_mut().push(command.into());
        self.shell.as_ref().expect("the plugin ran a command: script the shell with `on_exec`").borrow_mut()(command)
    }

    pub fn install(&self, command: &str) -> String {
        self.commands.borrow_mut().push(command.into());
        "/opt/installed".into()
    }

    pub fn exec_with_model(&self, command: &str, _model: &str, timeout_sec: Option<f64>) -> Executed {
        self.exec(command, timeout_sec)
    }

    pub fn enable_memo(&self) {
        self.memo.set(true);
    }

    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        self.files.borrow().get(path).cloned().ok_or_else(|| format!("{path}: no such file"))
    }

    pub fn write(&self, path: &str, contents: &[u8]) -> Result<()> {
        self.files.borrow_mut().insert(path.into(), contents.into());
        Ok(())
    }

    pub fn diff(&self) -> Result<String> {
        Ok(self.diff.clone())
    }

    pub fn text(&self, item: usize) -> String {
        self.texts.get(item).expect("the plugin asked for an item's text: give it with `with_texts`").clone()
    }

    pub fn recall(&self, key: &str) -> Option<String> {
        self.state.borrow().get(key).cloned()
    }

    pub fn remember(&self, key: &str, value: &str) {
        self.state.borrow_mut().insert(key.into(), value.into());
    }
}
