//! Finds the user's hint for the errors of a block.

use std::collections::BTreeMap;

use super::errors::Error;

/// A key that is an error's rule comes first. Then comes the longest key that an error's message has as whole words.
pub fn hint<'a>(playbook: &'a BTreeMap<String, String>, errors: &[&Error]) -> Option<&'a String> {
    let by_rule = |error: &&Error| match &error.rule {
        Some(rule) => playbook.get(rule),
        None => playbook.iter().find(|(words, _)| error.text.contains(*words)).map(|(_, hint)| hint),
    };
    let by_words = |error: &&Error| {
        let found = playbook.iter().filter(|(words, _)| has_words(&error.message, words));
        found.max_by_key(|(words, _)| words.len()).map(|(_, hint)| hint)
    };
    errors.iter().find_map(by_rule).or_else(|| errors.iter().find_map(by_words))
}

/// `test_add` is not in `test_add_many`.
fn has_words(text: &str, words: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let runs_on = |left: &str, right: &str| left.ends_with(is_word) && right.starts_with(is_word);
    text.match_indices(words).any(|(at, _)| !runs_on(&text[..at], words) && !runs_on(words, &text[at + words.len()..]))
}
