//! Runs batches of trials side by side. A trial that the study already holds is not run again.

use super::config::Config;
use super::db::{Db, TrialKey};
use super::identity::Identity;
use super::replay::Replay;
use crate::error::{Error, Result};
use crate::flow::{Run, Script, Sink};
use crate::model::{LiveNotice, Models, Recording, Setup, Spent, key_variables};
use crate::plugin::Registry;
use crate::sandbox::{Placement, Sandboxes};
use crate::score::{Sample, Unit};
use crate::task::Task;
use crate::text::{clip, seed_of};
use crate::trial::handoff::Desk;
use crate::trial::{Harness, Plan, Rig, Seat, Seats, Status, Trial};
use async_trait::async_trait;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tokio::task::JoinSet;

const MAX_NOTICES: usize = 20;

/// Hears how the work goes.
pub trait Observer: Send + Sync {
    /// A batch of `total` trials starts. The function is called as each ends, and dropped after the last.
    fn batch(&self, label: &str, total: usize) -> Box<dyn Fn() + Send + Sync>;
    fn note(&self, text: &str);
    /// Whether a model's first live call may go ahead.
    fn first_live_call(&self, notice: LiveNotice) -> bool;
}

/// The part of a study that a trial belongs to. Each has seeds of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Run,
    Search,
    /// The numbered query of the held-out tasks.
    Gate(u32),
    /// The matched-budget control of that query.
    Control(u32),
}

impl std::fmt::Display for Phase {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Run => write!(f, "run"),
            Self::Search => write!(f, "search"),
            Self::Gate(query) => write!(f, "gate-{query}"),
            Self::Control(query) => write!(f, "control-{query}"),
        }
    }
}

/// One trial to run.
#[derive(Clone)]
pub struct Job {
    pub harness: Arc<Harness>,
    pub task: Arc<Task>,
    pub phase: Phase,
    /// Counts from 1.
    pub repeat: u32,
    /// For the control: the cost up to which it starts over.
    pub start_over_until: Option<f64>,
    pub desk: Option<Arc<Desk>>,
    /// In a replay, the calls that its agents made.
    pub scripts: Vec<Script>,
}

impl Job {
    pub fn new(harness: &Arc<Harness>, task: &Arc<Task>, phase: Phase, repeat: u32) -> Self {
        let (harness, task) = (harness.clone(), task.clone());
        Self { harness, task, phase, repeat, start_over_until: None, desk: None, scripts: Vec::new() }
    }

    pub fn key(&self) -> TrialKey {
        let (candidate, task) = (self.harness.id.clone(), self.task.name.clone());
        TrialKey { candidate, phase: self.phase.to_string(), task, repeat: self.repeat }
    }

    fn seed(&self, study_seed: u64, timing: Option<u64>) -> u64 {
        // The control's first round is the baseline's gate trial, so it shares those calls.
        let phase = if let Phase::Control(query) = self.phase { Phase::Gate(query) } else { self.phase };
        // A gate that is timed shares no call, neither between its sides nor with a recording made at another hour.
        let side = timing.filter(|_| matches!(phase, Phase::Gate(_))).map(|salt| (salt, &self.harness.id));
        seed_of(&(study_seed, phase.to_string(), &self.task.name, self.repeat, side))
    }
}

pub struct LabSetup<'a> {
    pub config: &'a Config,
    pub registry: &'a Registry,
    pub identity: &'a Identity,
    pub tasks: &'a [Arc<Task>],
    /// The study's folder; with none, nothing is kept.
    pub dir: Option<&'a Path>,
    /// The models that may be called.
    pub models: BTreeSet<&'a str>,
    pub jobs: usize,
    pub observer: Arc<dyn Observer>,
}

pub struct Lab {
    pub db: Db,
    pub observer: Arc<dyn Observer>,
    rig: Arc<Rig>,
    seed: u64,
    /// Under `seconds`, a random number of this study's own.
    timing: Option<u64>,
    per_trial: f64,
    /// No trial may run.
    stored_only: bool,
    /// There is a list of tasks, so one that hands off is parked and revisited.
    revisits: bool,
    pub jobs: usize,
    /// Stands in for running a trial, in the benchmarks of the search.
    #[cfg(feature = "bench")]
    pub simulate: Option<crate::bench::Simulate>,
}

impl Lab {
    /// Checks all that can be checked for free, then opens the study.
    pub async fn open(setup: LabSetup<'_>) -> Result<Self> {
        let LabSetup { config, registry, identity, dir, observer, .. } = setup;
        config.check_unit(&setup.models)?;
        let extractors = super::project::load_extractors(config, registry).await?;
        let recording = match config.replay.is_some_and(Replay::calls_no_model) {
            true => Some(Recording::sealed(config.reuse.as_deref())?),
            false => config.reuse.as_deref().map(Recording::open).transpose()?,
        };
        let stored_only = config.replay == Some(Replay::Stored);
        let containers: Vec<_> = setup.tasks.iter().map(|task| &*task.container).collect();
        let placement = Placement { withheld: key_variables(config.models.values()), ..config.placement.clone() };
        let mut sandboxes = match stored_only || containers.is_empty() {
            true => Sandboxes::default(),
            false => Sandboxes::open(&placement, &containers).await.map_err(Error::Failed)?,
        };
        sandboxes.notice.iter().for_each(|notice| observer.note(notice));
        let reader = observer.clone();
        sandboxes.notes = crate::sandbox::Notes::to(move |text| reader.note(text));

        let db = dir.map_or_else(Db::temporary, Db::create_or_resume)?;
        let totals = db.call_totals().await?;
        if let Some((earlier, dir)) = db.fact::<Identity>("identity").await?.zip(dir)
            && db.has_results().await?
            && earlier != *identity
        {
            let changes = identity.changes_from(&earlier);
            let problem = format!(
                "holds results from before a change ({changes}); undo the change to resume, or choose a new --out"
            );
            return Err(Error::in_file(dir, problem));
        }

        let finished = db.fact::<bool>("finished").await? == Some(true);
        // A finished study, and a model whose calls are recorded, may never need the server.
        let recorded = |name: &&str| {
            recording
                .as_ref()
                .zip(config.models.get(*name))
                .is_some_and(|(recording, model)| recording.has_calls_to(&model.identity()))
        };
        let needed: Vec<&str> = setup.models.iter().copied().filter(|name| !finished && !recorded(name)).collect();
        let listener = observer.clone();
        let models = Models::new(Setup {
            configs: config.models.clone(),
            store: Arc::new(db.clone()),
            recording,
            budget: config.total_budget(),
            already_spent: Spent { usd: totals.usd, tokens: totals.tokens },
            on_first_live: Box::new(move |notice| listener.first_live_call(notice)),
        })?;
        for name in needed {
            models.check_reachable(name).await?;
            let unpriced = config.models.get(name).is_some_and(|model| !model.has_price());
            if unpriced && config.budget.usd.or(config.budget.trial_usd).is_some() {
                observer.note(&format!("[models.{name}] has no price, so the budget in usd does not limit it."));
            }
        }

        if let Some(original) = db.upgrade().await? {
            observer.note(&format!("This study goes on in today's format. {} keeps it as it was.", original.display()));
            db.fact::<Vec<String>>("notices").await?.iter().flatten().for_each(|notice| observer.note(notice));
        }
        if dir.is_some() {
            db.keep_components(registry).await?;
        }
        let digests: BTreeMap<&str, &str> =
            registry.all().iter().map(|plugin| (plugin.uses.as_str(), plugin.digest())).collect();
        db.set_fact("identity", identity).await?;
        db.set_fact("config", &config.clone().without_secrets()).await?;
        db.set_fact("unit", &config.unit()).await?;
        db.set_fact("plugins", &digests).await?;
        db.set_fact("version", &env!("CARGO_PKG_VERSION")).await?;
        db.describe_project(config, registry).await?;
        let timing = db.fact("timing").await?.or(config.replay.and_then(Replay::timing));
        let timing = timing.or_else(|| (config.unit() == Unit::Seconds).then(rand::random));
        if let Some(salt) = timing {
            db.set_fact("timing", &salt).await?;
        }
        let rig = Rig {
            models: Arc::new(models),
            sandboxes,
            extractors,
            unit: config.unit(),
            trial_usd: config.budget.trial_usd,
        };
        Ok(Self {
            db,
            observer,
            rig: Arc::new(rig),
            seed: config.seed,
            timing,
            per_trial: config.search.per_trial,
            stored_only,
            revisits: setup.tasks.len() > 1,
            jobs: setup.jobs,
            #[cfg(feature = "bench")]
            simulate: None,
        })
    }

    pub fn models(&self) -> &Arc<Models> {
        &self.rig.models
    }

    pub fn sandboxes(&self) -> &Sandboxes {
        &self.rig.sandboxes
    }

    pub fn samples<'a>(&self, trials: impl IntoIterator<Item = &'a Trial>) -> Vec<Sample> {
        trials.into_iter().map(|trial| trial.sample(self.rig.unit, self.per_trial)).collect()
    }

    /// Starts the jobs in their order, and returns their trials in the same order.
    pub async fn run(&self, label: &str, jobs: Vec<Job>) -> Result<Vec<Trial>> {
        #[cfg(feature = "bench")]
        if let Some(simulate) = &self.simulate {
            return Ok(jobs.into_iter().map(|job| simulate(job.phase, &self.plan(job))).collect());
        }
        let mut trials = Vec::with_capacity(jobs.len());
        let mut todo = Vec::new();
        let mut specs = BTreeSet::new();
        for (index, job) in jobs.into_iter().enumerate() {
            if specs.insert(job.harness.id.clone()) {
                self.db.set_fact(&format!("spec/{}", job.harness.id), &job.harness.spec).await?;
            }
            let stands = |trial: &Trial| self.stored_only || trial.status != Status::Missing;
            trials.push(self.db.trial(&job.key()).await?.filter(stands));
            if trials[index].is_none() {
                if self.stored_only {
                    return Err(Error::Failed(format!("it needs the trial {}, which is not stored", job.key())));
                }
                todo.push((index, job));
            }
        }
        if !todo.is_empty() {
            for (index, trial) in self.run_anew(label, todo).await? {
                trials[index] = Some(trial);
            }
        }

        let trials: Vec<Trial> = trials.into_iter().flatten().collect();
        if trials.iter().any(|trial| trial.open_meter) {
            self.db.set_fact("open-meter", &true).await?;
        }
        self.take_notice(trials.iter().flat_map(|trial| &trial.notices)).await?;
        // These count against the harness, yet often mean a mistake in the project, so they are not left unsaid.
        let faulty: Vec<&Trial> =
            trials.iter().filter(|trial| matches!(trial.status, Status::Error | Status::Ungraded)).collect();
        if let [first, ..] = faulty[..] {
            let (count, all, note) = (faulty.len(), trials.len(), clip(first.note.as_deref().unwrap_or_default(), 400));
            self.observer
                .note(&format!("{count} of {all} trials ended in an error, such as on {}: {note}", first.task));
        }
        Ok(trials)
    }

    /// Says each notice once in a study, and keeps it for the report.
    async fn take_notice(&self, notices: impl Iterator<Item = &String>) -> Result<()> {
        let notices = BTreeSet::from_iter(notices);
        if notices.is_empty() {
            return Ok(());
        }
        let mut known: BTreeSet<String> = self.db.fact("notices").await?.unwrap_or_default();
        for notice in notices {
            if known.len() < MAX_NOTICES && known.insert(notice.clone()) {
                self.observer.note(notice);
            }
        }
        self.db.set_fact("notices", &known).await
    }

    /// After a failure nothing new starts, but trials under way end and keep what they paid for.
    async fn run_anew(&self, label: &str, jobs: Vec<(usize, Job)>) -> Result<Vec<(usize, Trial)>> {
        let tick: Arc<dyn Fn() + Send + Sync> = self.observer.batch(label, jobs.len()).into();
        let (seats, failed, mut running) =
            (Seats::new(self.jobs, self.revisits), Arc::new(AtomicBool::new(false)), JoinSet::new());
        for (index, job) in jobs {
            let seat: Seat = seats.take().await;
            if failed.load(Relaxed) {
                break;
            }
            let sink = TrialSink { db: self.db.clone(), key: job.key() };
            let (plan, rig, tick, failed) =
                (Plan { seat: Some(seat), ..self.plan(job) }, self.rig.clone(), tick.clone(), failed.clone());
            running.spawn(Box::pin(async move {
                let stored = async {
                    let trial = rig.run(&plan, &sink).await?;
                    sink.db.put_trial(&sink.key, &trial).await.map(|()| (index, trial))
                };
                let stored = stored.await;
                failed.fetch_or(stored.is_err(), Relaxed);
                tick();
                stored
            }));
        }
        seats.revisit().await;
        let mut ended = Vec::new();
        while let Some(joined) = running.join_next().await {
            ended.push(joined.unwrap_or_else(|cause| Err(Error::Failed(format!("a trial crashed: {cause}")))));
        }
        self.rig.models.settle().await;
        let ended = ended.into_iter().collect::<Result<Vec<_>>>()?;

        let mut images = self.rig.sandboxes.images();
        if !images.is_empty() {
            images.extend(self.db.fact::<BTreeMap<String, String>>("images").await?.unwrap_or_default());
            self.db.set_fact("images", &images).await?;
        }
        Ok(ended)
    }

    fn plan(&self, job: Job) -> Plan {
        let seed = job.seed(self.seed, self.timing);
        Plan {
            start_over_until: job.start_over_until,
            desk: job.desk,
            scripts: job.scripts,
            ..Plan::new(job.harness, job.task, job.repeat, seed)
        }
    }
}

struct TrialSink {
    db: Db,
    key: TrialKey,
}

#[async_trait]
impl Sink for TrialSink {
    async fn record(&self, run: &Run) -> Result<()> {
        self.db.put_run(&self.key, run).await
    }
}
