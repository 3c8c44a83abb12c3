//! `unloop`: tells an agent that repeats itself.

use harnest_plugin::{About, Edit, Host, ItemKind, Middleware, Result, Traits, Value, View, settings};

const TEXT: &str = "You are repeating yourself: the same steps have given the same results several times. Do not run \
    them again. Say what they showed, and try a different approach.";
/// The most steps in one round of a loop.
const LONGEST_CYCLE: usize = 3;
/// Lines of a result that differ each time, as Codex writes them.
const VARYING: [&str; 2] = ["Chunk ID", "Wall time"];
/// A step that waits for something may repeat this many times as often.
const PATIENCE: usize = 5;

settings! {
    pub struct Unloop {
        /// How often the same steps must give the same results in a row.
        after: usize = 3, tune [2, 5];
        /// What the model is then told.
        text: String = TEXT.into();
    }
}

impl Middleware for Unloop {
    const ABOUT: About = About::new("unloop", "Tells an agent that repeats itself").cures(&["loops"]);

    fn configure(&self) -> Result<Traits> {
        match (self.after, self.text.trim()) {
            (..2 | 101.., _) => Err("`after` must be from 2 to 100".into()),
            (_, "") => Err("`text` is empty: write one, or leave it out for the default".into()),
            _ => Ok(Traits::default()),
        }
    }

    /// Its state is the step at which it last spoke. Only later ones count.
    fn before_call(&self, host: &Host, view: &View, state: &mut Value) -> Result<Vec<Edit>> {
        let fresh = view.step.saturating_sub(state.as_u64().unwrap_or(0) as u32) as usize;
        let step = |back: usize| Step::read(host, view, view.step - back as u32);
        let loops = |cycle: usize| {
            let waits = || (0..cycle).any(|back| step(back).asked.contains("sleep "));
            let repeats = |rounds: usize| {
                cycle * rounds <= fresh
                    && (0..cycle * (rounds - 1)).all(|back| {
                        let later = step(back);
                        !later.asked.is_empty() && later == step(back + cycle)
                    })
            };
            repeats(self.after) && (!waits() || repeats(self.after * PATIENCE))
        };
        if !(1..=LONGEST_CYCLE).any(loops) {
            return Ok(Vec::new());
        }
        *state = view.step.into();
        Ok(vec![Edit::Note { text: self.text.clone() }])
    }
}

#[derive(PartialEq)]
struct Step {
    /// Its calls or, where the agent has no tools, what the model wrote.
    asked: String,
    results: String,
}

impl Step {
    fn read(host: &Host, view: &View, step: u32) -> Self {
        let own = |kind| view.of_kind(kind).filter(move |(_, item)| item.step == step);
        let said = own(ItemKind::Message).filter(|(_, item)| item.role == "assistant" && view.tools.is_empty());
        let asked = own(ItemKind::Call).chain(said).map(|(index, item)| item.tool.clone() + &host.text(index));
        let results = String::from_iter(own(ItemKind::Result).map(|(index, _)| host.text(index)));
        let lines = results.lines().filter(|line| !VARYING.iter().any(|start| line.starts_with(start)));
        Self { asked: asked.collect(), results: lines.collect() }
    }
}
