//! A language model that runs in this process, on the processor: the default when no provider is set.
//!
//! `store` finds the weights, `llama` is the network, and `engine` runs all calls through it together, on a
//! thread of its own. A reply depends on its request and seed alone, not on other calls or on what was cached.
//!
//! This crate is a part of `harnest`. Programs should depend on that one, whose interface is stable.

#![deny(missing_docs)]

mod attention;
mod chat;
mod config;
mod embedded;
mod engine;
mod generation;
mod hub;
mod kernel;
mod llama;
mod matrix;
mod prefixes;
mod simd;
mod store;
mod template;
#[cfg(test)]
mod tests;
mod weights;

pub use chat::{Message, ModelError, Reply, Request, Role};
pub use embedded::Embedded;
