//! The gate, on two sets of trials from files.

mod harbor_job;
mod names;
mod table;

use crate::project::within;
use crate::report::trials_file::FILE_NAME;
use crate::report::{self, Printout, figure, quality_text};
use crate::study::{DB_FILE, Db, facts};
use harbor_job::{HarborJob, Means};
use harnest_base::error::{Error, Result};
use harnest_stats::{Comparison, Objective, Rules, Sample, Summary, Unit, alpha_for_query, gate};
use names::quoted;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use table::Table;

/// The baseline's path, then the candidate's.
type Paths<'a> = [&'a Path; 2];

#[derive(Serialize)]
struct Outcome {
    #[serde(flatten)]
    comparison: Comparison,
    objective: Objective,
    unit: Unit,
    missing: Missing,
    harbor: HarborMeans,
}

/// For each side that is a job of Harbor's.
#[derive(Serialize)]
struct HarborMeans {
    baseline: Option<Means>,
    candidate: Option<Means>,
}

enum Side {
    Table(Table),
    Harbor(HarborJob),
}

impl Side {
    fn read(path: &Path) -> Result<Self> {
        let job = if path.join(FILE_NAME).exists() { None } else { HarborJob::read(path)? };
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

    fn harbor_means(&self) -> Option<Means> {
        if let Self::Harbor(job) = self { Some(job.means()) } else { None }
    }
}

#[derive(Serialize)]
struct Missing {
    baseline: Gaps,
    candidate: Gaps,
}

/// What one side lacks.
#[derive(Serialize)]
struct Gaps {
    /// Its rows with an empty reward or cost.
    trials: usize,
    /// Tasks that only the other side has.
    tasks: Vec<String>,
}

/// `harnest compare`: the gate on two sets of trials, each a CSV file, an output folder of [`run`](super::run()), or a
/// job folder of Harbor. With no `unit`, cost is counted as the runs did, or else in the unit that both sides have.
pub async fn compare(
    baseline: impl AsRef<Path>,
    candidate: impl AsRef<Path>,
    unit: Option<Unit>,
    rules: Rules,
    seed: u64,
) -> Result<Printout> {
    within("--margin", rules.margin, 0.0..=1.0)?;
    let paths = [baseline.as_ref(), candidate.as_ref()];
    let sides = [Side::read(paths[0])?, Side::read(paths[1])?];
    let unit = match (unit, counted_in(paths[0]).await?, counted_in(paths[1]).await?) {
        (Some(unit), ..) => unit,
        (None, Some(a), Some(b)) if a != b => {
            return Err(Error::Input(format!(
                "the baseline was run with cost in {a}, and the candidate in {b}; choose one with --cost"
            )));
        }
        (None, Some(unit), Some(_)) => unit,
        _ => shared_unit(paths, &sides[0].units(), &sides[1].units())?,
    };
    let (mut baseline, mut candidate) = (sides[0].samples(unit)?, sides[1].samples(unit)?);
    share_families(paths, &mut baseline, &mut candidate)?;

    let outcome = Outcome {
        comparison: gate(&baseline, &candidate, &rules, alpha_for_query(1), seed),
        objective: rules.objective,
        unit,
        missing: Missing { baseline: Gaps::of(&baseline, &candidate), candidate: Gaps::of(&candidate, &baseline) },
        harbor: HarborMeans { baseline: sides[0].harbor_means(), candidate: sides[1].harbor_means() },
    };
    Ok(Printout::new(describe(paths, &outcome), &outcome))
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

impl Gaps {
    fn of(side: &[Sample], other: &[Sample]) -> Self {
        let [ours, theirs] = [side, other].map(|samples| samples.iter().map(|it| &it.task).collect::<BTreeSet<_>>());
        Self {
            trials: side.iter().filter(|sample| sample.measured.is_none()).count(),
            tasks: theirs.difference(&ours).map(|&task| task.clone()).collect(),
        }
    }

    fn notes(&self, side: &str) -> String {
        const SHOWN: usize = 5;
        let mut notes = String::new();
        if self.trials > 0 {
            notes += &format!("Missing trials of the {side} (an empty reward or cost): {}.\n", self.trials);
        }
        if !self.tasks.is_empty() {
            let mut names = self.tasks.iter().take(SHOWN).map(|task| quoted(task)).collect::<Vec<_>>().join(", ");
            if self.tasks.len() > SHOWN {
                names += &format!(" and {} more", self.tasks.len() - SHOWN);
            }
            notes += &format!("Tasks that the {side} lacks, counted as missing trials: {names}.\n");
        }
        notes
    }
}

fn describe(paths: Paths, Outcome { comparison, unit, missing, harbor, .. }: &Outcome) -> String {
    let row = |side: &str, path: &Path, summary: Option<Summary>| {
        let (quality, cost) = summary.map(|summary| (summary.quality, summary.cost)).unzip();
        let phi = summary.and_then(|summary| summary.phi);
        [side.into(), path.display().to_string(), quality_text(quality), figure(cost), figure(phi)]
    };
    let rows = [row("baseline", paths[0], comparison.baseline), row("candidate", paths[1], comparison.candidate)];
    let table = report::Table::new(["", "trials", "quality", &format!("mean {unit}"), "Φ"], rows);
    let mut notes = missing.baseline.notes("baseline") + &missing.candidate.notes("candidate");
    for (side, means) in [("baseline", &harbor.baseline), ("candidate", &harbor.candidate)] {
        notes.extend(means.as_ref().map(|means| means.note(side)));
    }
    format!("{}\n\n{notes}Verdict: {}. {}", table.text(), comparison.verdict, comparison.reason)
}
