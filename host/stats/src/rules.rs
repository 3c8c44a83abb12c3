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
    /// More quality per cost, with quality kept within the margin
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
    /// How far a candidate's quality may fall below the baseline's.
    pub margin: f64,
    /// The cap on the mean cost of a trial. Only `quality` uses it.
    pub max_cost: Option<f64>,
}

impl Default for Rules {
    fn default() -> Self {
        Self { objective: Objective::Phi, margin: 0.10, max_cost: None }
    }
}

impl Rules {
    /// The least quality that a candidate may have under `phi`.
    pub(super) fn floor(&self, baseline: f64) -> f64 {
        (baseline - self.margin).max(KEPT_SHARE * baseline)
    }

    /// The cost cap, if one is in force.
    pub(super) fn cap(&self) -> Option<f64> {
        self.max_cost.filter(|_| self.objective == Objective::Quality)
    }
}
