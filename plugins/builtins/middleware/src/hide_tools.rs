//! `hide-tools`: takes away tools that an agent offers and its model does not need.

use harnest_plugin::{About, Edit, Host, Middleware, Result, Traits, Value, View, settings};

settings! {
    pub struct HideTools {
        /// The names of the tools. A name that ends in `*` stands for all that start so.
        tools: Vec<String> = Vec::new();
    }
}

impl Middleware for HideTools {
    const ABOUT: About =
        About::new("hide-tools", "Takes away named tools").cures(&["unused-tools"]).aims_at_cost().requires(&["tools"]);

    fn configure(&self) -> Result<Traits> {
        if self.tools.is_empty() {
            return Err("`tools` must name the tools to hide, as in `tools = [\"NotebookEdit\"]`".into());
        }
        Ok(Traits { works_without_history: true, ..Traits::default() })
    }

    fn before_call(&self, _: &Host, view: &View, _: &mut Value) -> Result<Vec<Edit>> {
        let fits =
            |name: &str, given: &String| given.strip_suffix('*').map_or(given == name, |start| name.starts_with(start));
        let hidden = view.tools.iter().filter(|tool| self.tools.iter().any(|given| fits(&tool.name, given)));
        Ok(hidden.map(|tool| Edit::HideTool { name: tool.name.clone() }).collect())
    }
}
