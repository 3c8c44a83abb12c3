//! The ways in for `benches/`. They are no part of the library's interface.

mod bare;
mod node_call;
mod ranking;
mod simulation;

pub use bare::bare;
pub use node_call::node_call;
pub use ranking::ranking;
pub use simulation::simulate;
