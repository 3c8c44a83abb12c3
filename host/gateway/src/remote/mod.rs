//! A model on a server. A plugin's call is written in the server's protocol, and an agent's is passed on if it can be.

mod client;
mod fault;
mod forward;
mod receive;
mod server;
mod settings;

pub use client::Remote;
