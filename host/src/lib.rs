//! harnest searches for the best structure of a harness around a language model, and accepts a winner only
//! if it holds on tasks that the search never saw.
//!
//! It is used through the `harnest` command and extended through WebAssembly plugins. The library offers
//! [`paths`], the arithmetic over runs that `harnest show` prints.

// Each group depends only on the groups below it.
#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod bench;
mod cli;

mod bundle;

mod report;

mod search;

mod study;

mod diagnose;

mod review;

mod trial;

mod plugin;

mod flow;
mod workspace;

mod model;
mod sandbox;
mod slice;
mod task;

mod score;
mod spec;

mod container;
mod error;
mod files;
#[cfg(test)]
mod fuzz;
mod git;
mod scratch;
mod secrets;
mod text;

#[doc(hidden)]
pub use cli::main;
pub use score::paths;
