//! Each verdict and each rule of the gate, on trials small enough to reason about.

use super::*;
use crate::simulation::{QUALITY, SAME, draw, steady, trial};

#[track_caller]
fn expect(baseline: &[Sample], candidate: &[Sample], rules: &Rules, verdict: Verdict, words: &str) -> Comparison {
    let comparison = gate(baseline, candidate, rules, 1, 1);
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
    expect(&a, &b, &QUALITY, Verdict::Inconclusive, "more tasks would not change that");
}

#[test]
fn more_quality_at_far_more_cost_is_accepted_under_quality_and_rejected_under_phi() {
    let (a, b) = (steady(12, 0.5, 10.0), steady(12, 0.75, 50.0));
    expect(&a, &b, &QUALITY, Verdict::Accepted, "by +25.0 points (0.500 to 0.750) and cost by +400%");
    expect(&a, &b, &Rules::default(), Verdict::Rejected, "it is worse");
}

#[test]
fn a_plain_loss_is_rejected_whatever_phi_gains() {
    let solving = |count: usize, cost| rewards(&Vec::from_iter((0..400).map(|task| f64::from(task < count))), cost);
    let (a, b) = (solving(200, 100.0), solving(170, 75.0));
    expect(&a, &b, &Rules::default(), Verdict::Rejected, "where 3 points are allowed");
    expect(&a, &solving(187, 50.0), &Rules::default(), Verdict::Inconclusive, "more than the 3 points");
    expect(&a, &solving(188, 50.0), &Rules::default(), Verdict::Accepted, "by -3.0 points");
    expect(&a, &b, &Rules { margin: 0.2, max_loss: 0.1, ..Rules::default() }, Verdict::Accepted, "by -7.5 points");
}

#[test]
fn to_see_no_loss_on_a_few_tasks_does_not_rule_one_out() {
    let at = |tasks| gate(&steady(tasks, 1.0, 10.0), &steady(tasks, 1.0, 1.0), &Rules::default(), 1, 1);
    // With no loss seen, z² = −2n · ln(1 − margin).
    assert!((at(6).z.unwrap() - 1.1244).abs() < 1e-3 && at(6).reason.contains("about 60 tasks"), "{:?}", at(6));
    assert_eq!([28, 29].map(|tasks| at(tasks).verdict), [Verdict::Inconclusive, Verdict::Accepted]);
    assert!(at(6).reason.contains("a loss of up to 39.4 points") && at(100).reason.contains("up to 2.2 points"));
    expect(&steady(30, 0.1, 1.0), &steady(30, 0.9, 1.0), &QUALITY, Verdict::Accepted, "rule out a loss of quality");
}

#[test]
fn a_family_counts_by_its_tasks_and_a_pair_among_singles_costs_little() {
    let beside_singles = |size: usize, reward, cost| -> Vec<Sample> {
        let member = |task| Sample { family: "large".into(), ..trial(100 + task, reward, cost) };
        steady(44, 0.5, cost).into_iter().chain((0..size).map(member)).collect()
    };
    let broken = gate(&beside_singles(30, 0.5, 2.0), &beside_singles(30, 0.0, 1.0), &Rules::default(), 1, 1);
    assert!(broken.verdict != Verdict::Accepted && broken.reason.contains("by -20.3 points"), "{broken:?}");
    let same = |size| (beside_singles(size, 0.5, 2.0), beside_singles(size, 0.5, 1.0));
    expect(&same(30).0, &same(30).1, &Rules::default(), Verdict::Inconclusive, "these 45 count as about 3");
    expect(&same(3).0, &same(3).1, &Rules::default(), Verdict::Accepted, "47 tasks");
}

#[test]
fn a_weak_baseline_keeps_most_of_its_quality() {
    let a = steady(200, 0.08, 10.0);
    expect(&a, &steady(200, 0.055, 1.0), &Rules::default(), Verdict::Inconclusive, "keep 70%");
    expect(&a, &steady(200, 0.07, 1.0), &Rules::default(), Verdict::Accepted, "8.75 times");
}

#[test]
fn a_gain_that_could_be_chance_says_how_many_tasks_would_settle_it() {
    let b = rewards(&[1.0, 1.0, 1.0, 0.0, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5], 1.0);
    let comparison = expect(&steady(10, 0.5, 1.0), &b, &QUALITY, Verdict::Inconclusive, "could be chance");
    assert!(comparison.reason.contains("about 120 tasks"), "{}", comparison.reason);
}

#[test]
fn the_cost_cap_binds_under_quality_only() {
    let (a, b) = (steady(12, 0.2, 10.0), steady(12, 0.9, 20.0));
    let capped = |cap| Rules { max_cost: Some(cap), ..QUALITY };
    expect(&a, &b, &capped(20.0), Verdict::Accepted, "0.900");
    expect(&a, &b, &capped(19.0), Verdict::Rejected, "over the cap of 19");
    expect(&a, &b, &Rules { max_cost: Some(19.0), ..Rules::default() }, Verdict::Accepted, "2.25 times");
    let relative = |ratio| Rules { max_cost_ratio: Some(ratio), ..QUALITY };
    expect(&a, &b, &relative(2.0), Verdict::Accepted, "0.900");
    expect(&a, &b, &relative(1.5), Verdict::Rejected, "over the cap of 15");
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
    assert!((enough.p_value.unwrap() - 1.0 / 64.0).abs() < 0.003);
}

#[test]
fn an_undefined_statistic_is_inconclusive() {
    let phi = Rules::default();
    expect(&steady(9, 0.0, 2.0), &steady(9, 0.0, 1.0), &phi, Verdict::Inconclusive, "Neither side earned");
    expect(&steady(9, 1.0, 2.0), &steady(9, 1.0, 0.0), &phi, Verdict::Inconclusive, "candidate cost nothing");
    expect(&steady(9, 0.0, 2.0), &steady(9, 1.0, 2.0), &phi, Verdict::Accepted, "(0.000 to 1.000)");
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
fn a_win_must_survive_scoring_the_missing_trials_of_both_sides_against_it() {
    let (a, b) = (steady(20, 0.9, 1.0), without_first(2, steady(20, 1.0, 1.0)));
    expect(&a, &b, &QUALITY, Verdict::Inconclusive, "the missing trials (2)");
    expect(&a, &b[2..], &QUALITY, Verdict::Inconclusive, "the missing trials (2)");
    expect(&without_first(2, a), &b, &QUALITY, Verdict::Accepted, "18 tasks");
    expect(&steady(20, 0.2, 1.0), &b, &QUALITY, Verdict::Accepted, "18 tasks");

    let same = [steady(44, 1.0, 1.0), steady(44, 0.0, 1.0)].concat();
    expect(&without_first(8, same.clone()), &same, &QUALITY, Verdict::Inconclusive, "the missing trials (8)");
}

#[test]
fn each_further_query_needs_more_evidence_for_every_condition() {
    assert_eq!([1, 2, 3, 4].map(z_for_query), [2.10, 2.38, 2.64, 2.88]);
    let gain = |tasks, query| gate(&steady(tasks, 0.0, 1.0), &steady(tasks, 1.0, 1.0), &QUALITY, query, 1);
    assert_eq!([1, 2].map(|query| gain(5, query).verdict), [Verdict::Accepted, Verdict::Inconclusive]);
    assert!(gain(40, u32::MAX).reason.contains("use new held-out tasks"));
    let saving = |query| gate(&steady(36, 1.0, 2.0), &steady(36, 1.0, 1.0), &Rules::default(), query, 1).verdict;
    assert_eq!([3, 4].map(saving), [Verdict::Accepted, Verdict::Inconclusive]);
}

#[test]
fn the_gate_looks_at_most_four_times_and_stops_at_a_verdict_or_without_hope() {
    let all = [1, 2, 4, 5, 50].map(|most| Vec::from_iter(looks(most)));
    assert_eq!(all, [&[1][..], &[1, 2], &[1, 2, 3, 4], &[1, 2, 3, 5], &[1, 2, 3, 50]]);
    let passes = |tasks, cost| {
        staged(5, |_| gate(&steady(tasks, 1.0, 2.0), &steady(tasks, 1.0, cost), &Rules::default(), 1, 1)).1
    };
    assert_eq!([passes(40, 1.0), passes(40, 2.0), passes(6, 1.0), passes(10, 1.0)], [1, 1, 3, 5]);
}

#[test]
fn the_answer_depends_on_neither_the_threads_nor_the_order_of_trials() {
    let (a, mut b) = draw(1, [70, 2, 2], SAME);
    let on = |threads, b: &[Sample], seed| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| gate(&a, b, &Rules::default(), 1, seed))
    };
    let first = on(1, &b, 1);
    b.reverse();
    assert_eq!(first, on(7, &b, 1));
    assert_ne!(first.p_value, on(1, &b, 2).p_value);
}
