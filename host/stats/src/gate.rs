//! The gate: whether a candidate beats the baseline on paired trials, as a verdict with its reason.

mod evidence;
#[cfg(test)]
mod tests;

use crate::bounds::z_to_find;
use crate::paired::{Paired, Totals};
use crate::rules::{Objective, Rules};
use crate::sample::{Measured, Repeats, Sample, Summary, Tasks, by_task};
use crate::verdict::Verdict;
use evidence::Evidence;
use serde::{Deserialize, Serialize};

/// With fewer families, even a win on every one has a p-value above 0.05.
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

/// The significance level for the `k`th query of the same held-out tasks, counted from 1.
///
/// It starts at 0.05 and halves with each query, so all of them add up to under 0.10.
pub fn alpha_for_query(k: u32) -> f64 {
    0.05 / (1u64 << k.saturating_sub(1).min(63)) as f64
}

/// Roughly the smallest gain in quality that a first query confirms four times in five.
///
/// It assumes the noisiest case, independent trials that pass half the time. It is 1, the whole
/// scale, for a set too small to confirm anything.
pub fn detectable_gain(families: usize, trials_per_family: f64) -> f64 {
    if families < MIN_FAMILIES {
        return 1.0;
    }
    let variance_of_difference = 2.0 * 0.25 / (families as f64 * trials_per_family);
    (z_to_find(alpha_for_query(1)) * variance_of_difference.sqrt()).min(1.0)
}

/// Tests whether `candidate` is better than `baseline`, at the significance level `alpha`.
///
/// Trials are paired by task, and a task that one side lacks counts as missing there. The permutation test draws from
/// `seed`, so the same arguments always give the same answer.
///
/// Rewards must be from 0 to 1, and costs finite and not negative. `alpha` is usually [`alpha_for_query`].
pub fn gate(baseline: &[Sample], candidate: &[Sample], rules: &Rules, alpha: f64, seed: u64) -> Comparison {
    let (mut baseline, mut candidate) = (by_task(baseline), by_task(candidate));
    add_absent_tasks(&mut baseline, &candidate);
    add_absent_tasks(&mut candidate, &baseline);
    let paired = Paired::new(&baseline, &candidate);
    let (tasks, families) = (paired.all.tasks, paired.families.len());
    let summaries = paired.summaries();
    let answer = |verdict, reason, p_value| {
        let (baseline, candidate) = summaries.unzip();
        Comparison { verdict, reason, tasks, families, p_value, baseline, candidate }
    };

    if let Some(reason) = too_few_usable("baseline", &baseline).or_else(|| too_few_usable("candidate", &candidate)) {
        return answer(Verdict::Invalid, reason, None);
    }
    if families < MIN_FAMILIES {
        let reason = format!(
            "The gate needs at least {MIN_FAMILIES} families of tasks, and the two sides share {families}. \
             It takes {} more to test at all, and about 24 to confirm a large gain.",
            MIN_FAMILIES - families
        );
        return answer(Verdict::Inconclusive, reason, None);
    }

    let evidence = Evidence::weigh(&paired, rules, alpha, seed);
    let (verdict, reason) = evidence.verdict();
    if verdict == Verdict::Accepted {
        // A candidate must not win because its hardest trials went missing.
        let zeroed = score_own_gaps_zero(&mut candidate, &baseline);
        if zeroed > 0
            && Evidence::weigh(&Paired::new(&baseline, &candidate), rules, alpha, seed).verdict().0 != Verdict::Accepted
        {
            let reason = format!(
                "The candidate passes on the {tasks} tasks measured, but not if the trials that only it is missing \
                 ({zeroed}) are scored 0. Running those trials would settle it."
            );
            return answer(Verdict::Inconclusive, reason, evidence.p_value());
        }
    }
    answer(verdict, reason, evidence.p_value())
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

/// Turns the trials that the candidate is missing on a task, beyond those the baseline is missing, into
/// failures at the task's usual cost. Returns how many there were.
fn score_own_gaps_zero(candidate: &mut Tasks, baseline: &Tasks) -> usize {
    let mut zeroed = 0;
    for (task, ours) in candidate {
        let theirs = &baseline[task];
        let Some(their_mean) = theirs.mean() else { continue };
        // A task with no usable trial would drop out of the comparison, whatever the baseline missed.
        let gaps = ours.missing.saturating_sub(theirs.missing).max(usize::from(ours.usable == 0));
        ours.total.cost += gaps as f64 * ours.mean().unwrap_or(their_mean).cost;
        ours.usable += gaps;
        ours.missing -= gaps;
        zeroed += gaps;
    }
    zeroed
}
