//! A study: its settings, and the database that holds every call and trial as soon as it finishes.

mod calls;
mod components;
mod config;
mod db;
mod identity;
mod lab;
mod migrate;
mod project;
mod replay;
mod rows;
mod scan;

pub use calls::CallTotals;
pub use config::{CONFIG_FILE, Config, Strategy};
pub use db::{DB_FILE, Db, TrialKey};
pub use identity::Identity;
pub use lab::{Job, Lab, LabSetup, Observer, Phase};
pub use migrate::{FORMAT_1_AGENT, ORIGINAL_FILE, format_1_built_ins, has_format_1_agent};
pub use project::{build_harness, load_harness, load_moves};
pub use replay::Replay;
