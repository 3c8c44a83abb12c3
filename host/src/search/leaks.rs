//! Refuses a proposal that copies a search task's name or answer into the spec. It would win the search by
//! knowing that task, and take the place of an edit that helps on others.
//!
//! This compares words, so a paraphrase gets through; the gate is what catches that.

use super::split::SearchTasks;
use crate::spec::Spec;
use crate::task::{Content, Task};
use serde_json::{Value, json};
use std::collections::{BTreeSet, HashMap, HashSet};

/// A longer line counts by each run of this many words.
const RUN: usize = 6;
/// Larger files are data, which no prompt could hold.
const MAX_FILE_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Leaks {
    /// Phrases that give a task away, each with the words that say so.
    telltales: HashMap<String, String>,
}

/// In lower case, without the punctuation around them.
fn words(text: &str) -> Vec<String> {
    let parts = text.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
    parts.map(|part| part.trim_matches(['-', '_', '.']).to_lowercase()).filter(|word| !word.is_empty()).collect()
}

/// Every run of up to `RUN` words in the texts of `json`.
fn phrases(json: &Value, found: &mut BTreeSet<String>) {
    match json {
        Value::String(text) => {
            let words = words(text);
            found.extend((1..=RUN).flat_map(|length| words.windows(length)).map(|run| run.join(" ")));
        }
        Value::Array(items) => items.iter().for_each(|item| phrases(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| phrases(field, found)),
        _ => {}
    }
}

fn texts(part: &crate::task::Part) -> impl Iterator<Item = &str> {
    part.files.iter().filter_map(|file| match &file.content {
        Content::Regular { bytes, .. } if bytes.len() <= MAX_FILE_BYTES => std::str::from_utf8(bytes).ok(),
        _ => None,
    })
}

/// What could be a task's answer, from its tests and its solution.
fn answers(task: &Task) -> HashSet<String> {
    let solution: Vec<&str> = task.steps.iter().flat_map(|step| &step.solution).flat_map(texts).collect();
    let code =
        |text: &'_ str| text.lines().filter(|line| !line.trim_start().starts_with('#')).map(words).collect::<Vec<_>>();
    let mut answers = HashSet::new();
    for line in solution.iter().flat_map(|text| code(text)).filter(|line| line.len() >= 3) {
        answers.extend(line.windows(RUN.min(line.len())).map(|run| run.join(" ")));
    }
    let (solved, asked): (HashSet<String>, _) =
        (solution.iter().flat_map(|text| words(text)).collect(), words(&task.instruction()));
    for text in task.steps.iter().flat_map(|step| texts(&step.tests)) {
        let lines = code(text);
        let is_value = |word: &&String| word.len() >= 3 && word.contains(|c: char| c.is_ascii_digit());
        answers.extend(lines.iter().flatten().filter(is_value).cloned());
        // A file of expected output.
        if !text.starts_with("#!") && (1..=RUN).contains(&lines.concat().len()) {
            answers.extend(Some(lines.concat().join(" ")).filter(|whole| whole.len() >= 2));
        }
        // A quoted text that the solution produces, and the instruction does not give.
        let quoted = text.lines().flat_map(|line| line.split(['"', '\'']).skip(1).step_by(2)).map(words);
        let produced = quoted.filter(|it| it.iter().all(|word| solved.contains(word) && !asked.contains(word)));
        answers.extend(produced.map(|it| it.join(" ")).filter(|phrase| phrase.len() >= 4));
    }
    answers
}

impl Leaks {
    pub fn new(tasks: &SearchTasks) -> Self {
        // What tasks of two families share is the trade's vocabulary, and no answer.
        let mut owners: HashMap<String, Option<&Task>> = HashMap::new();
        for task in tasks.tasks() {
            for answer in answers(task) {
                let owner = owners.entry(answer).or_insert(Some(task));
                *owner = owner.filter(|owner| owner.family == task.family);
            }
        }
        let answer =
            |(phrase, owner): (String, Option<&Task>)| Some((phrase, format!("the answer of {}", owner?.name)));
        let mut telltales: HashMap<_, _> = owners.into_iter().filter_map(answer).collect();
        for task in tasks.tasks() {
            let name = words(task.name.rsplit('/').next().unwrap_or_default()).join(" ");
            // A task may be called `sort`, and a prompt still speak of sorting.
            let plain = name.chars().all(char::is_alphabetic) || name.chars().all(char::is_numeric);
            let phrases = if plain { vec![format!("task {name}"), format!("{name} task")] } else { vec![name] };
            telltales.extend(phrases.into_iter().map(|phrase| (phrase, format!("the name of {}", task.name))));
        }
        Self { telltales }
    }

    /// Text that the parent or the catalog of plugins holds already is not copied from a task.
    pub fn check(&self, spec: &Spec, parent: &Spec, catalog: &Value) -> Result<(), String> {
        let phrases_of = |json: &Value| {
            let mut found = BTreeSet::new();
            phrases(json, &mut found);
            found
        };
        let (written, known) =
            (phrases_of(&json!(spec)), std::cell::LazyCell::new(|| phrases_of(&json!([parent, catalog]))));
        let mut telling = written.iter().filter_map(|phrase| self.telltales.get_key_value(phrase));
        match telling.find(|(phrase, _)| !known.contains(*phrase)) {
            Some((phrase, what)) => Err(format!("it copies `{phrase}`, which looks like {what}")),
            None => Ok(()),
        }
    }
}
