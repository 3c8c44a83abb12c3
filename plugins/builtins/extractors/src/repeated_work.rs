//! `repeated-work`: counts commands and nodes that gave what they had given before, in this run or the last.

use std::collections::BTreeSet;

use harnest_plugin::{About, Extractor, Host, Result, Run, Signal, settings};

settings! {
    pub struct RepeatedWork {}
}

impl Extractor for RepeatedWork {
    const ABOUT: About = About::new("repeated-work", "Counts commands and nodes that repeated earlier work");

    fn extract(&self, _: &Host, run: &Run, previous: Option<&Run>) -> Result<Vec<Signal>> {
        Ok(vec![
            ("repeated-commands".into(), repeats(previous.map(commands), commands(run))),
            ("repeated-nodes".into(), repeats(previous.map(nodes), nodes(run))),
        ])
    }
}

/// Each command with its tool and its result. One that the memo answered was not run again.
fn commands(run: &Run) -> Vec<(Option<&str>, &str, i32, &str)> {
    let commands = crate::work(run).flat_map(|step| &step.commands).filter(|command| !command.reused);
    commands.map(|it| (it.tool.as_deref(), it.command.trim(), it.exit_code, it.output.as_str())).collect()
}

/// Each node's plugin, input and output.
fn nodes(run: &Run) -> Vec<(&str, String, &str)> {
    crate::work(run).map(|step| (step.uses.as_str(), run.input(step), step.output.text.as_str())).collect()
}

fn repeats<T: Ord>(before: Option<Vec<T>>, now: Vec<T>) -> f64 {
    let mut seen = BTreeSet::new();
    seen.extend(before.into_iter().flatten());
    now.into_iter().map(|item| seen.insert(item)).filter(|new| !new).count() as f64
}
