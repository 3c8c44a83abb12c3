//! Where model-written commands run. One trait, so that the layers above never know which kind it is.

mod archive;
mod diff;
mod docker;
#[cfg(target_os = "linux")]
mod embedded;
mod ends;
mod entry;
mod harbor;
mod install;
mod listener;
mod once;
mod placement;
mod shell;
mod surroundings;

pub use archive::{from_tar, to_tar};
pub use diff::between as diff;
#[cfg(not(target_os = "linux"))]
use elsewhere as embedded;
pub use entry::{Entry, IGNORE_FILE, Kind, placed_in};
pub use listener::Listener;
pub use placement::{Choice, Placement, Runner, Sandboxes, interrupt, shut_down};
pub use surroundings::{GIT_FOLDER, History, REPOSITORY, Shared, Surroundings};

use crate::container::{ARTIFACTS, Container};
use async_trait::async_trait;
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// Of each end of a command's output.
const KEPT_BYTES: usize = 32 << 10;
const CUT_MARK: &str = "\n[... output cut ...]\n";
/// Linux takes no longer argument.
const MAX_COMMAND_BYTES: usize = (128 << 10) - 1;
const MAX_FOLDER_BYTES: usize = 512 << 20;
const EMPTY_WORKSPACE: &str = "find . -mindepth 1 -delete";

/// Of one file that a plugin reads.
const MAX_READ_BYTES: usize = 16 << 20;

/// A portable task's workspace, in any sandbox.
pub const WORKSPACE: &str = "/app";
/// Where a verifier writes its reward.
const REPORTS: &str = "/logs/verifier";
/// Harbor's folders for what a harness leaves beside its workspace.
const HARNESS_LOGS: [&str; 2] = ["/logs/agent", ARTIFACTS];
/// The user and group id that a portable task's commands see, whoever runs harnest.
const PORTABLE_USER: u32 = 1000;
pub const PORTABLE_PATH: &str = "/usr/bin:/bin:/usr/sbin:/sbin:/usr/local/bin";
/// What a portable task's commands get, in any sandbox.
const PORTABLE_ENV: [(&str, &str); 9] = [
    ("PATH", PORTABLE_PATH),
    ("USER", "user"),
    ("LOGNAME", "user"),
    ("SHELL", "/bin/bash"),
    ("TERM", "dumb"),
    ("LC_ALL", "C"),
    ("TZ", "UTC"),
    ("PYTHONHASHSEED", "0"),
    ("PYTHONDONTWRITEBYTECODE", "1"),
];

/// What a command did. Each stream is cut, keeping both ends, past the sandbox's output limit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Executed {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
    pub timed_out: bool,
    pub seconds: f64,
}

impl Executed {
    /// The answer to a command that no system could start.
    fn refusal(line: &str) -> Option<Self> {
        let stderr = || format!("bash: a command must be at most {MAX_COMMAND_BYTES} bytes long, with no NUL byte\n");
        let is_impossible = line.len() > MAX_COMMAND_BYTES || line.contains('\0');
        is_impossible.then(|| Self {
            exit_code: 126,
            stdout: String::new(),
            stderr: stderr(),
            timed_out: false,
            seconds: 0.0,
        })
    }

    /// Of a command that ran under `timeout -s KILL`.
    fn under_timeout(exit_code: i32, [stdout, stderr]: [String; 2], took: Duration, timeout: Duration) -> Self {
        let timed_out = exit_code == 137 && took >= timeout;
        Self {
            exit_code: if timed_out { 124 } else { exit_code },
            stdout,
            stderr,
            timed_out,
            seconds: took.as_secs_f64(),
        }
    }
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum SandboxError {
    /// A file operation failed in an ordinary way, such as a missing file. The sandbox is fine.
    #[error("{0}")]
    File(String),
    /// The harness broke its sandbox: the trial is scored as it stands.
    #[error("the sandbox broke: {0}")]
    Broken(String),
    /// The machine is at fault: the trial is missing, not failed.
    #[error("the sandbox could not start: {0}")]
    Unavailable(String),
}

impl SandboxError {
    pub fn hiding(mut self, secrets: &crate::secrets::Secrets) -> Self {
        let (Self::File(cause) | Self::Broken(cause) | Self::Unavailable(cause)) = &mut self;
        *cause = secrets.hide(std::mem::take(cause));
        self
    }

    /// Without the words on who is to blame.
    pub fn cause(self) -> String {
        let (Self::File(cause) | Self::Broken(cause) | Self::Unavailable(cause)) = self;
        cause
    }
}

/// What a new sandbox starts with.
#[derive(Clone, Default)]
pub struct Blueprint {
    /// The workspace's first files, by relative path, each folder before its contents.
    pub files: Vec<Entry>,
    /// Variables for every command.
    pub env: BTreeMap<String, String>,
    /// Folders of the host that must stay unseen even if they lie among the system's programs.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub hidden: Vec<PathBuf>,
    pub container: Arc<Container>,
    /// The task's folder, for Harbor to read.
    pub task: PathBuf,
    /// The commands that `install` may be given. What they install is mounted from the start.
    pub installs: BTreeSet<String>,
    pub notes: Notes,
    /// Set if the files are a copy of a user's folder.
    pub surroundings: Option<Surroundings>,
}

/// Where a sandbox says what keeps a trial waiting. By default, nowhere.
#[derive(Clone, Default)]
pub struct Notes(Option<Arc<Reader>>);

type Reader = dyn Fn(&str) + Send + Sync;

impl Notes {
    pub fn to(reader: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(reader)))
    }

    fn say(&self, text: &str) {
        self.0.iter().for_each(|reader| reader(text));
    }
}

/// One of a task's own programs, with the folder of files that it comes in.
#[derive(Debug, Clone)]
pub struct Script {
    /// The file to run, which is one of `files`.
    pub name: &'static str,
    pub files: Vec<Entry>,
    pub env: BTreeMap<String, String>,
    pub timeout: Duration,
}

/// What a verifier did.
#[derive(Debug, Clone)]
pub struct Graded {
    pub executed: Executed,
    /// The files that were asked for and exist in `/logs/verifier`, by name.
    pub reports: BTreeMap<String, Vec<u8>>,
}

/// A running sandbox. Dropping it ends its processes and frees its files.
#[async_trait]
pub trait Sandbox: Send + Sync {
    /// Runs `command` in a new `bash -c` in the workspace.
    async fn exec(&self, command: &str, timeout: Duration) -> Result<Executed, SandboxError>;
    /// As `exec`, with no time limit of its own. When `stop` resolves, the command's shell, session and descendants
    /// are killed, and the result holds the output so far, with `timed_out` set.
    async fn exec_until(&self, command: &str, stop: BoxFuture<'_, ()>) -> Result<Executed, SandboxError>;
    async fn read_file(&self, path: &str) -> Result<Vec<u8>, SandboxError>;
    async fn write_file(&self, path: &str, bytes: &[u8]) -> Result<(), SandboxError>;
    /// A digest of the workspace's names, modes and contents: equal exactly when nothing changed.
    async fn fingerprint(&self) -> Result<String, SandboxError>;
    /// A unified diff of the workspace against the task's first files.
    async fn diff(&self) -> Result<String, SandboxError>;
    /// What lies directly in these folders of the workspace, by relative path, as [`Entry::listed`] gives it.
    async fn list(&self, folders: &[PathBuf]) -> Result<Vec<Entry>, SandboxError>;
    /// The workspace's files, by relative path, each folder before its contents. What is `left_out` is not read.
    async fn save(&self, left_out: &[PathBuf]) -> Result<Vec<Entry>, SandboxError>;

    /// Makes the workspace hold these files and no others.
    async fn restore(&self, files: Vec<Entry>) -> Result<(), SandboxError>;

    /// An independent sandbox that starts from this one's files.
    async fn fork(&self) -> Result<Arc<dyn Sandbox>, SandboxError>;
    /// Opens a port on the sandbox's loopback, and hands its connections to the caller. A fork has none open.
    async fn listen(&self) -> Result<Listener, SandboxError>;
    /// Returns a read-only folder that holds what `command` left in `$PREFIX`. It must be one of the blueprint's.
    ///
    /// The command runs once for each system or platform, under `set -e`, in a new sandbox that has the network. If it
    /// fails, or what it installs cannot run here, the error is `Unavailable`.
    async fn install(&self, command: &str) -> Result<String, SandboxError>;
    /// Puts a reference solution in `/solution` and runs it as a harness's command would run.
    async fn solve(&self, solution: Script) -> Result<Executed, SandboxError>;
    /// Runs a verifier with a `/tests` and a `/logs/verifier` that the harness's processes cannot reach.
    /// It is the last use of a sandbox: before a separate verifier starts, this one ends.
    async fn grade(&self, verifier: Script, reports: &[&str]) -> Result<Graded, SandboxError>;
}

/// Never returns if this process was started as one of our own helpers. Call it before any thread exists.
pub fn serve_if_asked() {
    embedded::serve_if_asked();
    docker::serve_if_asked();
}

fn unavailable(cause: impl std::fmt::Display) -> SandboxError {
    SandboxError::Unavailable(cause.to_string())
}

/// Resolves `timeout` after it is first awaited, which is when a command has started.
fn after(timeout: Duration) -> BoxFuture<'static, ()> {
    Box::pin(async move { tokio::time::sleep(timeout).await })
}

/// `text` as one word of a shell's.
fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', "'\\''"))
}

/// Shell commands that set these variables.
pub fn exports<'a>(env: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    env.into_iter().map(|(name, value)| format!("export {}; ", quote(&format!("{name}={value}")))).collect()
}

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    use super::{Arc, Blueprint, Sandbox, SandboxError};

    const FIX: &str = "the embedded sandbox needs Linux";

    pub fn serve_if_asked() {}

    pub async fn probe() -> Result<(), String> {
        Err(FIX.into())
    }

    pub async fn start(_: Blueprint) -> Result<Arc<dyn Sandbox>, SandboxError> {
        Err(SandboxError::Unavailable(FIX.into()))
    }
}
