//! Divides the tasks into those that the search sees and those that only the gate does.

use super::budget::Spend;
use super::inputs::Search;
use super::ledger::{Asked, Ledger, SplitNames, split_name};
use super::lost_ledger::Lost;
use crate::events::Phase;
use crate::study::{Config, TrialRequest};
use crate::task::Task;
use crate::trial::{ReadySpec, Status};
use harnest_base::error::{Error, Result};
use harnest_base::files;
use harnest_base::text::{seed_of, some_of, suggest};
use harnest_stats::MIN_FAMILIES;
use petgraph::unionfind::UnionFind;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

/// Fewer leave a search nothing to compare on.
const MIN_SEARCH_FAMILIES: usize = 2;
/// Held-out tasks on which the baseline is priced, where the search's own say nothing of their cost.
const PRICED_TASKS: usize = 3;

/// A project's tasks, before they are split.
pub struct Tasks {
    /// Each name stands once.
    pub all: Vec<Arc<Task>>,
    /// The names of those that `search.tasks` holds.
    pub for_search: Option<BTreeSet<String>>,
}

pub struct Split {
    pub(super) search: SearchTasks,
    pub(super) held_out: HeldOut,
    /// What the ledger keeps it under. A split that the user listed needs no keeping.
    name: Option<String>,
    /// As it was read, with what it had lost put back.
    ledger: Ledger,
    lost: Lost,
    /// What a reader must know of how it was made.
    notices: Vec<String>,
}

/// In the order that rounds draw them: one of each family before a second of any.
pub struct SearchTasks(Vec<Arc<Task>>);

/// Tasks that only a chosen finalist can unlock, so that nothing of theirs can reach a move or the ranking.
pub(super) struct HeldOut(Vec<Arc<Task>>);

/// A spec that may meet the held-out tasks. It exists only once the search is over.
pub(super) struct Finalist(pub Arc<ReadySpec>);

impl SearchTasks {
    /// Those of `tasks` that a study with this seed and split searched on.
    pub fn of(tasks: &[Arc<Task>], seed: u64, split: &SplitNames) -> Self {
        let families = families(tasks, seed);
        let is_searched = |family: &&Family| family.iter().any(|task| split.search.contains(&task.name));
        Self(across(&Vec::from_iter(families.iter().filter(is_searched))))
    }

    pub fn tasks(&self) -> &[Arc<Task>] {
        &self.0
    }
}

impl HeldOut {
    pub fn unlock(&self, _: &Finalist) -> &[Arc<Task>] {
        &self.0
    }

    /// The family of each task.
    pub fn families(&self) -> Vec<String> {
        self.0.iter().map(|task| task.family.clone()).collect()
    }

    /// What a trial of the baseline spends here. Nothing else of these trials is told, and no gate uses them.
    pub async fn price(&self, search: &Search<'_>) -> Result<Option<Spend>> {
        let requests =
            self.0.iter().take(PRICED_TASKS).map(|task| TrialRequest::new(&search.baseline, task, Phase::Run, 1));
        let mut trials = search.study.run("pricing the gate", requests.collect()).await?;
        trials.retain(|trial| trial.status != Status::Missing);
        Ok((!trials.is_empty()).then(|| Spend::mean(trials.iter().map(|trial| trial.cost))))
    }
}

type Family = Vec<Arc<Task>>;

impl Split {
    /// `out` is the study's folder, if the user names it.
    pub async fn new(config: &Config, Tasks { all: tasks, for_search }: &Tasks, out: Option<&Path>) -> Result<Self> {
        let mut ledger = Ledger::read(config)?;
        let lost = Lost::find(config, &ledger, tasks, out).await;
        lost.restore(&mut ledger);
        let (mut families, mut notices) = (families(tasks, config.seed), Vec::from_iter(lost.notice()));
        let share = ledger.share(config);
        let name = share.map(|share| split_name(config, share));
        let held = match (share.zip(name.as_ref()), &config.holdout.tasks) {
            (Some((share, name)), _) => assigned(&families, share, &ledger.split(name), &ledger),
            (None, Some(file)) => listed(file, &families)?,
            (None, None) => apart(&mut families, for_search.as_ref().unwrap_or(&BTreeSet::new()), &mut notices),
        };
        let side = |wanted: bool| {
            families
                .iter()
                .zip(&held)
                .filter(|(_, held)| **held == wanted)
                .map(|(family, _)| family)
                .collect::<Vec<_>>()
        };
        let (search, held_out) = (side(false), side(true));
        if held_out.len() < MIN_FAMILIES || search.len() < MIN_SEARCH_FAMILIES {
            return Err(config.problem(format!(
                "too few tasks to split: {} tasks in {} families leave {} families to search on and {} held out, but the search \
                 needs {MIN_SEARCH_FAMILIES} and the gate {MIN_FAMILIES}; add tasks, or change the split. Tasks with the same \
                 instruction, environment and tests are one family",
                tasks.len(),
                families.len(),
                search.len(),
                held_out.len()
            )));
        }
        Ok(Self {
            search: SearchTasks(across(&search)),
            held_out: HeldOut(across(&held_out)),
            name,
            ledger,
            lost,
            notices,
        })
    }

    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// The number that a new question to the held-out tasks would have.
    pub(super) fn next_query(&self) -> u32 {
        self.ledger.next_query(&Asked::of(&self.held_out.0))
    }

    pub fn names(&self) -> SplitNames {
        let names = |tasks: &[Arc<Task>]| tasks.iter().map(|task| task.name.clone()).collect();
        SplitNames { search: names(&self.search.0), holdout: names(&self.held_out.0) }
    }

    pub fn held_out_families(&self) -> usize {
        self.held_out.0.iter().map(|task| &task.family).collect::<BTreeSet<_>>().len()
    }

    /// The most trials that each side of the gate runs.
    pub(super) fn gate_trials(&self, config: &Config) -> usize {
        self.held_out.0.len() * config.holdout.passes() as usize
    }

    /// Writes the split to the project's ledger, before the first search trial.
    pub(super) fn remember(&self, config: &Config) -> Result<()> {
        Ledger::update(config, |ledger| {
            self.lost.restore(ledger);
            ledger.add_split(self.name.clone(), &self.names(), &self.search.0);
        })
    }
}

/// Tasks by family, in an order drawn from the seed. Tasks with identical content are one family.
fn families(tasks: &[Arc<Task>], seed: u64) -> Vec<Family> {
    let mut related = UnionFind::new(tasks.len());
    let (mut by_family, mut by_content) = (BTreeMap::new(), BTreeMap::new());
    for (index, task) in tasks.iter().enumerate() {
        related.union(index, *by_family.entry(&task.family).or_insert(index));
        related.union(index, *by_content.entry(&task.content).or_insert(index));
    }
    let mut names = BTreeMap::new();
    let mut families: BTreeMap<(u64, &str), Family> = BTreeMap::new();
    for (index, task) in tasks.iter().enumerate() {
        let family: &str = names.entry(related.find(index)).or_insert(task.family.as_str());
        let task = if family == task.family {
            task.clone()
        } else {
            Arc::new(Task { family: family.into(), ..Task::clone(task) })
        };
        families.entry((seed_of(&(seed, "split", family)), family)).or_default().push(task);
    }
    families.into_values().collect()
}

/// Whether each family is held out. Known tasks keep their side, under a new name too, and new families fill the side that is short.
fn assigned(families: &[Family], share: f64, known: &SplitNames, ledger: &Ledger) -> Vec<bool> {
    let side_of = |family: &Family| {
        let among = |names: &BTreeSet<String>| family.iter().any(|task| names.contains(&task.name));
        let by_content = || family.iter().filter_map(|task| ledger.side_of(&task.content)).min();
        let by_name = if among(&known.search) { Some(false) } else { among(&known.holdout).then_some(true) };
        // Another seed or share asks for a new split.
        by_name.or_else(|| by_content().filter(|_| !known.holdout.is_empty()))
    };
    let sides: Vec<Option<bool>> = families.iter().map(side_of).collect();
    let wanted = (families.len() as f64 * share).round() as usize;
    let mut short = wanted.saturating_sub(sides.iter().filter(|side| **side == Some(true)).count());
    let mut assign = || {
        let held = short > 0;
        short = short.saturating_sub(1);
        held
    };
    sides.into_iter().map(|side| side.unwrap_or_else(&mut assign)).collect()
}

/// Whether each family is held out, where all are but those of `search.tasks`. The other tasks of such a family are no
/// longer unseen, and may be dear, so they are taken out.
fn apart(families: &mut [Family], for_search: &BTreeSet<String>, notices: &mut Vec<String>) -> Vec<bool> {
    let mut related = Vec::new();
    let is_held = |family: &mut Family| {
        let is_searched = family.iter().any(|task| for_search.contains(&task.name));
        let others = family.extract_if(.., |task| is_searched && !for_search.contains(&task.name));
        related.extend(others.map(|task| task.name.clone()));
        !is_searched
    };
    let held = families.iter_mut().map(is_held).collect();
    if !related.is_empty() {
        let names = some_of(&related, 5);
        notices.push(format!("Not held out, since a task of search.tasks has their family or content: {names}."));
    }
    held
}

/// Whether each family is held out, by the user's own list.
fn listed(file: &Path, families: &[Family]) -> Result<Vec<bool>> {
    let text = files::read_text(file, 16 * files::MAX_DOCUMENT_BYTES)?;
    let known: BTreeSet<&str> = families.iter().flatten().map(|task| task.name.as_str()).collect();
    let mut names = BTreeSet::new();
    for (line, name) in (1..).zip(text.lines().map(|line| line.trim().trim_end_matches('/'))) {
        if known.contains(name) {
            names.insert(name);
        } else if !name.is_empty() && !name.starts_with('#') {
            return Err(Error::in_file(
                file,
                format!("line {line}: there is no task `{name}`{}", suggest(name, known)),
            ));
        }
    }
    let side = |family: &Family| {
        let first = |held: bool| family.iter().find(|task| names.contains(task.name.as_str()) == held);
        match (first(true), first(false)) {
            (Some(held), Some(other)) => Err(Error::in_file(
                file,
                format!(
                    "`{}` is held out but `{}`, of the same family, is not; list both or neither",
                    held.name, other.name
                ),
            )),
            (held, _) => Ok(held.is_some()),
        }
    };
    families.iter().map(side).collect()
}

fn across(families: &[&Family]) -> Vec<Arc<Task>> {
    let mut tasks: Vec<_> = families.iter().flat_map(|family| family.iter().enumerate()).collect();
    tasks.sort_by_key(|(turn, _)| *turn);
    tasks.into_iter().map(|(_, task)| task.clone()).collect()
}
