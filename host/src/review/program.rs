//! Runs the user's own commands on this machine: reviewers, and the project's validation.

use harnest_base::error::{Error, Result};
use harnest_base::scratch::Scratch;
use harnest_base::text::clip;
use std::ffi::OsString;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

const MAX_REPLY_BYTES: u64 = 4 << 20;

/// Runs `$1` with the file `$2` on stdin, and kills all that it started once our end of the real stdin closes.
/// That happens when it ends, at its timeout, and if harnest is killed.
/// Its process group is not the terminal's, so without the trap, using the terminal would suspend it for good.
const ON_A_LEASH: &str = r#"exec 3<&0 <"$2"
trap '' TTIN TTOU
(read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 &
exec sh -c "$1" 3<&-"#;

fn on_a_leash(command: &str, dir: &Path, input: &Path) -> Command {
    let mut shell = Command::new("sh");
    shell.current_dir(dir).args(["-c", ON_A_LEASH, "sh", command]).arg(input).stdin(Stdio::piped()).process_group(0);
    for name in crate::git::VARIABLES {
        shell.env_remove(name);
    }
    shell
}

/// `Child::wait` alone would close stdin at once.
async fn ended(mut child: Child) -> std::io::Result<ExitStatus> {
    let _leash = child.stdin.take();
    child.wait().await
}

/// Runs a reviewer. What it prints goes to `reply`, however it ends. Dropping the future kills it.
pub(super) async fn ask(command: &str, dir: &Path, prompt: &str, reply: &mut Vec<u8>) -> Result<(), String> {
    let run = async {
        let scratch = Scratch::new()?;
        let [question, complaints] = ["prompt", "stderr"].map(|name| scratch.path().join(name));
        std::fs::write(&question, prompt)?;
        let mut child = on_a_leash(command, dir, &question)
            .env("HARNEST_PROMPT_FILE", &question)
            .stdout(Stdio::piped())
            .stderr(std::fs::File::create(&complaints)?)
            .spawn()?;
        let stdout = child.stdout.take().expect("stdout is piped");
        let read = async { stdout.take(MAX_REPLY_BYTES).read_to_end(reply).await };
        let (status, _) = tokio::try_join!(ended(child), read)?;
        std::io::Result::Ok((status, std::fs::read(complaints)?))
    };
    let (status, complaints) = run.await.map_err(|cause| format!("it could not be run: {cause}"))?;
    if reply.len() as u64 == MAX_REPLY_BYTES {
        return Err(format!("it printed more than {} MiB", MAX_REPLY_BYTES >> 20));
    }
    if !status.success() {
        let said = clip(String::from_utf8_lossy(&complaints).trim(), 300);
        return Err(format!("it failed ({status}) {said}").trim_end().into());
    }
    Ok(())
}

/// Whether the project's validation passes. All its output goes to stderr.
pub async fn validate(command: &str, dir: &Path, variables: &[(&str, OsString)]) -> Result<bool> {
    let mut shell = on_a_leash(command, dir, Path::new("/dev/null"));
    let run = async { ended(shell.envs(variables.iter().cloned()).stdout(std::io::stderr()).spawn()?).await };
    Ok(run.await.map_err(|cause| Error::Failed(format!("cannot run the validation: {cause}")))?.success())
}
