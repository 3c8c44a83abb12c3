//! Tasks against specs, a cell for each trial, and as many of their traces as the page has room for.

use super::specs::Shown;
use super::{FinalistView, StudyView};
use crate::events::Phase;
use crate::report::words::figure;
use crate::study::TrialKey;
use crate::trial::{Status, Trial};
use harnest_base::error::Result;
use harnest_base::text::clip;
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

const MAX_TASKS: usize = 200;
const MAX_CELLS: usize = 2_400;
const MAX_PASSES: u32 = 5;
const MAX_TRACE_BYTES: usize = 32 << 10;
const MAX_BYTES_OF_TRACES: usize = 2 << 20;

#[derive(Default, Serialize)]
pub struct Traces {
    texts: Vec<String>,
    /// Cells that have none.
    left_out: usize,
    /// The page is to have none at all.
    withheld: bool,
    #[serde(skip)]
    bytes: usize,
}

impl Traces {
    pub fn new(are_wanted: bool) -> Self {
        Self { withheld: !are_wanted, ..Self::default() }
    }

    /// Its number on the page, if it has room.
    async fn add(&mut self, study: &StudyView<'_>, key: &TrialKey, trial: &Trial) -> Result<Option<usize>> {
        if self.withheld || self.bytes >= MAX_BYTES_OF_TRACES {
            self.left_out += 1;
            return Ok(None);
        }
        let (runs, calls) = study.db.trace(key).await?;
        let text = clip(&crate::report::trace(trial, &runs, &calls), MAX_TRACE_BYTES);
        self.bytes += text.len();
        self.texts.push(text);
        Ok(Some(self.texts.len() - 1))
    }
}

struct Column<'a> {
    /// Shared by the repeats of one side.
    heading: String,
    role: &'static str,
    spec: &'a str,
    phase: Phase,
    /// With none, each cell has the first trial on its task.
    repeat: Option<u32>,
}

/// The held-out grids first, so that their traces are the last to be left out.
pub async fn both(study: &StudyView<'_>, shown: &[Shown<'_>], traces: &mut Traces) -> Result<Vec<Value>> {
    let StudyView { outcome, baseline, .. } = study;
    let mut grids = Vec::new();
    for FinalistView { role, candidate, tested, .. } in &study.finalists {
        let first_query = outcome.first_query().unwrap_or(tested.query);
        let gate = Phase::Gate(first_query);
        let mut sides = vec![("baseline", "baseline", &baseline.id, gate), (role, "finalist", &candidate.id, gate)];
        // A control that starts over has no fixed number of trials.
        let control = tested.control.as_ref().filter(|_| tested.passes.is_none());
        sides.extend(control.map(|_| ("control", "other", &baseline.id, Phase::Control(first_query))));
        let passes = tested.passes.unwrap_or(study.config.holdout.passes());
        let columns = sides.into_iter().flat_map(|(heading, role, spec, phase)| {
            (1..=passes.min(MAX_PASSES)).map(move |pass| Column {
                heading: heading.into(),
                role,
                spec,
                phase,
                repeat: Some(pass),
            })
        });
        let mut grid = fill(study, &outcome.split.holdout, columns.collect(), traces).await?;
        (grid["title"], grid["span"]) = ("Held-out tasks".into(), passes.min(MAX_PASSES).into());
        grid["cut"] = json!((passes > MAX_PASSES).then(|| format!("{MAX_PASSES} of {passes} passes")));
        grids.push(grid);
    }
    let mut specs: Vec<&Shown> = shown.iter().collect();
    specs.sort_by_key(|spec| spec.role() == "other");
    specs.truncate(MAX_CELLS / outcome.split.search.len().clamp(1, MAX_TASKS));
    let (count, all) = (specs.len(), outcome.search.candidates.len());
    let columns = specs.into_iter().map(|spec| Column {
        heading: spec.rank.to_string(),
        role: spec.role(),
        spec: &spec.candidate.id,
        phase: Phase::Search,
        repeat: None,
    });
    let mut grid = fill(study, &outcome.split.search, columns.collect(), traces).await?;
    (grid["title"], grid["span"]) = ("Search tasks".into(), 1.into());
    grid["cut"] = json!((count < all).then(|| format!("{count} of {all} specs")));
    grids.push(grid);
    Ok(grids)
}

async fn fill(
    study: &StudyView<'_>,
    tasks: &BTreeSet<String>,
    columns: Vec<Column<'_>>,
    traces: &mut Traces,
) -> Result<Value> {
    let mut rows: BTreeMap<&String, Vec<Value>> = tasks.iter().take(MAX_TASKS).map(|task| (task, Vec::new())).collect();
    for column in &columns {
        let trials = study.db.trials_in(column.spec, column.phase).await?.into_iter().rev();
        let wanted = trials.filter(|trial| column.repeat.is_none_or(|repeat| repeat == trial.repeat));
        let mut by_task: BTreeMap<String, Trial> = wanted.map(|trial| (trial.task.clone(), trial)).collect();
        for (&task, cells) in &mut rows {
            let Some(trial) = by_task.remove(task) else {
                cells.push(Value::Null);
                continue;
            };
            let key = TrialKey::of(column.spec, column.phase, &trial);
            let cost = figure(Some(trial.cost.in_unit(study.outcome.unit) + study.config.search.per_trial));
            let reward = trial.reward.map_or("no reward".into(), |reward| format!("reward {reward}"));
            let status = if trial.status == Status::Done { String::new() } else { format!(", {}", trial.status) };
            // A list and no object, since there are thousands.
            cells.push(json!([
                format!("{reward}, {cost} {}{status}", study.unit()),
                trial.reward.map(|reward| super::percent(reward, 1.0).round() as u8),
                trial.status != Status::Done,
                traces.add(study, &key, &trial).await?,
                trial.repeat,
            ]));
        }
    }
    let column = |Column { heading, role, spec, phase, repeat }: Column| json!({ "heading": heading, "role": role, "prefix": format!("{spec}/{phase}"), "repeat": repeat.unwrap_or(1) });
    let mut grid = json!({ "columns": columns.into_iter().map(column).collect::<Vec<_>>(), "tasks": tasks.len() });
    grid["rows"] = rows.into_iter().map(|(task, cells)| Value::Array(vec![json!(task), cells.into()])).collect();
    Ok(grid)
}
