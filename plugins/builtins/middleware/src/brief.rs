//! `brief`: adds standing instructions.

use harnest_plugin::{About, Edit, Host, Middleware, Result, Traits, Value, View, settings};

settings! {
    pub struct Brief {
        /// What is added to the system text.
        text: String = String::new();
    }
}

impl Middleware for Brief {
    const ABOUT: About = About::new("brief", "Adds standing instructions").requires(&["text"]);

    fn configure(&self) -> Result<Traits> {
        if self.text.trim().is_empty() {
            return Err("`text` must hold the instructions, as in `text = \"Run the tests before you finish.\"`".into());
        }
        Ok(Traits { works_without_history: true, ..Traits::default() })
    }

    fn before_call(&self, _: &Host, view: &View, _: &mut Value) -> Result<Vec<Edit>> {
        // A question on the side, as for a title, is no part of the work. A subagent's work is.
        let is_work = view.main || !view.tools.is_empty();
        Ok(Vec::from_iter(is_work.then(|| Edit::System { text: self.text.trim().into() })))
    }
}
