//! `conversation`: finds the waste and the risks in a conversation that middleware can cure.

use harnest_plugin::{About, Extractor, Host, Result, Run, Signal, Step, StepConversation, settings};

/// With fewer steps, there is too little to mask.
const LONG_STEPS: u32 = 10;
/// In characters: what `clip` keeps, with its note.
const LONG_RESULT: usize = 8_040;
const LOOP: u32 = 3;
/// A command with one of these words is taken to run or check the work.
const TESTING: &str = "test tests pytest unittest ctest vitest jest rspec tox check verify validate assert lint make \
    diff cmp curl python node run";

settings! {
    pub struct Conversation {}
}

impl Extractor for Conversation {
    const ABOUT: About =
        About::new("conversation", "Finds uncached input, a long history, loops, unused tools and untested work");

    /// A single question has none of these but an overflow, so it gives no signal.
    fn extract(&self, _: &Host, run: &Run, _: Option<&Run>) -> Result<Vec<Signal>> {
        let all = crate::work(run).filter_map(|step| Some((step, step.conversation.as_ref()?)));
        let talks: Vec<(&Step, &StepConversation)> =
            all.filter(|(_, talk)| talk.steps > 0 || !talk.tools.is_empty() || talk.overflows > 0).collect();
        if talks.is_empty() {
            return Ok(Vec::new());
        }
        let usages = |is_wanted: fn(&StepConversation) -> bool| {
            talks.iter().filter(move |(_, talk)| is_wanted(talk)).flat_map(|(step, _)| &step.calls).map(|it| &it.usage)
        };
        let input = usages(|_| true).map(|usage| usage.input as f64).sum::<f64>().max(1.0);
        let cached: f64 = usages(|_| true).map(|usage| usage.cache_read as f64).sum();
        let unmarked: f64 = usages(|talk| talk.unmarked).map(|usage| usage.input as f64).sum();
        let most = |of: fn(&StepConversation) -> f64| talks.iter().map(|(_, talk)| of(talk)).fold(0.0, f64::max);
        let signals = [
            ("cached-input", cached / input),
            ("uncached-input", unmarked / input),
            ("long-history", most(long_history)),
            (
                "long-results",
                most(|talk| if talk.longest_result > LONG_RESULT { talk.longest_result as f64 } else { 0.0 }),
            ),
            ("loops", most(|talk| if talk.repeats >= LOOP { talk.repeats.into() } else { 0.0 })),
            ("unused-tools", most(|talk| talk.tools.values().filter(|tool| tool.calls == 0).count() as f64)),
            ("untested-finish", most(|talk| f64::from(talk.done && !talk.last_steps.iter().any(|it| tests(it))))),
            ("context-overflow", most(|talk| talk.overflows.into())),
        ];
        // A sum of nothing is -0.
        Ok(signals.map(|(name, value)| (name.into(), value + 0.0)).into())
    }
}

/// The tokens of the history, where it has many steps and is a good part of the request.
fn long_history(talk: &StepConversation) -> f64 {
    let share = talk.history as f64 / (talk.opening + talk.history).max(1) as f64;
    if talk.steps >= LONG_STEPS && share >= 0.25 { (share * talk.tokens as f64).round() } else { 0.0 }
}

fn tests(asked: &str) -> bool {
    // A call's arguments are JSON, with their new lines escaped.
    let asked = asked.to_lowercase().replace("\\n", "\n");
    let runs_program = asked.split(['"', '\n', ';', '&', '|']).any(|command| command.trim_start().starts_with("./"));
    runs_program || asked.split(|c: char| !c.is_ascii_alphabetic()).any(|word| TESTING.split(' ').any(|it| it == word))
}
