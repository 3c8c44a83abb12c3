//! Each verdict and each rule of the gate, on trials small enough to reason about.

use super::*;
use crate::simulation::{QUALITY, SAME, draw, steady, trial};

#[track_caller]
fn expect(baseline: &[Sample], candidate: &[Sample], rules: &Rules, verdict: Verdict, words: &str) -> Comparison {
    let comparison = gate(baseline, candidate, rules, 0.05, 1);
    assert!(comparison.verdict == verdict && comparison.reason.contains(words), "{comparison:?}");
    comparison
}

fn rewards(rewards: &[f64], cost: f64) -> Vec<Sample> {
    rewards.iter().enumerate().map(|(task, &reward)| trial(task, reward, cost)).collect()
}

fn without_first(count: usize, mut samples: Vec<Sample>) -> Vec<Sample> {
    samples.iter_mut().take(count).for_each(|sample| sample.measured = None);
    samples
}

#[test]
fn the_same_quality_for_less_is_accepted_under_phi_only() {
    let (a, b) = (steady(30, 0.5, 10.0), steady(30, 0.5, 5.0));
    let comparison = expect(&a, &b, &Rules::default(), Verdict::Accepted, "Φ is 2.00 times");
    assert_eq!((comparison.tasks, comparison.families, comparison.p_value), (30, 30, Some(0.0001)));
    expect(&a, &b, &QUALITY, Verdict::Inconclusive, "even 10000 tasks would not settle it");
}

#[test]
fn more_quality_at_far_more_cost_is_accepted_under_quality_and_rejected_under_phi() {
    let (a, b) = (steady(12, 0.5, 10.0), steady(12, 0.75, 50.0));
    expect(&a, &b, &QUALITY, Verdict::Accepted, "0.750 against the baseline's 0.500");
    expect(&a, &b, &Rules::default(), Verdict::Rejected, "it is worse");
}

#[test]
fn a_loss_past_the_margin_is_rejected_whatever_phi_gains() {
    let (a, b) = (steady(12, 0.9, 10.0), steady(12, 0.75, 1.0));
    expect(&a, &b, &Rules::default(), Verdict::Rejected, "more than the margin of 0.1");
    expect(&a, &b, &Rules { margin: 0.2, ..Rules::default() }, Verdict::Accepted, "-0.150");
}

#[test]
fn a_loss_that_may_pass_the_margin_is_inconclusive() {
    let mut some_lost = [1.0; 20];
    some_lost[0] = 0.0;
    // The loss is 0.05 with a standard error of 0.05: 20 × 2.486² is 124 tasks.
    let (a, b) = (steady(20, 1.0, 10.0), rewards(&some_lost, 1.0));
    let comparison = expect(&a, &b, &Rules::default(), Verdict::Inconclusive, "may lose 0.136 of quality");
    assert!(comparison.reason.contains("about 130 tasks"), "{}", comparison.reason);
}

#[test]
fn a_weak_baseline_keeps_most_of_its_quality() {
    let a = steady(12, 0.2, 10.0);
    expect(&a, &steady(12, 0.13, 1.0), &Rules::default(), Verdict::Inconclusive, "keep 70%");
    expect(&a, &steady(12, 0.15, 1.0), &Rules::default(), Verdict::Accepted, "7.50 times");
}

#[test]
fn a_gain_that_could_be_chance_says_how_many_tasks_would_settle_it() {
    let b = rewards(&[1.0, 1.0, 1.0, 0.0, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5], 1.0);
    let comparison = expect(&steady(10, 0.5, 1.0), &b, &QUALITY, Verdict::Inconclusive, "does not show a gain");
    assert!(comparison.reason.contains("about 70 tasks"), "{}", comparison.reason);
}

#[test]
fn the_cost_cap_binds_under_quality_only() {
    let (a, b) = (steady(12, 0.2, 10.0), steady(12, 0.9, 20.0));
    let capped = |cap| Rules { max_cost: Some(cap), ..QUALITY };
    expect(&a, &b, &capped(20.0), Verdict::Accepted, "0.900");
    expect(&a, &b, &capped(19.0), Verdict::Rejected, "over the cap of 19");
    expect(&a, &b, &Rules { max_cost: Some(19.0), ..Rules::default() }, Verdict::Accepted, "2.25 times");
    let uneven: Vec<Sample> = (0..12).map(|task| trial(task, 0.9, [5.0, 35.0][task % 2])).collect();
    expect(&a, &uneven, &capped(19.0), Verdict::Inconclusive, "over the cap of 19");
}

#[test]
fn it_takes_five_families_however_many_tasks_they_hold() {
    let in_families = |families: usize, reward| -> Vec<Sample> {
        (0..40).map(|task| Sample { family: (task % families).to_string(), ..trial(task, reward, 1.0) }).collect()
    };
    let few = expect(&in_families(4, 0.0), &in_families(4, 1.0), &QUALITY, Verdict::Inconclusive, "share 4");
    assert_eq!((few.tasks, few.p_value), (40, None));
    let enough = expect(&in_families(5, 0.0), &in_families(5, 1.0), &QUALITY, Verdict::Accepted, "40 tasks");
    assert!((enough.p_value.unwrap() - 1.0 / 32.0).abs() < 0.006);
}

#[test]
fn an_undefined_statistic_is_inconclusive() {
    let phi = Rules::default();
    expect(&steady(9, 0.0, 2.0), &steady(9, 0.0, 1.0), &phi, Verdict::Inconclusive, "Neither side earned");
    expect(&steady(9, 1.0, 2.0), &steady(9, 1.0, 0.0), &phi, Verdict::Inconclusive, "candidate cost nothing");
    expect(&steady(9, 0.0, 2.0), &steady(9, 1.0, 2.0), &phi, Verdict::Accepted, "above the baseline's 0");
}

#[test]
fn under_nine_tenths_usable_on_either_side_is_invalid() {
    let (a, b) = (|| steady(40, 0.2, 1.0), || steady(40, 1.0, 1.0));
    expect(&without_first(4, a()), &b(), &QUALITY, Verdict::Accepted, "36 tasks");
    expect(&without_first(5, a()), &b(), &QUALITY, Verdict::Invalid, "35 of the baseline's 40");
    expect(&a(), &without_first(5, b()), &QUALITY, Verdict::Invalid, "35 of the candidate's 40");
    expect(&a(), &b()[5..], &QUALITY, Verdict::Invalid, "35 of the candidate's 40");
    expect(&[], &[], &QUALITY, Verdict::Invalid, "0 of the baseline's 0");
}

#[test]
fn a_win_must_survive_scoring_the_candidates_own_missing_trials_zero() {
    let (a, b) = (steady(20, 0.9, 1.0), without_first(2, steady(20, 1.0, 1.0)));
    expect(&a, &b, &QUALITY, Verdict::Inconclusive, "only it is missing (2)");
    expect(&a, &b[2..], &QUALITY, Verdict::Inconclusive, "only it is missing (2)");
    expect(&without_first(2, a), &b, &QUALITY, Verdict::Accepted, "18 tasks");
    expect(&steady(20, 0.2, 1.0), &b, &QUALITY, Verdict::Accepted, "18 tasks");
}

#[test]
fn each_further_query_must_pass_half_the_level() {
    assert_eq!([1, 2, 3].map(alpha_for_query), [0.05, 0.025, 0.0125]);
    let at = |tasks, k| gate(&steady(tasks, 0.0, 1.0), &steady(tasks, 1.0, 1.0), &QUALITY, alpha_for_query(k), 1);
    assert_eq!([1, 2].map(|k| at(5, k).verdict), [Verdict::Accepted, Verdict::Inconclusive]);
    assert!(at(40, u32::MAX).reason.contains("use new held-out tasks"));
}

#[test]
fn small_sets_confirm_only_large_gains() {
    assert!((detectable_gain(24, 4.0) - 0.18).abs() < 0.005);
    assert!((detectable_gain(96, 4.0) - 0.09).abs() < 0.005);
    assert_eq!([detectable_gain(4, 100.0), detectable_gain(24, 0.0)], [1.0, 1.0]);
}

#[test]
fn the_answer_depends_on_neither_the_threads_nor_the_order_of_trials() {
    let (a, mut b) = draw(1, [70, 2, 2], SAME);
    let on = |threads, b: &[Sample], seed| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| gate(&a, b, &Rules::default(), 0.05, seed))
    };
    let first = on(1, &b, 1);
    b.reverse();
    assert_eq!(first, on(7, &b, 1));
    assert_ne!(first.p_value, on(1, &b, 2).p_value);
}
