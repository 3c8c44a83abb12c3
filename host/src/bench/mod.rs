//! The ways in for `benches/`. They are no part of the library's interface.

mod bare;
mod gate;
mod node_call;
mod simulation;

pub use bare::bare;
pub use gate::gates;
pub use node_call::node_call;
pub use simulation::simulate;
