//! The search for a better spec, and the held-out test of its finalist.

mod admission;
mod budget;
mod causes;
mod control;
mod conversations;
mod evidence;
pub mod facts;
mod forecast;
mod gate;
mod graded;
mod inputs;
mod leaks;
mod ledger;
mod lost_ledger;
mod moves;
mod outcome;
mod panel;
mod picks;
mod population;
mod preview;
pub mod pricing;
mod rounds;
mod run;
mod split;

pub use admission::Admission;
pub use control::control_spec;
pub use conversations::sample_conversations;
pub use forecast::Forecast;
pub use gate::judge;
pub use inputs::Search;
pub use ledger::Ledger;
pub use outcome::{Candidate, Counts, Fate, Outcome};
pub use picks::{Pick, Picks, Tested, pick_name};
pub use preview::{Novelty, Preview, Proposed, Subject};
pub use run::METHOD;
pub use split::{SearchTasks, Split, Tasks};
