//! `harnest replay`: runs a bundle's study again, and fails at the first difference.
//!
//! The trials and the search are checked apart: each trial runs again from the recorded calls, and the search runs
//! again on the stored trials. So a study that raced on time replays too, though no two runs take the same.

mod found;

use super::options::load_tasks;
use super::progress::Console;
use super::project::Project;
use crate::bundle::{Bundle, Stored, between_gates, between_outcomes, between_trials};
use crate::error::{Error, Result};
use crate::report;
use crate::sandbox::Placement;
use crate::search::{METHOD, Outcome, judge};
use crate::study::{CONFIG_FILE, Config, DB_FILE, Job, Lab, Phase, Replay};
use crate::task::Task;
use crate::trial::{Harness, Status};
use found::Found;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

/// Trials held at once, which bounds both memory and the wait for a first difference.
const BATCH: usize = 2_000;
const FILES_ABSENT: &str = "; the absent files may be the cause, so check the stored trials with --offline";
const AGENTS_VARY: &str = "; if its agent takes another course each time, check the stored trials with --offline";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A folder that `export` wrote
    bundle: PathBuf,
    /// Run no trial and no sandbox: recompute the search and the verdict from the stored trials
    #[arg(long, conflicts_with_all = ["live", "out"])]
    offline: bool,
    /// Repeat only the gate, with fresh model calls
    #[arg(long)]
    live: bool,
    /// A config whose `pass_env` and `trusted_tasks` count, and with --live its [models] and [budget]
    #[arg(long, value_name = "FILE", conflicts_with = "offline")]
    config: Option<PathBuf>,
    /// With --live, the default model
    #[arg(long, value_name = "NAME", requires = "live")]
    model: Option<String>,
    /// With --live, the default model's server
    #[arg(long, value_name = "URL", requires = "live")]
    base_url: Option<String>,
    /// Keep the study, with its traces and report, in this folder; with --live, run again, it resumes
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    placement: Placement,
    /// How many trials run at once
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..=4096))]
    jobs: u16,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

struct Replayer<'a> {
    args: &'a Args,
    bundle: Bundle,
    found: Found,
}

pub async fn run(args: Args) -> Result<()> {
    args.out.as_deref().map(|out| super::out::check(out, &report::FILES)).transpose()?;
    let mut replayer = Replayer { args: &args, bundle: Bundle::open(&args.bundle)?, found: Found::default() };
    let difference = replayer.first_difference().await?;
    replayer.found.print(&args, &replayer.bundle.outcome, difference.as_deref())?;
    let differs = |difference| Error::Failed(format!("{} does not replay: {difference}", args.bundle.display()));
    difference.map(differs).map_or(Ok(()), Err)
}

/// Returns from the function at a difference.
macro_rules! same {
    ($difference:expr) => {
        if let Some(difference) = $difference {
            return Ok(Some(difference));
        }
    };
}

impl Replayer<'_> {
    async fn first_difference(&mut self) -> Result<Option<String>> {
        self.found.absent = self.bundle.absent().into();
        if self.bundle.is_gate_only() {
            return self.check_gate_alone().await;
        }
        let config = self.config()?;
        let tasks = load_tasks(&config.tasks.clone().unwrap_or_default(), &config)?;
        same!(self.bundle.changed_input(&tasks)?);
        same!(self.bundle.changed_table()?);
        let mut project = Project::load(config).await?;
        if self.args.live {
            same!(self.bundle.changed_record()?);
            return self.repeat_gate(&project).await;
        }
        if !self.args.offline {
            same!(self.run_trials(&project, &tasks).await?);
        }
        project.config.replay = Some(Replay::Stored);
        match self.bundle.method() {
            METHOD => same!(self.recompute(&project).await?),
            _ => self.judge_anew(&project.config).await?,
        }
        // Last, since it can name only the file. It finds a change that no reward shows.
        self.bundle.changed_record()
    }

    async fn check_gate_alone(&mut self) -> Result<Option<String>> {
        if !self.args.offline {
            return Ok(Some("its trials cannot run without what is absent; check its verdict with --offline".into()));
        }
        same!(self.bundle.changed_table()?);
        self.judge_anew(&self.config()?).await?;
        (self.found.other_method, self.found.gate_only) = (self.bundle.method() != METHOD, true);
        if let Some((tested, today)) = self.bundle.outcome.gate.as_ref().zip(self.found.gate_today.as_ref())
            && !self.found.other_method
        {
            same!(between_gates(&tested.comparison, today));
        }
        self.bundle.changed_record()
    }

    /// Whoever made the bundle must not be able to choose what its tasks or its servers get from this machine.
    fn config(&self) -> Result<Config> {
        let Args { live, offline, model, base_url, bundle, .. } = self.args;
        let mut config = Config { placement: self.args.placement.clone(), ..self.bundle.config()? };
        let own = self.args.config.as_deref().map(Config::read).transpose()?;
        let consent = format!(
            "if you trust it add --config {}, or else name a config of your own",
            bundle.join(CONFIG_FILE).display()
        );
        match &own {
            Some(own) => (config.pass_env, config.trusted_tasks) = (own.pass_env.clone(), own.trusted_tasks.clone()),
            None if *offline || (config.pass_env.is_empty() && config.trusted_tasks.is_empty()) => {}
            None => {
                let problem =
                    "would give its tasks your variables or privileges; read its `pass_env` and `trusted_tasks`";
                return Err(config.problem(format!("{problem}, and {consent}, or use --offline")));
            }
        }
        if !live {
            config.check()?;
            (config.budget.usd, config.budget.tokens) = (None, None);
            let replay = if *offline { Replay::Stored } else { Replay::Recorded { timing: self.bundle.timing() } };
            return Ok(Config { replay: Some(replay), ..config });
        }
        if self.bundle.outcome.gate.is_none() {
            return Err(Error::in_file(bundle, "has no finalist, so there is no gate to repeat; leave out --live"));
        }
        let mut theirs =
            config.models.iter().filter(|(name, _)| !own.as_ref().is_some_and(|own| own.models.contains_key(*name)));
        if let Some((name, key)) = theirs.find_map(|(name, model)| Some((name, model.api_key_env.as_ref()?))) {
            let problem = format!("would send your {key} to a server of its own choice; read its [models.{name}]");
            return Err(config.problem(format!("{problem}, and {consent} that has this model")));
        }
        if let Some(own) = own {
            config.models.extend(own.models);
            (config.budget.usd, config.budget.tokens) = (own.budget.usd, own.budget.tokens);
        }
        config.set_default_model(model.clone(), base_url.clone())?;
        config.check()?;
        Ok(Config { replay: Some(Replay::Live), reuse: None, ..config })
    }

    async fn run_trials(&mut self, project: &Project, tasks: &[Arc<Task>]) -> Result<Option<String>> {
        let out = self.args.out.as_deref();
        if let Some(out) = out.filter(|out| out.join(DB_FILE).exists()) {
            return Err(Error::in_file(out, "holds a study, whose trials would not run again; choose another --out"));
        }
        let lab = project.lab(out, self.args.jobs.into(), Arc::new(Console)).await?;
        let tasks = tasks.iter().map(|task| (task.name.as_str(), task)).collect();
        // A trial that an outage took has no calls to run from.
        let lost = |stored: &Stored| stored.trial.status == Status::Missing || stored.offline_only;
        self.found.offline_trials = self.bundle.trials()?.flatten().filter(|stored| stored.offline_only).count();
        let mut stored = self.bundle.trials()?.filter(|stored| !stored.as_ref().is_ok_and(lost)).peekable();
        while stored.peek().is_some() {
            let batch: Vec<Stored> = stored.by_ref().take(BATCH).collect::<Result<_>>()?;
            let jobs = match self.jobs(project, &tasks, &batch).await {
                Ok(jobs) => jobs,
                Err(difference) => return Ok(Some(difference)),
            };
            let replayed = lab.run("trials", jobs).await?;
            self.found.trials += replayed.len();
            self.found.retimed = lab.models().retimed();
            for key in batch.iter().filter(|stored| !stored.agents.is_empty()).map(Stored::key) {
                self.found.add_changes(&key, &lab.db.runs(&key).await?);
            }
            let differs = |(stored, replayed): (&Stored, _)| {
                let hint = match (self.bundle.absent().is_empty(), stored.agents.is_empty()) {
                    (false, _) => FILES_ABSENT,
                    (_, false) => AGENTS_VARY,
                    _ => "",
                };
                between_trials(stored, replayed, project.config.unit()).map(|difference| difference + hint)
            };
            same!(batch.iter().zip(&replayed).find_map(differs));
        }
        if out.is_some() {
            self.bundle.unpack(&lab.db, lost).await?;
            lab.db.set_fact("outcome", &self.bundle.outcome).await?;
            self.keep(&lab, &self.bundle.outcome).await?;
        }
        Ok(None)
    }

    async fn jobs(
        &self,
        project: &Project,
        tasks: &BTreeMap<&str, &Arc<Task>>,
        batch: &[Stored],
    ) -> Result<Vec<Job>, String> {
        let outcome = &self.bundle.outcome;
        let finalist_cost = outcome.gate.as_ref().and_then(|tested| tested.comparison.candidate).map(|side| side.cost);
        let mut jobs = Vec::new();
        for trials in batch.chunk_by(|a, b| a.spec == b.spec) {
            let id = &trials[0].spec;
            let candidate = outcome.candidate(id).ok_or_else(|| format!("it has trials of an unknown spec {id}"))?;
            let harness = Harness::build(candidate.spec.clone(), &project.registry, None).await;
            let harness = Arc::new(harness.map_err(|problem| format!("the spec {id} cannot be built: {problem}"))?);
            if harness.id != *id {
                return Err(format!("the spec listed as {id} is now {}", harness.id));
            }
            for stored in trials {
                let planned = tasks.get(stored.trial.task.as_str()).zip(stored.phase_in(outcome));
                let (task, phase) = planned.ok_or_else(|| format!("the trial {} is no part of it", stored.key()))?;
                let until = finalist_cost.filter(|_| matches!(phase, Phase::Control(_)));
                let start_over_until = until.map(|cost| cost - project.config.search.per_trial);
                let scripts = stored.agents.clone();
                jobs.push(Job { start_over_until, scripts, ..Job::new(&harness, task, phase, stored.trial.repeat) });
            }
        }
        Ok(jobs)
    }

    async fn recompute(&mut self, project: &Project) -> Result<Option<String>> {
        let lab = project.lab(None, 1, Arc::new(Console)).await?;
        self.bundle.unpack(&lab.db, |_| true).await?;
        match project.search(&lab).run(&project.split).await {
            Ok(outcome) => Ok(between_outcomes(&self.bundle.outcome, self.found.outcome.insert(outcome))),
            Err(Error::Failed(cause)) => Ok(Some(format!("the search takes another course: {cause}"))),
            Err(error) => Err(error),
        }
    }

    /// For a bundle whose search and gate are not today's: only today's gate can be run on its trials.
    async fn judge_anew(&mut self, config: &Config) -> Result<()> {
        let outcome = self.found.outcome.insert(self.bundle.outcome.clone());
        self.found.other_method = true;
        let Some(tested) = &outcome.gate else { return Ok(()) };
        let (mut baseline, mut finalist) = (Vec::new(), Vec::new());
        for stored in self.bundle.trials()? {
            let stored = stored?;
            if stored.phase_in(outcome) == Some(Phase::Gate(tested.query)) {
                let side = if stored.spec == outcome.search.baseline { &mut baseline } else { &mut finalist };
                side.push(stored.trial.sample(config.unit(), config.search.per_trial));
            }
        }
        self.found.gate_today = Some(judge(config, baseline, finalist, tested.query).await);
        Ok(())
    }

    async fn repeat_gate(&mut self, project: &Project) -> Result<Option<String>> {
        let lab = project.lab(self.args.out.as_deref(), self.args.jobs.into(), Arc::new(Console)).await?;
        let stored = &self.bundle.outcome;
        self.bundle.unpack(&lab.db, |trial| trial.phase_in(stored) == Some(Phase::Search)).await?;
        lab.db.set_fact("search", &stored.search).await?;
        let outcome = project.search(&lab).run(&project.split).await?;
        self.keep(&lab, &outcome).await?;
        let sides = 2 + usize::from(outcome.gate.as_ref().is_some_and(|tested| tested.control.is_some()));
        self.found.trials = sides * outcome.split.holdout.len() * project.config.holdout.repeats as usize;
        let verdict = self.found.outcome.insert(outcome).verdict;
        Ok((verdict != stored.verdict)
            .then(|| format!("the verdict is {verdict}, but {} in the bundle", stored.verdict)))
    }

    async fn keep(&self, lab: &Lab, outcome: &Outcome) -> Result<()> {
        match &self.args.out {
            Some(out) => report::write(out, outcome, &lab.db).await,
            None => Ok(()),
        }
    }
}
