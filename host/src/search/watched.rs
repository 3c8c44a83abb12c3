//! What may be seen of a study before its verdict.

use super::facts;
use super::outcome::Outcome;
use crate::progress::Progress;
use crate::study::{self, Db, TrialKey};
use harnest_base::error::Result;

/// A study with no verdict.
pub struct Unfinished {
    /// The search up to its last round, as an outcome with no finalist. None before the first.
    pub so_far: Option<Outcome>,
    pub progress: Progress,
    /// A command is working on it.
    pub is_running: bool,
}

pub enum Seen {
    Finished(Box<Outcome>),
    Unfinished(Box<Unfinished>),
}

impl Seen {
    /// None for what `run` left, which is no search.
    pub async fn of(db: &Db) -> Result<Option<Self>> {
        let (is_running, progress) = (db.is_in_use(), db.fact(facts::PROGRESS).await?.flatten());
        // While a resume is at work on a verdict, that may still change.
        if let Some(outcome) = db.fact(facts::OUTCOME).await?.filter(|_| !is_running || progress.is_none()) {
            return Ok(Some(Self::Finished(Box::new(outcome))));
        }
        let Some(split) = db.fact(facts::SPLIT).await? else { return Ok(None) };
        let (config, calls) = (db.required_fact(study::facts::CONFIG).await?, db.call_totals().await?);
        let searched = db.fact(facts::SO_FAR).await?;
        let so_far = searched.map(|it| Outcome::new(&config, it, vec![None; 2], split, Default::default(), calls));

        let mut progress = progress.unwrap_or_default();
        (progress.usd, progress.tokens, progress.unit) = (calls.usd, calls.tokens, config.unit());
        (progress.budget_usd, progress.budget_tokens) = (config.budget.usd, config.budget.tokens);
        if !is_running {
            (progress.in_flight, progress.seconds_left) = Default::default();
        }
        Ok(Some(Self::Unfinished(Box::new(Unfinished { so_far, progress, is_running }))))
    }
}

/// All of a study's trials; but until it has a verdict, none on a held-out task. A study of format 1 shows them all,
/// since its user could see them, and the copy that an upgrade keeps never gets a verdict.
pub async fn visible_trials(db: &Db) -> Result<Vec<TrialKey>> {
    let mut keys = db.trial_keys().await?;
    if let (None, Some(split)) = (db.fact(facts::OUTCOME).await?, db.fact(facts::SPLIT).await?)
        && !db.has_format_1().await?
    {
        keys.retain(|key| !split.holdout.contains(&key.task));
    }
    Ok(keys)
}
