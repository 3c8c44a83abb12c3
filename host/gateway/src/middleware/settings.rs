//! Edits of a request's fields beside its conversation: its tools and its effort.

use super::items::tool_name;
use super::source::{CHAT, Dialect, MESSAGES, RESPONSES};
use crate::body::Body;
use crate::chat::Effort;
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// Anthropic takes no smaller budget for reasoning.
const LEAST_BUDGET: u64 = 1_024;

/// A field's new value. Null removes it.
pub type Field = (&'static str, Value);

/// Removes the `hidden` ones from a list of tools. Says whether it had any.
pub fn hide_tools(tools: &mut Vec<Value>, namespace: &str, hidden: &BTreeSet<&str>) -> bool {
    let (mut has_changed, mut mark) = (false, None);
    tools.retain_mut(|tool| {
        let space = tool["name"].as_str().filter(|_| tool["type"] == "namespace").map(str::to_owned);
        if let Some((space, inner)) = space.zip(tool.get_mut("tools").and_then(Value::as_array_mut)) {
            has_changed |= hide_tools(inner, &space, hidden);
            return !inner.is_empty();
        }
        let is_hidden = tool_name(namespace, tool).is_some_and(|name| hidden.contains(name.as_str()));
        has_changed |= is_hidden;
        if is_hidden && !tool["cache_control"].is_null() {
            mark = Some(tool["cache_control"].take());
        }
        !is_hidden
    });
    let takes_a_mark = |tool: &&mut Value| tool.is_object() && tool["defer_loading"] != true;
    if let Some((last, mark)) = tools.iter_mut().rev().find(takes_a_mark).zip(mark) {
        last["cache_control"] = mark;
    }
    has_changed
}

/// The names that `value` gives anywhere under `key`.
pub fn names_under<'a>(value: &'a Value, key: &str, names: &mut BTreeSet<&'a str>) {
    names.extend(value[key].as_str());
    let inner = value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|it| it.values()));
    inner.filter(|inner| inner.is_array() || inner.is_object()).for_each(|inner| names_under(inner, key, names));
}

/// Takes the effort off one of Anthropic's system messages. Says whether anything is left of it.
pub fn drop_own_effort(message: &mut Value) -> bool {
    let Some(fields) = message.as_object_mut() else { return true };
    let own = fields.get_mut("output_config").and_then(Value::as_object_mut);
    if own.is_some_and(|own| own.shift_remove("effort").is_some() && own.is_empty()) {
        fields.shift_remove("output_config");
        return fields.get("content").is_some_and(|content| *content != json!([]) && content != "");
    }
    true
}

/// The fields that ask for `effort`, in the way in which the request asks for its own.
pub fn effort(dialect: Dialect, body: &Body, model: &str, effort: Effort) -> Vec<Field> {
    let with = |name: &'static str, key: &str, value: Value| {
        let mut object = Some(body.value(name)).filter(Value::is_object).unwrap_or(json!({}));
        object[key] = value;
        (name, object)
    };
    let thinking = body.value("thinking");
    let by_budget = thinking["type"] == "enabled" || crate::api::takes_a_budget(model);
    match dialect {
        Dialect::Own => vec![("reasoning", json!(effort))],
        CHAT if body.value("reasoning").is_null() => vec![("reasoning_effort", json!(effort))],
        CHAT | RESPONSES => vec![with("reasoning", "effort", json!(effort))],
        // A setting that clears old reasoning is refused where there is none.
        MESSAGES if effort == Effort::None => {
            vec![("thinking", json!({ "type": "disabled" })), ("context_management", Value::Null)]
        }
        MESSAGES if by_budget => {
            let most = body.value("max_tokens").as_u64().unwrap_or(u64::MAX) / 2;
            let budget = u64::from(effort.tokens()).min(most).max(LEAST_BUDGET);
            vec![("thinking", json!({ "type": "enabled", "budget_tokens": budget }))]
        }
        MESSAGES => {
            vec![with("output_config", "effort", json!(if effort == Effort::Minimal { Effort::Low } else { effort }))]
        }
    }
}
