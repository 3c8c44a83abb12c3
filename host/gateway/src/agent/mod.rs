//! The calls of a program that speaks a provider's API itself: its request as it came, and the way back to it.

mod outlet;
mod request;
mod side;
mod splice;
mod thoughts;

pub use outlet::{Outlet, Piece};
pub use request::{AgentRequest, Route};
pub use thoughts::KeptThoughts;
