//! report.html: one file that works offline, and needs its script only to open traces.
//!
//! Each part is plain data for `page.html`, which escapes all that it prints. The page is bounded whatever the
//! study's size, and says what it leaves out.

mod chart;
mod diagram;
mod grid;
mod live;
mod payback;
mod recipe;
mod specs;

use super::words::{
    calls_sentence, caveats, figure, gain_name, passes_text, quality_text, role, search_figures, tested_picks,
    verdict_meaning, which,
};
use crate::search::{Candidate, Outcome, Pick, Tested, Unfinished};
use crate::study::{Config, Db, facts};
use harnest_base::error::{Error, Result};
use harnest_base::text::printable;
use harnest_stats::{Objective, Summary, Unit, alpha_for_query};
use serde_json::{Value, json};
use std::path::Path;

/// What every part of the page is made from.
struct StudyView<'a> {
    db: &'a Db,
    config: Config,
    outcome: &'a Outcome,
    baseline: &'a Candidate,
    finalists: Vec<FinalistView<'a>>,
}

/// A spec that met the held-out tasks.
struct FinalistView<'a> {
    objective: Objective,
    /// Such as `winner` or `quality finalist`.
    role: String,
    is_winner: bool,
    candidate: &'a Candidate,
    tested: &'a Tested,
}

/// Without `traces`, it holds no text that a model, a task or a command wrote, unless the outcome does.
pub async fn write(path: &Path, outcome: &Outcome, db: &Db, traces: bool) -> Result<()> {
    let study = StudyView::new(outcome, db).await?;
    let mut page = study.search(traces).await?;
    let rest = json!({
        "picks": Vec::from_iter(outcome.picks.iter().map(|(objective, pick)| study.answer(objective, pick))),
        "caveats": caveats(outcome),
        "scores": study.scores(),
        "gate": outcome.tests().next(),
        "pairs": diagram::pairs(&study).await?,
        "recipes": recipe::all(&study).await?,
        "payback": payback::sentences(&study).await?,
        "calls": calls_sentence(outcome.model_calls, outcome.calls),
        "objective": outcome.objective,
        "seed": outcome.seed,
        "models": outcome.models,
        "held_out_tasks": outcome.split.holdout.len(),
        "uses": super::uses::uses(outcome, Path::new(""), None),
        "holdout": study.config.holdout,
        "version": db.required_fact(facts::VERSION).await?,
    });
    page.as_object_mut().into_iter().zip(rest.as_object()).for_each(|(page, rest)| page.extend(rest.clone()));
    render(path, page)
}

/// The search so far, under the study's progress.
pub async fn write_unfinished(path: &Path, study: &Unfinished, db: &Db, follows: bool) -> Result<()> {
    let mut page = match &study.so_far {
        Some(so_far) => StudyView::new(so_far, db).await?.search(true).await?,
        None => json!({ "traces": grid::Traces::default() }),
    };
    page["live"] = live::header(study, follows);
    render(path, page)
}

fn render(path: &Path, page: Value) -> Result<()> {
    let mut templates = minijinja::Environment::new();
    let failed = |cause: minijinja::Error| Error::at(path, format!("{cause:#}"));
    templates.add_template("page.html", include_str!("page.html")).map_err(failed)?;
    templates.add_global("style", minijinja::Value::from_safe_string(include_str!("page.css").into()));
    templates.add_global("script", minijinja::Value::from_safe_string(include_str!("page.js").into()));
    templates.add_global("follow", minijinja::Value::from_safe_string(include_str!("follow.js").into()));
    let template = templates.get_template("page.html").map_err(failed)?;
    harnest_base::files::write_whole_with(path, |file| {
        template.render_captured_to(for_template(page), file).map(drop).map_err(|cause| {
            // A failed write keeps its kind, by which a full disk is told.
            let unwritten = std::error::Error::source(&cause).and_then(|inner| inner.downcast_ref::<std::io::Error>());
            std::io::Error::new(unwritten.map_or(std::io::ErrorKind::Other, std::io::Error::kind), cause)
        })
    })
}

/// Spells out control characters on the way, so that the file is safe to print in a terminal too.
fn for_template(value: Value) -> minijinja::Value {
    match value {
        Value::Null => ().into(),
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => number.as_u64().map_or_else(|| number.as_f64().into(), Into::into),
        Value::String(text) => printable(&text).into(),
        Value::Array(items) => items.into_iter().map(for_template).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            let fields = fields.into_iter().map(|(name, value)| (printable(&name), for_template(value)));
            fields.collect::<std::collections::BTreeMap<_, _>>().into()
        }
    }
}

impl<'a> StudyView<'a> {
    async fn new(outcome: &'a Outcome, db: &'a Db) -> Result<Self> {
        Ok(Self {
            db,
            config: db.required_fact(facts::CONFIG).await?,
            outcome,
            baseline: super::spec_of(outcome, &outcome.search.baseline)?,
            finalists: Vec::from_iter(tested_picks(outcome).map(|(objective, pick, tested, candidate)| FinalistView {
                objective,
                role: role(outcome, objective, pick),
                is_winner: pick.winner().is_some(),
                candidate,
                tested,
            })),
        })
    }

    /// The parts that a study has before its verdict too.
    async fn search(&self, has_traces: bool) -> Result<Value> {
        let (outcome, shown) = (self.outcome, specs::choose(self.outcome));
        let mut traces = grid::Traces::new(has_traces);
        Ok(json!({
            "gain_name": gain_name(outcome),
            "unit": self.unit(),
            "chart": chart::draw(self, &shown),
            "tree": specs::tree(self, &shown),
            "specs": outcome.search.candidates.len(),
            "notes": outcome.search.notes,
            "grids": grid::both(self, &shown, &mut traces).await?,
            "traces": traces,
            "search_tasks": outcome.split.search.len(),
        }))
    }

    fn unit(&self) -> &'static str {
        match self.outcome.unit {
            Unit::Tokens => "tokens",
            Unit::Usd => "dollars",
            Unit::Seconds => "seconds",
        }
    }

    /// One pick's verdict, for the top of the page.
    fn answer(&self, objective: Objective, pick: &Pick) -> Value {
        let finalist = self.finalists.iter().find(|finalist| finalist.objective == objective);
        json!({
            "which": which(self.outcome, objective).trim_end(),
            "verdict": pick.verdict,
            "meaning": verdict_meaning(self.outcome, pick),
            "reason": pick.reason,
            "side": if pick.winner().is_some() { "winner" } else { "finalist" },
            "headline": finalist.map(|finalist| self.headline(finalist)),
            "gate": pick.gate,
            "passes": pick.gate.as_ref().map(passes_text),
            "alpha": pick.gate.as_ref().map(|tested| alpha_for_query(tested.query)),
        })
    }

    /// Three held-out figures, the objective first.
    fn headline(&self, finalist: &FinalistView) -> Vec<Value> {
        let Some((before, after)) = finalist.held_out() else { return Vec::new() };
        let card = |name: String, change: Option<String>, values: [Option<f64>; 2], text: fn(Option<f64>) -> String| {
            let most = values.into_iter().flatten().fold(0.0, f64::max);
            let bar = |value: Option<f64>| json!({ "text": text(value), "width": percent(value.unwrap_or(0.0), most) });
            json!({ "name": name, "change": change, "bars": values.map(bar) })
        };
        let ratio = |after: f64, before: f64| (before > 0.0).then(|| after / before);
        let times = after.phi.zip(before.phi).and_then(|(after, before)| ratio(after, before));
        let points = format!("{:+.1} points", 100.0 * (after.quality - before.quality));
        let saving = ratio(after.cost, before.cost).map(|ratio| format!("{:+.0}%", 100.0 * (ratio - 1.0)));
        let mut cards = vec![
            card(
                "Φ, quality per cost".into(),
                times.map(|times| format!("{times:.2}×")),
                [before.phi, after.phi],
                figure,
            ),
            card("Quality".into(), Some(points), [Some(before.quality), Some(after.quality)], quality_text),
            card(format!("Cost, {} per trial", self.unit()), saving, [Some(before.cost), Some(after.cost)], figure),
        ];
        if finalist.objective == Objective::Quality {
            cards.rotate_left(1);
        }
        cards
    }

    /// Rows of search figures beside held-out ones.
    fn scores(&self) -> Vec<Value> {
        let texts = |quality, cost, phi| [quality_text(quality), figure(cost), figure(phi)];
        let row = |name: &str, searched: Option<&Candidate>, held: Option<Summary>| {
            json!({
                "name": name,
                "search": searched.map(search_figures),
                "held_out": held.map(|held| texts(Some(held.quality), Some(held.cost), held.phi)),
            })
        };
        let of_pick = |finalist: &FinalistView| {
            let (before, after) = finalist.held_out().unzip();
            let control = finalist.tested.control.as_ref().map(|control| row("control", None, control.baseline));
            [row("baseline", Some(self.baseline), before), row(&finalist.role, Some(finalist.candidate), after)]
                .into_iter()
                .chain(control)
        };
        let mut rows = Vec::from_iter(self.finalists.iter().flat_map(of_pick));
        // Each pick has the baseline on its own passes, which may be the other's too.
        if rows.get(2) == rows.first() && !rows.is_empty() {
            rows.remove(2);
        }
        rows.extend(self.finalists.is_empty().then(|| row("baseline", Some(self.baseline), None)));
        rows
    }
}

impl FinalistView<'_> {
    /// The baseline's figures, and its own.
    fn held_out(&self) -> Option<(Summary, Summary)> {
        self.tested.comparison.baseline.zip(self.tested.comparison.candidate)
    }
}

/// From 0 to 100, to two decimals.
fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (10_000.0 * part / whole).round().clamp(0.0, 10_000.0) / 100.0 } else { 0.0 }
}
