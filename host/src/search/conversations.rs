//! What a node's conversations were like over a spec's search trials, so that moves can tell which edits would fire.

use crate::flow::{ConversationTrace, Step, ToolTrace};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// Each number is the greatest of any trial, and each flag holds if it did in any.
#[derive(Default, Serialize)]
pub(super) struct Conversations {
    steps: u32,
    commands: usize,
    tokens: u64,
    longest_result: usize,
    failed_results: u32,
    repeats: u32,
    overflows: u32,
    done: bool,
    unmarked: bool,
    reasons: bool,
    stored_history: bool,
    /// Those that an agent's requests asked for.
    efforts: BTreeSet<String>,
    /// With their calls in all trials.
    tools: BTreeMap<String, ToolTrace>,
    /// The names of the middleware that edited a call, or made one.
    fired: BTreeSet<String>,
}

impl Conversations {
    /// None if no call of these steps was observed.
    pub fn of(steps: &[&Step]) -> Option<Self> {
        let mut all = None::<Self>;
        for (step, seen) in steps.iter().filter_map(|step| Some((step, step.conversation.as_ref()?))) {
            let all = all.get_or_insert_default();
            all.add(seen);
            all.commands = all.commands.max(step.commands.len());
            let askers = step.calls.iter().filter_map(|call| Some(&call.aside.as_ref()?.middleware));
            all.fired.extend(step.edits.iter().map(|edit| &edit.middleware).chain(askers).cloned());
        }
        all
    }

    fn add(&mut self, seen: &ConversationTrace) {
        self.steps = self.steps.max(seen.steps);
        self.tokens = self.tokens.max(seen.tokens);
        self.longest_result = self.longest_result.max(seen.longest_result);
        self.failed_results = self.failed_results.max(seen.failed_results);
        self.repeats = self.repeats.max(seen.repeats);
        self.overflows = self.overflows.max(seen.overflows);
        self.done |= seen.done;
        self.unmarked |= seen.unmarked;
        self.reasons |= seen.reasons;
        self.stored_history |= seen.stored_history;
        self.efforts.extend(seen.effort.clone());
        for (name, tool) in &seen.tools {
            let known = self.tools.entry(name.clone()).or_default();
            *known = ToolTrace { size: known.size.max(tool.size), calls: known.calls + tool.calls };
        }
    }
}

/// Made-up figures for `plugin check`, in the shape that a search gives.
pub fn sample_conversations() -> serde_json::Value {
    serde_json::json!(Conversations {
        steps: 2,
        commands: 2,
        tokens: 250,
        longest_result: 40,
        failed_results: 1,
        done: true,
        ..Conversations::default()
    })
}
