//! The search for a better spec, and the held-out test of its finalist.

mod budget;
mod causes;
mod evidence;
mod field;
mod forecast;
mod gate;
mod guided;
mod leaks;
mod ledger;
mod moves;
mod outcome;
mod preview;
mod race;
mod split;

pub use causes::diagnosis_fact;
pub use forecast::Forecast;
pub use gate::judge;
pub use ledger::Ledger;
pub use outcome::{Candidate, Fate, Outcome};
pub use preview::{Novelty, Preview, Proposed, Subject};
pub use split::Split;

use crate::error::{Error, Result};
use crate::plugin::{Configured, Registry};
use crate::study::{Config, Lab, Strategy};
use crate::trial::Harness;
use outcome::Searched;

use std::sync::Arc;

/// Goes up with each change by which the same trials could give another search or verdict.
pub const METHOD: u32 = 1;

/// A search with all its input loaded and checked.
pub struct Search<'a> {
    pub config: &'a Config,
    pub registry: &'a Registry,
    pub lab: &'a Lab,
    pub baseline: Arc<Harness>,
    /// The user's own specs, each with the name of its file.
    pub given: Vec<(String, Arc<Harness>)>,
    pub moves: Vec<Configured>,
    /// For a search that is one arm of an experiment: the question that all arms put to the held-out tasks together.
    pub question: Option<String>,
}

impl Search<'_> {
    /// Runs whatever the study does not hold yet, and stores the outcome in it.
    pub async fn run(&self, split: &Split) -> Result<Outcome> {
        let db = &self.lab.db;
        let names = split.names();
        db.set_fact("split", &names).await?;
        split.remember(self.config)?;

        // Once a finalist is chosen it stands, whatever a resume learns later.
        let searched = match db.fact::<Searched>("search").await? {
            Some(searched) => searched,
            None => {
                self.check_budget(split).await?;
                let field = field::Field::start(self, split).await?;
                match self.config.search.strategy {
                    Strategy::Race => race::search(field).await?,
                    Strategy::Guided => guided::search(field).await?,
                }
            }
        };
        let mut tested = None;
        if let Some(id) = &searched.finalist {
            db.set_fact("search", &searched).await?;
            tested = Some(gate::test(self, &self.rebuild(id, &searched).await?, &split.held_out).await?);
        }
        let mut outcome =
            Outcome::new(self.config, searched, tested, names, self.lab.models().counts(), db.call_totals().await?);
        outcome.open_meter = db.fact("open-meter").await?.unwrap_or(false);
        outcome.notices = db.fact("notices").await?.unwrap_or_default();
        db.set_fact("method", &METHOD).await?;
        db.set_fact("outcome", &outcome).await?;
        db.set_fact("finished", &outcome.is_final()).await?;
        Ok(outcome)
    }

    async fn rebuild(&self, id: &str, searched: &Searched) -> Result<gate::Finalist> {
        let lost = |cause| Error::Failed(format!("the finalist {id} cannot be built again: {cause}"));
        let candidate = searched
            .candidates
            .iter()
            .find(|candidate| candidate.id == id)
            .ok_or_else(|| lost("it is not in the study".into()))?;
        let harness = Harness::build(candidate.spec.clone(), self.registry, None).await.map_err(lost)?;
        Ok(gate::Finalist(Arc::new(harness)))
    }
}

/// Does arithmetic on rayon, without holding up the threads that wait for models and sandboxes.
async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (send, receive) = tokio::sync::oneshot::channel();
    rayon::spawn(move || drop(send.send(work())));
    receive.await.expect("rayon runs what it is given")
}
