//! `harnest compare`: the gate, on two sets of trials from files.

mod harbor_job;
mod table;

use super::trials_file::FILE_NAME;
use super::{print, print_json};
use crate::error::{Error, Result};
use crate::report::{self, figure, quality_text};
use crate::score::{Comparison, Objective, Rules, Sample, Summary, Unit, alpha_for_query, gate};
use crate::study::{DB_FILE, Db};
use crate::text::clip;
use harbor_job::{Job, Means};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use table::Table;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The baseline's trials: a CSV file, an output folder of `run`, or a job folder of Harbor
    #[arg(value_name = "A")]
    baseline: PathBuf,
    /// The candidate's trials
    #[arg(value_name = "B")]
    candidate: PathBuf,
    /// The unit of cost [default: that of the runs; otherwise tokens or the one that they share]
    #[arg(long, value_name = "UNIT", ignore_case = true)]
    cost: Option<Unit>,
    /// What the candidate must improve
    #[arg(long, default_value_t, ignore_case = true)]
    objective: Objective,
    /// How much quality the candidate may lose, from 0 to 1
    #[arg(long, default_value_t = Rules::default().margin, value_parser = margin, allow_negative_numbers = true)]
    margin: f64,
    /// The seed of the permutation test
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

fn margin(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|margin| (0.0..=1.0).contains(margin)).ok_or("give a number from 0 to 1, such as 0.1")
}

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
    Harbor(Job),
}

impl Side {
    fn read(path: &Path) -> Result<Self> {
        let job = if path.join(FILE_NAME).exists() { None } else { Job::read(path)? };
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

pub async fn run(args: Args) -> Result<()> {
    let sides = [Side::read(&args.baseline)?, Side::read(&args.candidate)?];
    let unit = match (args.cost, counted_in(&args.baseline).await?, counted_in(&args.candidate).await?) {
        (Some(unit), ..) => unit,
        (None, Some(a), Some(b)) if a != b => {
            return Err(Error::Input(format!(
                "the baseline was run with cost in {a}, and the candidate in {b}; choose one with --cost"
            )));
        }
        (None, Some(unit), Some(_)) => unit,
        _ => shared_unit(&args, &sides[0].units(), &sides[1].units())?,
    };
    let (mut baseline, mut candidate) = (sides[0].samples(unit)?, sides[1].samples(unit)?);
    share_families(&args, &mut baseline, &mut candidate)?;

    let rules = Rules { objective: args.objective, margin: args.margin, max_cost: None };
    let outcome = Outcome {
        comparison: gate(&baseline, &candidate, &rules, alpha_for_query(1), args.seed),
        objective: args.objective,
        unit,
        missing: Missing { baseline: Gaps::of(&baseline, &candidate), candidate: Gaps::of(&candidate, &baseline) },
        harbor: HarborMeans { baseline: sides[0].harbor_means(), candidate: sides[1].harbor_means() },
    };
    if args.json { print_json(&outcome) } else { print(&describe(&args, &outcome)) }
}

/// The unit that an output folder of `run` was made under.
async fn counted_in(side: &Path) -> Result<Option<Unit>> {
    if side.join(DB_FILE).is_file() { Db::open(side)?.fact("unit").await } else { Ok(None) }
}

fn shared_unit(args: &Args, baseline: &[Unit], candidate: &[Unit]) -> Result<Unit> {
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
            args.baseline.display(),
            names(baseline),
            args.candidate.display(),
            names(candidate)
        ))),
        _ => Err(Error::Input(format!("both sides have costs in {}; choose one with --cost", names(&shared)))),
    }
}

/// Gives every trial of a task the family that any row of either side names for it.
fn share_families(args: &Args, baseline: &mut [Sample], candidate: &mut [Sample]) -> Result<()> {
    let mut families = BTreeMap::new();
    for (path, side) in [(&args.baseline, &*baseline), (&args.candidate, &*candidate)] {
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

fn describe(args: &Args, Outcome { comparison, unit, missing, harbor, .. }: &Outcome) -> String {
    let row = |side: &str, path: &Path, summary: Option<Summary>| {
        let (quality, cost) = summary.map(|summary| (summary.quality, summary.cost)).unzip();
        let phi = summary.and_then(|summary| summary.phi);
        [side.into(), path.display().to_string(), quality_text(quality), figure(cost), figure(phi)]
    };
    let rows =
        [row("baseline", &args.baseline, comparison.baseline), row("candidate", &args.candidate, comparison.candidate)];
    let table = report::Table::new(["", "trials", "quality", &format!("mean {unit}"), "Φ"], rows);
    let mut notes = missing.baseline.notes("baseline") + &missing.candidate.notes("candidate");
    for (side, means) in [("baseline", &harbor.baseline), ("candidate", &harbor.candidate)] {
        notes.extend(means.as_ref().map(|means| means.note(side)));
    }
    format!("{}\n\n{notes}Verdict: {}. {}", table.text(), comparison.verdict, comparison.reason)
}

/// Names pair the two sides, and macOS may spell an é as two code points.
fn name(text: &str) -> String {
    icu_normalizer::ComposingNormalizerBorrowed::new_nfc().normalize(text).into_owned()
}

fn quoted(name: &str) -> String {
    format!("`{}`", clip(name, 80).escape_debug())
}
