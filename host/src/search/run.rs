//! A whole study: the search, then the gate, then the outcome.

use super::inputs::Search;
use super::outcome::{Outcome, Searched};
use super::split::{Finalist, Split};
use super::{facts, gate, rounds};
use crate::events::Event;
use crate::study;
use crate::trial::ReadySpec;
use harnest_base::error::{Error, Result};
use std::sync::Arc;

/// Goes up with each change by which the same trials could give another search or verdict.
pub const METHOD: u32 = 2;

impl Search<'_> {
    /// Runs whatever the study does not hold yet, and stores the outcome in it.
    pub async fn run(&self, split: &Split) -> Result<Outcome> {
        let db = &self.study.db;
        if let Some(outcome) = self.finished_by_another_method().await? {
            return Ok(outcome);
        }
        self.study.take_notice(split.notices().iter()).await?;
        let names = split.names();
        db.set_fact(facts::SPLIT, &names).await?;
        split.remember(self.config)?;

        // Once a finalist is chosen it stands, whatever a resume learns later.
        let searched = match db.fact(facts::SEARCHED).await? {
            Some(searched) => searched,
            None => {
                self.check_budget(split).await?;
                db.set_fact(facts::METHOD, &METHOD).await?;
                rounds::search(self, split).await?
            }
        };
        let mut finalists = Vec::new();
        for id in searched.finalists().into_iter().take(self.config.search.objective.objectives().len()) {
            finalists.push(match id {
                Some(id) => Some(self.rebuild(id, &searched).await?),
                None => None,
            });
        }
        let mut tested = vec![None; finalists.len()];
        if finalists.iter().any(Option::is_some) {
            db.set_fact(facts::SEARCHED, &searched).await?;
            tested = gate::test(self, &finalists, &split.held_out).await?;
        }
        let mut outcome =
            Outcome::new(self.config, searched, tested, names, self.study.models().counts(), db.call_totals().await?);
        let best = match outcome.to_use().1 {
            id if id == self.baseline.id => self.baseline.clone(),
            id => self.rebuild(id, &outcome.search).await?.0,
        };
        outcome.needs_unattended = best.plugins().any(|plugin| plugin.traits.unattended);
        outcome.open_meter = db.fact(study::facts::OPEN_METER).await?.unwrap_or(false);
        outcome.notices = db.fact(study::facts::NOTICES).await?.into_iter().flatten().collect();
        db.set_fact(facts::OUTCOME, &outcome).await?;
        db.set_fact(study::facts::FINISHED, &outcome.is_final()).await?;
        self.study.listener.send(Event::Spent(self.study.models().spent()));
        Ok(outcome)
    }

    /// No earlier search or gate can run again, so the verdict of a study that one of them finished stands as stored.
    async fn finished_by_another_method(&self) -> Result<Option<Outcome>> {
        let db = &self.study.db;
        let is_so =
            db.fact(study::facts::FINISHED).await? == Some(true) && db.fact(facts::METHOD).await? != Some(METHOD);
        let stored = db.fact(facts::OUTCOME).await?.filter(|_| is_so);
        Ok(stored.map(|stored| Outcome { model_calls: self.study.models().counts(), ..stored }))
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
