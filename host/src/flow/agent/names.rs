//! Which model of the config answers each name that an agent asks for.

use globset::{Glob, GlobMatcher};
use harnest_base::text::{clip, printable};
use serde::Deserialize;
use std::collections::BTreeMap;

/// From globs of names to models, of which the first that the config defines is used.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, Vec<String>>")]
pub struct ModelMap(Vec<(GlobMatcher, Vec<String>)>);

impl TryFrom<BTreeMap<String, Vec<String>>> for ModelMap {
    type Error = globset::Error;

    /// Of two globs that fit a name, the longer says more, and wins.
    fn try_from(map: BTreeMap<String, Vec<String>>) -> Result<Self, Self::Error> {
        let mut pairs = Vec::from_iter(map);
        pairs.sort_by_key(|(glob, _)| std::cmp::Reverse(glob.len()));
        let compile = |(glob, models): (String, _)| Ok((Glob::new(&glob)?.compile_matcher(), models));
        pairs.into_iter().map(compile).collect::<Result<_, _>>().map(Self)
    }
}

impl ModelMap {
    pub fn find(&self, name: &str, defined: &[String]) -> Option<&str> {
        let fitting = self.0.iter().filter(|(glob, _)| glob.is_match(name)).flat_map(|(_, models)| models);
        fitting.map(String::as_str).find(|model| defined.iter().any(|known| known == model))
    }
}

/// The names that the node's own model answered, with the number of calls to each.
#[derive(Default)]
pub struct Unmapped(BTreeMap<String, u32>);

impl Unmapped {
    pub fn count(&mut self, name: &str) {
        *self.0.entry(printable(&clip(name, 100))).or_default() += 1;
    }

    /// What the user must know, since a side model's calls at the main model's price inflate the bill.
    /// `alias` is the node's model, and `name` what its provider calls it.
    pub fn notices(&self, alias: &str, name: &str) -> Vec<String> {
        let main = self.0.iter().max_by_key(|(asked, calls)| (*asked == name, **calls)).map(|(asked, _)| asked);
        let notice = |other| {
            format!(
                "The agent also asked for the model `{other}`, and [models.{alias}] answered at its own price. To \
                 send those calls elsewhere, add a model to the config, and map it under `models` on the agent's node."
            )
        };
        self.0.keys().filter(|asked| Some(*asked) != main).map(notice).collect()
    }
}
