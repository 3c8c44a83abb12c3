//! What "better" means in a study.

use serde::{Deserialize, Serialize};

/// The share of the baseline's quality that a candidate must keep. A margin alone would let it
/// lose most of what a weak baseline has.
pub(super) const KEPT_SHARE: f64 = 0.7;

/// What a study tries to raise.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Objective {
    /// More quality per cost, at the baseline's quality
    #[default]
    Phi,
    /// More quality
    Quality,
}

impl std::fmt::Display for Objective {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// What a candidate must do to count as better than the baseline.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    /// What it must raise.
    pub objective: Objective,
    /// The loss of quality that the trials must rule out.
    pub margin: f64,
    /// The most quality that the trials may show it to lose.
    pub max_loss: f64,
    /// The cap on the mean cost of a trial. Only `quality` uses it.
    pub max_cost: Option<f64>,
    /// Where there is no `max_cost`, that cap as a multiple of the baseline's mean cost.
    pub max_cost_ratio: Option<f64>,
}

impl Default for Rules {
    fn default() -> Self {
        Self { objective: Objective::Phi, margin: 0.10, max_loss: 0.03, max_cost: None, max_cost_ratio: None }
    }
}

impl Rules {
    /// The most quality that a candidate may lose under `phi`, from a baseline with this much.
    pub(super) fn allowed_loss(&self, baseline: f64) -> f64 {
        self.max_loss.min(self.margin).min((1.0 - KEPT_SHARE) * baseline)
    }

    /// The cost cap beside a baseline of this mean cost, if one is in force.
    pub(super) fn cap(&self, baseline: f64) -> Option<f64> {
        let relative = self.max_cost_ratio.map(|ratio| ratio * baseline);
        self.max_cost.or(relative).filter(|_| self.objective == Objective::Quality)
    }
}
