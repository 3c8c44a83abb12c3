//! The `move` world.

use self::exports::harnest::plugin::move_api as api;
use super::{Component, Registry, enter, parse, write};
use crate::{Candidate, Host, Move, Object, Subject, Value};

wit_bindgen::generate!({
    inline: "package harnest:sdk-move; world moves { export harnest:plugin/move-api@1.1.0; }",
    path: "wit",
    generate_all,
    pub_export_macro: true,
});

pub const KIND: &str = "move";
super::plugin!(Move);

pub type Call = fn(&Object, &Subject, &mut Value) -> crate::Result<Vec<Candidate>>;

fn call<P: Move>(settings: &Object, subject: &Subject, state: &mut Value) -> crate::Result<Vec<Candidate>> {
    P::from_object(settings)?.propose(&Host::default(), subject, state)
}

impl<R: Registry<Call = Call>> api::Guest for Component<R> {
    fn propose(
        plugin: String,
        settings: String,
        spec: String,
        evidence: String,
        catalog: String,
        state: String,
    ) -> crate::Result<api::Proposal> {
        let (plugin, settings) = enter(R::PLUGINS, &plugin, &settings)?;
        let subject = Subject {
            spec: parse("spec", &spec)?,
            evidence: parse("evidence", &evidence)?,
            catalog: parse("catalog", &catalog)?,
        };
        let mut state = parse("state", &state)?;
        let candidates = (plugin.call)(&settings, &subject, &mut state)?
            .into_iter()
            .map(|Candidate { spec, reason }| api::Candidate { spec: write(&spec), reason })
            .collect();
        Ok(api::Proposal { candidates, state: write(&state) })
    }
}
