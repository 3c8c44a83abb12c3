//! `summarize`: has a model sum up the old steps, once a conversation is long.

use harnest_plugin::{About, Chat, Edit, Host, Item, ItemKind, Middleware, Need, Result, Traits, Value, View};
use harnest_plugin::{settings, text};

use crate::payback::{Cut, weight};

const PROMPT: &str = "An agent is in the middle of a task, and the steps below are about to leave its memory. Write a \
    summary from which it can go on as if it remembered them: what the user asked for or changed on the way, in the \
    user's own words; what it did and found, with exact paths, names, numbers and errors; what it tried that failed; \
    and what is left to do. Write only the summary, in at most 600 words.";
const LEAD: &str = "Your earlier steps are left out here. This is a summary of them:";
const USERS_WORDS: &str = "\n\nIn those steps, the user also said, word for word:\n\n";
/// The most characters of those.
const MAX_USERS_WORDS: usize = 20_000;
/// Characters: of each item that the model reads, and of a summary as it is expected to be.
const QUOTED: usize = 3_000;
const SUMMARY: usize = 3_200;
/// It sums up no fewer steps, unless the request is too long as it is.
const LEAST_STEPS: u32 = 5;
/// How often it halves what the model is to read, while that is refused.
const TRIES: usize = 4;

settings! {
    pub struct Summarize {
        /// The tokens of a request past which it sums up. Without it, past 30,000 if the model's prices say that it pays.
        above: Option<u64> = None, tune [Some(20_000), Some(60_000)];
        /// How many of the latest steps stay whole.
        keep: u32 = 10, tune [5];
        /// Writes the summary: a name under `[models]` in the config. Without it, the conversation's own model.
        model: Option<String> = None;
        /// What that model is asked.
        prompt: String = PROMPT.into();
    }
}

impl Middleware for Summarize {
    const ABOUT: About = About::new("summarize", "Has a model sum up the old steps of a long conversation")
        .needs(&[Need::Model])
        .cures(&["long-history", "context-overflow"])
        .aims_at_cost();

    fn configure(&self) -> Result<Traits> {
        match self.keep {
            0 => Err("`keep` must be at least 1".into()),
            _ => Ok(Traits { models: self.model.iter().cloned().collect(), ..Traits::default() }),
        }
    }

    /// Its state is the last step that it has summed up.
    fn before_call(&self, host: &Host, view: &View, state: &mut Value) -> Result<Vec<Edit>> {
        let done = state.as_u64().unwrap_or(0) as u32;
        let Some(through) = self.due(view, done) else { return Ok(Vec::new()) };
        let (opening, steps) = (
            transcript(host, view, |item| item.step == 0),
            transcript(host, view, |item| (1..=through).contains(&item.step)),
        );
        let model = self.model.as_ref().unwrap_or(&view.model);
        let ask = |tries: usize| {
            let steps = text::clip(&steps, steps.chars().count() >> tries);
            let prompt = format!("<start>\n{opening}\n</start>\n\n<steps>\n{steps}\n</steps>\n\n{}", self.prompt);
            host.chat(&Chat::new(model, "", &prompt))
        };
        let reply = (1..TRIES).fold(ask(0), |reply, tries| reply.or_else(|_| ask(tries)))?;
        if reply.text.trim().is_empty() {
            return Err(format!("the model `{model}` wrote no summary"));
        }
        if reply.truncated {
            return Err(format!("the summary of the model `{model}` is cut off at its limit on tokens"));
        }
        *state = through.into();
        let said = users_words(host, view, through);
        let said = if said.is_empty() { said } else { format!("{USERS_WORDS}{said}") };
        Ok(vec![Edit::Summary { through, text: format!("{LEAD}\n\n{}{said}", reply.text.trim()) }])
    }
}

impl Summarize {
    /// The last step to sum up, if it is time.
    fn due(&self, view: &View, done: u32) -> Option<u32> {
        let size = |through: u32| view.items.iter().filter(|item| is_old(item, through)).map(weight).sum::<usize>();
        if view.overflows > 0 {
            let keeps = std::iter::successors(Some(self.keep), |keep| (*keep > 0).then_some(keep / 2));
            let mut throughs = keeps.map(|keep| view.step.saturating_sub(keep));
            return throughs.find(|through| *through > done && 2 * size(*through) >= size(view.step));
        }
        let through = view.step.saturating_sub(self.keep);
        let old = || view.items.iter().enumerate().filter(|(_, item)| is_old(item, through));
        let cut = Cut {
            from: old().next()?.0,
            removed: size(through).saturating_sub(SUMMARY),
            read: old().filter(|(_, item)| is_quoted(item)).map(|(_, item)| item.size.min(QUOTED)).sum(),
            written: SUMMARY,
        };
        let is_due = match self.above {
            Some(above) => view.tokens > above && cut.removed > 0,
            None => view.tokens > 30_000 && cut.pays(view),
        };
        // A summary that does not stick would be paid for at each call.
        (is_due && through >= done + LEAST_STEPS && !view.adrift).then_some(through)
    }
}

/// Whether a summary up to `through` takes its place. System messages stay.
fn is_old(item: &Item, through: u32) -> bool {
    (1..=through).contains(&item.step) && item.role != "system"
}

fn is_quoted(item: &Item) -> bool {
    matches!(item.kind, ItemKind::Message | ItemKind::Call | ItemKind::Result) && item.role != "system"
}

/// What a person said after the opening, in the steps up to `through` and in those of the earlier summary.
fn users_words(host: &Host, view: &View, through: u32) -> String {
    let own = |(index, item): (usize, &Item)| {
        let text = (item.role == "user" && item.step <= through).then(|| host.text(index))?;
        match (item.step, item.added) {
            (0, true) => text.split_once(USERS_WORDS).map(|(_, words)| words.to_owned()),
            (0, false) | (_, true) => None,
            // Agents wrap what they add in the user's name in tags.
            _ => Some(text).filter(|text| !text.trim_start().starts_with('<')),
        }
    };
    let said = Vec::from_iter(view.of_kind(ItemKind::Message).filter_map(own));
    text::clip(&text::join(said.iter().map(String::as_str)), MAX_USERS_WORDS)
}

/// The user's own words, and an earlier summary, are quoted whole.
fn transcript(host: &Host, view: &View, is_wanted: impl Fn(&Item) -> bool) -> String {
    let line = |(index, item): (usize, &Item)| {
        let (label, limit) = match item.kind {
            ItemKind::Call => (format!("call of {}", item.tool), QUOTED),
            ItemKind::Result => ("result".into(), QUOTED),
            _ => (item.role.clone(), if item.role == "user" { usize::MAX } else { QUOTED }),
        };
        format!("[{label}]\n{}", text::clip(host.text(index).trim(), limit))
    };
    let quoted = view.items.iter().enumerate().filter(|(_, item)| is_wanted(item) && is_quoted(item));
    Vec::from_iter(quoted.map(line)).join("\n\n")
}
