//! `combine`: a merge that keeps every branch's text. It picks none, so their workspaces are dropped.

use harnest_plugin::{About, Feeder, Host, Input, Node, Output, Result, settings, text};

use crate::reply;

settings! {
    pub struct Combine {}
}

impl Node for Combine {
    const ABOUT: About = About::new("combine", "Joins the outputs of all branches").merge();

    fn run(&self, _: &Host, input: &Input) -> Result<Output> {
        let sections: Vec<_> = input.feeders.iter().map(section).collect();
        let joined = text::join(sections.iter().map(String::as_str));
        Ok(Output { data: reply::passed_on(&input.feeders), ..Output::new(joined) })
    }
}

fn section(feeder: &Feeder) -> String {
    let note = if feeder.errored { " (error)" } else { "" };
    format!("## {}{note}\n{}", feeder.id, feeder.text)
}
