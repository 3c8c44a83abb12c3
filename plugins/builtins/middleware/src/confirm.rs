//! `confirm`: answers the first "done" with a request to verify the work.

use harnest_plugin::{About, HeldReply, Host, Middleware, Result, Traits, Value, View, settings};

const TEXT: &str = "Before you finish, verify your work. Read the task again, and check each thing that it asks for by \
    running it or its tests. Fix what is wrong. Then finish as you would have, with your whole answer.";

settings! {
    pub struct Confirm {
        /// What the model is asked.
        text: String = TEXT.into();
    }
}

impl Middleware for Confirm {
    const ABOUT: About = About::new("confirm", "Answers the first \"done\" with a request to verify the work")
        .cures(&["untested-finish"]);

    fn configure(&self) -> Result<Traits> {
        if self.text.trim().is_empty() {
            return Err("`text` is empty: write one, or leave it out for the default".into());
        }
        Ok(Traits { reads_replies: true, unattended: true, ..Traits::default() })
    }

    /// Its state is true once it has asked.
    fn after_reply(&self, _: &Host, view: &View, reply: &HeldReply, state: &mut Value) -> Result<Option<String>> {
        let asks = view.main && reply.done && state.is_null();
        if asks {
            *state = true.into();
        }
        Ok(asks.then(|| self.text.clone()))
    }
}
