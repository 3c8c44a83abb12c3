//! A whole study: the search by its strategy, then the gate, then the outcome.

use super::inputs::Search;
use super::outcome::{Outcome, Searched};
use super::population::Population;
use super::split::{Finalist, Split};
use super::{facts, gate, guided, race};
use crate::events::Event;
use crate::study::{self, Strategy};
use crate::trial::ReadySpec;
use harnest_base::error::{Error, Result};
use std::sync::Arc;

/// Goes up with each change by which the same trials could give another search or verdict.
pub const METHOD: u32 = 1;

impl Search<'_> {
    /// Runs whatever the study does not hold yet, and stores the outcome in it.
    pub async fn run(&self, split: &Split) -> Result<Outcome> {
        let db = &self.study.db;
        let names = split.names();
        db.set_fact(facts::SPLIT, &names).await?;
        split.remember(self.config)?;

        // Once a finalist is chosen it stands, whatever a resume learns later.
        let searched = match db.fact(facts::SEARCHED).await? {
            Some(searched) => searched,
            None => {
                self.check_budget(split).await?;
                let population = Population::start(self, split).await?;
                match self.config.search.strategy {
                    Strategy::Race => race::search(population).await?,
                    Strategy::Guided => guided::search(population).await?,
                }
            }
        };
        let mut tested = None;
        if let Some(id) = &searched.finalist {
            db.set_fact(facts::SEARCHED, &searched).await?;
            tested = Some(gate::test(self, &self.rebuild(id, &searched).await?, &split.held_out).await?);
        }
        let mut outcome =
            Outcome::new(self.config, searched, tested, names, self.study.models().counts(), db.call_totals().await?);
        let best = match outcome.best == self.baseline.id {
            true => self.baseline.clone(),
            false => self.rebuild(&outcome.best, &outcome.search).await?.0,
        };
        outcome.needs_unattended = best.plugins().any(|plugin| plugin.traits.unattended);
        outcome.open_meter = db.fact(study::facts::OPEN_METER).await?.unwrap_or(false);
        outcome.notices = db.fact(study::facts::NOTICES).await?.into_iter().flatten().collect();
        db.set_fact(facts::METHOD, &METHOD).await?;
        db.set_fact(facts::OUTCOME, &outcome).await?;
        db.set_fact(study::facts::FINISHED, &outcome.is_final()).await?;
        self.study.listener.send(Event::Spent(self.study.models().spent()));
        Ok(outcome)
    }

    async fn rebuild(&self, id: &str, searched: &Searched) -> Result<Finalist> {
        let lost = |cause| Error::Failed(format!("the finalist {id} cannot be built again: {cause}"));
        let candidate = searched
            .candidates
            .iter()
            .find(|candidate| candidate.id == id)
            .ok_or_else(|| lost("it is not in the study".into()))?;
        let harness = ReadySpec::build(candidate.spec.clone(), self.registry, None).await.map_err(lost)?;
        Ok(Finalist(Arc::new(harness)))
    }
}
