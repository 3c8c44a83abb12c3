//! An experiment: searches of equal budget on one split, with a move and without it.

use super::loaded::LoadedProject;
use super::out;
use crate::events::Listener;
use crate::report::{Printout, Table, figure, quality_text};
use crate::search::Search;
use crate::study::Goal;
use harnest_base::error::{Error, Result};
use harnest_base::files;
use harnest_base::text::{digest, suggest};
use harnest_stats::{Objective, Summary, Unit, Verdict, mean_interval};
use serde::Serialize;
use serde_json::json;
use std::path::Path;

const RESULT_FILE: &str = "experiment.json";

/// The JSON of the command, so fields are only ever added.
#[derive(Serialize)]
struct Experiment {
    ablated: Option<String>,
    objective: Objective,
    unit: Unit,
    searches: Vec<Arm>,
    /// Means over seeds of the held-out gain, and of each seed's difference in it.
    with: Mean,
    without: Option<Mean>,
    difference: Option<Mean>,
}

#[derive(Serialize)]
struct Arm {
    seed: u64,
    with_move: bool,
    finalist: Option<String>,
    name: Option<String>,
    /// On the held-out tasks, which a search with no finalist does not ask.
    baseline: Option<Summary>,
    candidate: Option<Summary>,
    /// The gate's statistic. A search with no finalist keeps the baseline, and so gains 0.
    gain: f64,
    spent: f64,
    cut_short: bool,
}

#[derive(Serialize)]
struct Mean {
    mean: f64,
    /// 95%, by Student's t over seeds.
    interval: Option<(f64, f64)>,
}

impl Mean {
    fn of(values: &[f64]) -> Self {
        Self { mean: values.iter().sum::<f64>() / values.len() as f64, interval: mean_interval(values) }
    }
}

impl std::fmt::Display for Mean {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:+.3}", self.mean)?;
        self.interval.map_or(Ok(()), |(low, high)| write!(f, " (95% interval over seeds: {low:+.3} to {high:+.3})"))
    }
}

pub struct Plan<'a> {
    pub seeds: u32,
    pub ablate: Option<String>,
    /// Holds a study for each search.
    pub dir: &'a Path,
    pub jobs: usize,
    pub listener: &'a Listener,
}

pub async fn run(mut project: LoadedProject, plan: Plan<'_>) -> Result<Printout> {
    out::check_json(&plan.dir.join(RESULT_FILE), &["objective", "searches", "with"])?;
    if project.config.search.objective == Goal::Both {
        project.config.search.objective = Goal::Phi;
        plan.listener
            .note("These searches look for the `value` pick alone. For the other, set objective = \"quality\".");
    }
    let all_moves = project.moves.clone();
    let names = || all_moves.iter().map(|mover| mover.plugin.name());
    if let Some(name) = plan.ablate.as_deref().filter(|name| names().all(|known| known != *name)) {
        return Err(Error::Input(format!(
            "--ablate: `{name}` is not among this search's moves{}",
            suggest(name, names())
        )));
    }
    let sides: &[bool] = if plan.ablate.is_some() { &[true, false] } else { &[true] };
    let count = u64::from(plan.seeds) * sides.len() as u64;
    let budget = &mut project.config.budget;
    (budget.usd, budget.tokens) = (budget.usd.map(|usd| usd / count as f64), budget.tokens.map(|all| all / count));
    if budget.usd.is_some() || budget.tokens.is_some() {
        plan.listener.note(&format!("Each of the {count} searches gets an equal share of the budget."));
    }

    let (first_seed, identity) = (project.config.seed, project.identity.clone());
    let question = digest(json!([identity, plan.seeds, plan.ablate]).to_string());
    let mut searches = Vec::new();
    for seed in (0..plan.seeds).map(|step| first_seed.wrapping_add(step.into())) {
        for &with_move in sides {
            let left_out = plan.ablate.as_deref().filter(|_| !with_move);
            let name = format!("seed-{seed}{}", if with_move { "" } else { "-without" });
            plan.listener.note(&format!("Search {} of {count}: {name}", searches.len() + 1));
            project.config.seed = seed;
            project.moves = all_moves.iter().filter(|mover| Some(mover.plugin.name()) != left_out).cloned().collect();
            project.identity = identity.clone();
            project.identity.add("--seeds and --ablate", &(seed, left_out));
            out::check(&plan.dir.join(&name), &crate::report::FILES)?;
            searches.push(search(&project, &plan.dir.join(name), &plan, &question, with_move).await?);
        }
    }

    let gains = |side| searches.iter().filter(|arm| arm.with_move == side).map(|arm| arm.gain).collect::<Vec<f64>>();
    let (with, without) = (gains(true), gains(false));
    let differences: Vec<f64> = with.iter().zip(&without).map(|(with, without)| with - without).collect();
    let experiment = Experiment {
        objective: project.config.search.objective.first(),
        unit: project.config.unit(),
        searches,
        with: Mean::of(&with),
        without: plan.ablate.as_ref().map(|_| Mean::of(&without)),
        difference: plan.ablate.as_ref().map(|_| Mean::of(&differences)),
        ablated: plan.ablate,
    };
    let file = plan.dir.join(RESULT_FILE);
    files::write_whole(&file, format!("{:#}\n", json!(experiment)))?;
    Ok(Printout::new(format!("{experiment}\n\nFigures: {}", file.display()), &experiment))
}

async fn search(project: &LoadedProject, dir: &Path, plan: &Plan<'_>, question: &str, with_move: bool) -> Result<Arm> {
    let study = project.open_study(Some(dir), plan.jobs, plan.listener).await?;
    let outcome = Search { question: Some(question.into()), ..project.search(&study) }.run(&project.split).await?;
    if outcome.verdict == Verdict::Invalid {
        return Err(Error::Failed(format!(
            "{}: {} Run the same command again to go on",
            dir.display(),
            outcome.reason
        )));
    }
    let name = outcome.finalist().and_then(|id| outcome.candidate(id)).map(|finalist| finalist.name.clone());
    let held_out = outcome.gate.map(|tested| tested.comparison);
    Ok(Arm {
        seed: outcome.seed,
        with_move,
        finalist: outcome.search.finalist,
        name,
        baseline: held_out.as_ref().and_then(|sides| sides.baseline),
        candidate: held_out.as_ref().and_then(|sides| sides.candidate),
        gain: held_out.and_then(|sides| sides.gain(outcome.objective.first())).unwrap_or(0.0),
        spent: outcome.spent,
        cut_short: outcome.search.cut_short,
    })
}

impl std::fmt::Display for Experiment {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let left_out = format!("without {}", self.ablated.as_deref().unwrap_or_default());
        let row = |arm: &Arm| {
            [
                arm.seed.to_string(),
                if arm.with_move { "all".into() } else { left_out.clone() },
                arm.name.clone().unwrap_or("none".into()),
                quality_text(arm.candidate.map(|summary| summary.quality)),
                figure(arm.candidate.map(|summary| summary.cost)),
                format!("{:+.3}", arm.gain),
                figure(Some(arm.spent)) + if arm.cut_short { ", cut short" } else { "" },
            ]
        };
        let header = ["seed", "moves", "finalist", "quality", &self.unit.to_string(), "gain", "spent"];
        writeln!(f, "On the held-out tasks:\n{}\n", Table::new(header, self.searches.iter().map(row)).text())?;
        writeln!(f, "Mean gain with all moves: {}", self.with)?;
        if let Some((without, difference)) = self.without.as_ref().zip(self.difference.as_ref()) {
            writeln!(f, "Mean gain {left_out}: {without}\nWhat the move adds: {difference}")?;
        }
        let gain = if self.objective == Objective::Phi { "(Φb − Φa) / (Φb + Φa)" } else { "Qb − Qa" };
        write!(
            f,
            "Gain is {gain}, for the finalist b and the baseline a. This compares searches on this split, and is no \
             verdict on any one finalist."
        )
    }
}
