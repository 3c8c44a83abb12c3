//! Runs batches of trials side by side. A trial that the study already holds is not run again.

use super::db::{Db, TrialKey};
use super::facts;
use super::open::Study;
use super::request::TrialRequest;
use crate::events::Event;
use crate::flow::{Run, Sink};
use crate::trial::{Plan, Slots, Status, Trial, first_attempt};
use async_trait::async_trait;
use harnest_base::error::{Error, Result};
use harnest_base::text::clip;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tokio::task::JoinSet;
use tracing::Instrument;

const MAX_NOTICES: usize = 20;

impl Study {
    /// Starts the requests in their order, and returns their trials in the same order.
    pub async fn run(&self, label: &str, requests: Vec<TrialRequest>) -> Result<Vec<Trial>> {
        #[cfg(feature = "bench")]
        if let Some(simulation) = &self.simulation {
            return Ok(requests.into_iter().map(|it| simulation.trial(it.phase, &self.plan(it))).collect());
        }
        let mut trials = Vec::with_capacity(requests.len());
        let mut todo = Vec::new();
        let mut specs = BTreeSet::new();
        for (index, request) in requests.into_iter().enumerate() {
            if specs.insert(request.harness.id.clone()) {
                self.db.set_fact(facts::spec(&request.harness.id), &request.harness.spec).await?;
            }
            let stands = |trial: &Trial| self.stored_only || !trial.status.is_missing();
            trials.push(self.db.trial(&request.key()).await?.filter(stands));
            if trials[index].is_none() {
                if self.stored_only {
                    return Err(Error::Failed(format!("it needs the trial {}, which is not stored", request.key())));
                }
                todo.push((index, request));
            }
        }
        if !todo.is_empty() {
            for (index, trial) in self.run_anew(label, todo).await? {
                trials[index] = Some(trial);
            }
        }

        let trials: Vec<Trial> = trials.into_iter().flatten().collect();
        if trials.iter().any(|trial| trial.open_meter) {
            self.db.set_fact(facts::OPEN_METER, &true).await?;
        }
        let is_held_out = trials.iter().any(|trial| self.tracker.is_held_out(&trial.task));
        self.keep_notices(trials.iter().flat_map(|trial| &trial.notices), is_held_out).await?;
        // These count against the harness, yet often mean a mistake in the project, so they are not left unsaid.
        let faulty: Vec<&Trial> =
            trials.iter().filter(|trial| matches!(trial.status, Status::Error | Status::Ungraded)).collect();
        if let [first, ..] = faulty[..] {
            let (count, all, note) = (faulty.len(), trials.len(), clip(first.note.as_deref().unwrap_or_default(), 400));
            let task = &first.task;
            self.tell(format!("{count} of {all} trials ended in an error, such as on {task}: {note}"), is_held_out);
        }
        Ok(trials)
    }

    /// A note on held-out trials waits for the verdict.
    pub fn tell(&self, note: String, is_held_out: bool) {
        if is_held_out { self.tracker.hold_back(note) } else { self.listener.note(&note) }
    }

    /// Says each notice once in a study, and keeps it for the report.
    pub async fn take_notice(&self, notices: impl Iterator<Item = &String>) -> Result<()> {
        self.keep_notices(notices, false).await
    }

    async fn keep_notices(&self, notices: impl Iterator<Item = &String>, is_held_out: bool) -> Result<()> {
        let notices = BTreeSet::from_iter(notices);
        if notices.is_empty() {
            return Ok(());
        }
        let mut known = self.db.fact(facts::NOTICES).await?.unwrap_or_default();
        for notice in notices {
            if known.len() < MAX_NOTICES && known.insert(notice.clone()) {
                self.tell(notice.clone(), is_held_out);
            }
        }
        self.db.set_fact(facts::NOTICES, &known).await
    }

    /// After a failure nothing new starts, but trials under way end and keep what they paid for.
    async fn run_anew(&self, label: &str, requests: Vec<(usize, TrialRequest)>) -> Result<Vec<(usize, Trial)>> {
        let batch = self.listener.batch(label, requests.len());
        self.tracker.begin_batch(label, requests.len());
        let slots = Arc::new(Slots::new(self.jobs, requests.len(), self.revisits));
        let failed = Arc::new(AtomicBool::new(false));
        let mut running = JoinSet::new();
        let mut plans = Vec::from_iter(requests.iter().map(|(_, request)| self.plan(request.clone())));
        if self.shares_attempts {
            first_attempt::connect(&mut plans);
        }
        let mut plans = Vec::from_iter(requests.into_iter().zip(plans));
        // Those that wait for another's first attempt take no slot until it comes, and then go before the rest.
        plans.sort_by_key(|(_, plan)| !plan.first_attempt.is_awaited());
        for ((index, request), mut plan) in plans {
            if !plan.first_attempt.is_awaited() {
                plan.slot = Some(slots.take().await);
            }
            if failed.load(Relaxed) {
                slots.close();
                break;
            }
            let (phase, sink) = (request.phase, TrialSink { db: self.db.clone(), key: request.key() });
            let span = tracing::info_span!("trial", id = ?sink.key.to_string());
            let (runner, listener, failed) = (self.runner.clone(), self.listener.clone(), failed.clone());
            let (slots, tracker) = (slots.clone(), self.tracker.clone());
            let work = async move {
                if plan.first_attempt.wait().await {
                    plan.slot = Some(slots.take().await);
                    if failed.load(Relaxed) {
                        return Ok(None);
                    }
                }
                let stored = async {
                    let running = tracker.start(&plan.harness.id, &plan.task.name, runner.models.spent());
                    let trial = runner.run(&plan, &sink).await?;
                    sink.db.put_trial(&sink.key, &trial).await?;
                    running.end(&trial);
                    tracing::info!(status = %trial.status, reward = trial.reward, tokens = trial.cost.tokens, "ended");
                    let spec = plan.harness.id.clone();
                    listener.send(Event::TrialEnded { spec, phase, trial: Box::new(trial.clone()) });
                    listener.send(Event::Spent(runner.models.spent()));
                    Ok::<_, Error>(Some((index, trial)))
                };
                let stored = stored.await;
                failed.fetch_or(stored.is_err(), Relaxed);
                listener.send(Event::BatchAdvanced);
                stored
            };
            running.spawn(Box::pin(work.instrument(span)));
        }
        let mut ended = Vec::new();
        while let Some(joined) = running.join_next().await {
            ended.push(joined.unwrap_or_else(|cause| Err(Error::Failed(format!("a trial crashed: {cause}")))));
        }
        self.runner.models.settle().await;
        drop(batch);
        let ended = ended.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>>>()?;

        let mut images = self.runner.sandboxes.images();
        if !images.is_empty() {
            let earlier = self.db.fact(facts::IMAGES).await?.unwrap_or_default();
            let moved = earlier.iter().filter(|(name, id)| images.get(*name).is_some_and(|now| now != *id));
            let notice =
                |(name, _)| format!("The image {name} has changed since this study began, so its trials ran in both.");
            self.take_notice(Vec::from_iter(moved.map(notice)).iter()).await?;
            images.extend(earlier);
            self.db.set_fact(facts::IMAGES, &images).await?;
        }
        Ok(ended)
    }

    fn plan(&self, request: TrialRequest) -> Plan {
        let seed = request.seed(self.seed, self.timing);
        Plan {
            start_over_until: request.start_over_until,
            handoff_setup: request.handoff_setup,
            scripts: request.scripts,
            is_proposal: request.is_proposal,
            ..Plan::new(request.harness, request.task, request.repeat, seed)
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
