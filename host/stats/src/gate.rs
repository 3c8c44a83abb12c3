//! The gate: whether a candidate beats the baseline on paired trials, as a verdict with its reason.

mod evidence;
mod guards;
mod stages;
#[cfg(test)]
mod tests;

use crate::paired::{Paired, Totals};
use crate::rules::{Objective, Rules};
use crate::sample::{Measured, Repeats, Sample, Summary, Tasks, by_task};
use crate::verdict::Verdict;
use evidence::{Evidence, points};
use serde::{Deserialize, Serialize};
pub use stages::{MOST_PASSES, alpha_for_query, looks, staged, z_for_query};

/// With fewer families, even a win on every one could be chance.
pub const MIN_FAMILIES: usize = 5;
const MIN_USABLE_PERCENT: usize = 90;

/// The gate's answer. Its figures cover the tasks that both sides measured.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The decision.
    pub verdict: Verdict,
    /// The decision explained in a few sentences, with its figures.
    pub reason: String,
    /// How many tasks both sides measured.
    pub tasks: usize,
    /// How many families those tasks belong to.
    pub families: usize,
    /// The one-sided p-value for "the candidate is better". `None` if the test could not be made.
    pub p_value: Option<f64>,
    /// The evidence for the weakest of the gate's conditions, in standard deviations.
    #[serde(default)]
    pub z: Option<f64>,
    /// The largest loss of quality that the trials do not rule out, from 0 to 1.
    #[serde(default)]
    pub possible_loss: Option<f64>,
    /// The baseline's means. `None` if the sides share no task.
    pub baseline: Option<Summary>,
    /// The candidate's means. `None` if the sides share no task.
    pub candidate: Option<Summary>,
}

impl Comparison {
    /// The statistic that was tested, from −1 to 1. `None` where it is undefined.
    pub fn gain(&self, objective: Objective) -> Option<f64> {
        let side = |summary: Summary| Measured { reward: summary.quality, cost: summary.cost };
        Totals { tasks: 1, baseline: side(self.baseline?), candidate: side(self.candidate?) }.gain(objective)
    }
}

/// One look at whether `candidate` is better than `baseline`, as the `query`th question to these tasks, from 1.
///
/// Trials are paired by task, and a task that one side lacks counts as missing there. The permutation test draws from
/// `seed`, so the same arguments always give the same answer.
///
/// Rewards must be from 0 to 1, and costs finite and not negative.
pub fn gate(baseline: &[Sample], candidate: &[Sample], rules: &Rules, query: u32, seed: u64) -> Comparison {
    let (mut baseline, mut candidate) = (by_task(baseline), by_task(candidate));
    add_absent_tasks(&mut baseline, &candidate);
    add_absent_tasks(&mut candidate, &baseline);
    let paired = Paired::new(&baseline, &candidate);
    let (tasks, families) = (paired.all.tasks, paired.families.len());
    let summaries = paired.summaries();
    let untested = |verdict, reason| {
        let (baseline, candidate) = summaries.unzip();
        Comparison {
            verdict,
            reason,
            tasks,
            families,
            p_value: None,
            z: None,
            possible_loss: None,
            baseline,
            candidate,
        }
    };

    if let Some(reason) = too_few_usable("baseline", &baseline).or_else(|| too_few_usable("candidate", &candidate)) {
        return untested(Verdict::Invalid, reason);
    }
    if families < MIN_FAMILIES {
        let reason = format!(
            "The gate needs at least {MIN_FAMILIES} families of tasks, and the two sides share {families}. \
             It takes {} more to test at all, and about 40 to confirm a saving.",
            MIN_FAMILIES - families
        );
        return untested(Verdict::Inconclusive, reason);
    }

    let evidence = Evidence::weigh(&paired, rules, query, seed);
    let (mut verdict, mut why) = evidence.verdict();
    if verdict == Verdict::Accepted {
        let gaps = fill_gaps(&mut baseline, &candidate, 1.0) + fill_gaps(&mut candidate, &baseline, 0.0);
        let worst = || Evidence::weigh(&Paired::new(&baseline, &candidate), rules, query, seed).verdict().0;
        if gaps > 0 && worst() != Verdict::Accepted {
            verdict = Verdict::Inconclusive;
            why = format!(
                "That passes, but not if the missing trials ({gaps}) count as solved for the baseline and as failed \
                 for the candidate. Running them would settle it."
            );
        }
    }
    let possible_loss = evidence.possible_loss();
    let loss = match possible_loss > 0.0 {
        true => format!("The trials do not rule out a loss of up to {}.", points(possible_loss)),
        false => "The trials rule out a loss of quality.".into(),
    };
    Comparison {
        p_value: evidence.p_value(),
        z: evidence.least_z(),
        possible_loss: Some(possible_loss),
        ..untested(verdict, format!("{} {why} {loss}", evidence.headline()))
    }
}

fn add_absent_tasks<'a>(side: &mut Tasks<'a>, other: &Tasks<'a>) {
    for (task, theirs) in other {
        side.entry(task).or_insert(Repeats { missing: theirs.usable + theirs.missing, ..Repeats::default() });
    }
}

fn too_few_usable(name: &str, side: &Tasks) -> Option<String> {
    let usable: usize = side.values().map(|task| task.usable).sum();
    let planned: usize = side.values().map(|task| task.usable + task.missing).sum();
    (usable == 0 || usable * 100 < planned * MIN_USABLE_PERCENT).then(|| {
        format!(
            "Only {usable} of the {name}'s {planned} planned trials are usable, and the gate needs \
             {MIN_USABLE_PERCENT}%. Find out why the others have no reward or cost."
        )
    })
}

/// Gives each trial that `side` is missing this `reward`, at its task's usual cost. Returns how many there were.
///
/// A task that neither side measured favours neither, and stays out.
fn fill_gaps(side: &mut Tasks, other: &Tasks, reward: f64) -> usize {
    let mut filled = 0;
    for (task, ours) in side {
        let Some(usual) = ours.mean().or(other[task].mean()) else { continue };
        let gaps = std::mem::take(&mut ours.missing);
        ours.total += Measured { reward: gaps as f64 * reward, cost: gaps as f64 * usual.cost };
        ours.usable += gaps;
        filled += gaps;
    }
    filled
}
