//! A trial's blocks and rungs, from what its policy noted at each decision.

use crate::flow::Run;
use harnest_base::text::clip;
use serde_json::Value;

/// One line for each attempt. Empty unless the policy keeps a timeline.
pub fn timeline(runs: &[Run]) -> Vec<String> {
    fn entry(run: &Run) -> Option<&Value> {
        run.policy.as_ref()?.output.data.get("timeline")
    }
    if runs.iter().all(|run| entry(run).is_none()) {
        return Vec::new();
    }
    let (mut lines, mut current) = (vec!["\ntimeline".to_owned()], None);
    for run in runs {
        let Some(entry) = entry(run) else {
            lines.push(format!("  {:>4}  {}", run.attempt, if run.accepted { "passed" } else { "stopped" }));
            continue;
        };
        let block = entry["block"].as_str();
        if let Some(block) = block.filter(|_| block != current) {
            lines.push(format!(
                "        ┌ {} block: {}",
                entry["guard"].as_str().unwrap_or_default(),
                clip(block, 100)
            ));
        }
        current = block;
        let result = match entry["errors"].as_u64() {
            Some(1) => "1 error".into(),
            Some(count) => format!("{count} errors"),
            None => "stalled".into(),
        };
        let progress = if entry["progress"] == true { ", progress" } else { "" };
        let action = entry["action"].as_str().map(|action| format!(" → {action}")).unwrap_or_default();
        let rail = if block.is_some() { "│ " } else { "" };
        for tried in entry["tried"].as_array().into_iter().flatten() {
            let [rung, outcome] =
                ["rung", "outcome"].map(|key| tried[key].as_str().unwrap_or_default().replace('\n', " "));
            lines.push(format!("        {rail}  {rung}: {}", clip(&outcome, 100)));
        }
        lines.push(format!("  {:>4}  {rail}{result}{progress}{action}", run.attempt));
    }
    lines
}
