//! Generations of challengers, raced on the same tasks with the same seeds, in growing rounds.

use super::facts::Expense;
use super::inputs::compute;
use super::moves::Challenger;
use super::outcome::{Fate, Searched};
use super::population::{BASELINE, Entry, Observation, Population};
use harnest_base::error::Result;
use harnest_base::text::seed_of;
use harnest_stats::{Standing, Unit, shown_worse};
use rayon::prelude::*;

const FIRST_ROUND: usize = 8;

pub async fn search(mut population: Population<'_>) -> Result<Searched> {
    let config = &population.search.config.search;
    let given = population.given();
    let mut within_budget = population.race(given, 0).await?;
    for generation in 1..=config.generations {
        if !within_budget {
            break;
        }
        let best = population.ranked(true).await.into_iter().take(config.parents);
        let parents: Vec<_> = best.map(|standing| population.harness(standing.index).clone()).collect();
        let groups = population.proposer.groups(&parents, population.tasks, generation, config.width).await?;
        if groups.is_empty() {
            break;
        }
        for challengers in groups {
            within_budget = within_budget && population.race(challengers, generation).await?;
        }
    }
    let beats_baseline = |standing: &Standing| standing.index != BASELINE && standing.eligible && standing.gain > 0.0;
    let finalist = population.ranked(true).await.into_iter().find(beats_baseline).map(|standing| standing.index);
    Ok(population.conclude(finalist, !within_budget).await)
}

/// 8, 16, 32, ... tasks, and last all of them.
fn rounds(tasks: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(FIRST_ROUND), |size| Some(size * 2)).take_while(move |&size| size < tasks).chain([tasks])
}

impl Population<'_> {
    /// Races challengers against the best spec so far. False if the budget ended it.
    async fn race(&mut self, challengers: Vec<Challenger>, generation: u32) -> Result<bool> {
        let leader = self.ranked(true).await[0].index;
        let mut racing = self.enter(challengers, generation);
        let (entered, all, mut done) = (racing.clone(), self.task_count(), 0);
        for size in rounds(all) {
            if racing.is_empty() {
                break;
            }
            if !self.affordable(Expense::Race { first: entered[0], tasks: size }, &racing, size - done, leader).await? {
                return Ok(false);
            }
            let who = if generation == 0 { "your candidates".into() } else { format!("generation {generation}") };
            let label = format!("{who}: {} on {size} tasks", racing.len());
            self.measure(&label, &racing, &Vec::from_iter(done..size)).await?;
            done = size;
            let worse = if size < all { self.shown_worse(&racing, leader).await } else { vec![false; racing.len()] };
            for (index, worse) in std::mem::take(&mut racing).into_iter().zip(worse) {
                self.entries[index].fate = match () {
                    _ if self.never_fired(index) => Fate::NeverFired,
                    _ if worse => Fate::ShownWorse,
                    _ if size == all => Fate::Finished,
                    _ => {
                        racing.push(index);
                        continue;
                    }
                };
            }
        }
        self.keep_evidence(&entered).await?;
        Ok(true)
    }

    /// On every task so far, it made the same calls and ran the same commands as its parent, to the same end.
    fn never_fired(&self, index: usize) -> bool {
        let entry = &self.entries[index];
        let parent =
            self.entries.iter().find(|other| Some(&other.challenger.harness.id) == entry.challenger.parent.as_ref());
        let same =
            |(own, parents): (&Observation, &Observation)| own.work == parents.work && own.reward == parents.reward;
        // The same work can still take less time, as with a shorter timeout.
        let seconds = |observations: &[Observation]| {
            observations.iter().take(entry.observations.len()).map(|seen| seen.cost.seconds).sum::<f64>()
        };
        let faster = |parent: &Entry| {
            self.search.config.unit() == Unit::Seconds
                && seconds(&entry.observations) < 0.9 * seconds(&parent.observations)
        };
        parent.is_some_and(|parent| entry.observations.iter().zip(&parent.observations).all(same) && !faster(parent))
    }

    async fn shown_worse(&self, racing: &[usize], leader: usize) -> Vec<bool> {
        let (rules, seed) = (self.search.config.rules(), seed_of(&(self.search.config.seed, "race")));
        let mut worse = Vec::new();
        for some in racing.chunks(64) {
            let (samples, reference) = (Vec::from_iter(some.iter().map(|&it| self.samples(it))), self.samples(leader));
            let test =
                move || samples.par_iter().map(|it| shown_worse(it, &reference, &rules, seed)).collect::<Vec<_>>();
            worse.extend(compute(test).await);
        }
        worse
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn rounds_double_and_end_on_all_tasks() {
        let rounds = |tasks| super::rounds(tasks).collect::<Vec<_>>();
        assert_eq!(rounds(48), [8, 16, 32, 48]);
        assert_eq!(rounds(16), [8, 16]);
        assert_eq!(rounds(5), [5]);
    }
}
