//! The specs of one search with what was measured of each, whichever strategy chooses the trials.

use super::budget::Spend;
use super::evidence;
use super::facts::{self, Expense};
use super::inputs::{Search, compute};
use super::moves::{Challenger, Proposer};
use super::outcome::{Candidate, Counts, Fate, Searched};
use super::split::{SearchTasks, Split};
use crate::events::{Event, Phase};
use crate::study::TrialRequest;
use crate::trial::{ReadySpec, Status, Trial};
use harnest_base::error::{Error, Result};
use harnest_base::text::seed_of;
use harnest_stats::{Cost, Measured, Sample, Standing, order, rank};
use std::collections::BTreeSet;
use std::sync::Arc;

/// The baseline is always the first entry.
pub(super) const BASELINE: usize = 0;

/// Trials, and specs' samples, that are held at once.
const TRIALS_AT_ONCE: usize = 2_048;
const SPECS_AT_ONCE: usize = 32;

/// All that a search keeps of a trial.
pub(super) struct Observation {
    /// Its place among the search tasks.
    pub task: usize,
    pub reward: Option<f64>,
    pub status: Status,
    pub cost: Cost,
    /// Equal for trials that did the same work.
    pub work: u64,
}

pub(super) struct Entry {
    pub challenger: Challenger,
    pub generation: u32,
    pub observations: Vec<Observation>,
    pub fate: Fate,
    /// Until it has more observations.
    standing: Option<Standing>,
}

pub(super) struct Population<'a> {
    pub search: &'a Search<'a>,
    pub tasks: &'a SearchTasks,
    pub proposer: Proposer<'a>,
    pub entries: Vec<Entry>,
    /// How many trials each side of the gate will need.
    gate_trials: usize,
}

impl<'a> Population<'a> {
    /// With the baseline measured on all search tasks.
    pub async fn start(search: &'a Search<'a>, split: &'a Split) -> Result<Self> {
        let (tasks, gate_trials) = (&split.search, split.gate_trials(search.config));
        let mut population =
            Self { search, tasks, proposer: Proposer::new(search, tasks), entries: Vec::new(), gate_trials };
        population.proposer.seen.insert(search.baseline.id.clone());
        let baseline = population.enter(vec![unedited(&search.baseline, "The baseline.".into())], 0);
        population.measure("baseline", &baseline, &Vec::from_iter(0..population.task_count())).await?;
        population.entries[BASELINE].fate = Fate::Finished;
        population.keep_evidence(&baseline).await?;
        Ok(population)
    }

    pub fn task_count(&self) -> usize {
        self.tasks.tasks().len()
    }

    pub fn harness(&self, entry: usize) -> &Arc<ReadySpec> {
        &self.entries[entry].challenger.harness
    }

    /// The user's own specs.
    pub fn given(&mut self) -> Vec<Challenger> {
        let new = self.search.given.iter().filter(|(_, harness)| self.proposer.seen.insert(harness.id.clone()));
        new.map(|(file, harness)| unedited(harness, format!("The user's own {file}."))).collect()
    }

    pub fn enter(&mut self, challengers: Vec<Challenger>, generation: u32) -> Vec<usize> {
        let first = self.entries.len();
        for Challenger { harness, parent, by_move, reason, .. } in &challengers {
            tracing::info!(spec = harness.id, generation, ?by_move, "a spec entered the search");
            self.search.study.listener.send(Event::SpecEntered {
                id: harness.id.clone(),
                spec: harness.spec.clone(),
                parent: parent.clone(),
                by_move: by_move.clone(),
                reason: reason.clone(),
                generation,
            });
        }
        let entry = |challenger| Entry {
            challenger,
            generation,
            observations: Vec::new(),
            fate: Fate::OutOfBudget,
            standing: None,
        };
        self.entries.extend(challengers.into_iter().map(entry));
        (first..self.entries.len()).collect()
    }

    /// Runs each of `entries` once more on each of `tasks`.
    pub async fn measure(&mut self, label: &str, entries: &[usize], tasks: &[usize]) -> Result<()> {
        for tasks in tasks.chunks((TRIALS_AT_ONCE / entries.len()).max(1)) {
            let planned = || tasks.iter().flat_map(|&task| entries.iter().map(move |&entry| (entry, task)));
            let request = |(entry, task): (usize, usize)| {
                let earlier = self.entries[entry].observations.iter().filter(|seen| seen.task == task).count();
                TrialRequest {
                    is_proposal: self.entries[entry].challenger.by_move.is_some(),
                    ..TrialRequest::new(
                        self.harness(entry),
                        &self.tasks.tasks()[task],
                        Phase::Search,
                        earlier as u32 + 1,
                    )
                }
            };
            let trials = self.search.study.run(label, planned().map(request).collect()).await?;
            pause_if_many_are_missing(&trials)?;
            for ((entry, task), Trial { reward, cost, work, status, .. }) in planned().zip(trials) {
                // The verifier works on this task, so the challenger broke it; left out, that failure would raise its mean.
                let gradable = self.entries[BASELINE].observations.get(task).is_some_and(|seen| seen.reward.is_some());
                let (reward, status) =
                    if status == Status::Ungraded && gradable { (Some(0.0), Status::Broken) } else { (reward, status) };
                self.entries[entry].observations.push(Observation { task, reward, status, cost, work: seed_of(&work) });
                self.entries[entry].standing = None;
            }
        }
        Ok(())
    }

    /// Whether the budget covers `trials` more of each of `entries` and the gate after them, judged by what trials have
    /// cost so far. A yes is stored.
    pub async fn affordable(&self, expense: Expense, entries: &[usize], trials: usize, leader: usize) -> Result<bool> {
        let db = &self.search.study.db;
        let afforded = db.fact(facts::afforded(&expense)).await?.is_some();
        if afforded || self.search.config.replay.is_some() {
            return Ok(afforded);
        }
        let mean = |entry: usize| {
            let measured = [entry, leader, BASELINE].map(|entry| &self.entries[entry].observations);
            let observations =
                measured.into_iter().find(|observations| !observations.is_empty()).expect("the baseline is measured");
            Spend::mean(observations.iter().map(|seen| seen.cost))
        };
        let work = entries.iter().map(|&entry| mean(entry)).fold(Spend::default(), Spend::plus).times(trials as f64);
        let finalist = entries.iter().map(|&entry| mean(entry)).fold(mean(leader), Spend::max);
        let gate = self.search.gate_spend(mean(BASELINE), finalist, self.gate_trials);
        let fits = self.search.covers(work, gate).await? >= 1.0;
        if fits {
            db.set_fact(facts::afforded(&expense), &true).await?;
        }
        Ok(fits)
    }

    /// Stores the evidence of those `entries` that finished, and the ranking, so that a move can be tried on them later.
    pub async fn keep_evidence(&mut self, entries: &[usize]) -> Result<()> {
        let db = &self.search.study.db;
        let finished = entries.iter().map(|&index| &self.entries[index]).filter(|entry| entry.fate == Fate::Finished);
        for Entry { challenger: Challenger { harness, .. }, generation, .. } in finished {
            if db.fact(facts::evidence(&harness.id)).await?.is_none() {
                let evidence = evidence::gather(self.search, harness, self.tasks, generation + 1).await?;
                db.set_fact(facts::evidence(&harness.id), &evidence).await?;
            }
        }
        let finishers = self.ranked(true).await;
        db.set_fact(facts::FINISHERS, &finishers.iter().map(|it| self.harness(it.index).id.clone()).collect()).await
    }

    pub fn measured(&self, seen: &Observation) -> Option<Measured> {
        let config = self.search.config;
        seen.reward.map(|reward| Measured { reward, cost: seen.cost.in_unit(config.unit()) + config.search.per_trial })
    }

    pub fn samples(&self, entry: usize) -> Vec<Sample> {
        let sample = |seen: &Observation| {
            let task = &self.tasks.tasks()[seen.task];
            Sample { task: task.name.clone(), family: task.family.clone(), measured: self.measured(seen) }
        };
        self.entries[entry].observations.iter().map(sample).collect()
    }

    /// The entries that finished or did not, the best first. Each standing's index is an entry's.
    pub async fn ranked(&mut self, finished: bool) -> Vec<Standing> {
        let wanted = |entry: &Entry| match entry.fate {
            Fate::Sampled if entry.observations.is_empty() => false,
            fate => (fate == Fate::Finished) == finished,
        };
        let entries: Vec<usize> = (0..self.entries.len()).filter(|&index| wanted(&self.entries[index])).collect();
        let unranked: Vec<usize> =
            entries.iter().copied().filter(|&index| self.entries[index].standing.is_none()).collect();
        let (rules, seed) = (self.search.config.rules(), seed_of(&(self.search.config.seed, "rank")));
        for some in unranked.chunks(SPECS_AT_ONCE) {
            let (samples, baseline) = (Vec::from_iter(some.iter().map(|&it| self.samples(it))), self.samples(BASELINE));
            let ranking = move || rank(&Vec::from_iter(samples.iter().map(Vec::as_slice)), &baseline, &rules, seed);
            for standing in compute(ranking).await {
                let index = some[standing.index];
                self.entries[index].standing = Some(Standing { index, ..standing });
            }
        }
        let mut standings: Vec<Standing> = entries.iter().filter_map(|&it| self.entries[it].standing.clone()).collect();
        order(&mut standings);
        standings
    }

    pub async fn conclude(mut self, finalist: Option<usize>, cut_short: bool) -> Searched {
        let standings = [self.ranked(true).await, self.ranked(false).await].concat();
        let candidate = |standing: &Standing| {
            let Entry { challenger, generation, observations, fate, .. } = &self.entries[standing.index];
            let fate = match *fate {
                _ if standing.index == BASELINE => Fate::Baseline,
                _ if Some(standing.index) == finalist => Fate::Finalist,
                Fate::Finished if !standing.eligible => Fate::Ineligible,
                fate => fate,
            };
            let tasks = observations.iter().map(|seen| seen.task).collect::<BTreeSet<_>>().len();
            let sandbox_seconds =
                observations.iter().map(|seen| seen.cost.sandbox_seconds).sum::<f64>() / observations.len() as f64;
            let summary = standing.summary.as_ref();
            Candidate {
                id: challenger.harness.id.clone(),
                parent: challenger.parent.clone(),
                by_move: challenger.by_move.clone(),
                reason: challenger.reason.clone(),
                evidence: challenger.evidence.clone(),
                generation: *generation,
                tasks,
                trials: Counts::of(observations.iter().map(|seen| seen.status)),
                quality: summary.map(|summary| summary.quality),
                cost: summary.map(|summary| summary.cost),
                phi: summary.and_then(|summary| summary.phi),
                sandbox_seconds: summary.map(|_| sandbox_seconds),
                gain: standing.gain,
                gain_interval: (standing.gain_low, standing.gain_high),
                fate,
                spec: challenger.harness.spec.clone(),
            }
        };
        Searched {
            candidates: standings.iter().map(candidate).collect(),
            baseline: self.search.baseline.id.clone(),
            finalist: finalist.map(|entry| self.harness(entry).id.clone()),
            cut_short,
            notes: self.proposer.notes,
        }
    }
}

fn unedited(harness: &Arc<ReadySpec>, reason: String) -> Challenger {
    Challenger { harness: harness.clone(), parent: None, by_move: None, reason, evidence: None }
}

fn pause_if_many_are_missing(trials: &[Trial]) -> Result<()> {
    let missing: Vec<&Trial> = trials.iter().filter(|trial| trial.status == Status::Missing).collect();
    if missing.len() * 10 <= trials.len() {
        return Ok(());
    }
    Err(Error::Failed(format!(
        "{} of {} trials were lost to faults outside the harness, so the search has paused: {}. Run the same \
         command again to go on; only the lost trials are repeated",
        missing.len(),
        trials.len(),
        missing[0].note.as_deref().unwrap_or_default()
    )))
}
