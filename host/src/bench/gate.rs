//! The staged gate, on many studies whose trials come on stdin.

use harnest_stats::{MOST_PASSES, Measured, Objective, Rules, Sample, Verdict, gate, staged};
use rayon::prelude::*;
use serde::Deserialize;
use std::io::Read;

#[derive(Deserialize)]
struct Question {
    /// Of each task.
    families: Vec<usize>,
    objective: Objective,
    query: u32,
}

/// Prints for each study whether it is accepted, and after how many passes.
///
/// The trials are 32-bit floats, by study, side, task and pass: a reward, and then a cost.
pub fn gates(question: &str) {
    let Question { families, objective, query } = serde_json::from_str(question).expect("it is a question");
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes).expect("stdin can be read");
    let floats = Vec::from_iter(bytes.as_chunks().0.iter().map(|bytes| f64::from(f32::from_le_bytes(*bytes))));
    let per_task = 2 * MOST_PASSES as usize;
    let samples = |side: &[f64], passes: u32| {
        let sample = |task: usize, &[reward, cost]: &[f64; 2]| Sample {
            task: task.to_string(),
            family: families[task].to_string(),
            measured: Some(Measured { reward, cost }),
        };
        let tasks = side.chunks(per_task).enumerate();
        Vec::from_iter(
            tasks.flat_map(|(task, all)| all.as_chunks().0[..passes as usize].iter().map(move |it| sample(task, it))),
        )
    };
    let study = |(seed, trials): (usize, &[f64])| {
        let ((baseline, finalist), rules) =
            (trials.split_at(trials.len() / 2), Rules { objective, ..Rules::default() });
        let look = |passes| gate(&samples(baseline, passes), &samples(finalist, passes), &rules, query, seed as u64);
        let (comparison, passes) = staged(MOST_PASSES, look);
        [u32::from(comparison.verdict == Verdict::Accepted), passes]
    };
    let ends: Vec<_> = floats.par_chunks(2 * families.len() * per_task).enumerate().map(study).collect();
    println!("{}", serde_json::json!(ends));
}
