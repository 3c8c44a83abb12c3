//! Prices middleware on recorded conversations, as if the agent had acted the same. No model is called.

use super::chain::Chain;
use super::passage::Passage;
use crate::flow::context::Context;
use crate::flow::scope::Scope;
use crate::flow::trace::Run;
use harnest_gateway::middleware::{Bill, Source};
use harnest_gateway::{Call, Failure, Models, Reply, Spent, Usage, sources};
use harnest_stats::Unit;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// The calls that one node made in one trial: each one's model, request and reply.
pub struct Recorded(Vec<(String, Source, Reply)>);

impl Recorded {
    /// Those of the node `id`. What its middleware asked a model is no part of them.
    pub fn of(id: &str, runs: &[Run], calls: &BTreeMap<String, Call>) -> Self {
        let steps = runs.iter().flat_map(|run| &run.trace).filter(|step| step.id == id);
        let traced = Vec::from_iter(steps.flat_map(|step| &step.calls).filter(|call| call.aside.is_none()));
        let sources = sources(calls, traced.iter().map(|call| call.key.as_str()));
        let call = |key: &String| Some((sources.get(key)?.clone(), calls.get(key)?.reply.clone()));
        let each = traced.iter().filter_map(|traced| Some((traced.model.clone(), call(&traced.key)?)));
        Self(each.map(|(model, (source, reply))| (model, source, reply)).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether the provider refused one of them as too long.
    pub fn has_overflow(&self) -> bool {
        self.0.iter().any(|(.., reply)| reply.failure == Some(Failure::Overflow))
    }
}

/// The totals of all calls that were priced.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Estimate {
    #[serde(flatten)]
    pub spent: Spent,
    /// In tokens of plain input, at Anthropic's prices for the cache and for output.
    pub at_usual_prices: f64,
    pub calls: usize,
    /// Of those, how many an edit changed.
    pub edited_calls: usize,
    /// The failures of plugins.
    pub notices: BTreeSet<String>,
}

impl Estimate {
    /// Adds what `recorded` would cost with `chain`.
    pub async fn add(&mut self, chain: &Chain, recorded: &Recorded, models: &Arc<Models>) {
        let context = Context::for_estimate(models.clone(), Unit::Tokens);
        let scope = Scope::new(&context, "", 1).with_middleware(chain.clone());
        let answered = recorded.0.iter().filter(|(model, _, reply)| !reply.refused && models.config(model).is_ok());
        let answered = Vec::from_iter(answered);
        let mut bill = Bill::new(answered.iter().map(|(.., reply)| reply));
        for ((model, source, reply), count) in answered.into_iter().zip(0..) {
            let draft = scope.draft(source.clone(), model, false);
            let Ok(mut passage) = Passage::begin(&scope, draft, (count, 0)).await else { break };
            let reply = bill.reply(&passage.draft, reply);
            self.spent += models.cost(passage.draft.alias(), &reply, u64::MAX).into();
            self.at_usual_prices += at_usual_prices(&reply.usage);
            self.calls += 1;
            self.edited_calls += usize::from(!passage.rewritten.is_unchanged() || passage.draft.alias() != model);
            drop(passage.goes_on(&reply, false).await);
        }
        let (mut own, _) = scope.finish("");
        self.spent += own.cost.into();
        self.at_usual_prices += own.calls.iter().map(|call| at_usual_prices(&call.usage)).sum::<f64>();
        self.notices.append(&mut own.notices);
    }

    /// Its bill as a share of `other`'s: in dollars, or without those at the usual prices.
    pub fn bill_share_of(&self, other: &Self) -> f64 {
        self.share_of(other, Unit::Usd).unwrap_or(self.at_usual_prices / other.at_usual_prices.max(1.0))
    }

    /// Its cost as a share of `other`'s: in dollars if that is the unit, and else in tokens.
    pub fn share_of(&self, other: &Self, unit: Unit) -> Option<f64> {
        let cost = |it: &Self| if unit == Unit::Usd { it.spent.usd } else { it.spent.tokens as f64 };
        (cost(other) > 0.0).then(|| cost(self) / cost(other))
    }
}

fn at_usual_prices(Usage { input, output, cache_read, cache_write, .. }: &Usage) -> f64 {
    *input as f64 - 0.9 * *cache_read as f64 + 0.25 * *cache_write as f64 + 5.0 * *output as f64
}
