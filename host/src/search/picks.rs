//! A study's answers: for each objective, a finalist and its verdict. Their JSON is stored, so fields are only ever added.

use super::outcome::Counts;
use harnest_stats::{Comparison, Objective, Verdict};
use serde::{Deserialize, Serialize};

/// A control that spent less than this share of the finalist's total is no match for it.
const MATCHED: f64 = 0.9;

/// A finalist's test on the held-out tasks.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tested {
    #[serde(flatten)]
    pub comparison: Comparison,
    /// How often these held-out tasks have been asked, this time included.
    pub query: u32,
    /// How often each side ran each task. An earlier gate, which had no stages, stored none.
    #[serde(default)]
    pub passes: Option<u32>,
    /// Held-out tasks that an earlier study of the project searched on.
    pub once_searched: Vec<String>,
    /// Trials lost to faults outside the harness, which a resume runs again.
    pub lost: usize,
    /// The budget ended its passes or its control early.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut_short: bool,
    /// The trials of the baseline, the finalist and the control.
    #[serde(default)]
    pub trials: [Counts; 3],
    /// The finalist against the baseline started over, blind, at the finalist's cost. There, "baseline" is the control.
    pub control: Option<Comparison>,
    /// The id of the spec that the control ran: the baseline's, or that of the baseline with a check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub control_spec: Option<String>,
}

impl Tested {
    pub(super) fn new(
        comparison: Comparison,
        query: u32,
        passes: u32,
        sides: [Counts; 2],
        once_searched: Vec<String>,
    ) -> Self {
        let (trials, lost) = ([sides[0], sides[1], Counts::default()], sides[0].missing + sides[1].missing);
        Self {
            comparison,
            query,
            passes: Some(passes),
            once_searched,
            lost,
            cut_short: false,
            trials,
            control: None,
            control_spec: None,
        }
    }

    pub(super) fn add_control(&mut self, comparison: Comparison, spec: String, trials: Counts) {
        (self.control, self.control_spec, self.trials[2]) = (Some(comparison), Some(spec), trials);
        self.lost += trials.missing;
    }

    fn control_sentence(&self) -> Option<String> {
        let control = self.control.as_ref()?;
        let (own, finalist) = control.baseline.zip(control.candidate)?;
        let (quality, share) = (own.quality, own.cost / finalist.cost);
        if share < MATCHED {
            let why = if self.cut_short { "the budget ran out" } else { "no failed check was left to start over on" };
            return Some(format!(
                "The control could not match the finalist's cost, since {why}. At {:.0}% of that cost it reaches {quality:.3}.",
                100.0 * share
            ));
        }
        let spend = if share > 1.0 / MATCHED { ", and costs more even with no restart" } else { " at the same cost" };
        let finding = match control.verdict {
            Verdict::Accepted => "The finalist beats the control",
            Verdict::Invalid => "Too many trials are missing to judge the control",
            _ if quality >= finalist.quality => "The control did as well",
            _ => "The control did as well, within chance",
        };
        Some(format!("{finding}: the baseline, started over with no feedback, reaches {quality:.3}{spend}."))
    }
}

/// One answer of a study.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pick {
    /// The id of the spec that met the held-out tasks, if a challenger beat the baseline in the search.
    pub finalist: Option<String>,
    /// Whether it holds on them.
    pub verdict: Verdict,
    /// Why, in words.
    pub reason: String,
    pub(crate) gate: Option<Tested>,
}

impl Pick {
    pub(super) fn tested(finalist: Option<String>, tested: Tested) -> Self {
        let Comparison { verdict, reason, .. } = &tested.comparison;
        let reason = Vec::from_iter([reason.clone()].into_iter().chain(tested.control_sentence())).join(" ");
        Self { finalist, verdict: *verdict, reason, gate: Some(tested) }
    }

    /// The finalist's id, if the gate accepted it.
    pub fn winner(&self) -> Option<&str> {
        self.finalist.as_deref().filter(|_| self.verdict == Verdict::Accepted)
    }

    /// The finalist against the baseline on the held-out tasks.
    pub fn held_out(&self) -> Option<&Comparison> {
        self.gate.as_ref().map(|tested| &tested.comparison)
    }
}

/// A study's answers. Each is None if the study did not look for it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Picks {
    /// The best Φ at the baseline's quality.
    pub value: Option<Pick>,
    /// The best quality within the cap on cost.
    pub quality: Option<Pick>,
}

impl Picks {
    /// Those that there are, each with its objective, in the order of their queries.
    pub fn iter(&self) -> impl Iterator<Item = (Objective, &Pick)> {
        let both = [(Objective::Phi, &self.value), (Objective::Quality, &self.quality)];
        both.into_iter().filter_map(|(objective, pick)| Some((objective, pick.as_ref()?)))
    }

    pub(super) fn set(&mut self, objective: Objective, pick: Pick) {
        *(if objective == Objective::Phi { &mut self.value } else { &mut self.quality }) = Some(pick);
    }
}

/// What the pick with this objective is called.
pub fn pick_name(objective: Objective) -> &'static str {
    if objective == Objective::Phi { "value" } else { "quality" }
}
