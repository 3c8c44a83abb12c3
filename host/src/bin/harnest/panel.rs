//! The commands that ask a panel: `review` and `diagnose`.

use crate::flags::{self, Json};
use crate::output::finish;
use clap::builder::NonEmptyStringValueParser;
use harnest::{Error, Result, tools};
use std::path::PathBuf;

#[derive(clap::Args)]
struct Panel {
    /// The config to read in place of harnest.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Who did the work, and so may not judge it: a model or program of the config
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    builder: Option<String>,
    #[command(flatten)]
    json: Json,
}

#[derive(clap::Args)]
pub struct Review {
    /// BASE for all that changed since then, or BASE..HEAD for commits only [default: what is not committed]
    revisions: Option<String>,
    /// Have git review each push, and refuse one that the panel blocks
    #[arg(long, conflicts_with_all = ["revisions", "pre_push", "json"])]
    install_hook: bool,
    /// Review what git names on stdin, as its pre-push hook does
    #[arg(long, conflicts_with_all = ["revisions", "json"])]
    pre_push: bool,
    /// With --pre-push: where the push goes, which git gives the hook as its second argument
    #[arg(long, value_name = "URL", requires = "pre_push", conflicts_with_all = ["revisions", "install_hook", "json"])]
    remote: Option<String>,
    #[command(flatten)]
    panel: Panel,
}

impl Review {
    pub async fn run(self) -> Result<()> {
        let (options, builder) = (flags::options(self.panel.config), self.panel.builder.as_deref());
        let printout = if self.install_hook {
            let lost = |cause| Error::Failed(format!("cannot find harnest itself: {cause}"));
            tools::install_review_hook(&std::env::current_exe().map_err(lost)?, builder, &options)?
        } else if self.pre_push {
            let unread = |cause| Error::Input(format!("cannot read stdin: {cause}"));
            let lines = std::io::read_to_string(std::io::stdin()).map_err(unread)?;
            tools::review_push_to(self.remote.as_deref(), &lines, builder, &options).await?
        } else {
            tools::review(self.revisions.as_deref(), builder, &options).await?
        };
        finish(printout, self.panel.json.on)
    }
}

#[derive(clap::Args)]
pub struct Diagnose {
    /// A transcript (ATIF, a JSONL event log, or a trace of harnest's), or a study's folder
    file: PathBuf,
    /// For a study: SPEC/PHASE/TASK/REPEAT, or enough of those parts to name one failed trial
    trial: Option<String>,
    /// Print the slice, and ask no one
    #[arg(long, conflicts_with = "out")]
    slice_only: bool,
    /// The most characters in the slice
    #[arg(long, value_name = "N", default_value_t = tools::DEFAULT_SLICE)]
    budget: usize,
    /// Where to write the result [default: NAME.diagnosis.json beside the transcript, or under the study's diagnoses/]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    panel: Panel,
}

impl Diagnose {
    pub async fn run(self) -> Result<()> {
        let (trial, builder) = (self.trial.as_deref(), self.panel.builder.as_deref());
        let mut options = flags::options(self.panel.config);
        options.out = self.out;
        let printout = match self.slice_only {
            true => tools::slice(self.file, trial, self.budget).await?,
            false => tools::diagnose(self.file, trial, self.budget, builder, &options).await?,
        };
        finish(printout, self.panel.json.on)
    }
}
