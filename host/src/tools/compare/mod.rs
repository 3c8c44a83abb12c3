//! The gate, on two sets of trials from files.

mod harbor_job;
mod harbor_trial;
mod names;
mod outcome;
mod plan;
mod table;

use crate::project::within;
use crate::report::Printout;
use crate::report::trials_file::FILE_NAME;
use crate::study::{DB_FILE, Db, facts};
use harbor_job::HarborJob;
use harnest_base::error::{Error, Result};
use harnest_stats::{Rules, Sample, Unit, gate};
use names::{drop_owners, quoted, tasks};
use outcome::{Both, Gaps, Outcome};
use plan::Coverage;
use std::collections::BTreeMap;
use std::path::Path;
use table::Table;

/// The baseline's path, then the candidate's.
type Paths<'a> = [&'a Path; 2];

/// How [`compare`] reads and judges its two sides. The default is that of the command.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CompareOptions {
    /// The unit of cost. With none, it is the one that the runs were made under, or else dollars, tokens or the
    /// one that both sides have.
    pub unit: Option<Unit>,
    /// Which reward counts, where the verifiers of a Harbor job wrote several. With none, the one called `reward`.
    pub reward_key: Option<String>,
    /// The objective, and the limits on a loss of quality.
    pub rules: Rules,
    /// The seed of the permutation test.
    pub seed: u64,
}

impl Default for CompareOptions {
    fn default() -> Self {
        Self { unit: None, reward_key: None, rules: Rules::default(), seed: 1 }
    }
}

enum Side {
    Table(Table),
    Harbor(HarborJob),
}

impl Side {
    fn read(path: &Path, reward_key: Option<&str>) -> Result<Self> {
        let job = if path.join(FILE_NAME).exists() { None } else { HarborJob::read(path, reward_key)? };
        job.map_or_else(|| Table::read(path).map(Self::Table), |job| Ok(Self::Harbor(job)))
    }

    fn units(&self) -> Vec<Unit> {
        match self {
            Self::Table(table) => table.units(),
            Self::Harbor(job) => job.units(),
        }
    }

    fn samples(&self, unit: Unit) -> Result<Vec<Sample>> {
        match self {
            Self::Table(table) => table.samples(unit),
            Self::Harbor(job) => job.samples(unit),
        }
    }

    /// Whether it has spent dollars, and has them for every trial that it has tokens for.
    fn is_priced(&self) -> bool {
        let costs = |unit: Unit| {
            let samples = self.units().contains(&unit).then(|| self.samples(unit).ok()).flatten();
            Vec::from_iter(samples.into_iter().flatten().filter_map(|sample| Some(sample.measured?.cost)))
        };
        let dollars = costs(Unit::Usd);
        dollars.iter().any(|usd| *usd > 0.0) && dollars.len() >= costs(Unit::Tokens).len()
    }

    fn job(&self) -> Option<&HarborJob> {
        if let Self::Harbor(job) = self { Some(job) } else { None }
    }
}

/// `harnest compare`: the gate on two sets of trials, each a CSV file, an output folder of [`run`](super::run()), or a
/// job folder of Harbor.
pub async fn compare(
    baseline: impl AsRef<Path>,
    candidate: impl AsRef<Path>,
    options: &CompareOptions,
) -> Result<Printout> {
    let CompareOptions { unit, reward_key, rules, seed } = options;
    within("--margin", rules.margin, 0.0..=1.0)?;
    within("--max-loss", rules.max_loss, 0.0..=1.0)?;
    let paths = [baseline.as_ref(), candidate.as_ref()];
    let sides = [Side::read(paths[0], reward_key.as_deref())?, Side::read(paths[1], reward_key.as_deref())?];
    let jobs = sides.each_ref().map(Side::job);
    if reward_key.is_some() && jobs.iter().all(Option::is_none) {
        let problem =
            "--reward-key chooses among the rewards in a job of Harbor's, and neither side is one; leave it out";
        return Err(Error::Input(problem.into()));
    }
    let unit = match (*unit, counted_in(paths[0]).await?, counted_in(paths[1]).await?) {
        (Some(unit), ..) => unit,
        (None, Some(a), Some(b)) if a != b => {
            return Err(Error::Input(format!(
                "the baseline was run with cost in {a}, and the candidate in {b}; choose one with --cost"
            )));
        }
        (None, Some(unit), Some(_)) => unit,
        _ if sides.iter().all(Side::is_priced) => Unit::Usd,
        _ => shared_unit(paths, &sides[0].units(), &sides[1].units())?,
    };
    let (mut baseline, mut candidate) = (sides[0].samples(unit)?, sides[1].samples(unit)?);
    let mut renamed = Vec::new();
    if jobs.iter().any(Option::is_some) {
        renamed.extend(drop_owners(&mut baseline, &tasks(&candidate)));
        renamed.extend(drop_owners(&mut candidate, &tasks(&baseline)));
    }
    let [baselines_tasks, candidates_tasks] = [tasks(&baseline), tasks(&candidate)];
    for (job, side, other) in [(jobs[0], &mut baseline, &candidates_tasks), (jobs[1], &mut candidate, &baselines_tasks)]
    {
        if let Some(job) = job {
            job.plan.complete(side, other);
        }
    }
    share_families(paths, &mut baseline, &mut candidate)?;

    let outcome = Outcome {
        comparison: gate(&baseline, &candidate, rules, 1, *seed),
        objective: rules.objective,
        unit,
        missing: Both::from([Gaps::of(&baseline, &candidates_tasks), Gaps::of(&candidate, &baselines_tasks)]),
        planned: Both::from([Coverage::of(&baseline, &candidate), Coverage::of(&candidate, &baseline)]),
        harbor: Both::from(jobs.map(|job| Some(job?.means(unit)))),
        renamed,
    };
    Ok(Printout::new(outcome.describe(paths), &outcome))
}

/// The unit that an output folder of `run` was made under.
async fn counted_in(side: &Path) -> Result<Option<Unit>> {
    if side.join(DB_FILE).is_file() { Db::open(side)?.fact(facts::UNIT).await } else { Ok(None) }
}

fn shared_unit(paths: Paths, baseline: &[Unit], candidate: &[Unit]) -> Result<Unit> {
    let names = |units: &[Unit]| match units {
        [] => "none".into(),
        units => units.iter().map(Unit::to_string).collect::<Vec<_>>().join(" and "),
    };
    let shared: Vec<Unit> = baseline.iter().copied().filter(|unit| candidate.contains(unit)).collect();
    match shared[..] {
        _ if shared.contains(&Unit::Tokens) => Ok(Unit::Tokens),
        [unit] => Ok(unit),
        [] => Err(Error::Input(format!(
            "the two sides share no cost column: {} has {}, and {} has {}; give both a column tokens, usd or seconds",
            paths[0].display(),
            names(baseline),
            paths[1].display(),
            names(candidate)
        ))),
        _ => Err(Error::Input(format!("both sides have costs in {}; choose one with --cost", names(&shared)))),
    }
}

/// Gives every trial of a task the family that any row of either side names for it.
fn share_families(paths: Paths, baseline: &mut [Sample], candidate: &mut [Sample]) -> Result<()> {
    let mut families = BTreeMap::new();
    for (path, side) in [(paths[0], &*baseline), (paths[1], &*candidate)] {
        // A task listed as its own family says no more than an empty cell.
        for Sample { task, family, .. } in side.iter().filter(|it| !it.family.is_empty() && it.family != it.task) {
            let (first, first_path) = families.entry(task.clone()).or_insert_with(|| (family.clone(), path));
            if first != family {
                let [task, family, first] = [task, family, &*first].map(|name| quoted(name));
                let other = first_path.display();
                let problem = format!("task {task} is in family {family} here and {first} in {other}; give it one");
                return Err(Error::in_file(path, problem));
            }
        }
    }
    for sample in baseline.iter_mut().chain(candidate) {
        sample.family = families.get(&sample.task).map(|(family, _)| family.clone()).unwrap_or_default();
    }
    Ok(())
}
