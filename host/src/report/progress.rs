//! A study's progress in words, for the terminal and for the pages of a study under way.

use super::table::Table;
use super::words::figure;
use crate::progress::{InFlight, Leader, Progress};
use harnest_base::text::{beginning, printable};

/// Of a spec's name before a task's.
const NAME_WIDTH: usize = 40;
const FLIGHTS_SHOWN: usize = 3;

/// Such as `45 s`, `12 min` or `3.5 h`.
pub fn duration(seconds: f64) -> String {
    match seconds {
        ..90.0 => format!("{seconds:.0} s"),
        ..5400.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

/// With commas between the thousands.
fn whole(number: u64) -> String {
    let digits = number.to_string();
    Vec::from_iter(digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy)).join(",")
}

impl Progress {
    pub(super) fn leaders_table(&self) -> Option<Table> {
        let baseline = self.leaders.last()?;
        let row = |Leader { role, name, trials, quality, cost }: &Leader| {
            let times = quality / cost / (baseline.quality / baseline.cost);
            let times = if times.is_finite() { format!("{times:.2}×") } else { "-".into() };
            let name = if role == name { String::new() } else { name.clone() };
            [role.clone(), trials.to_string(), format!("{quality:.3}"), figure(Some(*cost)), times, name]
        };
        // The name comes last, so that a narrow terminal cuts no figure.
        let header = ["leader", "trials", "quality", &self.unit.to_string(), "Φ", "spec"];
        Some(Table::new(header, self.leaders.iter().map(row)))
    }

    /// The largest share of a limit that is spent, from 0 to 1.
    pub(super) fn share_spent(&self) -> Option<f64> {
        let of_tokens = self.budget_tokens.map(|limit| self.tokens as f64 / limit as f64);
        let shares = self.budget_usd.map(|limit| self.usd / limit).into_iter().chain(of_tokens);
        shares.reduce(f64::max).map(|share| share.clamp(0.0, 1.0))
    }

    pub(super) fn spent(&self) -> String {
        let of = |limit: Option<String>| limit.map_or(String::new(), |limit| format!(" of {limit}"));
        let usd = format!("${:.2}{}", self.usd, of(self.budget_usd.map(|usd| format!("${usd:.2}"))));
        let tokens = format!("{}{} tokens", whole(self.tokens), of(self.budget_tokens.map(whole)));
        let spent = if self.usd > 0.0 || self.budget_usd.is_some() { format!("{usd}, and {tokens}") } else { tokens };
        match self.share_spent() {
            Some(share) => format!("{spent} ({:.0}% of the budget)", 100.0 * share),
            None => format!("{spent}, with no budget set"),
        }
    }

    pub(super) fn flights(&self) -> impl Iterator<Item = String> {
        self.in_flight.iter().map(|InFlight { spec, task, seconds }| {
            let task = task.as_deref().unwrap_or("a held-out task");
            format!("{}: {} on {task}", duration(*seconds), beginning(spec, NAME_WIDTH))
        })
    }

    pub(super) fn faults(&self) -> String {
        match (self.missing, self.errors) {
            (0, 0) => "none".into(),
            (missing, errors) => format!("{missing} trials lost to the set-up or the provider, {errors} with an error"),
        }
    }

    pub(super) fn time(&self) -> String {
        let left = self.seconds_left.map(|seconds| format!(", at most about {} left", duration(seconds)));
        format!("{} so far{}", duration(self.seconds), left.unwrap_or_default())
    }
}

impl std::fmt::Display for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut lines = Vec::from_iter(self.leaders_table().map(|table| table.text()));
        let mut add = |label: &str, text: String| lines.push(format!(" {label:<10} {}", text.replace('\n', " ")));
        add("Spent", self.spent());
        add("Trials", format!("{} in flight, {} ended", self.in_flight.len(), self.ended));
        self.flights().take(FLIGHTS_SHOWN).for_each(|flight| add("", flight));
        add("Faults", self.faults());
        self.last_fault.iter().for_each(|fault| add("", format!("the last, on {fault}")));
        add("Time", self.time());
        f.write_str(&printable(&lines.join("\n")))
    }
}
