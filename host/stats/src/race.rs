//! The search's two questions: which candidates can leave the race, and how the rest stand.
//!
//! Both look at search tasks, many times over, so neither is evidence of a gain. That is the gate's job.

use crate::paired::{Paired, Totals};
use crate::permutation;
use crate::rules::{Objective, Rules};
use crate::sample::{Sample, Summary, by_task, summarize};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

const RACE_ALPHA: f64 = 0.10;
const RACE_DRAWS: usize = 1999;
const RESAMPLES: usize = 1000;
/// Differences below this are rounding.
const ROUNDING: f64 = 1e-12;

/// Whether the tasks that both have show the candidate's objective below the reference's, at 90%.
///
/// This is the gate's permutation test, turned round. Unlike a t bound, it keeps its level on a
/// handful of pass-or-fail tasks. It takes at least four families to show anything.
pub fn shown_worse(candidate: &[Sample], reference: &[Sample], rules: &Rules, seed: u64) -> bool {
    let paired = Paired::new(&by_task(reference), &by_task(candidate));
    paired.families.len() >= 4
        && permutation::test(&paired, rules.objective, RACE_DRAWS, seed).is_some_and(|test| test.p_worse <= RACE_ALPHA)
}

/// How one candidate compares with the baseline on the search tasks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    /// The candidate's place in the list given to `rank`.
    pub index: usize,
    /// Over all of the candidate's tasks.
    pub summary: Option<Summary>,
    /// Whether it keeps the quality floor (under `phi`) or the cost cap (under `quality`).
    pub eligible: bool,
    /// The gate's statistic against the baseline on the tasks they share; 0 where that is undefined.
    pub gain: f64,
    /// The lower end of a 90% interval from resampling families; −1 with fewer than two.
    pub gain_low: f64,
    /// The upper end of that interval; 1 with fewer than two families.
    pub gain_high: f64,
}

/// The candidates, best first: eligible ones, then by gain, then by lower cost, then in the order given.
pub fn rank(candidates: &[&[Sample]], baseline: &[Sample], rules: &Rules, seed: u64) -> Vec<Standing> {
    let baseline = by_task(baseline);
    // All candidates share these draws, so an interval does not depend on who else is in the list.
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let draws: Vec<u32> = (0..RESAMPLES * baseline.len()).map(|_| random.next_u32()).collect();

    let mut standings: Vec<Standing> = candidates
        .par_iter()
        .enumerate()
        .map(|(index, samples)| {
            let paired = Paired::new(&baseline, &by_task(samples));
            let gain = paired.all.gain(rules.objective).unwrap_or(0.0);
            let (gain_low, gain_high) = interval(&paired.families, rules.objective, &draws);
            Standing {
                index,
                summary: summarize(samples),
                eligible: eligible(&paired, rules),
                gain,
                gain_low,
                gain_high,
            }
        })
        .collect();

    order(&mut standings);
    standings
}

/// Sorts standings as [`rank`] does.
pub fn order(standings: &mut [Standing]) {
    let gain = |standing: &Standing| (standing.gain / ROUNDING).round() as i64;
    let cost = |standing: &Standing| standing.summary.map_or(f64::INFINITY, |summary| summary.cost);
    standings.par_sort_by(|a, b| (b.eligible, gain(b)).cmp(&(a.eligible, gain(a))).then(cost(a).total_cmp(&cost(b))));
}

fn eligible(paired: &Paired, rules: &Rules) -> bool {
    let Some((baseline, candidate)) = paired.summaries() else { return false };
    match rules.objective {
        Objective::Phi => candidate.phi.is_some() && candidate.quality >= rules.floor(baseline.quality) - ROUNDING,
        Objective::Quality => rules.cap().is_none_or(|cap| candidate.cost <= cap),
    }
}

fn interval(families: &[Totals], objective: Objective, draws: &[u32]) -> (f64, f64) {
    if families.len() < 2 {
        return (-1.0, 1.0);
    }
    let gain_of = |resample: &[u32]| {
        let mut all = Totals::default();
        for &draw in resample {
            all += families[((u64::from(draw) * families.len() as u64) >> 32) as usize];
        }
        all.gain(objective).unwrap_or(0.0)
    };
    let mut gains: Vec<f64> = draws.chunks_exact(families.len()).take(RESAMPLES).map(gain_of).collect();
    let mut nth = |place| *gains.select_nth_unstable_by(place, f64::total_cmp).1;
    let tail = RESAMPLES / 20;
    (nth(tail), nth(RESAMPLES - 1 - tail))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simulation::{QUALITY, SAME, draw, steady};

    fn order(candidates: &[Vec<Sample>], baseline: &[Sample], rules: &Rules) -> Vec<(usize, bool)> {
        let candidates: Vec<&[Sample]> = candidates.iter().map(Vec::as_slice).collect();
        rank(&candidates, baseline, rules, 1).iter().map(|standing| (standing.index, standing.eligible)).collect()
    }

    #[test]
    fn the_same_rewards_at_a_higher_cost_are_worse_only_under_phi() {
        let (lean, dear) = (steady(8, 0.5, 10.0), steady(8, 0.5, 15.0));
        assert!(shown_worse(&dear, &lean, &Rules::default(), 1));
        assert!(!shown_worse(&lean, &dear, &Rules::default(), 1));
        assert!(!shown_worse(&dear, &lean, &QUALITY, 1));
    }

    #[test]
    fn racing_looks_only_at_shared_tasks_and_needs_four_families() {
        let reference = steady(20, 1.0, 10.0);
        let dropped = |tasks| shown_worse(&steady(tasks, 0.0, 10.0), &reference, &QUALITY, 1);
        assert_eq!([0, 3, 4].map(dropped), [false, false, true]);
    }

    #[test]
    fn a_quitter_ranks_below_every_candidate_that_keeps_its_quality() {
        let candidates =
            [(0.3, 1.0), (0.5, 20.0), (0.4, 4.0), (0.5, 0.0)].map(|(reward, cost)| steady(8, reward, cost));
        let ranked = order(&candidates, &steady(8, 0.5, 10.0), &Rules::default());
        assert_eq!(ranked, [(2, true), (1, true), (0, false), (3, false)]);
    }

    #[test]
    fn a_weak_baseline_is_protected_by_the_share_and_not_the_margin() {
        let ranked = order(&[steady(8, 0.12, 1.0), steady(8, 0.15, 9.0)], &steady(8, 0.2, 10.0), &Rules::default());
        assert_eq!(ranked, [(1, true), (0, false)]);
    }

    #[test]
    fn under_quality_the_cap_holds_and_ties_go_to_the_cheaper_then_the_earlier() {
        let candidates =
            [steady(8, 1.0, 31.0), steady(8, 0.8, 30.0), steady(8, 0.8, 20.0), steady(8, 0.8, 20.0), vec![]];
        let ranked = order(&candidates, &steady(8, 0.5, 10.0), &Rules { max_cost: Some(30.0), ..QUALITY });
        assert_eq!(ranked, [(2, true), (3, true), (1, true), (0, false), (4, false)]);
    }

    #[test]
    fn a_standing_depends_on_neither_the_threads_nor_the_other_candidates() {
        let baseline = draw(0, [12, 2, 1], SAME).0;
        let candidates: Vec<Vec<Sample>> = (1..40).map(|seed| draw(seed, [12, 2, 1], SAME).1).collect();
        let candidates: Vec<&[Sample]> = candidates.iter().map(Vec::as_slice).collect();
        let on = |threads, list: &[&[Sample]]| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| rank(list, &baseline, &Rules::default(), 1))
        };
        let standings = on(1, &candidates);
        assert_eq!(standings, on(5, &candidates));
        assert!(standings.contains(&on(1, &candidates[..1])[0]));
        assert!(standings.iter().all(|it| it.gain_low < it.gain && it.gain < it.gain_high));
    }
}
