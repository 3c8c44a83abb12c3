//! The four answers that the gate can give.

use serde::{Deserialize, Serialize};

/// Whether a candidate is shown to be better than the baseline.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// The candidate is better, and keeps to the rules on quality and cost.
    Accepted,
    /// The candidate is shown to be worse, or to break a rule on quality or cost.
    Rejected,
    /// The trials show neither.
    Inconclusive,
    /// Too many trials of one side are missing for a comparison.
    Invalid,
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}
