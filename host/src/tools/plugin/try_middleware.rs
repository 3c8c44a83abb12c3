//! What middleware would do to a study's bill. It only reads the study, and calls no model.

use super::words::labelled;
use crate::flow::{Chain, Estimate};
use crate::plugin::Configured;
use crate::report::Printout;
use crate::search::{Subject, facts, pricing};
use crate::spec::middleware_label;
use crate::study::Db;
use harnest_base::error::{Error, Result};
use harnest_base::text::four_figures;
use harnest_gateway::{ModelConfig, Models};
use harnest_stats::Unit;
use serde_json::json;
use std::collections::BTreeMap;
use std::sync::Arc;

const CAVEAT: &str = "This is an estimate of cost alone. It takes the agent to act as it did, and the provider's cache \
    never to expire. Only trials can say what the edits do to quality.";
const READS_REPLIES: &str = "It also reads replies. What it would answer, and the steps after that, are not priced.";

/// The best of the study's specs that does not have the middleware `uses`. Its calls are recorded without its edits.
pub async fn best_without(uses: &str, db: &Db) -> Result<Option<Subject>> {
    for id in db.fact(facts::FINISHERS).await?.unwrap_or_default() {
        let subject = Subject::stored(db, Some(&id)).await?;
        if subject.spec.nodes.iter().all(|node| node.middleware.iter().all(|own| own.uses != uses)) {
            return Ok(Some(subject));
        }
    }
    Ok(None)
}

/// Prices `middleware` at the end of each node's own, on the search trials of `subject`. `models` are the study's.
pub async fn try_middleware(
    middleware: Configured,
    db: &Db,
    subject: &Subject,
    models: BTreeMap<String, ModelConfig>,
) -> Result<Printout> {
    let models = Arc::new(Models::for_prices(models));
    let (name, reads_replies) = (middleware.plugin.name().to_owned(), middleware.traits.reads_replies);
    let (chain, mut trials) = (Chain::of(&[middleware]), 0);
    let (mut before, mut after) = (Estimate::default(), Estimate::default());
    for node in &subject.spec.nodes {
        let recorded = pricing::recorded(db, &subject.id, &node.id, usize::MAX).await?;
        trials = recorded.len().max(trials);
        for trial in &recorded {
            before.add(&Chain::default(), trial, &models).await;
            after.add(&chain, trial, &models).await;
        }
    }
    let id = &subject.id;
    if before.calls == 0 {
        return Err(Error::Input(format!("the spec {id} has no recorded model call to price `{name}` on")));
    }
    let [usd_share, token_share] = [Unit::Usd, Unit::Tokens].map(|unit| after.share_of(&before, unit));
    let (calls, edited, was, is) = (after.calls, after.edited_calls, before.spent, after.spent);
    let mut lines = vec![format!(
        "An estimate for `{name}` on the spec {id}, from the {calls} recorded calls of {trials} search trials. It edits {edited} of them."
    )];
    let dollars = |share| format!("${} -> ${}, {share:.2} of the bill", four_figures(was.usd), four_figures(is.usd));
    let bill_share = after.bill_share_of(&before);
    let usual = format!("the study has no prices. At the usual ones for a cache, {bill_share:.2} of the bill");
    lines.push(labelled("dollars", &usd_share.map_or(usual, dollars)));
    lines.extend(
        token_share.map(|share| labelled("tokens", &format!("{} -> {}, {share:.2} of them", was.tokens, is.tokens))),
    );
    let own = Vec::from_iter(subject.spec.nodes.iter().flat_map(|node| &node.middleware).map(middleware_label));
    let on_top = format!("It comes on top of that spec's own middleware: {}. --spec names another.", own.join(" + "));
    lines.extend((!own.is_empty()).then(|| labelled("note", &on_top)));
    lines.extend(reads_replies.then(|| labelled("note", READS_REPLIES)));
    lines.push(CAVEAT.into());
    let error = after.notices.first().cloned();
    let json = json!({
        "middleware": name, "spec": id, "estimate": true, "trials": trials, "calls": calls, "edited_calls": edited,
        "before": was, "after": is, "bill_share": bill_share, "token_share": token_share, "error": error,
    });
    Ok(Printout::new(lines.join("\n"), json).failing(error.map(Error::Input)))
}
