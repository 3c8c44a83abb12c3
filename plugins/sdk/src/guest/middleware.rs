//! The `middleware` world.

use self::exports::harnest::plugin::middleware_api as api;
use super::{Component, Registry, enter, parse, write};
use crate::{Edit, HeldReply, Host, Middleware, Object, Result, Value, View};

wit_bindgen::generate!({
    inline: "package harnest:sdk-middleware; world middlewares { export harnest:plugin/middleware-api@1.1.0; }",
    path: "wit",
    generate_all,
    pub_export_macro: true,
});

pub const KIND: &str = "middleware";
super::plugin!(Middleware);

/// With a reply it gives an answer, and without one it gives edits.
pub type Call = fn(&Object, &View, Option<&HeldReply>, &mut Value) -> Result<(Vec<Edit>, Option<String>)>;

fn call<P: Middleware>(
    settings: &Object,
    view: &View,
    reply: Option<&HeldReply>,
    state: &mut Value,
) -> Result<(Vec<Edit>, Option<String>)> {
    let (plugin, host) = (P::from_object(settings)?, Host::default());
    Ok(match reply {
        Some(reply) => (Vec::new(), plugin.after_reply(&host, view, reply, state)?),
        None => (plugin.before_call(&host, view, state)?, None),
    })
}

impl<R: Registry<Call = Call>> api::Guest for Component<R> {
    fn before_call(plugin: String, settings: String, view: String, state: String) -> Result<api::Edited> {
        let (plugin, settings) = enter(R::PLUGINS, &plugin, &settings)?;
        let mut state = parse("state", &state)?;
        let (edits, _) = (plugin.call)(&settings, &parse("view", &view)?, None, &mut state)?;
        Ok(api::Edited { edits: write(&edits), state: write(&state) })
    }

    fn after_reply(
        plugin: String,
        settings: String,
        view: String,
        reply: String,
        state: String,
    ) -> Result<api::Answered> {
        let (plugin, settings) = enter(R::PLUGINS, &plugin, &settings)?;
        let mut state = parse("state", &state)?;
        let (_, answer) = (plugin.call)(&settings, &parse("view", &view)?, Some(&parse("reply", &reply)?), &mut state)?;
        Ok(api::Answered { answer, state: write(&state) })
    }
}
