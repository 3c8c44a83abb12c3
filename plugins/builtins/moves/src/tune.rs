//! `tune`: changes one setting to another value that the spec or the plugin lists.

use harnest_plugin::{
    About, Candidate, Host, Kind, Move, Objective, Result, SpecMiddleware, SpecNode, Subject, Value, settings,
};

use crate::middleware;

const MAX_ATTEMPTS: [u32; 3] = [2, 3, 5];

/// A whole number that differs from the current one by this factor is tried last.
const FAR: u64 = 10;

/// Characters of a value that a reason quotes.
const QUOTED: usize = 40;

settings! {
    pub struct Tune {}
}

impl Move for Tune {
    const ABOUT: About = About::new("tune", "Changes one tunable setting");

    fn propose(&self, _: &Host, subject: &Subject, _: &mut Value) -> Result<Vec<Candidate>> {
        // One list of candidates for each setting, scored by the cost that the setting governs.
        let mut from_spec = Vec::new();
        let mut from_plugins = Vec::new();
        for node in &subject.spec.nodes {
            let cost = subject.observed(node).cost;
            from_spec.extend(node.tune.iter().map(|(key, values)| (cost, node_setting(subject, node, key, values))));
            // Where the spec lists values for a setting, they replace the plugin's.
            let declared = subject.entry(node).into_iter().flat_map(|entry| &entry.settings);
            for (key, setting) in declared.filter(|(key, _)| !node.tune.contains_key(*key)) {
                let mut values = near_first(ordered(subject, &setting.tune), subject.setting(node, key));
                values.retain(|value| !is_idle_cap(subject, node, key, value));
                from_plugins.push((cost, node_setting(subject, node, key, &values)));
            }
            for (index, own) in node.middleware.iter().enumerate() {
                let list =
                    |key: &str, values: &[Value]| (cost, middleware_setting(subject, (node, index), key, values));
                from_spec.extend(own.tune.iter().map(|(key, values)| list(key, values)));
                let declared = subject.catalog.get(Kind::Middleware, &own.uses).into_iter().flat_map(|it| &it.settings);
                let open = declared.filter(|(key, _)| !own.tune.contains_key(*key));
                from_plugins.extend(open.map(|(key, setting)| list(key, &ordered(subject, &setting.tune))));
            }
        }
        let still_fails = subject.evidence.objective == Objective::Quality && subject.evidence.accepted < 1.0;
        let score = if still_fails { f64::INFINITY } else { crate::retry_cost(subject) };
        from_plugins.extend(retry_settings(subject).into_iter().map(|list| (score, list)));

        let mut candidates = crate::interleaved(crate::ranked(from_spec));
        candidates.extend(crate::interleaved(crate::ranked(from_plugins)));
        Ok(candidates)
    }
}

/// Whole numbers are mostly allowances, such as steps or attempts, so the search for quality starts at the largest.
fn ordered(subject: &Subject, values: &[Value]) -> Vec<Value> {
    let for_quality = subject.evidence.objective == Objective::Quality;
    let score = |value: &Value| value.as_u64().filter(|_| for_quality).unwrap_or(0) as f64;
    crate::ranked(values.iter().map(|value| (score(value), value.clone())))
}

/// A plugin's list serves specs of every size: 1 step is worth a try in place of 3, and hardly in place of 500.
fn near_first(values: Vec<Value>, current: Option<&Value>) -> Vec<Value> {
    let is_far = |value: &Value| match (value.as_u64(), current.and_then(Value::as_u64)) {
        (Some(value @ 1..), Some(current @ 1..)) => value.max(current) / value.min(current) >= FAR,
        _ => false,
    };
    crate::ranked(values.into_iter().map(|value| (-f64::from(is_far(&value)), value)))
}

/// One cap on the built-in agent's steps that no trial came to, in place of another.
fn is_idle_cap(subject: &Subject, node: &SpecNode, key: &str, value: &Value) -> bool {
    let Some(seen) = subject.observed(node).conversation else { return false };
    let is_beyond = |cap: &Value| cap.as_u64().is_some_and(|cap| cap > u64::from(seen.commands.max(seen.steps + 1)));
    (node.uses.as_str(), key) == ("agent", "max_steps")
        && is_beyond(value)
        && subject.setting(node, key).is_some_and(is_beyond)
}

fn node_setting(subject: &Subject, node: &SpecNode, key: &str, values: &[Value]) -> Vec<Candidate> {
    let owner = format!("`{}`", node.id);
    let values = others(values, subject.setting(node, key));
    values
        .map(|value| subject.edit(reason(key, &owner, value), |spec| spec.set(&node.id, key, value.clone())))
        .collect()
}

/// For the node's middleware with this index.
fn middleware_setting(
    subject: &Subject,
    (node, index): (&SpecNode, usize),
    key: &str,
    values: &[Value],
) -> Vec<Candidate> {
    let own = &node.middleware[index];
    let name = subject.catalog.get(Kind::Middleware, &own.uses).map_or(&own.uses, |entry| &entry.name);
    let owner = format!("`{name}` on `{}`", node.id);
    let tuned = others(values, subject.middleware_setting(own, key)).map(|it| (it, own.clone().with(key, it.clone())));
    let candidate = |(value, tuned): (&Value, SpecMiddleware)| {
        subject.edit(reason(key, &owner, value), |spec| {
            if let Some(node) = spec.node_mut(&node.id) {
                node.middleware[index] = tuned;
            }
        })
    };
    tuned.filter(|(_, tuned)| middleware::would_differ(subject, node, (own, tuned), key)).map(candidate).collect()
}

fn retry_settings(subject: &Subject) -> Vec<Vec<Candidate>> {
    let Some(retry) = &subject.spec.retry else { return Vec::new() };
    let mut attempts = MAX_ATTEMPTS;
    if subject.evidence.objective == Objective::Quality {
        attempts.reverse();
    }
    let with_attempts = |attempts: u32| {
        let mut retry = retry.clone();
        retry.max_attempts = attempts;
        subject.edit(reason("max_attempts", "the retry", &attempts.into()), |spec| spec.retry = Some(retry))
    };
    let policy = subject.catalog.get(Kind::Policy, &retry.policy);
    // A policy that knows when to stop is tuned by its own settings.
    let differs = |attempts: &u32| *attempts != retry.max_attempts && policy.is_none_or(|it| it.max_attempts.is_none());
    let mut lists = vec![attempts.into_iter().filter(differs).map(with_attempts).collect()];
    for (key, setting) in policy.into_iter().flat_map(|entry| &entry.settings) {
        let with_value = |value: &Value| {
            let mut retry = retry.clone();
            retry.with.insert(key.clone(), value.clone());
            subject.edit(reason(key, "the retry policy", value), |spec| spec.retry = Some(retry))
        };
        let current = retry.with.get(key).unwrap_or(&setting.default);
        lists.push(others(&ordered(subject, &setting.tune), Some(current)).map(with_value).collect());
    }
    lists
}

/// The values that differ from the current one. A user's `0` is the same as a plugin's `0.0`.
fn others<'a>(values: &'a [Value], current: Option<&'a Value>) -> impl Iterator<Item = &'a Value> {
    let same = |a: &Value, b: &Value| a == b || (a.is_number() && a.as_f64() == b.as_f64());
    values.iter().filter(move |value| !current.is_some_and(|current| same(value, current)))
}

fn reason(key: &str, owner: &str, value: &Value) -> String {
    let mut shown = value.to_string();
    if let Some((end, _)) = shown.char_indices().nth(QUOTED) {
        shown.replace_range(end.., "…");
    }
    format!("Try {shown} for `{key}` of {owner}.")
}
