//! The `node` world.

use self::exports::harnest::plugin::node_api as api;
use self::harnest::plugin::types;
use super::{Component, Registry, enter, parse, write};
use crate::{Feeder, Host, Input, Node, Object, Verdict};

wit_bindgen::generate!({
    inline: "package harnest:sdk-node; world nodes { export harnest:plugin/node-api@1.1.0; }",
    path: "wit",
    generate_all,
    pub_export_macro: true,
});

pub const KIND: &str = "node";
super::plugin!(Node);

pub type Call = fn(&Object, &Input) -> crate::Result<crate::Output>;

fn call<P: Node>(settings: &Object, input: &Input) -> crate::Result<crate::Output> {
    P::from_object(settings)?.run(&Host::default(), input)
}

impl<R: Registry<Call = Call>> api::Guest for Component<R> {
    fn run(
        plugin: String,
        settings: String,
        input: api::TrialInput,
        feeders: Vec<api::Feeder>,
    ) -> crate::Result<api::Output> {
        let (plugin, settings) = enter(R::PLUGINS, &plugin, &settings)?;
        let feeders = feeders.into_iter().map(feeder).collect::<crate::Result<_>>()?;
        let output = (plugin.call)(&settings, &Input { trial: super::trial!(input), feeders })?;
        Ok(api::Output {
            text: output.text,
            verdict: output.verdict.map(|verdict| match verdict {
                Verdict::Passed => types::Verdict::Passed,
                Verdict::Failed => types::Verdict::Failed,
            }),
            quality: output.quality,
            picked: output.picked.map(|index| index as u32),
            data: write(&output.data),
        })
    }
}

fn feeder(feeder: api::Feeder) -> crate::Result<Feeder> {
    Ok(Feeder {
        id: feeder.id,
        text: feeder.text,
        verdict: feeder.verdict.map(|verdict| match verdict {
            types::Verdict::Passed => Verdict::Passed,
            types::Verdict::Failed => Verdict::Failed,
        }),
        quality: feeder.quality,
        cost: feeder.cost,
        errored: feeder.errored,
        data: parse("feeder's data", &feeder.data)?,
    })
}
