//! `clip`: keeps both ends of a long result.

use harnest_plugin::{About, Edit, Host, ItemKind, Middleware, Result, Traits, Value, View, settings, text};

/// Room for the note of what was cut, so that a clipped result is not clipped again.
const NOTE: usize = 40;

settings! {
    pub struct Clip {
        /// How many characters of a result the model sees, half from each end.
        max: usize = 8_000, tune [2_000, 4_000, 16_000];
    }
}

impl Middleware for Clip {
    const ABOUT: About = About::new("clip", "Keeps both ends of a long result").cures(&["long-results"]).aims_at_cost();

    fn configure(&self) -> Result<Traits> {
        if self.max == 0 { Err("`max` must be at least 1".into()) } else { Ok(Traits::default()) }
    }

    fn before_call(&self, host: &Host, view: &View, _: &mut Value) -> Result<Vec<Edit>> {
        let long = view.of_kind(ItemKind::Result).filter(|(_, item)| item.size > self.max.saturating_add(NOTE));
        Ok(long.map(|(item, _)| Edit::Replace { item, text: text::clip(&host.text(item), self.max) }).collect())
    }
}
