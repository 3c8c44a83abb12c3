//! Build a harness around a language model, run it in a sandbox, and search for a better one.
//!
//! A *harness* is a graph of nodes that turns a task into work. This one is a line: a command writes a file, a node of
//! our own reads what it printed, and a check decides whether the run is accepted.
//!
//! ```
//! use harnest::{Feeder, Harness, Input, Output, Plugin};
//!
//! #[tokio::main]
//! async fn main() -> harnest::Result<()> {
//!     let harness = Harness::builder()
//!         .plugin("write", Plugin::new("shell").with("command", "echo hello | tee greeting.txt"))
//!         .node("shout", |_: &Input, fed: &[Feeder]| Output::new(fed[0].output.text.to_uppercase()))
//!         .plugin("check", Plugin::new("check"))
//!         .build()
//!         .await?;
//!
//!     let run = harness.run(Input::new("Write a greeting.").with_check("grep hello greeting.txt")).await?;
//!
//!     assert_eq!(run.path, ["write", "shout", "check"]);
//!     assert!(run.trace[1].output.text.contains("HELLO"));
//!     assert!(run.accepted);
//!     Ok(())
//! }
//! ```
//!
//! | to | use |
//! |---|---|
//! | learn by example | the [`tutorial`] |
//! | build a graph and run it, once or in a loop | [`Harness`], [`Plugin`], [`Node`] |
//! | score and compare runs, and find the bottleneck | [`Run::as_path`], [`paths`], [`stats`] |
//! | run a project's study, and follow it | [`Project`], [`Listener`] |
//! | do anything else that the `harnest` command does | [`tools`] |
//!
//! # Set-up
//!
//! There is none, beyond a [tokio](https://tokio.rs) runtime with its I/O and timers on, as `#[tokio::main]` and
//! `#[tokio::test]` give. To make a sandbox, harnest starts your program again under another name, and takes over
//! before its `main`. So it must be linked into the executable, and not into a shared library.
//!
//! Plugins are compiled at their first use, and kept in the user's cache folder or in `$HARNEST_CACHE`. That is slow
//! in a debug build; `[profile.dev.package."*"] opt-level = 1` in your `Cargo.toml` makes it quick. The feature
//! `embedded-model` is on by default; without it, a model that is called live must be a server's. harnest logs
//! through [`tracing`].

#![deny(missing_docs)]

// Each group depends only on the groups below it.
#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod bench;
pub mod tools;
pub mod tutorial;

mod serve;

mod harness;
mod helpers;
mod project;

mod bundle;

mod report;

mod search;

mod study;

mod authoring;
mod diagnose;
mod events;

mod review;

mod trial;

mod plugin;

mod flow;
mod workspace;

mod slice;
mod spec;
mod task;

#[cfg(test)]
mod fuzz;
mod git;
mod progress;
mod reward;

pub use events::{Event, Listener, Phase};
pub use flow::{CallTrace, CommandTrace, EditTrace, Feeder, Input, NodeVerdict, Output, Run, Step};
pub use harness::{Builder, Harness, Host, Node, NodeError, Plugin, Session};
pub use harnest_base::error::{Error, Result};
pub use harnest_base::text::printable;
pub use harnest_stats::paths;
pub use progress::{InFlight, Leader, Progress};
pub use project::{Options, Project, Report};
pub use report::Printout;
pub use search::{Candidate, Counts, Fate, Outcome, Pick, Picks};
pub use spec::{Format, Settings, Spec};
pub use study::Goal;
pub use task::Selection;
pub use trial::{Status, StepOutcome, Trial};

/// What is asked of a model, and what it answers.
pub mod model {
    pub use harnest_gateway::{
        CallCounts, Effort, Failure, Message, Reply, Request, Role, Spent, Thought, Thoughts, Tool, ToolCall,
        ToolChoice, Usage,
    };
}

/// Where commands run.
pub mod sandbox {
    pub use harnest_sandbox::{Choice, Executed, Placement, Runner, interrupt, shut_down};
}

/// Cost, Φ, and the gate that says whether one set of trials beats another.
pub mod stats {
    pub use harnest_stats::{
        Comparison, Cost, Estimate, Measured, Objective, Rules, Sample, Summary, Unit, Verdict, gate, staged, summarize,
    };
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
struct ManualCompiles;
