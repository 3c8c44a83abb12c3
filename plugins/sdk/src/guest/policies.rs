//! The `policy` world.

use self::exports::harnest::plugin::policy_api as api;
use super::{Component, Registry, enter, parse, write};
use crate::{Decision, Host, Object, Policy, Run, Trial, Value};

wit_bindgen::generate!({
    inline: "package harnest:sdk-policy; world policies { export harnest:plugin/policy-api@1.1.0; }",
    path: "wit",
    generate_all,
    pub_export_macro: true,
});

pub const KIND: &str = "policy";
super::plugin!(Policy);

pub type Call = fn(&Object, &Trial, &Run, &mut Value) -> crate::Result<Decision>;

fn call<P: Policy>(settings: &Object, trial: &Trial, run: &Run, state: &mut Value) -> crate::Result<Decision> {
    P::from_object(settings)?.decide(&Host::default(), trial, run, state)
}

impl<R: Registry<Call = Call>> api::Guest for Component<R> {
    fn decide(
        plugin: String,
        settings: String,
        input: api::TrialInput,
        run: String,
        state: String,
    ) -> crate::Result<api::Decision> {
        let (plugin, settings) = enter(R::PLUGINS, &plugin, &settings)?;
        let mut state = parse("state", &state)?;
        let decision = (plugin.call)(&settings, &super::trial!(input), &parse("run", &run)?, &mut state)?;
        Ok(api::Decision {
            next: decision
                .next
                .map(|next| api::NextInput { feedback: next.feedback, overrides: write(&next.overrides) }),
            handoff: decision.handoff.as_ref().map(write),
            state: write(&state),
        })
    }
}
