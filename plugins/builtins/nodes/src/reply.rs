//! What the nodes that take commands from a model's reply have in common.

use harnest_plugin::{Feeder, Object, json};
use harnest_replies::Block;

/// The key in an output's data which says that its text is a reply that ran out of tokens.
const TRUNCATED: &str = "truncated";

/// How many blocks a note names, and how many characters of each.
const NAMED: usize = 5;
const QUOTED: usize = 60;

/// The data of an output whose text is, or ends in, a reply that was `truncated` or not.
pub fn data(truncated: bool) -> Object {
    truncated.then(|| (TRUNCATED.into(), json!(true))).into_iter().collect()
}

pub fn is_truncated(feeder: &Feeder) -> bool {
    feeder.data.get(TRUNCATED).is_some_and(|value| value == true)
}

/// The data of an output that passes on the texts of `feeders`.
pub fn passed_on(feeders: &[Feeder]) -> Object {
    data(feeders.iter().any(is_truncated))
}

/// Says that these blocks were not run. Empty if there are none.
pub fn not_run<'a>(blocks: impl Iterator<Item = &'a Block>) -> String {
    let start = |block: &Block| block.body.lines().next().unwrap_or_default().chars().take(QUOTED).collect();
    let starts: Vec<String> = blocks.map(start).collect();
    let named = starts[..starts.len().min(NAMED)].join("`, `");
    match starts.len() {
        0 => String::new(),
        1 => format!("Not run: the block that starts with `{named}`."),
        count => format!("Not run: {count} blocks, which start with `{named}`."),
    }
}
