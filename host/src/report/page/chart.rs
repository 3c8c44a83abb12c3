//! Quality against cost. Places are percentages, so that the chart fits any width and its text keeps its size.

use super::specs::Shown;
use super::{StudyView, percent};
use crate::report::words::{fate_text, figure, quality_text};
use serde_json::{Value, json};

/// From zero, in round steps.
struct Axis {
    step: f64,
    steps: u32,
}

impl Axis {
    fn up_to(most: f64) -> Self {
        let most = if most > 0.0 { most } else { 1.0 };
        let power = 10f64.powf((most / 5.0).log10().floor());
        let step = [1.0, 2.0, 5.0].map(|size| size * power).into_iter().find(|step| most / step <= 5.0);
        let step = step.unwrap_or(10.0 * power);
        Self { step, steps: (most / step - 1e-9).ceil() as u32 }
    }

    fn end(&self) -> f64 {
        self.step * f64::from(self.steps)
    }

    fn ticks(&self, place: impl Fn(f64) -> f64) -> Vec<Value> {
        let (scale, suffix) =
            [(1e6, "M"), (1e3, "k")].into_iter().find(|(scale, _)| self.step >= *scale).unwrap_or((1.0, ""));
        let decimals = (-self.step.log10().floor()).max(0.0) as usize;
        let text = |value: f64| if value == 0.0 { "0".into() } else { format!("{:.decimals$}{suffix}", value / scale) };
        let values = (0..=self.steps).map(|tick| self.step * f64::from(tick));
        values.map(|value| json!({ "at": place(value), "text": text(value) })).collect()
    }
}

pub fn draw(study: &StudyView, shown: &[Shown]) -> Value {
    let mut points = Vec::new();
    for spec in shown {
        let Some((cost, quality)) = study.outcome.position(spec.candidate) else { continue };
        let intervals = spec.candidate.estimate.map(|estimate| (estimate.cost_interval, estimate.quality_interval));
        let (costs, qualities) = intervals.unwrap_or(((cost, cost), (quality, quality)));
        points.push((spec, (cost, quality), costs, qualities));
    }
    if points.is_empty() {
        return Value::Null;
    }
    let across = Axis::up_to(points.iter().map(|(_, _, costs, _)| costs.1).fold(0.0, f64::max));
    // An interval may pass 1, which no mean of the usual rewards can.
    let top = points.iter().map(|(_, (_, quality), _, qualities)| qualities.1.min(1.0).max(*quality));
    let up = Axis::up_to(top.fold(0.0, f64::max));
    let (x, y) = (|cost| percent(cost, across.end()), |quality| percent(up.end() - quality, up.end()));

    let mut front: Vec<_> =
        points.iter().filter(|(spec, ..)| spec.candidate.on_frontier).map(|(_, at, ..)| (x(at.0), y(at.1))).collect();
    front.sort_by(|a, b| a.0.total_cmp(&b.0));
    front.extend(front.last().map(|&(_, height)| (100.0, height)));
    // The line from the origin through the baseline, as far as the chart's edge.
    let same_phi = study.baseline.phi.filter(|phi| *phi > 0.0).map(|phi| {
        let cost = across.end().min(up.end() / phi);
        (x(cost), y(cost * phi))
    });

    // The baseline and the finalists get their labels first, and are drawn last.
    points.sort_by_key(|(spec, ..)| (spec.role() == "other", !spec.candidate.on_frontier));
    let mut labelled: Vec<(f64, f64)> = Vec::new();
    let mut marks = Vec::new();
    for (spec, (cost, quality), costs, qualities) in points {
        let at = (x(cost), y(quality));
        let has_room = labelled.iter().all(|other| (other.0 - at.0).abs() > 4.0 || (other.1 - at.1).abs() > 5.0);
        labelled.extend(has_room.then_some(at));
        marks.push(json!({
            "rank": spec.rank,
            "role": spec.role(),
            "name": spec.candidate.name,
            "fate": fate_text(study.outcome, spec.candidate),
            "on_front": spec.candidate.on_frontier,
            "labelled": has_room || spec.role() != "other",
            "at": at,
            "across": [x(costs.0), x(costs.1)],
            "up": [y(qualities.0), y(qualities.1)],
            "quality": quality_text(Some(quality)),
            "cost": figure(Some(cost)),
        }));
    }
    marks.reverse();
    json!({ "across": across.ticks(x), "up": up.ticks(y), "front": front, "same_phi": same_phi, "marks": marks })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_cover_the_data() {
        let texts =
            |most| Axis::up_to(most).ticks(|at| at).iter().map(|tick| tick["text"].to_string()).collect::<String>();
        assert_eq!(texts(340.0), r#""0""100""200""300""400""#);
        assert_eq!(texts(1.0), r#""0""0.2""0.4""0.6""0.8""1.0""#);
        assert_eq!(texts(0.0027), r#""0""0.001""0.002""0.003""#);
        assert_eq!(texts(120_000.0), r#""0""50k""100k""150k""#);
        assert_eq!(texts(0.0), texts(1.0));
    }
}
