//! `reuse-observation`: turns on the host's command memo for the nodes after it.

use harnest_plugin::{About, Host, Input, Need, Node, Output, Result, settings};

use crate::reply;

settings! {
    pub struct ReuseObservation {}
}

impl Node for ReuseObservation {
    const ABOUT: About = About::new("reuse-observation", "Answers repeated commands from a memo")
        .needs(&[Need::Shell])
        .cures(&["repeated-commands"]);

    fn run(&self, host: &Host, input: &Input) -> Result<Output> {
        host.enable_memo();
        Ok(Output { data: reply::passed_on(&input.feeders), ..Output::new(input.text()) })
    }
}
