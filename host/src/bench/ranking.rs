//! The search's ranking, on random trials.

use harnest_stats::{Measured, Rules, Sample, rank};
use rand::{RngExt, SeedableRng};

/// A function that ranks `candidates` on `tasks` each, and gives the best one's place.
pub fn ranking(candidates: usize, tasks: usize) -> impl Fn() -> usize + Sync {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    let mut trial = |task: usize| {
        let measured =
            Measured { reward: f64::from(random.random_bool(0.5)), cost: random.random_range(500.0..1500.0) };
        Sample { task: format!("task-{task}"), family: String::new(), measured: Some(measured) }
    };
    let all: Vec<Vec<Sample>> = (0..candidates).map(|_| (0..tasks).map(&mut trial).collect()).collect();
    move || rank(&Vec::from_iter(all.iter().map(Vec::as_slice)), &all[0], &Rules::default(), 1)[0].index
}
