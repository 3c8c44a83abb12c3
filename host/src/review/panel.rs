//! Chooses the reviewers that are not the builder, and asks them all at once.

use super::answer::Answer;
use super::config::ReviewConfig;
use super::program;
use harnest_base::text::{clip, suggest};
use harnest_gateway::{ModelConfig, ModelError, Models, Request};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

pub struct Panel {
    /// Each reviewer's name, with its command if it is a program.
    reviewers: Vec<(String, Option<String>)>,
    left_out: Vec<Absent>,
    min_reviewers: usize,
    timeout: Duration,
    /// Where programs run.
    dir: PathBuf,
}

/// A reviewer that casts no vote.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Absent {
    pub reviewer: String,
    pub reason: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Vote<T> {
    pub reviewer: String,
    #[serde(flatten)]
    pub answer: T,
}

/// What came of asking a panel.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Poll<T> {
    pub votes: Vec<Vote<T>>,
    /// Those that were asked, and gave no answer that could be read.
    pub failed: Vec<Absent>,
    pub left_out: Vec<Absent>,
    pub min_reviewers: usize,
    /// At least `min_reviewers` answered.
    pub independent: bool,
    /// A failure that asking again would meet too, such as a spent budget.
    #[serde(skip)]
    pub fatal: Option<String>,
    /// Each reviewer's name with all that it wrote, also if it casts no vote.
    #[serde(skip)]
    pub replies: Vec<(String, String)>,
}

/// Gateways put a vendor before a model's name, and spell it in either case.
fn bare(model: &str) -> String {
    model.rsplit('/').next().unwrap_or(model).to_lowercase()
}

impl Panel {
    /// A builder is a reviewer's name or its model's. One that the config does not know is an error.
    pub fn new(
        config: &ReviewConfig,
        models: &BTreeMap<String, ModelConfig>,
        builders: &[String],
        dir: PathBuf,
    ) -> Result<Self, String> {
        let model_of = |name: &str| {
            let behind = config.programs.get(name).and_then(|program| program.model.as_deref()).unwrap_or(name);
            bare(models.get(behind).map_or(behind, |model| &model.name))
        };
        let names = || models.keys().chain(config.programs.keys()).map(String::as_str);
        if let Some(unknown) = builders.iter().find(|builder| names().all(|name| model_of(name) != model_of(builder))) {
            return Err(format!(
                "the builder `{unknown}` is no model or program of the config{}",
                suggest(unknown, names())
            ));
        }
        let built_by: BTreeSet<String> = builders.iter().map(|builder| model_of(builder)).collect();

        let everyone = config.models.is_empty() && config.programs.is_empty();
        let asked: Vec<&String> = if everyone { models.keys().collect() } else { config.models.iter().collect() };
        let programs = config.programs.iter().map(|(name, program)| (name, Some(program.command.clone())));
        let (mut reviewers, mut left_out) = (Vec::<(String, _)>::new(), Vec::new());
        for (name, command) in asked.into_iter().map(|name| (name, None)).chain(programs) {
            let mut leave_out = |reason: String| left_out.push(Absent { reviewer: name.clone(), reason });
            match reviewers.iter().find(|(chosen, _)| model_of(chosen) == model_of(name)) {
                _ if built_by.contains(&model_of(name)) => leave_out("it is the builder".into()),
                Some((twin, _)) => leave_out(format!("it is the same model as `{twin}`")),
                None => reviewers.push((name.clone(), command)),
            }
        }
        let timeout = Duration::from_secs_f64(config.timeout_sec);
        Ok(Self { reviewers, left_out, min_reviewers: config.min_reviewers, timeout, dir })
    }

    pub fn reviewers(&self) -> Vec<&str> {
        self.reviewers.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// `reach` gives the way to a model by its name in the config.
    pub async fn ask<'a, T: Answer>(
        &'a self,
        prompt: &str,
        seed: u64,
        reach: impl Fn(&str) -> Result<Models, String>,
    ) -> Poll<T> {
        let request = Request::prompt(prompt);
        let (fatal, seconds) = (OnceLock::new(), self.timeout.as_secs_f64());
        let late = || format!("it gave no answer in {seconds} s");
        let (reach, request, halt, late) = (&reach, &request, &fatal, &late);
        let ask = |name: &'a String, command: &'a Option<String>| async move {
            let mut written = Vec::new();
            let reply = async {
                match command {
                    Some(command) => program::ask(command, &self.dir, prompt, &mut written).await,
                    None => match reach(name)?.call(name, request, seed).await {
                        Ok(answer) => {
                            written = answer.reply.text.into_bytes();
                            // A reply that came too late is still recorded, and must not vote in a replay.
                            if answer.reply.seconds > seconds { Err(late()) } else { Ok(()) }
                        }
                        Err(ModelError::Fatal(cause)) => Err(halt.get_or_init(|| cause).clone()),
                        Err(error) => Err(error.to_string()),
                    },
                }
            };
            let ended = tokio::time::timeout(self.timeout, reply).await.unwrap_or_else(|_| Err(late()));
            // A program may print its prompt, in which the material under review is not the reviewer's word.
            (ended, String::from_utf8_lossy(&written).replace(prompt.trim(), ""))
        };
        let mut asked = Vec::new();
        for (name, command) in &self.reviewers {
            asked.push(ask(name, command));
        }
        let answers = futures::future::join_all(asked).await;

        let (mut votes, mut failed, mut replies) = (Vec::new(), Vec::new(), Vec::new());
        for ((reviewer, _), (ended, reply)) in self.reviewers.iter().cloned().zip(answers) {
            let unread = || format!("its reply is not the JSON asked for: {:?}", clip(reply.trim(), 120));
            match ended.and_then(|()| T::find(&reply).ok_or_else(unread)) {
                Ok(answer) => votes.push(Vote { reviewer: reviewer.clone(), answer }),
                Err(reason) => failed.push(Absent { reviewer: reviewer.clone(), reason }),
            }
            replies.push((reviewer, reply));
        }
        let independent = votes.len() >= self.min_reviewers;
        let (left_out, fatal) = (self.left_out.clone(), fatal.into_inner());
        Poll { votes, failed, left_out, min_reviewers: self.min_reviewers, independent, fatal, replies }
    }
}

impl<T> Poll<T> {
    /// A line for each reviewer without a vote, and a warning if too few have one.
    pub fn caveats(&self) -> Vec<String> {
        let line = |what: &str, absent: &Absent| format!("{} {what}: {}", absent.reviewer, absent.reason);
        let mut lines: Vec<String> = self.failed.iter().map(|absent| line("casts no vote", absent)).collect();
        lines.extend(self.left_out.iter().map(|absent| line("is left out", absent)));
        lines.extend((!self.independent).then(|| format!("Not independent: {}.", self.shortfall())));
        lines
    }

    pub fn shortfall(&self) -> String {
        format!("{} of the {} reviewers needed answered", self.votes.len(), self.min_reviewers)
    }
}
