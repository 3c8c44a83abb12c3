//! `harnest.toml`: its keys, their defaults, and the rules between them.

use super::goal::Goal;
use super::replay::Replay;
use crate::plugin::{PluginConfig, resolve_path};
use crate::review::ReviewConfig;
use crate::spec::Settings;
use crate::task::{Access, Selection};
use harnest_base::error::{Error, Result};
use harnest_base::files;
use harnest_gateway::{Budget, ModelConfig};
use harnest_sandbox::Placement;
use harnest_stats::{MOST_PASSES, Objective, Rules, Unit};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

pub const CONFIG_FILE: &str = "harnest.toml";
/// The search's work on its model grows with the cube of the specs that it measures.
pub const MAX_MEASURED: usize = 1_000;
/// Under `both`, the most that the `quality` pick may cost, as a multiple of the baseline's, unless `max_cost` says.
const MAX_COST_RATIO: f64 = 3.0;
const TRIALS_A_TASK: usize = 25;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The file that this came from, or would have.
    #[serde(skip)]
    pub file: PathBuf,
    /// Set by `harnest replay`.
    #[serde(skip)]
    pub replay: Option<Replay>,
    /// For a bundle, which may be a stranger's: the folder that its tasks must not lead out of.
    #[serde(skip)]
    pub fence: Option<PathBuf>,
    pub harness: Option<PathBuf>,
    pub tasks: Option<PathBuf>,
    /// Which of those tasks to use.
    pub select: Selection,
    /// The host's variables that a task may have.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pass_env: Vec<String>,
    /// The tasks whose compose files may reach outside their folders, or have the host's privileges.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trusted_tasks: Vec<String>,
    /// Which of a verifier's rewards is the score, unless its task says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reward_key: Option<String>,
    pub seed: u64,
    /// A recording of earlier model calls.
    pub reuse: Option<PathBuf>,
    pub models: BTreeMap<String, ModelConfig>,
    pub search: SearchConfig,
    pub budget: BudgetConfig,
    pub holdout: HoldoutConfig,
    pub plugins: PluginConfig,
    pub review: ReviewConfig,
    /// Set by flags.
    #[serde(skip)]
    pub placement: Placement,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SearchConfig {
    pub objective: Goal,
    /// Tasks to search on, so that all of the config's own are held out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tasks: Option<PathBuf>,
    pub cost: Option<Unit>,
    /// A fixed cost of each trial, in the unit.
    pub per_trial: f64,
    /// The most that the `quality` pick's mean trial may cost.
    pub max_cost: Option<f64>,
    /// With none, every built-in move and every loaded one.
    pub moves: Option<Vec<String>>,
    /// Settings of moves and extractors, by plugin name.
    pub with: BTreeMap<String, Settings>,
    pub candidates: Vec<PathBuf>,
    /// The most edits from the baseline.
    pub generations: u32,
    /// Challengers in each round, beside the baseline and the leaders.
    pub width: usize,
    /// How many of the best specs each round expands.
    pub parents: usize,
    /// Only in the stored config of a study that began with an earlier search. A user's own is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strategy: Option<String>,
    /// The most trials on search tasks.
    pub trials: Option<usize>,
    /// Whether the edits that failures and signals call for are tried first.
    pub evidence: bool,
    /// How many failures of a leading spec the panel diagnoses.
    pub diagnoses: usize,
}

impl SearchConfig {
    pub fn most_trials(&self, search_tasks: usize) -> usize {
        self.trials.unwrap_or((TRIALS_A_TASK + self.candidates.len()) * search_tasks)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BudgetConfig {
    pub usd: Option<f64>,
    pub tokens: Option<u64>,
    pub trial_usd: Option<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HoldoutConfig {
    pub share: Option<f64>,
    /// A file of task names, one on each line.
    pub tasks: Option<PathBuf>,
    /// The most passes of the gate.
    pub repeats: Option<u32>,
    pub margin: f64,
    pub max_loss: f64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            file: CONFIG_FILE.into(),
            replay: None,
            fence: None,
            harness: None,
            tasks: None,
            select: Selection::default(),
            pass_env: Vec::new(),
            trusted_tasks: Vec::new(),
            reward_key: None,
            seed: 1,
            reuse: None,
            models: BTreeMap::new(),
            search: SearchConfig::default(),
            budget: BudgetConfig::default(),
            holdout: HoldoutConfig::default(),
            plugins: PluginConfig::default(),
            review: ReviewConfig::default(),
            placement: Placement::default(),
        }
    }
}

impl Default for SearchConfig {
    fn default() -> Self {
        Self {
            objective: Goal::default(),
            tasks: None,
            cost: None,
            per_trial: 0.0,
            max_cost: None,
            moves: None,
            with: BTreeMap::new(),
            candidates: Vec::new(),
            generations: 3,
            width: 12,
            parents: 2,
            strategy: None,
            trials: None,
            evidence: true,
            diagnoses: 3,
        }
    }
}

impl Default for HoldoutConfig {
    fn default() -> Self {
        let Rules { margin, max_loss, .. } = Rules::default();
        Self { share: None, tasks: None, repeats: None, margin, max_loss }
    }
}

impl HoldoutConfig {
    pub fn passes(&self) -> u32 {
        self.repeats.unwrap_or(MOST_PASSES)
    }
}

impl Config {
    /// Reads the file, and makes its paths relative to where we run.
    pub fn read(file: &Path) -> Result<Self> {
        Self::parse(file, &files::read_text(file, files::MAX_DOCUMENT_BYTES)?)
    }

    /// As [`Self::read`], for the text that `file` would hold.
    pub fn parse(file: &Path, text: &str) -> Result<Self> {
        let mut config = Self { file: file.into(), ..files::parse_toml(file, text)? };
        let base = file.parent().unwrap_or(Path::new(""));
        let paths = [
            &mut config.harness,
            &mut config.tasks,
            &mut config.reuse,
            &mut config.holdout.tasks,
            &mut config.search.tasks,
        ];
        for path in paths.into_iter().flatten().chain(&mut config.search.candidates) {
            if !crate::task::is_remote(path) || base.join(&*path).exists() {
                *path = base.join(&*path);
            }
        }
        for uses in config.search.moves.iter_mut().flatten().chain(&mut config.plugins.load) {
            resolve_path(uses, base);
        }
        Ok(config)
    }

    /// From `named`, or else from `usual` if that file exists, or else the defaults.
    pub fn find(named: Option<&Path>, usual: impl AsRef<Path>) -> Result<Self> {
        named.or(Some(usual.as_ref()).filter(|file| file.exists())).map_or_else(|| Ok(Self::default()), Self::read)
    }

    /// As it may be stored and shared: some servers take their key in the URL's query.
    pub fn without_secrets(mut self) -> Self {
        for url in self.models.values_mut().filter_map(|model| model.base_url.as_mut()) {
            url.truncate(url.find('?').unwrap_or(url.len()));
        }
        self.tasks = self.tasks.as_deref().map(crate::task::without_password);
        self.search.tasks = self.search.tasks.as_deref().map(crate::task::without_password);
        self
    }

    pub fn access(&self) -> Access {
        Access {
            pass_env: self.pass_env.clone(),
            trusted: self.trusted_tasks.clone(),
            fence: self.fence.clone(),
            only_reads: self.replay == Some(Replay::Stored),
            only_lists: false,
        }
    }

    /// The project's folder.
    pub fn dir(&self) -> &Path {
        self.file.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    pub fn problem(&self, problem: impl std::fmt::Display) -> Error {
        Error::in_file(&self.file, problem)
    }

    /// Applies `--model` and `--base-url` to the default model, which is the embedded one where none is set.
    pub fn set_default_model(&mut self, name: Option<String>, base_url: Option<String>) -> Result<()> {
        if base_url.is_some() && name.is_none() && !self.models.contains_key("default") {
            return Err(Error::Input("--base-url needs --model, the name that the server knows the model by".into()));
        }
        if self.models.is_empty() || name.is_some() || base_url.is_some() {
            let model = self.models.entry("default".into()).or_default();
            model.name = name.unwrap_or(std::mem::take(&mut model.name));
            base_url.into_iter().for_each(|url| model.move_to(url));
        }
        Ok(())
    }

    pub fn model_names(&self) -> Vec<String> {
        self.models.keys().cloned().collect()
    }

    /// Dollars where every model has a price, unless all are free or something else was asked for.
    pub fn unit(&self) -> Unit {
        let mut prices = self.models.values().filter_map(|model| model.usd_per_million.as_ref());
        let is_priced = self.models.values().all(ModelConfig::has_price)
            && (self.models.len() > 1 || prices.any(|usd| usd.input + usd.output > 0.0));
        self.search.cost.unwrap_or(if is_priced { Unit::Usd } else { Unit::Tokens })
    }

    /// For the pick with this objective.
    pub fn rules(&self, objective: Objective) -> Rules {
        let HoldoutConfig { margin, max_loss, .. } = self.holdout;
        let max_cost_ratio = (self.search.objective == Goal::Both).then_some(MAX_COST_RATIO);
        Rules { objective, margin, max_loss, max_cost: self.search.max_cost, max_cost_ratio }
    }

    pub fn total_budget(&self) -> Budget {
        Budget { usd: self.budget.usd, tokens: self.budget.tokens }
    }

    pub fn check(&self) -> Result<()> {
        for (name, model) in &self.models {
            model.validate().map_err(|problem| self.problem(format!("[models.{name}]: {problem}")))?;
        }
        // A value put here by mistake must not be repeated.
        if let Some(at) = self.pass_env.iter().position(|name| !harnest_gateway::is_variable_name(name)) {
            return Err(self
                .problem(format!("entry {} of `pass_env` must be a variable's name, such as \"JUDGE_KEY\"", at + 1)));
        }
        if let Some(Err(cause)) = self.trusted_tasks.iter().map(|name| globset::Glob::new(name)).find(Result::is_err) {
            return Err(
                self.problem(format!("`trusted_tasks`: {cause}; write a task's name, in which * stands for anything"))
            );
        }
        self.review.check(&self.models).map_err(|problem| self.problem(problem))?;
        let (search, holdout, budget) = (&self.search, &self.holdout, &self.budget);
        let positive = |value: Option<f64>| value.is_none_or(|value| value > 0.0 && value.is_finite());
        let rules = [
            (
                holdout.share.is_none_or(|share| share > 0.0 && share < 1.0),
                "holdout.share must lie between 0 and 1, such as 0.5",
            ),
            (holdout.share.is_none() || holdout.tasks.is_none(), "[holdout] sets both `share` and `tasks`; keep one"),
            ((1..=1_000).contains(&holdout.passes()), "holdout.repeats must be from 1 to 1000"),
            ((0.0..=1.0).contains(&holdout.margin), "holdout.margin must be from 0 to 1, such as 0.10"),
            ((0.0..=1.0).contains(&holdout.max_loss), "holdout.max_loss must be from 0 to 1, such as 0.03"),
            (
                search.tasks.is_none() || (holdout.share.is_none() && holdout.tasks.is_none()),
                "with search.tasks, all of `tasks` are held out; remove `share` or `tasks` under [holdout]",
            ),
            (search.candidates.len() <= MAX_MEASURED, "search.candidates may list at most 1000 specs"),
            (search.trials.is_none_or(|trials| trials >= 12), "search.trials must be at least 12"),
            (search.generations <= 1_000, "search.generations must be at most 1000"),
            ((1..=10_000).contains(&search.width), "search.width must be from 1 to 10000"),
            (search.strategy.is_none(), "there is one search now, so remove `strategy` under [search]"),
            (search.parents >= 1, "search.parents must be at least 1"),
            (search.per_trial >= 0.0 && search.per_trial.is_finite(), "search.per_trial must be 0 or more"),
            (positive(search.max_cost), "search.max_cost must be above 0"),
            (
                search.max_cost.is_none() || search.objective != Goal::Phi,
                "search.max_cost caps cost only under objective = \"quality\" or \"both\"; set one, or remove it",
            ),
            (budget.usd.is_none_or(|usd| usd >= 0.0), "budget.usd must be 0 or more"),
            (positive(budget.trial_usd), "budget.trial_usd must be above 0"),
            (positive(Some(self.plugins.limits.cpu_seconds)), "plugins.limits.cpu_seconds must be above 0"),
            (
                budget.usd.is_some() || !self.models.values().any(ModelConfig::has_price),
                "a model has a price, so spending needs a limit; add `usd = ...` under [budget]",
            ),
        ];
        rules.iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, problem)| Err(self.problem(problem)))
    }

    /// Checks that the unit means something for the models that will be called.
    pub fn check_unit(&self, used: &BTreeSet<&str>) -> Result<()> {
        let used = || self.models.iter().filter(|(name, _)| used.contains(name.as_str()));
        let distinct: BTreeSet<String> = used().map(|(_, model)| model.identity()).collect();
        const PRICE: &str = "usd_per_million = { input = ..., output = ..., cache_read = ... }";
        match (self.unit(), used().find(|(_, model)| !model.has_price())) {
            (Unit::Usd, Some((name, _))) => {
                Err(self.problem(format!("cost is counted in usd, but [models.{name}] has no price; add {PRICE}")))
            }
            (Unit::Tokens, _) if distinct.len() > 1 => Err(self.problem(format!(
                "tokens of different models are not comparable; give each model a price, {PRICE}, and leave `cost` under [search] unset or \"usd\""
            ))),
            _ => Ok(()),
        }
    }
}
