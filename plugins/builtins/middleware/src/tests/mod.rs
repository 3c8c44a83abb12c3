//! Each built-in on a scripted conversation.

mod history;
mod steering;

use harnest_plugin::{Edit, Host, Item, ItemKind, Middleware, Prices, Value, View};

const CACHED: Option<Prices> = Some(Prices { input: 1.0, output: 5.0, cache_read: 0.1, cache_write: 1.25 });

/// A view, and the texts of its items.
#[derive(Clone)]
struct Talk {
    view: View,
    texts: Vec<String>,
}

impl Talk {
    /// Each step has reasoning, a call with this command, and this result.
    fn new(steps: impl IntoIterator<Item = (String, String)>) -> Self {
        let view = View { main: true, model: "default".into(), tools: vec![Default::default()], ..View::default() };
        let mut talk = Self { view, texts: Vec::new() };
        talk.add("system", ItemKind::Message, "Work.");
        talk.add("user", ItemKind::Message, "The task.");
        for (command, result) in steps {
            talk.view.step += 1;
            talk.add("assistant", ItemKind::Reasoning, &"r".repeat(300));
            talk.add("assistant", ItemKind::Call, &command);
            talk.add("tool", ItemKind::Result, &result);
        }
        talk
    }

    /// Steps that differ, with results of `size` characters.
    fn of(steps: usize, size: usize) -> Self {
        Self::new((1..=steps).map(|step| (format!("command {step}"), "x".repeat(size))))
    }

    fn add(&mut self, role: &str, kind: ItemKind, text: &str) {
        let (step, size) = (self.view.step, text.chars().count());
        self.view.items.push(Item { role: role.into(), kind, step, size, ..Item::default() });
        self.view.tokens += size as u64 / 4;
        self.texts.push(text.into());
    }

    fn with(mut self, change: impl FnOnce(&mut View)) -> Self {
        change(&mut self.view);
        self
    }

    fn host(&self) -> Host {
        Host::default().with_texts(&self.texts)
    }

    fn edits(&self, middleware: &impl Middleware) -> Vec<Edit> {
        middleware.before_call(&self.host(), &self.view, &mut Value::Null).unwrap()
    }

    /// The steps of the items that `edits` replace.
    fn replaced(&self, edits: &[Edit]) -> Vec<u32> {
        let step =
            |edit: &Edit| if let Edit::Replace { item, .. } = edit { Some(self.view.items[*item].step) } else { None };
        edits.iter().filter_map(step).collect()
    }
}
