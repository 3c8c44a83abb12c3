//! Finds the critical findings anywhere in a reply, since one must block even where it is no part of a vote: in an
//! answer without a verdict, before a second answer, under another name, or in JSON that is broken or cut short.

use super::finding::{Finding, field, gravest, words};
use super::severity::Severity;
use serde_json::Value;

/// What may stand around a name or a value, in JSON or Markdown.
const MARKS: [char; 9] = [' ', '\t', '\r', '\n', '"', '\'', '\\', '*', '`'];
/// The most characters in a label such as `Critical issue:`.
const LABEL: usize = 24;

pub fn critical_findings(reply: &str) -> Vec<Finding> {
    let (mut found, mut prose, mut rest) = (Vec::new(), String::new(), reply);
    while let Some(start) = rest.find('{') {
        prose += &rest[..start];
        rest = &rest[start..];
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        if let Some(Ok(json)) = values.next() {
            walk(&json, &mut found);
            rest = &rest[values.byte_offset()..];
        } else {
            prose.push('{');
            rest = &rest[1..];
        }
    }
    prose += rest;
    found.extend(prose.lines().filter(|line| is_labelled(line)).map(|line| critical(&line.into())));
    // The whole reply is searched too, since parsing drops the first of two fields with one name.
    if found.is_empty() && (rates_critical(&prose, "severity") || rates_critical(reply, "\"severity\"")) {
        found.push(critical(&reply.into()));
    }
    gravest(found)
}

fn critical(json: &Value) -> Finding {
    Finding { severity: Severity::Critical, ..Finding::from_json(json) }
}

fn is_critical(text: &str) -> bool {
    Severity::named_in(text) == Some(Severity::Critical)
}

fn walk(json: &Value, found: &mut Vec<Finding>) {
    match json {
        Value::Array(items) => items.iter().for_each(|item| match item.as_str() {
            Some(text) => found.extend(is_labelled(text).then(|| critical(item))),
            None => walk(item, found),
        }),
        Value::Object(fields) => {
            let ratings = Vec::from_iter(fields.iter().filter(|(name, _)| is_rating(name)).map(|(_, value)| value));
            let is_said = field(json, &["message"]).as_str().is_some_and(is_labelled);
            if ratings.iter().any(|value| is_critical(&words(value))) || (ratings.is_empty() && is_said) {
                found.push(critical(json));
            }
            for (name, value) in fields {
                match value {
                    Value::Array(items) if is_critical(name) => found.extend(items.iter().map(critical)),
                    Value::Bool(true) if name.eq_ignore_ascii_case("critical") => found.push(critical(json)),
                    // An agent's command line may wrap the whole reply in a string of its own JSON.
                    Value::String(text) if name.eq_ignore_ascii_case("findings") || is_reply(name, text) => {
                        found.extend(critical_findings(text));
                    }
                    _ => walk(value, found),
                }
            }
        }
        _ => {}
    }
}

/// Whether a field of this name gives a severity.
fn is_rating(name: &str) -> bool {
    let name = name.to_lowercase();
    name.contains("severity") || matches!(&*name, "sev" | "priority" | "level")
}

/// A reviewer's own sentences may quote code that looks like a reply.
fn is_reply(name: &str, text: &str) -> bool {
    !matches!(name, "message" | "summary") && text.contains("\"verdict\"")
}

/// As in `- **Critical**: it deletes the table`, and not as in `Critical issues: none`.
fn is_labelled(line: &str) -> bool {
    let Some((label, rest)) = line.split_once([':', ']']) else { return false };
    let first_word =
        |text: &str| text.split(|c: char| !c.is_alphabetic()).find(|it| !it.is_empty()).map(str::to_lowercase);
    label.chars().count() <= LABEL
        && !label.contains('"')
        && first_word(label).is_some_and(|word| matches!(&*word, "critical" | "blocker"))
        && first_word(rest).is_some_and(|word| !matches!(&*word, "none" | "nothing" | "n"))
}

/// Whether `text` gives `name` the value "critical" anywhere.
fn rates_critical(text: &str, name: &str) -> bool {
    text.to_lowercase().split(name).skip(1).any(|after| {
        let value = after.trim_start_matches(MARKS).strip_prefix([':', '=']).unwrap_or_default();
        value.trim_start_matches(MARKS).split(['"', '\'', ',', '.', '}', '\n']).next().is_some_and(is_critical)
    })
}
