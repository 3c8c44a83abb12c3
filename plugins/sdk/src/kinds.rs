//! The five kinds of plugin, one trait each. Every call gets a fresh instance: statics do not last.

use crate::{
    About, Edit, HeldReply, Host, Input, Object, Output, Result, Run, Settings, Spec, Subject, Traits, Trial, Value,
    View,
};

/// A step in a harness.
pub trait Node: Settings {
    /// Its name and needs.
    const ABOUT: About;

    /// Refuses bad settings before anything runs, or says what follows from them.
    fn configure(&self) -> Result<Traits> {
        Ok(Traits::default())
    }

    /// Does the node's work. An error reaches the next merge as a failed output, or ends the run.
    fn run(&self, host: &Host, input: &Input) -> Result<Output>;
}

/// Measures finished runs, for moves and reports. Of the host it may use only [`Host::log`].
pub trait Extractor: Settings {
    /// Its name.
    const ABOUT: About;

    /// Refuses bad settings before anything runs.
    fn configure(&self) -> Result<Traits> {
        Ok(Traits::default())
    }

    /// `previous` is the run before this one in the same trial.
    fn extract(&self, host: &Host, run: &Run, previous: Option<&Run>) -> Result<Vec<Signal>>;
}

/// Proposes edits to a spec. Of the host it may use the log and models.
pub trait Move: Settings {
    /// Its name and needs.
    const ABOUT: About;

    /// Refuses bad settings before anything runs, or names the models that it will call.
    fn configure(&self) -> Result<Traits> {
        Ok(Traits::default())
    }

    /// The most promising first: the search may try only a few. `state` starts as null and lasts between calls.
    fn propose(&self, host: &Host, subject: &Subject, state: &mut Value) -> Result<Vec<Candidate>>;
}

/// Decides what follows a run that was not accepted. Of the host it may use the log and models.
pub trait Policy: Settings {
    /// Its name and needs.
    const ABOUT: About;

    /// Refuses bad settings before anything runs, or names the models that it will call.
    fn configure(&self) -> Result<Traits> {
        Ok(Traits::default())
    }

    /// `trial` is the input that `run` had. `state` starts as null and lasts through the trial.
    fn decide(&self, host: &Host, trial: &Trial, run: &Run, state: &mut Value) -> Result<Decision>;
}

/// Edits a node's model calls. Of the host it may use the log, models and [`Host::text`].
///
/// `state` starts as null and lasts through one conversation.
pub trait Middleware: Settings {
    /// Its name and needs.
    const ABOUT: About;

    /// Refuses bad settings before anything runs, or says what follows from them.
    fn configure(&self) -> Result<Traits> {
        Ok(Traits::default())
    }

    /// The edits of the request that is about to be sent.
    fn before_call(&self, _host: &Host, _view: &View, _state: &mut Value) -> Result<Vec<Edit>> {
        Ok(Vec::new())
    }

    /// None lets the reply pass. With an answer, the agent never sees the reply, and the model goes on from that.
    /// It is called only with [`Traits::reads_replies`].
    fn after_reply(
        &self,
        _host: &Host,
        _view: &View,
        _reply: &HeldReply,
        _state: &mut Value,
    ) -> Result<Option<String>> {
        Ok(None)
    }
}

/// A measure of a run: its name and value.
pub type Signal = (String, f64);

/// An edited spec.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    /// The spec after the edit. Nodes keep their ids, since seeds depend on them.
    pub spec: Spec,
    /// One sentence on why the edit may help.
    pub reason: String,
}

/// A policy's answer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Decision {
    /// None stops the trial.
    pub next: Option<Next>,
    /// What to leave a person if the trial ends unsolved.
    pub handoff: Option<Value>,
}

/// The input of the next attempt.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Next {
    /// Nodes read it as [`Trial::feedback`].
    pub feedback: String,
    /// Settings, such as `model`, for the nodes that accept overrides.
    pub overrides: Object,
}
