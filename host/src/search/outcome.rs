//! What a study found. Its JSON is `optimize --json` and report.json, so fields are only ever added.

use super::ledger::SplitNames;
use super::picks::{Pick, Picks, Tested, pick_name};
use crate::progress::Leader;
use crate::spec::{Edits, Spec};
use crate::study::{CallTotals, Config, Goal};
use crate::trial::Status;
use harnest_gateway::CallCounts;
use harnest_stats::{Comparison, Estimate, Objective, Unit, Verdict};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::collections::BTreeSet;

/// What became of a spec in the search.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Fate {
    /// It is the project's own spec.
    Baseline,
    /// It went on to the held-out tasks.
    Finalist,
    /// It seems to lose too much quality or to cost too much, or it has no Φ.
    Ineligible,
    /// Its edit changed nothing that the harness did.
    NeverFired,
    /// The search measured it, and chose another.
    Sampled,
    /// The search's trials or its budget ran out before this one was measured.
    OutOfBudget,
    /// In a study of an earlier search: it ran on all search tasks.
    Finished,
    /// In such a study: it was dropped, as clearly worse than the leader.
    ShownWorse,
}

/// How many trials stand behind a mean, and how many of them it leaves out or sets to 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// All that were to run.
    pub planned: usize,
    /// Those with no reward, which the mean leaves out.
    pub missing: usize,
    /// Those that score 0 because they tampered with their verifiers.
    pub tampered: usize,
}

impl Counts {
    pub(crate) fn of(statuses: impl Iterator<Item = Status>) -> Self {
        statuses.fold(Self::default(), |counts, status| Self {
            planned: counts.planned + 1,
            missing: counts.missing + usize::from(status.is_missing()),
            tampered: counts.tampered + usize::from(status == Status::Tampered),
        })
    }
}

/// A spec that the search measured. Its figures are from search tasks, so the best of them are too good.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Candidate {
    /// A hash of what it does.
    pub id: String,
    /// What sets it apart from the baseline, such as `mask, keep 5 + retry × 3`.
    #[serde(default)]
    pub name: String,
    /// The id of the spec that it is an edit of.
    pub parent: Option<String>,
    /// The name of the move that proposed it.
    #[serde(rename = "move")]
    pub by_move: Option<String>,
    /// Why it was proposed.
    pub reason: String,
    /// A sentence on what, in its parent's search trials, called for this edit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<String>,
    /// 0 for the user's own.
    pub generation: u32,
    /// How many search tasks it ran on.
    pub tasks: usize,
    /// Its trials on them.
    #[serde(default)]
    pub trials: Counts,
    /// Its mean reward. None if no trial was graded.
    pub quality: Option<f64>,
    /// Its mean cost, in the unit.
    pub cost: Option<f64>,
    /// Its quality over its cost.
    pub phi: Option<f64>,
    /// What the search expects of it on all search tasks. The means above are of the tasks that it happened to meet.
    #[serde(default)]
    pub estimate: Option<Estimate>,
    /// No other spec seems both cheaper and better. Unless it is a finalist, that is untested.
    #[serde(default)]
    pub on_frontier: bool,
    /// The mean per trial. Shell work costs no tokens, so it is shown beside them.
    pub sandbox_seconds: Option<f64>,
    /// The gate's statistic against the baseline, for the study's first objective.
    pub gain: f64,
    /// The 90% interval of `gain`.
    pub gain_interval: (f64, f64),
    /// What became of it.
    pub fate: Fate,
    /// The spec itself.
    pub spec: Spec,
}

impl Candidate {
    /// A name for `spec` that is not among those `taken`, which it joins.
    pub(super) fn unique_name(baseline: &Spec, spec: &Spec, taken: &mut BTreeSet<String>) -> String {
        let name = if spec == baseline { "baseline".into() } else { Edits::name(baseline, spec) };
        let mut names = [name.clone()].into_iter().chain((2..).map(|number| format!("{name} ({number})")));
        names.find(|name| taken.insert(name.clone())).expect("there is no end to them")
    }
}

/// The search alone, before any held-out trial.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Searched {
    /// The finalists, and then the others from the best down.
    pub candidates: Vec<Candidate>,
    pub baseline: String,
    pub finalist: Option<String>,
    /// Under `both`, that of the `quality` pick.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub second_finalist: Option<String>,
    /// The budget ended the search early.
    pub cut_short: bool,
    /// Moves that failed, and proposals that were refused.
    pub notes: Vec<String>,
}

impl Searched {
    /// Of the first pick, and of the second.
    pub(super) fn finalists(&self) -> [Option<&String>; 2] {
        [self.finalist.as_ref(), self.second_finalist.as_ref()]
    }

    /// The specs with these `ids`, of which each objective has one, and then the baseline.
    pub(super) fn leaders(&self, goal: Goal, ids: &[&String]) -> Vec<Leader> {
        let roles = goal.objectives().iter().map(|&objective| pick_name(objective)).zip(ids.iter().copied());
        let leader = |(role, id): (&str, &String)| {
            let Candidate { name, trials, estimate, .. } = self.candidates.iter().find(|it| it.id == *id)?;
            let Estimate { quality, cost, .. } = (*estimate)?;
            Some(Leader { role: role.into(), name: name.clone(), trials: trials.planned, quality, cost })
        };
        roles.chain([("baseline", &self.baseline)]).filter_map(leader).collect()
    }
}

/// What a study found. With two picks, its verdict and its best spec are those of `value`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Outcome {
    /// Whether the finalist holds on the held-out tasks.
    pub verdict: Verdict,
    /// Why, in words.
    pub reason: String,
    pub(crate) gate: Option<Tested>,
    /// The id of the spec to use: the finalist if the gate accepted it, else the baseline.
    pub best: String,
    /// Its answer for each objective.
    #[serde(default)]
    pub picks: Picks,
    /// What the search was to improve.
    pub objective: Goal,
    /// What cost is counted in.
    pub unit: Unit,
    /// The study's seed.
    pub seed: u64,
    #[serde(flatten)]
    pub(crate) search: Searched,
    pub(crate) split: SplitNames,
    /// By the command that ended the study; earlier resumes are not in it.
    pub model_calls: CallCounts,
    /// Live spend over all resumes, in the unit.
    pub spent: f64,
    /// Distinct calls and live spend over all resumes.
    pub(crate) calls: CallTotals,
    /// An agent made its own model calls on tasks that have the network, and could have made others unmetered.
    #[serde(default)]
    pub open_meter: bool,
    /// What else a reader must know of how the trials ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
    /// By the names in the config.
    pub models: std::collections::BTreeMap<String, String>,
    /// The spec to use has middleware that `serve` runs only with `--unattended`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) needs_unattended: bool,
}

impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Outcome {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize(deserializer).map(Self::completed)
    }
}

impl Outcome {
    /// `tested` has a place for each of the config's objectives.
    pub(super) fn new(
        config: &Config,
        search: Searched,
        tested: Vec<Option<Tested>>,
        split: SplitNames,
        model_calls: CallCounts,
        calls: CallTotals,
    ) -> Self {
        let (goal, mut picks) = (config.search.objective, Picks::default());
        for ((&objective, finalist), tested) in goal.objectives().iter().zip(search.finalists()).zip(tested) {
            let reason = no_challenger(&search, objective);
            let untested = Pick { finalist: None, verdict: Verdict::Inconclusive, reason, gate: None };
            picks.set(objective, tested.map_or(untested, |tested| Pick::tested(finalist.cloned(), tested)));
        }
        let Pick { finalist, verdict, reason, gate } = picks.iter().next().expect("there is an objective").1.clone();
        let unit = config.unit();
        Self {
            verdict,
            reason,
            gate,
            best: finalist.filter(|_| verdict == Verdict::Accepted).unwrap_or(search.baseline.clone()),
            picks,
            objective: config.search.objective,
            unit,
            seed: config.seed,
            search,
            split,
            model_calls,
            spent: match unit {
                Unit::Tokens => calls.tokens as f64,
                Unit::Usd => calls.usd,
                Unit::Seconds => calls.seconds,
            },
            calls,
            open_meter: false,
            notices: Vec::new(),
            needs_unattended: false,
            models: config.models.iter().map(|(name, model)| (name.clone(), model.name.clone())).collect(),
        }
        .completed()
    }

    /// With all that follows from the rest, which an earlier release did not store.
    fn completed(mut self) -> Self {
        if self.picks.iter().next().is_none() {
            let (finalist, reason, gate) = (self.search.finalist.clone(), self.reason.clone(), self.gate.clone());
            self.picks.set(self.objective.first(), Pick { finalist, verdict: self.verdict, reason, gate });
        }
        let baseline = self.candidate(&self.search.baseline).map(|baseline| baseline.spec.clone());
        let mut taken = BTreeSet::new();
        for candidate in self.search.candidates.iter_mut().filter(|candidate| candidate.name.is_empty()) {
            let baseline = baseline.as_ref().unwrap_or(&candidate.spec);
            candidate.name = Candidate::unique_name(baseline, &candidate.spec, &mut taken);
        }
        let placed = self.search.candidates.iter().enumerate().filter(|(_, it)| it.fate != Fate::NeverFired);
        for place in frontier(placed.filter_map(|(place, it)| Some((place, self.position(it)?))).collect()) {
            self.search.candidates[place].on_frontier = true;
        }
        self
    }

    /// A spec's cost and quality as they can be compared with another's: estimated, or measured on all search tasks.
    pub(crate) fn position(&self, candidate: &Candidate) -> Option<(f64, f64)> {
        let measured = candidate.cost.zip(candidate.quality).filter(|_| candidate.tasks == self.split.search.len());
        candidate.estimate.map(|estimate| (estimate.cost, estimate.quality)).or(measured)
    }

    /// The number in the phases of the held-out trials, if there were any: that of the first pick's query.
    pub(crate) fn first_query(&self) -> Option<u32> {
        (0..).zip(self.picks.iter()).find_map(|(place, (_, pick))| Some(pick.gate.as_ref()?.query - place))
    }

    /// The first pick that has a winner, with that spec's id; or else the first pick, with the baseline's.
    pub(crate) fn to_use(&self) -> (Objective, &str) {
        let won = self.picks.iter().find_map(|(objective, pick)| Some((objective, pick.winner()?)));
        won.unwrap_or((self.objective.first(), &self.search.baseline))
    }

    /// The tests of the picks that had a finalist.
    pub(crate) fn tests(&self) -> impl Iterator<Item = &Tested> {
        self.picks.iter().filter_map(|(_, pick)| pick.gate.as_ref())
    }

    /// Every spec that the search measured: the finalists, and then the others from the best down.
    pub fn candidates(&self) -> &[Candidate] {
        &self.search.candidates
    }

    /// The id of the project's own spec.
    pub fn baseline(&self) -> &str {
        &self.search.baseline
    }

    /// The id of the spec that met the held-out tasks, if a challenger beat the baseline in the search.
    pub fn finalist(&self) -> Option<&str> {
        self.search.finalist.as_deref()
    }

    /// The finalist against the baseline on the held-out tasks.
    pub fn held_out(&self) -> Option<&Comparison> {
        self.gate.as_ref().map(|tested| &tested.comparison)
    }

    /// The spec with this id.
    pub fn candidate(&self, id: &str) -> Option<&Candidate> {
        self.search.candidates.iter().find(|candidate| candidate.id == id)
    }

    /// Whether running it again can call no model.
    pub(super) fn is_final(&self) -> bool {
        if self.first_query().is_some() {
            self.tests().all(|tested| tested.lost == 0 && !tested.cut_short)
        } else {
            !self.search.cut_short
        }
    }
}

/// The places of the points, each a cost and a quality, that nothing matches at a lower cost or beats at the same.
fn frontier(mut points: Vec<(usize, (f64, f64))>) -> Vec<usize> {
    points.sort_by(|(_, a), (_, b)| a.0.total_cmp(&b.0).then(b.1.total_cmp(&a.1)));
    let mut best = f64::NEG_INFINITY;
    points.retain(|&(_, (_, quality))| {
        let better = quality > best;
        best = best.max(quality);
        better
    });
    points.into_iter().map(|(place, _)| place).collect()
}

fn no_challenger(search: &Searched, objective: Objective) -> String {
    let baseline = search.candidates.iter().find(|candidate| candidate.id == search.baseline);
    let why = if baseline.is_some_and(|baseline| baseline.quality.is_none()) {
        "No trial of the baseline was graded, so nothing could be compared; `harnest tasks check` shows why"
    } else if objective == Objective::Phi && baseline.is_some_and(|baseline| baseline.phi.is_none()) {
        "The baseline cost nothing, so Φ is undefined; count cost in seconds, or set search.per_trial"
    } else if search.cut_short {
        "The budget ended the search before a challenger beat the baseline; raise it and run again to go on"
    } else if search.candidates.len() == 1 {
        "The moves proposed no challenger"
    } else if objective == Objective::Phi {
        "No challenger beat the baseline's Φ at its quality on the search tasks"
    } else {
        "No challenger beat the baseline's quality at an allowed cost on the search tasks"
    };
    let are_asked = search.finalists().iter().any(Option::is_some);
    format!("{why}.{}", if are_asked { "" } else { " The held-out tasks were not asked." })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_frontier_holds_only_what_nothing_beats() {
        let points = [(3.0, 0.5), (1.0, 0.2), (2.0, 0.5), (1.0, 0.3), (9.0, 0.9), (4.0, 0.4)];
        assert_eq!(super::frontier(points.into_iter().enumerate().collect()), [3, 2, 4]);
    }
}
