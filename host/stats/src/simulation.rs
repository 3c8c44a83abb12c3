//! Simulated trials, and the error rates of the gate and the race on them.

use crate::{Measured, Objective, Rules, Sample, Verdict, gate, rank, shown_worse};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

pub const QUALITY: Rules = Rules { objective: Objective::Quality, margin: 0.10, max_cost: None };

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
const QUITTER: Effect = |chance, cost| (0.6 * chance, 0.3 * cost);
const GAIN: Effect = |chance, cost| (chance + 0.25, cost);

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

/// In how many of 1,000 draws `happens` holds.
fn per_thousand(
    name: &str,
    shape: [usize; 3],
    effect: Effect,
    happens: impl Fn(&[Sample], &[Sample], u64) -> bool + Sync,
) -> usize {
    let happens_at = |&seed: &u64| {
        let (baseline, candidate) = draw(seed, shape, effect);
        happens(&baseline, &candidate, seed)
    };
    let count = (0..1000).into_par_iter().filter(happens_at).count();
    println!("{name}: {count} of 1000");
    count
}

fn accepted(name: &str, effect: Effect) -> [usize; 2] {
    [Rules::default(), QUALITY].map(|rules| {
        per_thousand(&format!("{name}, accepted under {}", rules.objective), [24, 2, 2], effect, |a, b, seed| {
            gate(a, b, &rules, 0.05, seed).verdict == Verdict::Accepted
        })
    })
}

#[test]
fn the_gate_seldom_accepts_where_nothing_differs() {
    assert!(accepted("no difference", SAME).iter().all(|&count| count <= 70));
}

#[test]
fn the_gate_seldom_accepts_a_quitter() {
    assert!(accepted("a quitter", QUITTER).iter().all(|&count| count <= 20));
}

#[test]
fn the_gate_mostly_accepts_a_gain_of_25_points() {
    assert!(accepted("25 points more", GAIN).iter().all(|&count| count >= 800));
}

#[test]
fn the_race_seldom_drops_an_equal_on_eight_tasks() {
    for rules in [Rules::default(), QUALITY] {
        let name = format!("an equal, dropped under {}", rules.objective);
        // The level of 100, and two standard errors of the count.
        assert!(per_thousand(&name, [8, 1, 1], SAME, |a, b, seed| shown_worse(b, a, &rules, seed)) <= 120);
    }
}

#[test]
fn the_race_mostly_drops_the_same_rewards_at_twice_the_cost() {
    let dropped = per_thousand(
        "twice the cost, dropped",
        [8, 1, 1],
        |chance, cost| (chance, 2.0 * cost),
        |a, b, seed| {
            let same_rewards: Vec<Sample> = std::iter::zip(a, b)
                .map(|(a, b)| {
                    let measured = a.measured.zip(b.measured).map(|(a, b)| Measured { reward: a.reward, cost: b.cost });
                    Sample { measured, ..b.clone() }
                })
                .collect();
            shown_worse(&same_rewards, a, &Rules::default(), seed)
        },
    );
    assert!(dropped >= 900);
}

#[test]
fn the_interval_of_a_standing_mostly_covers_the_true_gain() {
    let covered = (0..200)
        .into_par_iter()
        .filter(|&seed| {
            let (baseline, candidate) = draw(seed, [24, 1, 4], GAIN);
            let standing = &rank(&[&candidate], &baseline, &QUALITY, seed)[0];
            (standing.gain_low..=standing.gain_high).contains(&0.25)
        })
        .count();
    println!("the true gain, covered: {covered} of 200");
    assert!((165..=195).contains(&covered));
}
