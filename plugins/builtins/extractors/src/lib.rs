//! The built-in extractors, one in each file.

mod conversation;
mod failed_commands;
mod repeated_work;
mod unused_branches;

#[cfg(test)]
mod tests;

use harnest_plugin::{Run, Step};

harnest_plugin::export_extractors!(
    repeated_work::RepeatedWork,
    failed_commands::FailedCommands,
    unused_branches::UnusedBranches,
    conversation::Conversation,
);

/// The steps that worked on the task. A check is meant to repeat and to fail, and a cached node did nothing.
fn work(run: &Run) -> impl Iterator<Item = &Step> {
    // A wrapped agent that crashed has a verdict too, and its exit code tells it from a check.
    let is_check = |step: &Step| step.output.own_verdict && !step.output.data.contains_key("exit_code");
    run.trace.iter().filter(move |step| !is_check(step) && !step.cached)
}
