//! Joins typed plugins to the WIT worlds: finds a plugin by name, and turns JSON text into types and back.
//! Public only for the export macros.
//!
//! wit-bindgen can export an interface only once in a crate, and every world exports `about`. So each world is
//! generated in two halves, `common` and its own export, which the linker joins.

pub mod common;
pub mod extractors;
pub mod middleware;
pub mod moves;
pub mod nodes;
pub mod policies;

use std::collections::BTreeMap;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{About, Host, Object, Result, Setting, Traits};

/// A plugin with its type erased. `C` is the function that does its world's work.
pub struct Plugin<C> {
    about: About,
    declared: fn() -> BTreeMap<String, Setting>,
    configure: fn(&Object) -> Result<Traits>,
    call: C,
}

pub trait Registry {
    type Call: 'static;
    const KIND: &str;
    const VERSION: &str;
    const PLUGINS: &[Plugin<Self::Call>];
}

/// Implements a world's exports for the plugins of the registry `R`.
pub struct Component<R>(PhantomData<R>);

#[derive(Serialize)]
struct Description {
    kind: &'static str,
    version: &'static str,
    #[serde(flatten)]
    about: About,
    settings: BTreeMap<String, Setting>,
}

fn describe<R: Registry>() -> String {
    log_panics();
    let describe = |plugin: &Plugin<R::Call>| {
        let mut settings = (plugin.declared)();
        settings.iter_mut().for_each(|(name, it)| it.required |= plugin.about.requires.contains(&name.as_str()));
        Description { kind: R::KIND, version: R::VERSION, about: plugin.about, settings }
    };
    write(&R::PLUGINS.iter().map(describe).collect::<Vec<_>>())
}

fn configure<C>(plugins: &[Plugin<C>], name: &str, settings: &str) -> Result<String> {
    let (plugin, settings) = enter(plugins, name, settings)?;
    Ok(write(&(plugin.configure)(&settings)?))
}

/// The start of every call that names a plugin.
fn enter<'a, C>(plugins: &'a [Plugin<C>], name: &str, settings: &str) -> Result<(&'a Plugin<C>, Object)> {
    log_panics();
    let plugin = plugins.iter().find(|plugin| plugin.about.name == name);
    Ok((plugin.ok_or_else(|| format!("this component has no plugin `{name}`"))?, parse("settings", settings)?))
}

/// A panic reaches the host as a bare trap, so its message goes ahead through the log.
fn log_panics() {
    std::panic::set_hook(Box::new(|panic| Host::default().log(&panic.to_string())));
}

fn parse<T: DeserializeOwned>(what: &str, json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| format!("cannot read the {what}: {error}"))
}

fn write(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every map in this crate has text keys")
}

/// Defines a world's `plugin` function, from its `Call` and `call`.
macro_rules! plugin {
    ($kind:ident) => {
        pub const fn plugin<P: $kind>() -> super::Plugin<Call> {
            super::Plugin {
                about: P::ABOUT,
                declared: P::declared,
                configure: |settings| P::from_object(settings)?.configure(),
                call: call::<P>,
            }
        }
    };
}
use plugin;

/// Each world has its own copy of the `trial-input` record.
macro_rules! trial {
    ($input:ident) => {
        crate::Trial {
            instruction: $input.instruction,
            attempt: $input.attempt,
            feedback: $input.feedback,
            overrides: super::parse("overrides", &$input.overrides)?,
            task: super::parse("task", &$input.task)?,
        }
    };
}
use trial;
