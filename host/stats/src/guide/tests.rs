//! The model, mostly on trials with no noise beyond the differences between tasks.

use super::*;
use crate::rules::Rules;
use crate::simulation::QUALITY;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

fn guide(specs: &[&[u64]]) -> Guide {
    let mut guide = Guide::default();
    specs.iter().for_each(|edits| guide.add(edits));
    guide
}

/// Odd tasks are easy and cheap.
fn run(guide: &mut Guide, spec: usize, tasks: impl Iterator<Item = usize>, quality: f64, cost: f64) {
    for task in tasks {
        let (ease, length) = if task % 2 == 1 { (0.1, 0.2) } else { (-0.1, 1.8) };
        guide.learn(spec, task, Measured { reward: quality + ease, cost: cost * length });
    }
}

fn fitted(edits: &[&[u64]], results: &[(f64, f64)]) -> (Beliefs, Guide) {
    let mut guide = guide(edits);
    results.iter().enumerate().for_each(|(spec, &(quality, cost))| run(&mut guide, spec, 0..40, quality, cost));
    (guide.fit().unwrap(), guide)
}

#[test]
fn two_edits_that_each_save_are_tried_together_next() {
    let specs: [&[u64]; 6] = [&[], &[11], &[12], &[13], &[11, 13], &[11, 12]];
    let (beliefs, guide) = fitted(&specs, &[(0.5, 10.0), (0.5, 7.0), (0.5, 8.0), (0.5, 15.0)]);
    assert_eq!(beliefs.ranking(&Rules::default()), [1, 2, 0, 3]);
    let mut round = Round::new(&guide, &beliefs, &[(Rules::default(), 1)], 1);
    assert!(!round.is_settled(&[1, 2, 3, 4, 5]) && round.is_settled(&[1, 3]) && !round.has_a_chance(3));
    round.fill(&[1, 2, 3, 4, 5], 1);
    assert_eq!(round.specs(), [0, 5]);
}

#[test]
fn a_small_saving_at_equal_quality_beats_a_large_one_that_loses_seven_points() {
    let (beliefs, _) = fitted(&[&[], &[11], &[12]], &[(0.5, 10.0), (0.43, 2.0), (0.5, 8.0)]);
    assert_eq!(beliefs.leader(&Rules::default(), |_| true), Some(2));
    assert_eq!(beliefs.leader(&Rules::default(), |spec| spec != 2), None);
    assert_eq!(beliefs.leader(&Rules { max_loss: 0.09, ..Rules::default() }, |_| true), Some(1));
}

#[test]
fn under_quality_the_best_within_the_cap_leads() {
    let (beliefs, _) = fitted(&[&[], &[11], &[12]], &[(0.5, 10.0), (0.9, 40.0), (0.7, 20.0)]);
    assert_eq!(beliefs.leader(&QUALITY, |_| true), Some(1));
    assert_eq!(beliefs.leader(&Rules { max_cost_ratio: Some(3.0), ..QUALITY }, |_| true), Some(2));
}

#[test]
fn a_spec_gains_nothing_by_having_met_only_easy_tasks() {
    let mut guide = guide(&[&[], &[11]]);
    run(&mut guide, 0, 0..40, 0.5, 10.0);
    run(&mut guide, 1, (1..40).step_by(2), 0.5, 10.0);
    let beliefs = guide.fit().unwrap();
    let Estimate { quality, cost, .. } = beliefs.estimate(1).unwrap();
    assert!((quality - 0.5).abs() < 1e-3 && (cost - 10.0).abs() < 0.05, "{quality} {cost}");
    assert_eq!(beliefs.leader(&Rules::default(), |_| true), None);
}

#[test]
fn a_large_effect_on_every_one_of_a_few_tasks_is_believed() {
    let mut guide = guide(&[&[], &[11]]);
    for task in 0..5 {
        guide.learn(0, task, Measured { reward: 0.0, cost: 100.0 });
        guide.learn(1, task, Measured { reward: 1.0, cost: 350.0 });
    }
    let Estimate { quality, cost, .. } = guide.fit().unwrap().estimate(1).unwrap();
    assert!(quality > 0.85 && cost > 310.0, "{quality} {cost}");
}

#[test]
fn where_most_edits_hurt_their_estimates_are_as_low_as_their_trials() {
    let (mut guide, mut random) = (guide(&[&[]]), ChaCha8Rng::seed_from_u64(1));
    (1..=40).for_each(|edit| guide.add(&[edit]));
    for (spec, task) in (0..=40).flat_map(|spec| (0..160).map(move |task| (spec, task))) {
        let passes = random.random_bool(if spec == 0 { 0.75 } else { 0.65 });
        guide.learn(spec, task, Measured { reward: f64::from(passes), cost: 1.0 });
    }
    let beliefs = guide.fit().unwrap();
    let hope = |spec| beliefs.estimate(spec).unwrap().quality - beliefs.means[&spec].reward;
    let bias = (1..=40).map(hope).sum::<f64>() / 40.0;
    assert!(bias.abs() < 0.01, "{bias}");
}

#[test]
fn a_few_long_runs_count_in_full() {
    let mut guide = guide(&[&[], &[11]]);
    for task in 0..400 {
        guide.learn(0, task, Measured { reward: 0.5, cost: 10.0 });
        guide.learn(1, task, Measured { reward: 0.5, cost: if task % 10 == 0 { 111.0 } else { 1.0 } });
    }
    let cost = guide.fit().unwrap().estimate(1).unwrap().cost;
    assert!((11.0..13.0).contains(&cost), "{cost}");
}

#[test]
fn costs_of_zero_give_no_leader_under_phi_and_no_trouble_under_quality() {
    for costs in [[0.0, 0.0], [0.0, 5.0], [5.0, 0.0]] {
        let (beliefs, _) = fitted(&[&[], &[11]], &[(0.3, costs[0]), (0.8, costs[1])]);
        assert_eq!([Rules::default(), QUALITY].map(|rules| beliefs.leader(&rules, |_| true)), [None, Some(1)]);
        assert!((beliefs.estimate(1).unwrap().cost - costs[1]).abs() < 1e-9);
    }
}
