//! A study: its settings, and the database that holds every call and trial as soon as it finishes.

mod batch;
mod calls;
mod component_rows;
mod components;
mod config;
mod db;
pub mod facts;
mod failing;
mod goal;
mod identity;
mod loading;
mod migrate;
mod open;
mod replay;
mod request;
mod rows;
mod scan;
mod tracker;

pub use calls::CallTotals;
pub use config::{CONFIG_FILE, Config, MAX_MEASURED};
pub use db::{DB_FILE, Db, Fact, TrialKey};
pub use goal::Goal;
pub use identity::Identity;
pub use loading::{build_harness, load_extractors, load_harness, load_moves, open_models, open_sandboxes};
pub use migrate::{FORMAT_1_AGENT, ORIGINAL_FILE, format_1_built_ins, has_format_1_agent};
#[cfg(feature = "bench")]
pub use open::Simulation;
pub use open::{Study, StudySetup};
pub use replay::Replay;
pub use request::TrialRequest;
