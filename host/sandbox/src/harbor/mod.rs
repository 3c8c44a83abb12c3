//! A Harbor trial as a sandbox. Harbor starts the environment and runs the verifier; plugins and model calls stay here.

mod bridge;

pub use bridge::{Bridge, shut_down};

use crate::archive::{from_tar, to_tar};
use crate::bash::{exports, quote};
use crate::blueprint::Blueprint;
use crate::diff;
use crate::ends::CUT_MARK;
use crate::entry::{Entry, taken_from};
use crate::error::{SandboxError, unavailable};
use crate::executed::Executed;
use crate::limits::{KEPT_BYTES, MAX_FOLDER_BYTES};
use crate::listener::Listener;
use crate::sandbox::{Graded, Sandbox, Script};
use crate::shell::{self, Shell};
use async_trait::async_trait;
use futures::future::BoxFuture;
use harnest_base::scratch::Scratch;
use serde_json::{Value, json};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Ends each stream, since Harbor's back ends differ in whether they keep the two apart.
const END: &str = "\n--end of a stream for harnest--\n";

struct Harbor {
    bridge: Arc<Bridge>,
    number: u64,
    blueprint: Arc<Blueprint>,
}

pub async fn start(bridge: &Arc<Bridge>, blueprint: Arc<Blueprint>) -> Result<Arc<dyn Sandbox>, SandboxError> {
    let harbor = Harbor { bridge: bridge.clone(), number: bridge.new_number(), blueprint };
    harbor.ask(json!({ "op": "start", "task": harbor.blueprint.task.to_string_lossy() })).await?;
    Ok(Arc::new(harbor))
}

impl Drop for Harbor {
    fn drop(&mut self) {
        self.bridge.tell(json!({ "op": "stop", "sandbox": self.number }));
    }
}

impl Harbor {
    async fn ask(&self, mut request: Value) -> Result<Value, SandboxError> {
        request["sandbox"] = self.number.into();
        self.bridge.ask(request).await
    }

    async fn run(&self, script: &str) -> Result<(i32, String), SandboxError> {
        let answer = self.ask(json!({ "op": "exec", "command": script })).await?;
        Ok((answer["exit_code"].as_i64().unwrap_or(1) as i32, answer["output"].as_str().unwrap_or_default().into()))
    }
}

#[async_trait]
impl Shell for Harbor {
    async fn pipe(&self, script: &str, input: &[u8]) -> Result<Vec<u8>, SandboxError> {
        let (folder, name) =
            (Scratch::new().map_err(unavailable)?, format!("/tmp/harnest-{}", self.bridge.new_number()));
        let (local, mut source) = (folder.path().join("data"), "/dev/null".to_owned());
        if !input.is_empty() {
            source = format!("{name}.in");
            std::fs::write(&local, input).map_err(unavailable)?;
            self.ask(json!({ "op": "upload", "local": local.to_string_lossy(), "remote": source })).await?;
        }
        let (exit_code, complaint) = self.run(&format!("({script}) <{source} 2>&1 >{name}.out")).await?;
        if exit_code != 0 {
            return Err(SandboxError::File(complaint.trim().into()));
        }
        self.ask(json!({ "op": "download", "local": local.to_string_lossy(), "remote": format!("{name}.out") }))
            .await?;
        self.run(&format!("rm -f {name}.in {name}.out")).await?;
        std::fs::read(&local).map_err(unavailable)
    }

    async fn pack(&self, left_out: &[PathBuf]) -> Result<Vec<Entry>, SandboxError> {
        // With 1, tar says only that a file changed while it was read.
        let script = format!(
            "[ \"$PWD\" != / ] || {{ echo the workdir is / >&2; exit 1; }}; set -o pipefail
             {{ tar -cf - . || [ $? = 1 ]; }} | head -c {MAX_FOLDER_BYTES}"
        );
        let archive = self.pipe(&script, &[]).await.map_err(shell::as_broken)?;
        let mut entries = taken_from(".", from_tar(&archive).map_err(shell::uncopied)?);
        entries.retain(|entry| !left_out.iter().any(|path| entry.path().starts_with(path)));
        entries.sort_by(|a, b| a.path().cmp(b.path()));
        Ok(entries)
    }
}

#[async_trait]
impl Sandbox for Harbor {
    async fn exec(&self, command: &str, timeout: Duration) -> Result<Executed, SandboxError> {
        let (seconds, [cut, end]) = (timeout.as_secs_f64().max(0.001), [CUT_MARK, END].map(quote));
        let script = format!(
            "d=$(mktemp -d); {{ timeout -s KILL {seconds:.3} bash -c -- {} >$d/1 2>$d/2 </dev/null; }} 2>/dev/null; code=$?\n\
             for f in $d/1 $d/2; do if [ $(wc -c <$f) -le {} ]; then cat $f; \
             else head -c {KEPT_BYTES} $f; printf %s {cut}; tail -c {KEPT_BYTES} $f; fi; printf %s {end}; done\n\
             rm -rf $d; exit $code",
            quote(command),
            2 * KEPT_BYTES
        );
        if let Some(refusal) = Executed::refusal(&script) {
            return Ok(refusal);
        }
        let started = Instant::now();
        let (exit_code, output) = self.run(&script).await?;
        let [stdout, stderr, _] = output.splitn(3, END.trim_end()).collect::<Vec<_>>()[..] else {
            return Err(unavailable(format!("Harbor ran no command: {}", harnest_base::text::clip(&output, 500))));
        };
        let streams = [stdout, stderr.strip_prefix('\n').unwrap_or(stderr)].map(String::from);
        Ok(Executed::under_timeout(exit_code, streams, started.elapsed(), timeout))
    }

    async fn exec_until(&self, _: &str, _: BoxFuture<'_, ()>) -> Result<Executed, SandboxError> {
        Err(unavailable("Harbor cannot stop a running command; run `cli` nodes in Docker"))
    }

    async fn read_file(&self, path: &str) -> Result<Vec<u8>, SandboxError> {
        self.read(path).await
    }

    async fn write_file(&self, path: &str, bytes: &[u8]) -> Result<(), SandboxError> {
        self.write(path, bytes).await
    }

    async fn fingerprint(&self) -> Result<String, SandboxError> {
        self.digest().await
    }

    async fn diff(&self) -> Result<String, SandboxError> {
        let first = start(&self.bridge, self.blueprint.clone()).await?.save(&[]).await?;
        diff::between(first, self.pack(&[]).await?).await
    }

    async fn list(&self, folders: &[PathBuf]) -> Result<Vec<Entry>, SandboxError> {
        shell::from_list(self.pipe(shell::LIST, &shell::to_list(folders)).await)
    }

    async fn save(&self, left_out: &[PathBuf]) -> Result<Vec<Entry>, SandboxError> {
        self.pack(left_out).await
    }

    async fn restore(&self, files: Vec<Entry>) -> Result<(), SandboxError> {
        self.unpack(&files).await
    }

    async fn fork(&self) -> Result<Arc<dyn Sandbox>, SandboxError> {
        if !self.bridge.copy_forks {
            return Err(unavailable("Harbor has no forks; add --copy-forks"));
        }
        let (fork, files) = tokio::try_join!(start(&self.bridge, self.blueprint.clone()), self.pack(&[]))?;
        fork.restore(files).await.map(|()| fork)
    }

    async fn listen(&self) -> Result<Listener, SandboxError> {
        Err(unavailable("Harbor gives a program no way back to the host's meter; run `cli` nodes in Docker"))
    }

    async fn install(&self, _: &str) -> Result<String, SandboxError> {
        Err(unavailable("nothing is installed through Harbor; run `cli` nodes in Docker"))
    }

    async fn solve(&self, solution: Script) -> Result<Executed, SandboxError> {
        const FOLDER: &str = "/tmp/harnest-solution";
        let archive = to_tar(&solution.files, 0).map_err(unavailable)?;
        self.pipe(
            &format!("mkdir {FOLDER} && tar -xof - -C {FOLDER} && {{ ln -s {FOLDER} /solution || true; }}"),
            &archive,
        )
        .await?;
        let exports = exports(solution.env.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        self.exec(&format!("{exports}{FOLDER}/{}", solution.name), solution.timeout).await
    }

    /// Harbor runs the task's tests from its own copy, and ends the environment.
    async fn grade(&self, _: Script, _: &[&str]) -> Result<Graded, SandboxError> {
        let answer = self.ask(json!({ "op": "grade" })).await?;
        let stdout = answer["note"].as_str().unwrap_or_default().into();
        let executed = Executed { exit_code: 0, stdout, stderr: String::new(), timed_out: false, seconds: 0.0 };
        let rewards =
            answer["rewards"].is_object().then(|| ("reward.json".into(), answer["rewards"].to_string().into_bytes()));
        Ok(Graded { executed, reports: rewards.into_iter().collect() })
    }
}
