//! The way in for `benches/node_call.rs`.

use crate::flow::{Caps, Context, Feeder, Input, Output, Runnable, Scope};
use crate::plugin::{Configured, Kind, PluginConfig, Registry};
use crate::study::Db;
use harnest_gateway::{Models, Setup};
use std::sync::Arc;

/// A call of the built-in node `name` as a run makes it, fed with `texts`. Each call gives the node's text.
pub async fn node_call(name: &str, instruction: &str, texts: &[&str]) -> impl AsyncFn() -> String + use<> {
    let registry = Registry::new(&PluginConfig::default()).await.expect("the built-ins load");
    let plugin = registry.get(name, Kind::Node, None).expect("a built-in node");
    let node = Configured::new(plugin, &Default::default()).await.expect("its defaults are valid");
    let models = Models::new(Setup::new(Default::default(), Arc::new(Db::temporary().expect("a temporary study"))));
    let context = Context::new(Arc::new(models.expect("no model to refuse")), 1, Default::default(), Caps::default());
    let input = Input { instruction: instruction.into(), attempt: 1, ..Input::default() };
    let feeder = |text: &&str| Feeder {
        id: "feeder".into(),
        output: Output { text: text.to_string(), ..Output::default() },
        cost: 0.0,
    };
    let feeders: Vec<Feeder> = texts.iter().map(feeder).collect();
    async move || {
        let scope = Arc::new(Scope::new(&context, "node", 1));
        node.run(&input, &feeders, &scope).await.expect("the node answers").text
    }
}
