//! `route`: chooses the model or the effort by step.

use harnest_plugin::{About, Edit, Host, ItemKind, Middleware, Reasoning, Result, Traits, Value, View, settings};

settings! {
    pub struct Route {
        /// How many steps count as the first ones.
        first: u32 = 3, tune [1, 10];
        /// Takes the first steps: a name under `[models]` in the config.
        first_model: Option<String> = None;
        /// How much the model reasons in the first steps: `none`, `minimal`, `low`, `medium`, `high`, `xhigh` or `max`.
        first_effort: Option<Reasoning> = None;
        /// Takes each later step that follows a failed command.
        failure_model: Option<String> = None;
        /// How much the model reasons in a later step that follows a failed command.
        failure_effort: Option<Reasoning> = None;
        /// Takes every step for which no other is given. Without it, the node's own model does.
        model: Option<String> = None;
        /// How much the model reasons in every step for which no other effort is given.
        effort: Option<Reasoning> = None;
    }
}

impl Middleware for Route {
    const ABOUT: About = About::new("route", "Chooses the model or the effort by step");

    fn configure(&self) -> Result<Traits> {
        let models =
            Vec::from_iter([&self.first_model, &self.failure_model, &self.model].into_iter().flatten().cloned());
        if models.is_empty() && self.first_effort.or(self.failure_effort).or(self.effort).is_none() {
            return Err(
                "it needs a model or an effort to choose, as in `first_effort = \"high\"` or `model = \"small\"`"
                    .into(),
            );
        }
        Ok(Traits { models, ..Traits::default() })
    }

    fn before_call(&self, _: &Host, view: &View, _: &mut Value) -> Result<Vec<Edit>> {
        let has_failed = view.of_kind(ItemKind::Result).any(|(_, item)| item.step == view.step && item.failed);
        let (model, effort) = match view.step < self.first {
            true => (&self.first_model, self.first_effort),
            false if has_failed => (&self.failure_model, self.failure_effort),
            false => (&None, None),
        };
        let model = model.as_ref().or(self.model.as_ref()).map(|name| Edit::Model { name: name.clone() });
        Ok(model.into_iter().chain(effort.or(self.effort).map(|level| Edit::Effort { level })).collect())
    }
}
