//! The built-in nodes, one in each file. `command`, `prompt` and `reply` hold what they share.

mod agent;
mod ask;
mod check;
mod cli;
mod combine;
mod command;
mod context;
mod panel;
mod prompt;
mod reply;
mod reuse_observation;
mod select;
mod self_check;
mod shell;

#[cfg(test)]
mod tests;

harnest_plugin::export_nodes!(
    context::Context,
    ask::Ask,
    shell::Shell,
    agent::Agent,
    check::Check,
    select::Select,
    combine::Combine,
    reuse_observation::ReuseObservation,
    self_check::SelfCheck,
    panel::Panel,
    cli::Cli,
);
