//! Cost as the host meters it, and the unit that a study counts it in.

use serde::{Deserialize, Serialize};

/// What cost is counted in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    /// The models' input and output tokens
    #[default]
    Tokens,
    /// US dollars, at the models' prices
    Usd,
    /// Model and sandbox time
    Seconds,
}

impl Unit {
    /// Every unit.
    pub const ALL: [Self; 3] = [Self::Tokens, Self::Usd, Self::Seconds];
}

impl std::fmt::Display for Unit {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// What some work cost, in every unit at once.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    /// The models' input and output tokens.
    pub tokens: u64,
    /// US dollars. Only models that have a price count, so a study refuses the unit `usd` unless all do.
    pub usd: f64,
    /// Model and sandbox time, added up over nodes.
    pub seconds: f64,
    /// The part of `seconds` spent in the sandbox.
    pub sandbox_seconds: f64,
}

impl Cost {
    /// The amount in one unit.
    pub fn in_unit(&self, unit: Unit) -> f64 {
        match unit {
            Unit::Tokens => self.tokens as f64,
            Unit::Usd => self.usd,
            Unit::Seconds => self.seconds,
        }
    }
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.tokens += other.tokens;
        self.usd += other.usd;
        self.seconds += other.seconds;
        self.sandbox_seconds += other.sandbox_seconds;
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |mut total, cost| {
            total += cost;
            total
        })
    }
}
