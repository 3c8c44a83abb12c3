//! How grave a finding is, in whichever words a reviewer says it.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Critical,
    Major,
    Minor,
}

const CRITICAL: &str =
    "crit blocker blocking fatal severe showstopper catastrophic emergency urgent highest p0 s0 sev0 sev1";
const MAJOR: &str = "major high medium med mid moderate normal important significant serious error warning warn p1 p2";
const MINOR: &str = "minor low lowest nit nitpick trivial info informational note notice suggestion style cosmetic \
    hint optional advisory negligible none noncritical nonblocking p3 p4";

impl Severity {
    /// The gravest that `text` names, if any. Case, punctuation and two slips in the spelling of "critical" are let by.
    pub fn named_in(text: &str) -> Option<Self> {
        let text = text.to_lowercase();
        let words = Vec::from_iter(text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()));
        let of_word = |word: &str| {
            let is_in = |list: &str| list.split(' ').any(|known| known == word);
            match () {
                _ if is_in(MINOR) => Some(Self::Minor),
                _ if is_in(MAJOR) => Some(Self::Major),
                _ => (is_in(CRITICAL) || slips(word, "critical") <= 2).then_some(Self::Critical),
            }
        };
        let is_denied = |at: usize| at > 0 && matches!(words[at - 1], "no" | "non" | "not");
        let named =
            (0..words.len()).filter_map(|at| of_word(words[at]).map(|it| if is_denied(at) { Self::Minor } else { it }));
        named.min().or_else(|| of_word(&words.concat()))
    }
}

/// How many letters must be added, dropped or replaced to make `word` into `meant`.
fn slips(word: &str, meant: &str) -> usize {
    let mut row = Vec::from_iter(0..=meant.chars().count());
    for letter in word.chars() {
        let mut diagonal = row[0];
        row[0] += 1;
        for (at, wanted) in meant.chars().enumerate() {
            let least = (diagonal + usize::from(letter != wanted)).min(row[at] + 1).min(row[at + 1] + 1);
            diagonal = std::mem::replace(&mut row[at + 1], least);
        }
    }
    row[row.len() - 1]
}

impl std::fmt::Display for Severity {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}
