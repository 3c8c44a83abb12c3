//! `prompt-cache`: marks the cache where the agent does not.

use harnest_plugin::{About, Cache, Edit, Host, ItemKind, Middleware, Result, Traits, Value, View, settings};

settings! {
    pub struct PromptCache {}
}

impl Middleware for PromptCache {
    const ABOUT: About = About::new("prompt-cache", "Marks the provider's cache where the agent does not")
        .cures(&["uncached-input"])
        .aims_at_cost();

    fn configure(&self) -> Result<Traits> {
        Ok(Traits { works_without_history: true, ..Traits::default() })
    }

    fn before_call(&self, _: &Host, view: &View, _: &mut Value) -> Result<Vec<Edit>> {
        // To write the cache costs extra, which a question that has no sequel never earns back.
        let goes_on = view.step > 0 || !view.tools.is_empty();
        if view.cache != Cache::Unmarked || !goes_on {
            return Ok(Vec::new());
        }
        let last = |is_wanted: &dyn Fn(u32, &str) -> bool| {
            view.items.iter().rposition(|item| item.kind != ItemKind::Reasoning && is_wanted(item.step, &item.role))
        };
        let opening = view.items.iter().take_while(|item| item.role == "system").count();
        let marks = [
            last(&|_, _| true),
            // The system text outlasts an edit of history, and other conversations share it.
            opening.checked_sub(1),
            // The provider looks back only 20 blocks from a mark, and a step with many calls has more.
            last(&|step, _| step < view.step),
        ];
        Ok(marks.into_iter().flatten().map(|item| Edit::MarkCache { item }).collect())
    }
}
