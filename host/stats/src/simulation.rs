//! Simulated trials, and the error rates of the staged gate on them: the quick form of `benchmarks/search/gate.py`.

use crate::{Measured, Objective, Rules, Sample, Verdict, gate, staged};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

pub const QUALITY: Rules =
    Rules { objective: Objective::Quality, margin: 0.10, max_loss: 0.03, max_cost: None, max_cost_ratio: None };

/// One trial of a task that is its own family.
pub fn trial(task: usize, reward: f64, cost: f64) -> Sample {
    Sample { task: format!("task-{task}"), family: String::new(), measured: Some(Measured { reward, cost }) }
}

/// The same result on each of `tasks` tasks.
pub fn steady(tasks: usize, reward: f64, cost: f64) -> Vec<Sample> {
    (0..tasks).map(|task| trial(task, reward, cost)).collect()
}

/// Turns the baseline's chance of passing and its cost into the candidate's.
pub type Effect = fn(f64, f64) -> (f64, f64);

pub const SAME: Effect = |chance, cost| (chance, cost);

/// A baseline's trials and a candidate's. Tasks of a family share their difficulty and cost, and each
/// side has its own luck with each family, which is what misleads a test that takes tasks one by one.
pub fn draw(seed: u64, [families, tasks, repeats]: [usize; 3], effect: Effect) -> (Vec<Sample>, Vec<Sample>) {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    // The permutation test counts its streams up from 0.
    random.set_stream(u64::MAX);
    let mut between = |low: f64, high: f64| low + (high - low) * random.random::<f64>();
    let (mut baseline, mut candidate) = (Vec::new(), Vec::new());
    for family in 0..families {
        let (chance, cost) = (between(0.2, 0.6), between(500.0, 2000.0));
        for (side, effect) in [(&mut baseline, SAME), (&mut candidate, effect)] {
            let (chance, cost) = effect(chance + between(-0.15, 0.15), cost * between(0.8, 1.2));
            for n in 0..tasks * repeats {
                let reward = f64::from(between(0.0, 1.0) < chance);
                let sample = trial(family * tasks + n / repeats, reward, cost * between(0.5, 1.5));
                side.push(Sample { family: format!("family-{family}"), ..sample });
            }
        }
    }
    (baseline, candidate)
}

/// What a finalist does to a family, given a number from 0 to 1 that is drawn for that family.
type Edit = fn(usize, f64, f64) -> (f64, f64);

const NO_DIFFERENCE: Edit = |_, _, chance| (chance, 1.0);
const LOSES_FAMILIES: Edit = |_, luck, chance| (if luck < 0.1 / 0.45 { 0.0 } else { chance }, 0.5);
const LOSES_EVERYWHERE: Edit = |_, _, chance| (chance * (1.0 - 0.1 / 0.45), 0.5);
const BREAKS_THE_FIRST: Edit = |family, _, chance| (if family == 0 { 0.0 } else { chance }, 0.5);

/// The trials of a baseline of quality 0.45, and of a finalist for each edit, pass by pass. As on leaderboards, most
/// families nearly always pass or nearly always fail.
fn study(seed: u64, sizes: &[usize], edits: &[Edit]) -> Vec<Vec<Sample>> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(u64::MAX);
    let family = |_| (if random.random_bool(0.45) { 0.92 } else { 0.065 }, random.random_range(-1.2..1.2f64).exp());
    let families = Vec::from_iter(sizes.iter().map(family));
    let side = |edit: &Edit| {
        let effects = Vec::from_iter((0..sizes.len()).map(|it| edit(it, random.random(), families[it].0)));
        let tasks = sizes.iter().enumerate().flat_map(|(family, &size)| vec![family; size]).enumerate();
        let run = |(task, family): (usize, usize)| {
            let (chance, factor) = effects[family];
            let cost = factor * families[family].1 * random.random_range(-0.5..0.5f64).exp();
            Sample { family: family.to_string(), ..trial(task, f64::from(random.random_bool(chance)), cost) }
        };
        std::iter::repeat_n(tasks, 5).flatten().map(run).collect()
    };
    [NO_DIFFERENCE].iter().chain(edits).map(side).collect()
}

/// In how many of 400 studies any of the `queries`, each a finalist under its rules, is accepted.
fn accepted(sizes: &[usize], queries: &[(Edit, Rules)]) -> usize {
    let tasks: usize = sizes.iter().sum();
    let any = |&seed: &u64| {
        let sides = study(seed, sizes, &Vec::from_iter(queries.iter().map(|(edit, _)| *edit)));
        (1..).zip(queries).any(|(query, (_, rules))| {
            let first = |side: usize, passes: u32| &sides[side][..tasks * passes as usize];
            let look = |passes| gate(first(0, passes), first(query, passes), rules, query as u32, seed);
            staged(5, look).0.verdict == Verdict::Accepted
        })
    };
    (0..400).into_par_iter().filter(any).count()
}

/// 5.5% of 400, and two standard errors.
const SELDOM: usize = 31;

#[test]
fn the_gate_seldom_accepts_an_equal_or_a_loss_of_ten_points_on_any_set() {
    let unequal = [1, 1, 1, 2, 3].repeat(9);
    for sizes in [&[1; 10][..], &[1; 24], &[1; 44], &unequal] {
        let phi = [NO_DIFFERENCE, LOSES_FAMILIES, LOSES_EVERYWHERE].map(|edit| (edit, Rules::default()));
        let counts = Vec::from_iter(phi.into_iter().chain([(NO_DIFFERENCE, QUALITY)]).map(|it| accepted(sizes, &[it])));
        assert!(counts.iter().all(|&count| count <= SELDOM), "{counts:?} on {sizes:?}");
    }
}

#[test]
fn a_large_family_that_breaks_counts_by_its_tasks() {
    let sizes = [&[30][..], &[1; 44]].concat();
    assert!(accepted(&sizes, &[(BREAKS_THE_FIRST, Rules::default())]) <= SELDOM);
}

#[test]
fn neither_two_picks_nor_five_queries_make_a_false_acceptance_common() {
    assert!(accepted(&[1; 44], &[(NO_DIFFERENCE, Rules::default()), (NO_DIFFERENCE, QUALITY)]) <= 36);
    assert!(accepted(&[1; 44], &[(LOSES_FAMILIES, Rules::default()); 5]) <= 52);
}

#[test]
fn the_gate_mostly_accepts_a_saving_of_30_percent_or_a_gain_of_10_points() {
    let saving: Edit = |_, _, chance| (chance, 0.7);
    let gain: Edit = |_, _, chance| (chance + (1.0 - chance) * 0.1 / 0.55, 1.0);
    let counts = [(saving, Rules::default()), (gain, QUALITY)].map(|query| accepted(&[1; 44], &[query]));
    assert!(counts.iter().all(|&count| count >= 320), "{counts:?}");
}
