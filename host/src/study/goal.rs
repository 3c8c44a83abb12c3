//! What a study looks for: one pick, or two.

use harnest_stats::Objective;
use serde::{Deserialize, Serialize};

/// The config's `objective`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Goal {
    /// The best Φ at the baseline's quality: the `value` pick.
    #[default]
    Phi,
    /// The best quality: the `quality` pick.
    Quality,
    /// Both picks, tested against the same trials of the baseline.
    Both,
}

impl Goal {
    /// The objective of each pick, in the order of their queries.
    pub fn objectives(self) -> &'static [Objective] {
        match self {
            Self::Phi => &[Objective::Phi],
            Self::Quality => &[Objective::Quality],
            Self::Both => &[Objective::Phi, Objective::Quality],
        }
    }

    /// The objective of the pick that `best.toml` holds.
    pub fn first(self) -> Objective {
        self.objectives()[0]
    }
}

impl std::fmt::Display for Goal {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}
