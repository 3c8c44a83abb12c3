//! The gate's conditions on one set of paired trials: which hold, which are refuted, and in what words.

use crate::bounds::{BOUND_ALPHA, Estimate, tasks_to_find};
use crate::paired::Paired;
use crate::permutation::{self, Test};
use crate::rules::{KEPT_SHARE, Objective, Rules};
use crate::verdict::Verdict;

const DRAWS: usize = 9999;
/// Past this many tasks, an estimate of how many are needed is only noise.
const MAX_ADVISED_TASKS: f64 = 10_000.0;

pub(super) struct Evidence<'a> {
    paired: &'a Paired,
    rules: &'a Rules,
    alpha: f64,
    test: Option<Test>,
    /// Qb − Qa.
    change: Estimate,
    /// Qb − 0.7·Qa.
    kept: Estimate,
    /// The candidate's mean cost and its cap, if there is one.
    capped: Option<(Estimate, f64)>,
}

/// A condition that is neither met nor refuted.
struct Doubt {
    what: String,
    /// The tasks that would decide it, if the figures stayed as they are.
    tasks: f64,
    /// Whether it would then be decided against the candidate.
    against: bool,
}

impl<'a> Evidence<'a> {
    pub fn weigh(paired: &'a Paired, rules: &'a Rules, alpha: f64, seed: u64) -> Self {
        Self {
            paired,
            rules,
            alpha,
            test: permutation::test(paired, rules.objective, DRAWS, seed),
            change: Estimate::of(paired, |sum| sum.candidate.reward - sum.baseline.reward),
            kept: Estimate::of(paired, |sum| sum.candidate.reward - KEPT_SHARE * sum.baseline.reward),
            capped: rules.cap().map(|cap| (Estimate::of(paired, |sum| sum.candidate.cost), cap)),
        }
    }

    pub fn p_value(&self) -> Option<f64> {
        self.test.map(|test| test.p_better)
    }

    pub fn verdict(&self) -> (Verdict, String) {
        if let Some(reason) = self.refutation() {
            return (Verdict::Rejected, reason);
        }
        let Some(test) = self.test else { return (Verdict::Inconclusive, self.why_undefined()) };
        let doubts = self.doubts(test);
        if doubts.is_empty() {
            let reason = format!(
                "{} (p = {:.4}). Quality changes by {:+.3}, with a 95% lower bound of {:+.3}.",
                self.headline(),
                test.p_better,
                self.change.mean,
                self.change.low
            );
            return (Verdict::Accepted, reason);
        }
        let what: Vec<&str> = doubts.iter().map(|doubt| doubt.what.as_str()).collect();
        (Verdict::Inconclusive, format!("{}, but {}. {}", self.headline(), what.join(", and "), self.advice(&doubts)))
    }

    fn refutation(&self) -> Option<String> {
        if self.change.high < -self.rules.margin {
            return Some(format!(
                "The candidate loses {:.3} of quality on {} tasks, and at least {:.3} with 95% confidence, \
                 which is more than the margin of {}.",
                -self.change.mean, self.paired.all.tasks, -self.change.high, self.rules.margin
            ));
        }
        if let Some(test) = self.test.filter(|test| test.p_worse <= self.alpha) {
            return Some(format!("{}, which shows that it is worse (p = {:.4}).", self.headline(), test.p_worse));
        }
        let (cost, cap) = self.capped.filter(|(cost, cap)| cost.low > *cap)?;
        Some(format!("The candidate's mean cost of {:.4} is clearly over the cap of {cap}.", cost.mean))
    }

    fn doubts(&self, test: Test) -> Vec<Doubt> {
        let (margin, alpha) = (self.rules.margin, self.alpha);
        let doubt = |what, z: f64, alpha| Doubt {
            what,
            tasks: tasks_to_find(z, self.paired.all.tasks, alpha),
            against: z < 0.0,
        };
        let mut doubts = Vec::new();
        if test.p_better > alpha {
            let what = format!("that does not show a gain (p = {:.4}, above {alpha})", test.p_better);
            doubts.push(doubt(what, test.z, alpha));
        }
        if self.change.low <= -margin {
            let what = format!("it may lose {:.3} of quality where the margin is {margin}", self.change.low.abs());
            doubts.push(doubt(what, self.change.z_above(-margin), BOUND_ALPHA));
        }
        if self.kept.low <= 0.0 {
            let what = format!("it is not shown to keep {:.0}% of the baseline's quality", 100.0 * KEPT_SHARE);
            // This condition can withhold acceptance but never rejects, so only a lead can settle it.
            doubts.push(doubt(what, self.kept.z_above(0.0).max(0.0), BOUND_ALPHA));
        }
        if let Some((cost, cap)) = self.capped.filter(|(cost, cap)| cost.mean > *cap) {
            let what = format!("its mean cost of {:.4} is over the cap of {cap}", cost.mean);
            doubts.push(doubt(what, -cost.z_above(cap), BOUND_ALPHA));
        }
        doubts
    }

    /// One refuted condition settles the verdict; acceptance takes them all.
    fn advice(&self, doubts: &[Doubt]) -> String {
        if self.alpha < 1.0 / (DRAWS + 1) as f64 {
            return "No test can pass at so low a level: use new held-out tasks.".into();
        }
        let first_refuted = doubts.iter().filter(|doubt| doubt.against).map(|doubt| doubt.tasks).reduce(f64::min);
        let tasks = first_refuted.unwrap_or_else(|| doubts.iter().map(|doubt| doubt.tasks).fold(0.0, f64::max));
        if tasks > MAX_ADVISED_TASKS {
            return format!("If these figures hold, even {MAX_ADVISED_TASKS} tasks would not settle it.");
        }
        let step = if tasks > 1000.0 { 100.0 } else { 10.0 };
        let tasks = (tasks.max(self.paired.all.tasks as f64 + 1.0) / step).ceil() * step;
        format!("If these figures hold, about {tasks} tasks would settle it.")
    }

    /// The observed difference, as the start of a sentence.
    fn headline(&self) -> String {
        let all = &self.paired.all;
        let (a, b, tasks) = (all.baseline, all.candidate, all.tasks);
        let difference = match self.rules.objective {
            Objective::Quality => format!(
                "quality is {:.3} against the baseline's {:.3}",
                b.reward / tasks as f64,
                a.reward / tasks as f64
            ),
            Objective::Phi if a.reward == 0.0 => "Φ is above the baseline's 0".into(),
            Objective::Phi => format!("Φ is {:.2} times the baseline's", (b.reward / b.cost) / (a.reward / a.cost)),
        };
        format!("On {tasks} tasks the candidate's {difference}")
    }

    fn why_undefined(&self) -> String {
        let all = &self.paired.all;
        if all.baseline.cost > 0.0 && all.candidate.cost > 0.0 {
            return format!(
                "Neither side earned a reward on {} tasks, so their Φ cannot be compared. \
                 Easier tasks would settle it, not more of these.",
                all.tasks
            );
        }
        let side = if all.baseline.cost > 0.0 { "candidate" } else { "baseline" };
        format!(
            "The {side} cost nothing, so its Φ is undefined on any number of tasks. \
             Count cost in another unit, or use the objective `quality`."
        )
    }
}
