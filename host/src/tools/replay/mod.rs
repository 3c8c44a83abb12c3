//! Runs a bundle's study again, and fails at the first difference.
//!
//! The trials and the search are checked apart: each trial runs again from the recorded calls, and the search runs
//! again on the stored trials. So a study that counted seconds replays too, though no two runs take the same.

mod found;

use crate::bundle::{Bundle, Stored, between_gates, between_outcomes, between_trials};
use crate::events::Phase;
use crate::project::inputs::load_tasks;
use crate::project::{LoadedProject, Options, out};
use crate::report::{self, Printout};
use crate::search::{METHOD, Outcome, control_spec, facts, judge};
use crate::study::{CONFIG_FILE, Config, DB_FILE, Replay, Study, TrialRequest};
use crate::task::Task;
use crate::trial::{ReadySpec, Status};
use found::Found;
use harnest_base::error::{Error, Result};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

/// Trials held at once, which bounds both memory and the wait for a first difference.
const BATCH: usize = 2_000;
const FILES_ABSENT: &str = "; the absent files may be the cause, so check the stored trials with --offline";
const AGENTS_VARY: &str = "; if its agent takes another course each time, check the stored trials with --offline";

/// How much of a bundle's study runs again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReplayMode {
    /// Every trial, with its calls answered from the bundle; then the search and the verdict.
    #[default]
    Recorded,
    /// No trial and no sandbox: the search and the verdict, from the stored trials.
    Offline,
    /// Only the gate, with fresh model calls.
    Live,
}

struct Replayer<'a> {
    dir: &'a Path,
    mode: ReplayMode,
    options: &'a Options,
    bundle: Bundle,
    found: Found,
}

/// `harnest replay`: runs the study in a bundle again. The first difference from what it holds is the failure.
///
/// Of the options' `config`, only `pass_env` and `trusted_tasks` count, and in a live replay its models and budget.
pub async fn replay(bundle: impl AsRef<Path>, mode: ReplayMode, options: &Options) -> Result<Printout> {
    let dir = bundle.as_ref();
    options.jobs()?;
    options.out.as_deref().map(|out| out::check(out, &report::FILES)).transpose()?;
    let mut replayer = Replayer { dir, mode, options, bundle: Bundle::open(dir)?, found: Found::default() };
    let difference = replayer.first_difference().await?;
    let Replayer { found, bundle, .. } = replayer;
    found.notes().iter().for_each(|text| options.listener.note(text));
    let printout = found.printout(mode == ReplayMode::Live, &bundle.outcome, difference.as_deref());
    let differs = |difference| Error::Failed(format!("{} does not replay: {difference}", dir.display()));
    Ok(printout.failing(difference.map(differs)))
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
        let tasks = load_tasks(&config.tasks.clone().unwrap_or_default(), &config, &self.options.listener)?;
        same!(self.bundle.changed_input(&tasks)?);
        same!(self.bundle.changed_table()?);
        let mut project = LoadedProject::load(config, None, &self.options.listener).await?;
        if self.mode == ReplayMode::Live {
            same!(self.bundle.changed_record()?);
            return self.repeat_gate(&project).await;
        }
        if self.mode != ReplayMode::Offline {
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
        if self.mode != ReplayMode::Offline {
            return Ok(Some("its trials cannot run without what is absent; check its verdict with --offline".into()));
        }
        same!(self.bundle.changed_table()?);
        self.judge_anew(&self.config()?).await?;
        (self.found.other_method, self.found.gate_only) = (self.bundle.method() != METHOD, true);
        for (tested, today) in
            self.bundle.outcome.tests().zip(&self.found.gates_today).filter(|_| !self.found.other_method)
        {
            same!(between_gates(&tested.comparison, today));
        }
        self.bundle.changed_record()
    }

    /// Whoever made the bundle must not be able to choose what its tasks or its servers get from this machine.
    fn config(&self) -> Result<Config> {
        let Options { model, base_url, .. } = self.options;
        let (bundle, offline) = (self.dir, self.mode == ReplayMode::Offline);
        let mut config = Config { placement: self.options.placement.clone(), ..self.bundle.config()? };
        let own = self.options.config.as_deref().map(Config::read).transpose()?;
        let consent = format!(
            "if you trust it add --config {}, or else name a config of your own",
            bundle.join(CONFIG_FILE).display()
        );
        match &own {
            Some(own) => (config.pass_env, config.trusted_tasks) = (own.pass_env.clone(), own.trusted_tasks.clone()),
            None if offline || (config.pass_env.is_empty() && config.trusted_tasks.is_empty()) => {}
            None => {
                let problem =
                    "would give its tasks your variables or privileges; read its `pass_env` and `trusted_tasks`";
                return Err(config.problem(format!("{problem}, and {consent}, or use --offline")));
            }
        }
        if self.mode != ReplayMode::Live {
            config.check()?;
            (config.budget.usd, config.budget.tokens) = (None, None);
            let replay = if offline { Replay::Stored } else { Replay::Recorded { timing: self.bundle.timing() } };
            return Ok(Config { replay: Some(replay), ..config });
        }
        if self.bundle.outcome.first_query().is_none() {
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

    async fn run_trials(&mut self, project: &LoadedProject, tasks: &[Arc<Task>]) -> Result<Option<String>> {
        let out = self.options.out.as_deref();
        if let Some(out) = out.filter(|out| out.join(DB_FILE).exists()) {
            return Err(Error::in_file(out, "holds a study, whose trials would not run again; choose another --out"));
        }
        let study = project.open_study(out, self.options.jobs()?, &self.options.listener).await?;
        let tasks = tasks.iter().map(|task| (task.name.as_str(), task)).collect();
        // A trial that an outage took has no calls to run from.
        let lost = |stored: &Stored| stored.trial.status == Status::Missing || stored.offline_only;
        self.found.offline_trials = self.bundle.trials()?.flatten().filter(|stored| stored.offline_only).count();
        let mut stored = self.bundle.trials()?.filter(|stored| !stored.as_ref().is_ok_and(lost)).peekable();
        while stored.peek().is_some() {
            let batch: Vec<Stored> = stored.by_ref().take(BATCH).collect::<Result<_>>()?;
            let requests = match self.requests(project, &tasks, &batch).await {
                Ok(requests) => requests,
                Err(difference) => return Ok(Some(difference)),
            };
            let replayed = study.run("trials", requests).await?;
            self.found.trials += replayed.len();
            self.found.retimed = study.models().retimed();
            for key in batch.iter().filter(|stored| !stored.agents.is_empty()).map(Stored::key) {
                self.found.add_changes(&key, &study.db.runs(&key).await?);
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
            self.bundle.unpack(&study.db, lost).await?;
            study.db.set_fact(facts::OUTCOME, &self.bundle.outcome).await?;
            self.keep(&study, &self.bundle.outcome).await?;
        }
        Ok(None)
    }

    async fn requests(
        &self,
        project: &LoadedProject,
        tasks: &BTreeMap<&str, &Arc<Task>>,
        batch: &[Stored],
    ) -> Result<Vec<TrialRequest>, String> {
        let outcome = &self.bundle.outcome;
        // An earlier gate, which had no passes, stored a control's restarts as one trial.
        let unstaged = outcome.tests().find(|tested| tested.passes.is_none());
        let finalist_cost = unstaged.and_then(|tested| tested.comparison.candidate).map(|side| side.cost);
        let mut requests = Vec::new();
        for trials in batch.chunk_by(|a, b| a.spec == b.spec) {
            let id = &trials[0].spec;
            let candidate = outcome.candidate(id);
            let harness = match candidate {
                Some(candidate) => ReadySpec::build(candidate.spec.clone(), &project.registry, None).await,
                None if outcome.tests().any(|tested| tested.control_spec.as_ref() == Some(id)) => {
                    control_spec(&project.baseline, &project.registry).await
                }
                None => return Err(format!("it has trials of an unknown spec {id}")),
            };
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
                requests.push(TrialRequest {
                    start_over_until,
                    scripts,
                    is_proposal: phase == Phase::Search && candidate.is_some_and(|it| it.by_move.is_some()),
                    ..TrialRequest::new(&harness, task, phase, stored.trial.repeat)
                });
            }
        }
        Ok(requests)
    }

    async fn recompute(&mut self, project: &LoadedProject) -> Result<Option<String>> {
        let study = project.open_study(None, 1, &self.options.listener).await?;
        self.bundle.unpack(&study.db, |_| true).await?;
        match project.search(&study).run(&project.split).await {
            Ok(outcome) => Ok(between_outcomes(&self.bundle.outcome, self.found.outcome.insert(outcome))),
            Err(Error::Failed(cause)) => Ok(Some(format!("the search takes another course: {cause}"))),
            Err(error) => Err(error),
        }
    }

    /// For a bundle whose search and gate are not today's: only today's gate can be run on its trials.
    async fn judge_anew(&mut self, config: &Config) -> Result<()> {
        let outcome = self.found.outcome.insert(self.bundle.outcome.clone());
        self.found.other_method = true;
        for (objective, pick) in outcome.picks.iter() {
            let Some(tested) = &pick.gate else { continue };
            let (mut baseline, mut finalist) = (Vec::new(), Vec::new());
            for stored in self.bundle.trials()? {
                let stored = stored?;
                let is_in_its_passes = tested.passes.is_none_or(|passes| stored.trial.repeat <= passes);
                if matches!(stored.phase_in(outcome), Some(Phase::Gate(_))) && is_in_its_passes {
                    let sample = stored.trial.sample(config.unit(), config.search.per_trial);
                    if stored.spec == outcome.search.baseline {
                        baseline.push(sample);
                    } else if pick.finalist.as_ref() == Some(&stored.spec) {
                        finalist.push(sample);
                    }
                }
            }
            self.found.gates_today.push(judge(config, config.rules(objective), baseline, finalist, tested.query).await);
        }
        Ok(())
    }

    async fn repeat_gate(&mut self, project: &LoadedProject) -> Result<Option<String>> {
        let study =
            project.open_study(self.options.out.as_deref(), self.options.jobs()?, &self.options.listener).await?;
        let stored = &self.bundle.outcome;
        self.bundle.unpack(&study.db, |trial| trial.phase_in(stored) == Some(Phase::Search)).await?;
        study.db.set_fact(facts::SEARCHED, &stored.search).await?;
        let outcome = project.search(&study).run(&project.split).await?;
        self.keep(&study, &outcome).await?;
        let keys = study.db.trial_keys().await?;
        self.found.trials = keys.iter().filter(|key| key.phase != Phase::Search.to_string()).count();
        let mut expected = Vec::from_iter(stored.tests().map(|tested| tested.comparison.verdict));
        if self.bundle.method() != METHOD {
            self.judge_anew(&project.config).await?;
            expected = self.found.gates_today.iter().map(|today| today.verdict).collect();
        }
        let verdicts = self.found.outcome.insert(outcome).tests().map(|tested| tested.comparison.verdict);
        let differs = verdicts.zip(expected).find(|(verdict, expected)| verdict != expected);
        Ok(differs.map(|(verdict, expected)| format!("the verdict is {verdict}, but {expected} in the bundle")))
    }

    async fn keep(&self, study: &Study, outcome: &Outcome) -> Result<()> {
        study.db.set_fact(facts::METHOD, &self.bundle.method()).await?;
        match &self.options.out {
            Some(out) => report::write(out, outcome, &study.db, &self.options.listener).await,
            None => Ok(()),
        }
    }
}
