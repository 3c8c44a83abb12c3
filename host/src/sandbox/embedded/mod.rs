//! The embedded sandbox: Linux namespaces, made by a process of our own for each, the supervisor.
//!
//! This is the host's side. It turns each method of `Sandbox` into a request to that supervisor.

mod advice;
mod hatch;
mod install;
mod link;
mod nursery;
mod supervisor;
mod wire;

pub use nursery::serve_if_asked;

use super::entry::{placed_in, taken_from};
use super::surroundings::PACKS;
use super::{
    Blueprint, Entry, Executed, GIT_FOLDER, Graded, HARNESS_LOGS, Kind, Listener, Sandbox, SandboxError, Script,
    Shared, Surroundings, WORKSPACE, after,
};
use async_trait::async_trait;
use futures::future::BoxFuture;
use link::Link;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use wire::{Command, Mounts, Reply, Request, Views};

const SCRATCH: &str = "/tmp";
const TESTS: &str = "/tests";
const SOLUTION: &str = "/solution";
/// Who root becomes on the host: `nobody`. Root would own the system's files and be exempt from limits.
const ORDINARY_ID: u32 = 65534;

/// Whether a sandbox can start and run a command here. The error says what to do.
pub async fn probe() -> Result<(), String> {
    let attempt = async { start(Blueprint::default()).await?.exec("true", Duration::from_secs(60)).await };
    match attempt.await {
        Ok(executed) if executed.exit_code == 0 => Ok(()),
        Ok(executed) => Err(format!("bash does not run in the sandbox: {}", executed.stderr.trim())),
        Err(error) => Err(error.to_string()),
    }
}

pub async fn start(blueprint: Blueprint) -> Result<Arc<dyn Sandbox>, SandboxError> {
    let files = first_files(&blueprint);
    Ok(Arc::new(Embedded::start(Arc::new(blueprint), files).await?))
}

fn first_files(blueprint: &Blueprint) -> Vec<Entry> {
    let mut files = placed_in(WORKSPACE, blueprint.files.clone());
    files.push(Entry { mode: 0o1777, ..Entry::new(SCRATCH, Kind::Folder, true, Vec::new()) });
    let history = blueprint.surroundings.as_ref().and_then(|surroundings| surroundings.history.as_ref());
    files.extend(history.into_iter().flat_map(|history| history.files.clone()));
    files
}

fn views(surroundings: &Surroundings) -> Views {
    let packs = surroundings.history.iter().map(|history| Shared { from: (&history.packs).into(), to: PACKS.into() });
    let aliases = surroundings.workdir().map(Path::new).into_iter().chain(surroundings.own_path.as_deref());
    Views { shared: packs.chain(surroundings.shared.clone()).collect(), aliases: aliases.map(Into::into).collect() }
}

struct Embedded {
    link: Link,
    blueprint: Arc<Blueprint>,
}

impl Embedded {
    async fn start(blueprint: Arc<Blueprint>, files: Vec<Entry>) -> Result<Self, SandboxError> {
        let shelves = install::shelves(&blueprint)?;
        Self::start_with(blueprint, files, shelves, false).await
    }

    async fn start_with(
        blueprint: Arc<Blueprint>,
        files: Vec<Entry>,
        mounts: Option<Mounts>,
        online: bool,
    ) -> Result<Self, SandboxError> {
        let link =
            Link::open().map_err(|cause| SandboxError::Unavailable(format!("starting its supervisor: {cause}")))?;
        let hidden = blueprint.hidden.iter().map(Into::into).collect();
        let views = blueprint.surroundings.as_ref().map(views);
        match link.call(Request::Start { hidden, online, mounts, views }, files, Duration::ZERO).await {
            Ok(frame) => match frame.message {
                Reply::Failed(cause) => Err(SandboxError::Unavailable(advice::explain(&cause))),
                _ => Ok(Self { link, blueprint }),
            },
            // No harness has run yet, so none can be to blame.
            Err(SandboxError::Broken(cause)) => Err(SandboxError::Unavailable(cause)),
            Err(error) => Err(error),
        }
    }

    fn command(&self, line: String, extra_env: BTreeMap<String, String>, timeout: Duration) -> Command {
        let surroundings = self.blueprint.surroundings.as_ref();
        let folder = surroundings.and_then(Surroundings::workdir).unwrap_or(WORKSPACE).to_owned();
        let mut projects = surroundings.map(|surroundings| surroundings.variables.clone()).unwrap_or_default();
        // The subfolder is a mount of its own, in a folder that is read-only.
        projects.extend((folder != WORKSPACE).then(|| ("GIT_DISCOVERY_ACROSS_FILESYSTEM".into(), "1".into())));
        Command {
            line,
            folder,
            env: projects.into_iter().chain(self.blueprint.env.clone()).chain(extra_env).collect(),
            timeout,
        }
    }

    async fn run(
        &self,
        request: Request,
        files: Vec<Entry>,
        timeout: Duration,
    ) -> Result<(Executed, Vec<Entry>), SandboxError> {
        let frame = self.link.call(request, files, timeout).await?;
        match frame.message {
            Reply::Executed(executed) => Ok((executed, frame.files)),
            other => Err(broken(other)),
        }
    }

    async fn transfer(&self, path: &str, request: Request, files: Vec<Entry>) -> Result<Vec<Entry>, SandboxError> {
        let frame = self.link.call(request, files, Duration::ZERO).await?;
        match frame.message {
            Reply::Failed(cause) => Err(SandboxError::File(format!("{path}: {cause}"))),
            _ => Ok(frame.files),
        }
    }

    async fn pack(&self, folders: &[&str], left_out: &[PathBuf]) -> Result<Vec<Entry>, SandboxError> {
        let folders = folders.iter().map(ToString::to_string).collect();
        let left_out = left_out.iter().map(|path| Path::new(WORKSPACE).join(path).into()).collect();
        self.ask(Request::Pack { folders, left_out }, Vec::new()).await
    }

    async fn ask(&self, request: Request, files: Vec<Entry>) -> Result<Vec<Entry>, SandboxError> {
        let frame = self.link.call(request, files, Duration::ZERO).await?;
        match frame.message {
            Reply::Done => Ok(frame.files),
            other => Err(broken(other)),
        }
    }
}

fn broken(reply: Reply) -> SandboxError {
    match reply {
        Reply::Failed(cause) => SandboxError::Broken(cause),
        other => SandboxError::Unavailable(format!("its supervisor gave the wrong kind of reply: {other:?}")),
    }
}

#[async_trait]
impl Sandbox for Embedded {
    async fn exec(&self, command: &str, timeout: Duration) -> Result<Executed, SandboxError> {
        self.exec_until(command, after(timeout)).await
    }

    async fn exec_until(&self, command: &str, stop: BoxFuture<'_, ()>) -> Result<Executed, SandboxError> {
        let command = self.command(command.to_owned(), BTreeMap::new(), Duration::MAX);
        match self.link.call_until(Request::Exec(command), Vec::new(), stop).await?.message {
            Reply::Executed(executed) => Ok(executed),
            other => Err(broken(other)),
        }
    }

    async fn read_file(&self, path: &str) -> Result<Vec<u8>, SandboxError> {
        let mut files = self.transfer(path, Request::Read(path.to_owned()), Vec::new()).await?;
        files.pop().map(|file| file.bytes).ok_or_else(|| broken(Reply::Done))
    }

    async fn write_file(&self, path: &str, bytes: &[u8]) -> Result<(), SandboxError> {
        let content = Entry::new(path, Kind::File, false, bytes.to_vec());
        self.transfer(path, Request::Write(path.to_owned()), vec![content]).await.map(drop)
    }

    async fn fingerprint(&self) -> Result<String, SandboxError> {
        match self.link.call(Request::Fingerprint, Vec::new(), Duration::ZERO).await?.message {
            Reply::Fingerprint(digest) => Ok(digest),
            other => Err(broken(other)),
        }
    }

    async fn diff(&self) -> Result<String, SandboxError> {
        super::diff::between(self.blueprint.files.clone(), self.save(&[]).await?).await
    }

    async fn list(&self, folders: &[PathBuf]) -> Result<Vec<Entry>, SandboxError> {
        self.ask(Request::List(folders.iter().map(Into::into).collect()), Vec::new()).await
    }

    async fn save(&self, left_out: &[PathBuf]) -> Result<Vec<Entry>, SandboxError> {
        Ok(taken_from(WORKSPACE, self.pack(&[WORKSPACE], left_out).await?))
    }

    async fn restore(&self, files: Vec<Entry>) -> Result<(), SandboxError> {
        self.exec(super::EMPTY_WORKSPACE, Duration::from_secs(60)).await?;
        self.ask(Request::Unpack, placed_in(WORKSPACE, files)).await.map(drop)
    }

    async fn fork(&self) -> Result<Arc<dyn Sandbox>, SandboxError> {
        let mut folders = [[WORKSPACE, SCRATCH], HARNESS_LOGS].concat();
        folders.extend(self.blueprint.surroundings.as_ref().map(|_| GIT_FOLDER));
        Ok(Arc::new(Self::start(self.blueprint.clone(), self.pack(&folders, &[]).await?).await?))
    }

    async fn listen(&self) -> Result<Listener, SandboxError> {
        self.ask(Request::Listen, Vec::new()).await?;
        let adopt = || {
            let socket = std::net::TcpListener::from(self.link.take_descriptor()?);
            socket.set_nonblocking(true)?;
            std::io::Result::Ok((socket.local_addr()?.port(), tokio::net::TcpListener::from_std(socket)?))
        };
        let (port, socket) = adopt().map_err(|cause| SandboxError::Unavailable(format!("opening a port: {cause}")))?;
        let (listener, connections) = Listener::new(port);
        tokio::spawn(async move {
            let hand_over = async {
                while let Ok((connection, _)) = socket.accept().await {
                    // Each piece of a streamed reply is to leave at once.
                    let _ = connection.set_nodelay(true);
                    let _ = connections.send(Box::new(connection)).await;
                }
            };
            tokio::select! {
                () = hand_over => {}
                () = connections.closed() => {}
            }
        });
        Ok(listener)
    }

    async fn install(&self, command: &str) -> Result<String, SandboxError> {
        self.provide(command).await
    }

    async fn solve(&self, solution: Script) -> Result<Executed, SandboxError> {
        let Script { name, files, env, timeout } = solution;
        let command = self.command(format!("{SOLUTION}/{name}"), env, timeout);
        Ok(self.run(Request::Solve(command), placed_in(SOLUTION, files), timeout).await?.0)
    }

    async fn grade(&self, verifier: Script, reports: &[&str]) -> Result<Graded, SandboxError> {
        let Script { name, files, env, timeout } = verifier;
        let command = self.command(format!("{TESTS}/{name}"), env, timeout);
        let request = Request::Grade { command, reports: reports.iter().map(ToString::to_string).collect() };
        let (executed, files) = self.run(request, placed_in(TESTS, files), timeout).await?;
        let reports = files.into_iter().map(|file| (file.path.to_string_lossy().into_owned(), file.bytes)).collect();
        Ok(Graded { executed, reports })
    }
}
