//! What one move would propose for one spec, without running any of it.

use super::admission::Admission;
use super::facts;
use super::moves::{Question, call_move};
use crate::events::Phase;
use crate::flow::Step;
use crate::plugin::Configured;
use crate::spec::Spec;
use crate::study::{self, Config, Db};
use crate::trial::ReadySpec;
use harnest_base::error::{Error, Result};
use harnest_base::text::{clip, suggest};
use harnest_gateway::Models;
use serde::Serialize;
use serde_json::Value;
use std::collections::BTreeSet;
use std::sync::Arc;

/// A spec to edit, and all that a move learns of it.
pub struct Subject {
    pub id: String,
    pub spec: Spec,
    pub evidence: Value,
    /// The ids of the specs that the search has tried.
    pub tried: BTreeSet<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Novelty {
    New,
    /// It has been tried, or came earlier in the same proposal.
    Duplicate,
    Invalid,
}

#[derive(Serialize)]
pub struct Proposed {
    pub status: Novelty,
    pub id: Option<String>,
    pub reason: String,
    /// Why it is invalid.
    pub problem: Option<String>,
    /// None if it is not even a spec.
    pub spec: Option<Spec>,
}

pub struct Preview {
    /// Or why the move gave none.
    pub proposed: Result<Vec<Proposed>, String>,
    /// What the call did.
    pub step: Step,
}

impl Subject {
    /// The study's spec whose id starts with `wanted`, or else its best.
    pub async fn stored(db: &Db, wanted: Option<&str>) -> Result<Self> {
        let finishers = db.fact(facts::FINISHERS).await?.ok_or_else(|| {
            Error::Input("holds no evidence; name a study in which `optimize` has measured the baseline".into())
        })?;
        let matching: Vec<_> = finishers.iter().filter(|id| id.starts_with(wanted.unwrap_or_default())).collect();
        let id = match (&matching[..], wanted) {
            ([id], _) | ([id, ..], None) => (*id).clone(),
            (_, wanted) => {
                let wanted = wanted.unwrap_or_default();
                let hint = suggest(wanted, finishers.iter().map(String::as_str));
                return Err(Error::Input(format!("`{wanted}` is not one of the study's best specs{hint}")));
            }
        };
        let lost = || Error::Failed(format!("the study has lost the spec {id}"));
        let spec = db.fact(study::facts::spec(&id)).await?.ok_or_else(lost)?;
        let evidence = db.fact(facts::evidence(&id)).await?.ok_or_else(lost)?;
        let searched = db.trial_keys().await?.into_iter().filter(|key| key.phase == Phase::Search.to_string());
        Ok(Self { id, spec, evidence, tried: searched.map(|key| key.candidate).collect() })
    }

    /// Calls `mover` as a search would the first time, and judges each spec as a search would.
    pub async fn preview(
        &self,
        mover: &Configured,
        config: &Config,
        admission: &Admission<'_>,
        models: Arc<Models>,
    ) -> Result<Preview> {
        let asked = Question {
            parent_id: &self.id,
            parent: &self.spec,
            generation: self.evidence["generation"].as_u64().unwrap_or(1) as u32,
            evidence: &self.evidence,
            catalog: &admission.catalog,
            state: "null".into(),
        };
        let (proposal, step) = call_move(mover, asked, config, models).await?;
        let candidates = match proposal {
            Ok(proposal) => proposal.candidates,
            Err(error) => return Ok(Preview { proposed: Err(error), step }),
        };
        let (mut seen, mut proposed) = (self.tried.clone(), Vec::new());
        for (spec, reason) in candidates {
            let (status, id, spec, problem) = match admission.check(spec.clone(), &self.spec).await {
                Ok(ReadySpec { id, spec, .. }) => {
                    let status = if seen.insert(id.clone()) { Novelty::New } else { Novelty::Duplicate };
                    (status, Some(id), Some(spec), None)
                }
                Err(problem) => (Novelty::Invalid, None, spec.ok(), Some(problem)),
            };
            proposed.push(Proposed { status, id, reason: clip(&reason, 500), problem, spec });
        }
        Ok(Preview { proposed: Ok(proposed), step })
    }
}
