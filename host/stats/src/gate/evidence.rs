//! The gate's conditions on one set of paired trials: which hold, which are refuted, and in what words.

use super::guards;
use super::stages::z_for_query;
use crate::bounds::Bounds;
use crate::paired::Paired;
use crate::permutation::{self, Test};
use crate::rules::{KEPT_SHARE, Objective, Rules};
use crate::verdict::Verdict;
use statrs::distribution::{ContinuousCDF, Normal};

const DRAWS: usize = 9999;
/// Past this many tasks, an estimate of how many are needed is only noise.
const MAX_ADVISED_TASKS: f64 = 10_000.0;
/// Evidence that is expected this far above what is needed gets there four times in five.
const Z_TO_SPARE: f64 = 0.84;
/// A loss of exactly `max_loss` is allowed, however its sum rounds.
const ROUNDING: f64 = 1e-9;

pub(super) struct Evidence<'a> {
    paired: &'a Paired,
    rules: &'a Rules,
    /// What the gain needs, and what the guards do.
    needed: f64,
    guards_need: f64,
    test: Option<Test>,
    /// Under `phi`, the evidence for the margin and for the kept share.
    guards: Option<[f64; 2]>,
    /// Qb − Qa.
    change: Bounds,
    /// The candidate's mean cost and its cap, if there is one.
    capped: Option<(Bounds, f64)>,
}

/// A condition that is neither met nor refuted.
struct Doubt {
    what: String,
    /// How many times as many tasks would meet it, if the figures stayed as they are.
    growth: f64,
}

impl<'a> Evidence<'a> {
    pub fn weigh(paired: &'a Paired, rules: &'a Rules, query: u32, seed: u64) -> Self {
        let needed = z_for_query(query);
        let guards = || [guards::within_margin(paired, rules.margin), guards::keeps_share(paired)];
        let cap = rules.cap(paired.all.baseline.cost / paired.all.tasks as f64);
        Self {
            paired,
            rules,
            needed,
            guards_need: guards::z_needed(paired, rules.margin, needed),
            test: permutation::test(paired, rules.objective, DRAWS, seed),
            guards: (rules.objective == Objective::Phi).then(guards),
            change: Bounds::of(paired, |sum| sum.candidate.reward - sum.baseline.reward),
            capped: cap.map(|cap| (Bounds::of(paired, |sum| sum.candidate.cost), cap)),
        }
    }

    pub fn p_value(&self) -> Option<f64> {
        self.test.map(|test| test.p_better)
    }

    pub fn least_z(&self) -> Option<f64> {
        Some(self.guards.into_iter().flatten().fold(z_of(self.p_value()?), f64::min))
    }

    pub fn possible_loss(&self) -> f64 {
        guards::possible_loss(self.paired, self.guards_need)
    }

    /// With the sentences that follow the headline.
    pub fn verdict(&self) -> (Verdict, String) {
        if let Some(reason) = self.refutation() {
            return (Verdict::Rejected, reason);
        }
        let Some(test) = self.test else { return (Verdict::Inconclusive, self.why_undefined()) };
        let doubts = self.doubts(test);
        if doubts.is_empty() {
            return (Verdict::Accepted, format!("That is more than chance (p = {:.4}).", test.p_better));
        }
        let what = Vec::from_iter(doubts.iter().map(|doubt| doubt.what.as_str()));
        (Verdict::Inconclusive, format!("But {}. {}", what.join(", and "), self.advice(&doubts)))
    }

    fn refutation(&self) -> Option<String> {
        let allowed = self.rules.max_loss.min(self.rules.margin);
        if self.change.high < -allowed - ROUNDING {
            let (least, allowed) = (points(-self.change.high), points(allowed));
            return Some(format!("It loses at least {least} with 95% confidence, where {allowed} are allowed."));
        }
        if let Some(test) = self.test.filter(|test| z_of(test.p_worse) >= self.needed) {
            return Some(format!("That shows that it is worse (p = {:.4}).", test.p_worse));
        }
        let (cost, cap) = self.capped.filter(|(cost, cap)| cost.low > cap * (1.0 + ROUNDING))?;
        Some(format!("Its mean cost of {} is clearly {}.", amount(cost.mean), self.over(cap)))
    }

    fn doubts(&self, test: Test) -> Vec<Doubt> {
        let short = |z: f64, needed: f64, what: String| {
            (z < needed).then(|| Doubt { what, growth: ((needed + Z_TO_SPARE) / z.max(0.0)).powi(2) })
        };
        let broken = |what: String| Doubt { what, growth: f64::INFINITY };
        let gain = format!("the gain could be chance (p = {:.4})", test.p_better);
        let mut doubts = Vec::from_iter(short(z_of(test.p_better), self.needed, gain));
        if self.change.mean < -self.rules.max_loss - ROUNDING {
            doubts.push(broken(format!("it loses more than the {} that are allowed", points(self.rules.max_loss))));
        }
        if let Some([margin, kept]) = self.guards {
            let within = format!("it is not shown to lose less than the margin of {}", points(self.rules.margin));
            let keeps = format!("it is not shown to keep {:.0}% of the baseline's quality", 100.0 * KEPT_SHARE);
            doubts.extend(short(margin, self.guards_need, within));
            doubts.extend(short(kept, self.guards_need, keeps));
        }
        if let Some((cost, cap)) = self.capped.filter(|(cost, cap)| cost.mean > cap * (1.0 + ROUNDING)) {
            doubts.push(broken(format!("its mean cost of {} is {}", amount(cost.mean), self.over(cap))));
        }
        doubts
    }

    fn over(&self, cap: f64) -> String {
        let ratio = self.rules.max_cost_ratio.filter(|_| self.rules.max_cost.is_none());
        let default = ratio.map(|ratio| format!(", which is {ratio} times the baseline's unless `max_cost` is set"));
        format!("over the cap of {}{}", amount(cap), default.unwrap_or_default())
    }

    fn advice(&self, doubts: &[Doubt]) -> String {
        if self.needed > z_of(0.0) {
            return "These tasks have been asked too often for any test to pass: use new held-out tasks.".into();
        }
        let tasks = self.paired.all.tasks as f64 * doubts.iter().map(|doubt| doubt.growth).fold(1.0, f64::max);
        if tasks > MAX_ADVISED_TASKS {
            return "If these figures hold, more tasks would not change that.".into();
        }
        let step = if tasks > 1000.0 { 100.0 } else { 10.0 };
        let (families, worth) = (self.paired.families.len(), guards::worth(self.paired));
        let uneven = match worth < families as f64 / 2.0 {
            true => format!(" Large families make these {families} count as about {worth:.0}."),
            false => String::new(),
        };
        format!("If these figures hold, about {} tasks would settle it.{uneven}", (tasks / step).ceil() * step)
    }

    /// What was seen, as a sentence.
    pub fn headline(&self) -> String {
        let (a, b, tasks) = (self.paired.all.baseline, self.paired.all.candidate, self.paired.all.tasks);
        let [before, after] = [a.reward, b.reward].map(|reward| reward / tasks as f64);
        let cost = match b.cost / a.cost {
            // Adding 0 turns a rounded -0 into 0.
            ratio if ratio.is_finite() => format!("cost by {:+}%", (100.0 * (ratio - 1.0)).round() + 0.0),
            _ => format!("cost from 0 to {}", amount(b.cost / tasks as f64)),
        };
        let phi = match (b.reward / b.cost) / (a.reward / a.cost) {
            ratio if ratio.is_finite() && a.cost > 0.0 => format!(", so Φ is {ratio:.2} times the baseline's"),
            _ => String::new(),
        };
        format!(
            "On {tasks} tasks, quality changes by {:+.1} points ({before:.3} to {after:.3}) and {cost}{phi}.",
            100.0 * self.change.mean
        )
    }

    fn why_undefined(&self) -> String {
        let all = &self.paired.all;
        if all.baseline.cost > 0.0 && all.candidate.cost > 0.0 {
            return "Neither side earned a reward, so their Φ cannot be compared. Easier tasks would settle it, not \
                    more of these."
                .into();
        }
        let side = if all.baseline.cost > 0.0 { "candidate" } else { "baseline" };
        format!(
            "The {side} cost nothing, so its Φ is undefined on any number of tasks. \
             Count cost in another unit, or use the objective `quality`."
        )
    }
}

/// The normal quantile of a p-value, within what the draws can tell.
fn z_of(p: f64) -> f64 {
    let least = 1.0 / (DRAWS + 1) as f64;
    -Normal::standard().inverse_cdf(p.clamp(least, 1.0 - least))
}

fn amount(cost: f64) -> String {
    let scale = if cost < 100.0 { 1e5 } else { 10.0 };
    ((cost * scale).round() / scale).to_string()
}

pub(super) fn points(quality: f64) -> String {
    format!("{} points", (1000.0 * quality).round() / 10.0)
}
