//! Runs a program that calls a model itself. Its calls pass the same meter as a plugin's, and it holds no key.

mod blame;
mod calls;
mod clock;
mod exec;
pub mod http;
mod names;
mod replay;
mod state;
mod steps;

pub use names::ModelMap;
