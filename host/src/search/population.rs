//! The specs of one search, what was measured of each, and the model that learns from it.

use super::budget::Spend;
use super::evidence;
use super::facts;
use super::inputs::{Search, compute};
use super::moves::{Challenger, Proposer};
use super::outcome::{Candidate, Counts, Fate, Searched};
use super::split::SearchTasks;
use crate::events::{Event, Phase};
use crate::spec::Edits;
use crate::study::TrialRequest;
use crate::trial::{ReadySpec, Status, Trial};
use harnest_base::error::{Error, Result};
use harnest_base::text::seed_of;
use harnest_stats::{Beliefs, Cost, Guide, Measured, Objective, Sample, Unit, summarize};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

/// The baseline is always the first entry.
pub(super) const BASELINE: usize = 0;

/// Trials that are held at once.
const TRIALS_AT_ONCE: usize = 2_048;
/// Of so many of the best specs, the evidence is kept for `plugin try`.
const KEPT_EVIDENCE: usize = 8;

/// All that a search keeps of a trial.
struct Observation {
    reward: Option<f64>,
    status: Status,
    cost: Cost,
    /// Equal for trials that did the same work.
    work: u64,
}

pub(super) struct Entry {
    pub challenger: Challenger,
    pub parent: Option<usize>,
    pub generation: u32,
    /// Empty until its first trial.
    pub name: String,
    /// By turn. The turns go through the search tasks again and again, and all trials of one turn have the same seed.
    observations: BTreeMap<usize, Observation>,
}

impl Entry {
    pub fn trials(&self) -> usize {
        self.observations.len()
    }

    pub fn spend(&self) -> Spend {
        Spend::mean(self.observations.values().map(|seen| seen.cost))
    }
}

pub(super) struct Population<'a> {
    pub search: &'a Search<'a>,
    pub tasks: &'a SearchTasks,
    pub proposer: Proposer<'a>,
    pub entries: Vec<Entry>,
    pub guide: Guide,
    names: BTreeSet<String>,
}

impl<'a> Population<'a> {
    /// With the baseline and the user's own specs.
    pub fn new(search: &'a Search<'a>, tasks: &'a SearchTasks) -> Self {
        let mut proposer = Proposer::new(search, tasks);
        let given = search.given.iter().map(|(file, harness)| (harness, format!("The user's own {file}.")));
        let own = [(&search.baseline, "The baseline.".into())].into_iter().chain(given);
        let unedited = |(harness, reason): (&Arc<ReadySpec>, String)| Challenger {
            harness: harness.clone(),
            parent: None,
            by_move: None,
            reason,
            evidence: None,
        };
        let own = own.filter(|(harness, _)| proposer.seen.insert(harness.id.clone())).map(unedited).collect();
        let mut population =
            Self { search, tasks, proposer, entries: Vec::new(), guide: Guide::default(), names: BTreeSet::new() };
        population.enter(own, None);
        population
    }

    pub fn task_count(&self) -> usize {
        self.tasks.tasks().len()
    }

    pub fn harness(&self, entry: usize) -> &Arc<ReadySpec> {
        &self.entries[entry].challenger.harness
    }

    pub fn enter(&mut self, challengers: Vec<Challenger>, parent: Option<usize>) -> Range<usize> {
        let (first, generation) = (self.entries.len(), parent.map_or(0, |parent| self.entries[parent].generation + 1));
        for challenger in challengers {
            self.guide.add(&Edits::between(&self.search.baseline.spec, &challenger.harness.spec).hashes);
            self.entries.push(Entry {
                challenger,
                parent,
                generation,
                name: String::new(),
                observations: BTreeMap::new(),
            });
        }
        first..self.entries.len()
    }

    /// Runs each of `entries`, of which the baseline is the first, in each of the `turns`.
    pub async fn measure(&mut self, label: &str, entries: &[usize], turns: Range<usize>) -> Result<()> {
        entries.iter().for_each(|&entry| self.introduce(entry));
        let all = self.task_count();
        for turns in Vec::from_iter(turns).chunks((TRIALS_AT_ONCE / entries.len()).max(1)) {
            let planned = || turns.iter().flat_map(|&turn| entries.iter().map(move |&entry| (entry, turn)));
            let request = |(entry, turn): (usize, usize)| {
                let (task, repeat) = (&self.tasks.tasks()[turn % all], 1 + (turn / all) as u32);
                TrialRequest {
                    is_proposal: self.entries[entry].challenger.by_move.is_some(),
                    ..TrialRequest::new(self.harness(entry), task, Phase::Search, repeat)
                }
            };
            let trials = self.search.study.run(label, planned().map(request).collect()).await?;
            pause_if_many_are_missing(&trials)?;
            for ((entry, turn), Trial { reward, cost, work, status, .. }) in planned().zip(trials) {
                // The verifier works on this task, so the challenger broke it; left out, that would raise its mean.
                let is_gradable = self.entries[BASELINE].observations.get(&turn).is_some_and(|it| it.reward.is_some());
                let (reward, status) = if status == Status::Ungraded && is_gradable {
                    (Some(0.0), Status::Broken)
                } else {
                    (reward, status)
                };
                let seen = Observation { reward, status, cost, work: seed_of(&work) };
                self.measured(&seen).into_iter().for_each(|measured| self.guide.learn(entry, turn % all, measured));
                self.entries[entry].observations.insert(turn, seen);
            }
        }
        Ok(())
    }

    /// Before its first trial, gives an entry a name that no other has, and tells the listener of it.
    fn introduce(&mut self, entry: usize) {
        let Entry { challenger: Challenger { harness, parent, by_move, reason, .. }, generation, name, .. } =
            &mut self.entries[entry];
        if !name.is_empty() {
            return;
        }
        *name = Candidate::unique_name(&self.search.baseline.spec, &harness.spec, &mut self.names);
        self.search.study.tracker.name(&harness.id, name);
        tracing::info!(spec = harness.id, ?name, generation, ?by_move, "a spec entered the search");
        self.search.study.listener.send(Event::SpecEntered {
            id: harness.id.clone(),
            name: name.clone(),
            spec: Box::new(harness.spec.clone()),
            parent: parent.clone(),
            by_move: by_move.clone(),
            reason: reason.clone(),
            generation: *generation,
        });
    }

    /// None while no trial of the baseline is graded.
    pub async fn fit(&mut self) -> Option<Beliefs> {
        let mut guide = std::mem::take(&mut self.guide);
        let beliefs;
        (beliefs, self.guide) = compute(move || (guide.fit(), guide)).await;
        beliefs
    }

    /// The spec that would be the finalist for `objective`.
    pub fn leader(&self, beliefs: &Beliefs, objective: Objective) -> Option<usize> {
        beliefs.leader(&self.search.config.rules(objective), |entry| !self.never_fired(entry))
    }

    /// In each of its turns so far, it made the same calls and ran the same commands as its parent or the baseline, to
    /// the same end.
    pub fn never_fired(&self, entry: usize) -> bool {
        let own = &self.entries[entry].observations;
        let is_twin = |other: usize| {
            let pair = |(turn, own)| Some((own, self.entries[other].observations.get(turn)?));
            let Some(pairs) = own.iter().map(pair).collect::<Option<Vec<(&Observation, _)>>>() else { return false };
            // The same work can still take less time, as with a shorter timeout.
            let saved: f64 = pairs.iter().map(|(own, other)| 0.9 * other.cost.seconds - own.cost.seconds).sum();
            pairs.iter().all(|(own, other)| own.work == other.work && own.reward == other.reward)
                && !(self.search.config.unit() == Unit::Seconds && saved > 0.0)
        };
        entry != BASELINE && !own.is_empty() && self.entries[entry].parent.into_iter().chain([BASELINE]).any(is_twin)
    }

    /// Stores the evidence of the best of the `ranked` entries and of the baseline, so that a move can be tried on them.
    pub async fn keep_evidence(&self, ranked: &[usize]) -> Result<()> {
        let (db, mut ids) = (&self.search.study.db, Vec::new());
        for (_, &entry) in ranked.iter().enumerate().filter(|&(rank, &entry)| rank < KEPT_EVIDENCE || entry == BASELINE)
        {
            let (harness, generation) = (self.harness(entry), self.entries[entry].generation + 1);
            let evidence = evidence::gather(self.search, harness, self.tasks, generation).await?;
            db.set_fact(facts::evidence(&harness.id), &evidence).await?;
            ids.push(harness.id.clone());
        }
        db.set_fact(facts::FINISHERS, &ids).await
    }

    fn measured(&self, seen: &Observation) -> Option<Measured> {
        let config = self.search.config;
        seen.reward.map(|reward| Measured { reward, cost: seen.cost.in_unit(config.unit()) + config.search.per_trial })
    }

    /// Shows those who watch the study how the search stands. `leaders` has an entry for each objective.
    pub async fn publish(&self, beliefs: &Beliefs, leaders: &[usize]) -> Result<()> {
        let (study, config) = (self.search.study, self.search.config);
        let ranking = beliefs.ranking(&config.rules(config.search.objective.first()));
        let mut listed = BTreeSet::new();
        let ranked = leaders.iter().copied().chain(ranking).chain([BASELINE]);
        let ranked = ranked.filter(|&entry| self.entries[entry].trials() > 0 && listed.insert(entry));
        let fate = |entry| match entry {
            BASELINE => Fate::Baseline,
            _ if self.never_fired(entry) => Fate::NeverFired,
            _ => Fate::Sampled,
        };
        let so_far = Searched {
            candidates: ranked.map(|entry| self.candidate(entry, fate(entry), Some(beliefs))).collect(),
            baseline: self.search.baseline.id.clone(),
            finalist: None,
            second_finalist: None,
            cut_short: false,
            notes: self.proposer.notes.clone(),
        };
        let ids = Vec::from_iter(leaders.iter().map(|&entry| &self.harness(entry).id));
        study.tracker.set_leaders(so_far.leaders(config.search.objective, &ids));
        study.db.set_fact(facts::SO_FAR, &so_far).await
    }

    pub async fn conclude(mut self, beliefs: Option<&Beliefs>, cut_short: bool) -> Result<Searched> {
        let (config, goal) = (self.search.config, self.search.config.search.objective);
        let finalists = Vec::from_iter(goal.objectives().iter().map(|&objective| self.leader(beliefs?, objective)));
        let ranking = beliefs.map(|beliefs| beliefs.ranking(&config.rules(goal.first()))).unwrap_or_default();
        // The user's own are listed even if they had no trial.
        let is_listed = |&entry: &usize| self.entries[entry].trials() > 0 || self.entries[entry].parent.is_none();
        let measured = Vec::from_iter((0..self.entries.len()).filter(is_listed));
        measured.iter().for_each(|&entry| self.introduce(entry));
        let mut listed = BTreeSet::new();
        let best_first = finalists.iter().flatten().copied().chain(ranking).chain(measured);
        let ranked = Vec::from_iter(best_first.filter(|&entry| listed.insert(entry)));
        self.keep_evidence(&ranked).await?;

        let fate = |entry: usize| {
            let breaks_limits = |beliefs: &Beliefs| {
                let breaks = |&objective: &Objective| !beliefs.is_eligible(entry, &config.rules(objective));
                beliefs.estimate(entry).is_some() && goal.objectives().iter().all(breaks)
            };
            match entry {
                BASELINE => Fate::Baseline,
                _ if finalists.contains(&Some(entry)) => Fate::Finalist,
                _ if self.entries[entry].trials() == 0 => Fate::OutOfBudget,
                _ if self.never_fired(entry) => Fate::NeverFired,
                _ if beliefs.is_some_and(breaks_limits) => Fate::Ineligible,
                _ => Fate::Sampled,
            }
        };
        let id = |pick: usize| Some(self.harness((*finalists.get(pick)?)?).id.clone());
        Ok(Searched {
            candidates: ranked.iter().map(|&entry| self.candidate(entry, fate(entry), beliefs)).collect(),
            baseline: self.search.baseline.id.clone(),
            finalist: id(0),
            second_finalist: id(1),
            cut_short,
            notes: self.proposer.notes,
        })
    }

    fn candidate(&self, entry: usize, fate: Fate, beliefs: Option<&Beliefs>) -> Candidate {
        let Entry { challenger, generation, name, observations, .. } = &self.entries[entry];
        let sample = |(turn, seen): (&usize, &Observation)| Sample {
            task: (turn % self.task_count()).to_string(),
            family: String::new(),
            measured: self.measured(seen),
        };
        let samples = Vec::from_iter(observations.iter().map(sample));
        let summary = summarize(&samples);
        let sandbox_seconds = observations.values().map(|seen| seen.cost.sandbox_seconds).sum::<f64>();
        let objective = self.search.config.search.objective.first();
        let (gain, gain_interval) = beliefs.map(|beliefs| beliefs.statistic(entry, objective)).unwrap_or_default();
        Candidate {
            id: challenger.harness.id.clone(),
            name: name.clone(),
            parent: challenger.parent.clone(),
            by_move: challenger.by_move.clone(),
            reason: challenger.reason.clone(),
            evidence: challenger.evidence.clone(),
            generation: *generation,
            tasks: BTreeSet::from_iter(samples.iter().map(|sample| &sample.task)).len(),
            trials: Counts::of(observations.values().map(|seen| seen.status)),
            quality: summary.map(|summary| summary.quality),
            cost: summary.map(|summary| summary.cost),
            phi: summary.and_then(|summary| summary.phi),
            estimate: beliefs.and_then(|beliefs| beliefs.estimate(entry)),
            on_frontier: false,
            sandbox_seconds: summary.map(|_| sandbox_seconds / observations.len() as f64),
            gain,
            gain_interval,
            fate,
            spec: challenger.harness.spec.clone(),
        }
    }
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
