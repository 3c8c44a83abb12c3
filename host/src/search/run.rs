//! A whole study: the search, then the gate, then the outcome.

use super::inputs::Search;
use super::outcome::{Outcome, Searched};
use super::split::{Finalist, Split};
use super::{facts, gate, rounds};
use crate::events::Event;
use crate::plugin::{component_file, namesake};
use crate::progress::Progress;
use crate::study;
use crate::trial::ReadySpec;
use harnest_base::error::{Error, Result};
use std::sync::Arc;
use std::time::Duration;

/// Goes up with each change by which the same trials could give another search or verdict.
pub const METHOD: u32 = 2;

impl Search<'_> {
    /// Runs whatever the study does not hold yet, and stores the outcome in it.
    pub async fn run(&self, split: &Split) -> Result<Outcome> {
        let study = self.study;
        study.tracker.hold_out(&split.names().holdout);
        study.tracker.name(&self.baseline.id, "baseline");
        let (done, is_done) = tokio::sync::oneshot::channel::<()>();
        let work = async {
            let _done = done;
            Box::pin(self.find_outcome(split)).await
        };
        let (outcome, ()) = tokio::join!(work, self.tell_progress(is_done));
        study.listener.send(Event::ProgressEnded);

        let stopped = outcome.is_err().then(|| self.progress());
        let stored = study.db.set_fact(facts::PROGRESS, &stopped).await;
        let outcome = outcome?;
        study.tracker.release().iter().for_each(|note| study.listener.note(note));
        study.listener.send(Event::Spent(study.models().spent()));
        stored.map(|()| outcome)
    }

    fn progress(&self) -> Progress {
        let progress = self.study.tracker.progress(self.study.models().spent(), self.config.total_budget());
        Progress { unit: self.config.unit(), ..progress }
    }

    /// Each second, to the listener and to the study, where `report` finds it.
    async fn tell_progress(&self, mut is_done: tokio::sync::oneshot::Receiver<()>) {
        while tokio::time::timeout(Duration::from_secs(1), &mut is_done).await.is_err() {
            let progress = self.progress();
            // If the study cannot be written, its next trial says so.
            let _ = self.study.db.set_fact(facts::PROGRESS, &Some(progress.clone())).await;
            self.study.listener.send(Event::Progress(Box::new(progress)));
        }
    }

    async fn find_outcome(&self, split: &Split) -> Result<Outcome> {
        let db = &self.study.db;
        if let Some(outcome) = self.finished_by_another_method().await? {
            return Ok(outcome);
        }
        self.study.take_notice(split.notices().iter()).await?;
        let names = split.names();
        db.set_fact(facts::SPLIT, &names).await?;
        db.set_fact(facts::PROGRESS, &Some(self.progress())).await?;
        split.remember(self.config)?;

        // Once a finalist is chosen it stands, whatever a resume learns later.
        let searched = match db.fact(facts::SEARCHED).await? {
            Some(searched) => self.taken_up(searched),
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
        outcome.notices.extend(db.failing_plugins().await?);
        db.set_fact(facts::OUTCOME, &outcome).await?;
        db.set_fact(study::facts::FINISHED, &outcome.is_final()).await?;
        Ok(outcome)
    }

    /// A stored search, with its components where they are now: its project may have moved.
    fn taken_up(&self, mut searched: Searched) -> Searched {
        for uses in searched.candidates.iter_mut().flat_map(|candidate| candidate.spec.plugins_mut()) {
            let loaded = self.registry.binaries().iter().filter(|binary| !binary.built_in);
            let Some(file) = component_file(uses).filter(|_| self.registry.named(uses).is_empty()) else { continue };
            if let Some(moved) = namesake(file, loaded.map(|binary| binary.name.as_str())) {
                uses.replace_range(..file.len(), moved);
            }
        }
        searched.candidates.iter().for_each(|candidate| self.study.tracker.name(&candidate.id, &candidate.name));
        let leaders = searched.finalists().map(|id| id.unwrap_or(&searched.baseline));
        self.study.tracker.set_leaders(searched.leaders(self.config.search.objective, &leaders));
        searched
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
