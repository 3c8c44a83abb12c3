//! A copy of the starter under target/, in which `record-starter` and `publish` run their studies.
//!
//! Calls that no recording has go to the embedded model, which can take hours. So the copy stays until its chore is
//! done, and an interrupted chore resumes in it.

use crate::repository::{files_named, root, shell_in, without_own_variables};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use xshell::{Cmd, Shell, cmd};

pub const RECORDING: &str = "calls.jsonl";

pub struct Starter {
    /// Its commands run in the copy.
    pub sh: Shell,
    harnest: PathBuf,
}

impl Starter {
    /// Makes the copy in `target/{chore}`, unless it is there. Without `harnest`, it makes a release build.
    pub fn open(chore: &str, harnest: Option<&Path>) -> Result<Self> {
        let harnest = match harnest {
            Some(path) => path.canonicalize().with_context(|| format!("cannot find {}", path.display()))?,
            None => release_build()?,
        };
        let sh = shell_in(root())?;
        sh.change_dir(sh.create_dir(Path::new("target").join(chore))?);
        // The recording is written last, so a copy that has it is whole.
        if !sh.path_exists(RECORDING) {
            let parts = ["harnest.toml", "harness.toml", "tasks"].map(|part| original().join(part));
            cmd!(sh, "cp -R {parts...} .").quiet().run()?;
            sh.write_file(RECORDING, every_recorded_call(&sh)?)?;
        }
        Ok(Self { sh, harnest })
    }

    /// With no input, harnest asks no question.
    pub fn harnest(&self) -> Cmd<'_> {
        self.sh.cmd(&self.harnest).stdin("")
    }

    /// Runs the starter's own study into `out`, and makes its calls the starter's recording. Returns the summary.
    pub fn record(&self, out: &str) -> Result<String> {
        let summary = self.harnest().args(["optimize", "--config", "harnest.toml", "--out", out]).read()?;
        self.sh.copy_file(Path::new(out).join(RECORDING), original().join(RECORDING))?;
        Ok(summary)
    }

    pub fn remove(self) -> Result<()> {
        Ok(self.sh.remove_path(self.sh.current_dir())?)
    }
}

fn original() -> PathBuf {
    root().join("benchmarks/starter")
}

fn release_build() -> Result<PathBuf> {
    let sh = shell_in(root())?;
    without_own_variables(cmd!(sh, "cargo build --locked --release --bin harnest --target-dir target")).run()?;
    Ok(root().join("target/release/harnest"))
}

fn every_recorded_call(sh: &Shell) -> Result<String> {
    let mut files = files_named(RECORDING, &original())?;
    files.extend(files_named(RECORDING, &root().join("results"))?);
    files.iter().map(|file| Ok(sh.read_file(file)?)).collect()
}
