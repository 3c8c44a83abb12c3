//! `harnest serve`: a spec's middleware and choice of model, in front of an agent that runs anywhere on this machine.

mod calls;
mod names;
mod server;
mod store;
mod tally;

pub use server::{ServeOptions, Server};
pub use tally::Served;
