//! `add-cache`: stops paying twice, for a prompt across calls, a node across attempts or a command within one.

use harnest_plugin::{
    About, Candidate, Host, Kind, Move, Need, Result, SpecMiddleware, SpecNode, Subject, Value, settings,
};

use crate::MEMO;
use crate::add_retry::AddRetry;
use crate::middleware::{self, PROMPT_CACHE};

settings! {
    pub struct AddCache {}
}

impl Move for AddCache {
    const ABOUT: About =
        About::new("add-cache", "Marks the prompt cache, caches a node across attempts, or reuses repeated commands")
            .cures(&["repeated-nodes"]);

    fn propose(&self, _: &Host, subject: &Subject, _: &mut Value) -> Result<Vec<Candidate>> {
        // The memo pays only where commands repeat; a cache, in proportion to its node's cost.
        let repeats = subject.evidence.signals.get("repeated-commands").is_some_and(|&count| count > 0.0);
        let memo_score = if repeats { f64::INFINITY } else { -1.0 };
        let nodes = &subject.spec.nodes;
        let memos = nodes.iter().filter_map(|node| Some((memo_score, memo(subject, node)?)));
        let caches = nodes.iter().filter_map(|node| Some((subject.observed(node).cost, cache(subject, node)?)));
        let marks = nodes.iter().filter_map(|node| Some((f64::INFINITY, mark(subject, node)?)));
        Ok(crate::ranked(marks.chain(memos).chain(caches)))
    }
}

fn mark(subject: &Subject, node: &SpecNode) -> Option<Candidate> {
    let reason = format!("Mark the provider's cache for `{}`, which pays in full for each prompt.", node.id);
    node.middleware(PROMPT_CACHE)
        .is_none()
        .then(|| middleware::offer(subject, node, SpecMiddleware::new(PROMPT_CACHE), reason))?
}

fn memo(subject: &Subject, node: &SpecNode) -> Option<Candidate> {
    subject.catalog.get(Kind::Node, MEMO)?;
    let explores = subject.needs(node, Need::Model) && subject.needs(node, Need::Shell) && !subject.is_merge(node);
    let covered = subject.spec.upstream(&node.id).iter().any(|earlier| earlier.uses == MEMO);
    let observed = subject.observed(node);
    // A wrapped agent runs its commands itself, out of the memo's reach.
    (explores && !covered && !observed.gives_verdict && !observed.wraps_agent).then(|| {
        let reason = format!("Reuse the output of commands that `{}` repeats, to shorten its prompts.", node.id);
        subject.edit(reason, |spec| spec.insert_before(&node.id, SpecNode::new(&spec.fresh_id(MEMO), MEMO)))
    })
}

fn cache(subject: &Subject, node: &SpecNode) -> Option<Candidate> {
    if !cacheable(subject, node) {
        return None;
    }
    let purpose = format!("`{}`, so that later attempts do not pay for it again.", node.id);
    let mut candidate = match subject.spec.retry {
        Some(_) => Candidate { spec: subject.spec.clone(), reason: format!("Cache {purpose}") },
        None => {
            let retried = AddRetry::default().candidates(subject).into_iter().next()?;
            Candidate { spec: retried.spec, reason: format!("Retry failed runs and cache {purpose}") }
        }
    };
    candidate.spec.node_mut(&node.id)?.cache = true;
    Some(candidate)
}

fn cacheable(subject: &Subject, node: &SpecNode) -> bool {
    let observed = subject.observed(node);
    let varies = |other: &SpecNode| other.id != node.id && !other.cache && subject.calls_model(other);
    // A cached memo node would not turn the memo on.
    let allowed = !node.cache && !observed.gives_verdict && !observed.reads_feedback && node.uses != MEMO;
    let same_input = !subject.spec.upstream(&node.id).into_iter().any(varies);
    let retry_can_differ = !subject.calls_model(node) || subject.spec.nodes.iter().any(varies);
    // A wrapped agent works in the workspace, and a call that changed that is never cached.
    allowed && !observed.wraps_agent && same_input && retry_can_differ
}
