//! Reads a study back in pieces, so that a report or a bundle never holds all its trials at once.

use super::db::{Db, TrialKey};
use super::rows::from_json;
use crate::events::Phase;
use crate::flow::Run;
use crate::trial::Trial;
use harnest_base::error::Result;
use harnest_gateway::Call;
use rusqlite::Row;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;

impl Db {
    /// The facts whose names start with `prefix`, by name, to be copied as they are.
    pub async fn facts_under(&self, prefix: &str) -> Result<Vec<(String, serde_json::Value)>> {
        let (pattern, sql) = (format!("{prefix}*"), "SELECT value, name FROM facts WHERE name GLOB ?1 ORDER BY name");
        self.with(move |db| db.prepare(sql)?.query_map([pattern], labelled)?.collect()).await
    }

    /// One spec's trials, each with its phase, in the order of their keys.
    pub async fn trials_of(&self, spec: &str) -> Result<Vec<(String, Trial)>> {
        let spec = spec.to_owned();
        let sql = "SELECT trial, phase FROM trials WHERE candidate = ?1 ORDER BY phase, task, repeat";
        self.with(move |db| db.prepare_cached(sql)?.query_map([spec], labelled)?.collect()).await
    }

    pub async fn trials_in(&self, spec: &str, phase: Phase) -> Result<Vec<Trial>> {
        let values = [spec.to_owned(), phase.to_string()];
        let sql = "SELECT trial FROM trials WHERE candidate = ?1 AND phase = ?2 ORDER BY task, repeat";
        self.with(move |db| db.prepare_cached(sql)?.query_map(values, from_json)?.collect()).await
    }

    pub async fn has_results(&self) -> Result<bool> {
        self.with(|db| db.prepare("SELECT 1 FROM trials UNION ALL SELECT 1 FROM calls")?.exists([])).await
    }

    /// A trial's runs; and by key, their model calls with those that their requests refer to.
    pub async fn trace(&self, key: &TrialKey) -> Result<(Vec<Run>, BTreeMap<String, Call>)> {
        let (runs, mut calls) = (self.runs(key).await?, BTreeMap::new());
        for traced in Vec::from_iter(runs.iter().flat_map(Run::call_keys)) {
            let mut next = Some(traced.to_owned());
            while let Some(key) = next.take().filter(|key| !calls.contains_key(key)) {
                let Some(call) = self.call(&key).await? else { break };
                next = call.packed.after.clone();
                calls.insert(key, call);
            }
        }
        Ok((runs, calls))
    }

    pub async fn fold_trials<A: Default + Send + 'static>(
        &self,
        add: impl Fn(&mut A, Trial) + Send + 'static,
    ) -> Result<A> {
        self.with(move |db| {
            let mut total = A::default();
            for row in db.prepare("SELECT trial FROM trials")?.query_map([], from_json)? {
                add(&mut total, row?);
            }
            Ok(total)
        })
        .await
    }
}

impl TrialKey {
    pub fn of(spec: &str, phase: impl ToString, trial: &Trial) -> Self {
        Self { candidate: spec.into(), phase: phase.to_string(), task: trial.task.clone(), repeat: trial.repeat }
    }
}

fn labelled<T: DeserializeOwned>(row: &Row) -> rusqlite::Result<(String, T)> {
    Ok((row.get(1)?, from_json(row)?))
}
