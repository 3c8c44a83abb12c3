//! The `extractor` world.

use self::exports::harnest::plugin::extractor_api as api;
use super::{Component, Registry, enter, parse};
use crate::{Extractor, Host, Object, Run, Signal};

wit_bindgen::generate!({
    inline: "package harnest:sdk-extractor; world extractors { export harnest:plugin/extractor-api@1.1.0; }",
    path: "wit",
    generate_all,
    pub_export_macro: true,
});

pub const KIND: &str = "extractor";
super::plugin!(Extractor);

pub type Call = fn(&Object, &Run, Option<&Run>) -> crate::Result<Vec<Signal>>;

fn call<P: Extractor>(settings: &Object, run: &Run, previous: Option<&Run>) -> crate::Result<Vec<Signal>> {
    P::from_object(settings)?.extract(&Host::default(), run, previous)
}

impl<R: Registry<Call = Call>> api::Guest for Component<R> {
    fn extract(
        plugin: String,
        settings: String,
        run: String,
        previous: Option<String>,
    ) -> crate::Result<Vec<api::Signal>> {
        let (plugin, settings) = enter(R::PLUGINS, &plugin, &settings)?;
        let previous = previous.map(|previous| parse("previous run", &previous)).transpose()?;
        let signals = (plugin.call)(&settings, &parse("run", &run)?, previous.as_ref())?;
        Ok(signals.into_iter().map(|(name, value)| api::Signal { name, value }).collect())
    }
}
