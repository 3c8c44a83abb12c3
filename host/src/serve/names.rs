//! Which model answers each name that an agent asks for.

use crate::events::Listener;
use crate::flow::ModelMap;
use harnest_base::error::Result;
use harnest_base::text::clip;
use harnest_gateway::middleware::Target;
use harnest_gateway::{ModelConfig, Models, Provider, Setup};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

/// An agent is no study, which would flood its provider: it makes as many calls at once as it needs.
const MAX_IN_FLIGHT: usize = 4_096;
/// Of names that pass unchanged, each of which has connections of its own.
const MAX_OTHERS: usize = 64;

type Configs = BTreeMap<String, ModelConfig>;

/// The way to the models, and the one that a request is for.
#[derive(Clone)]
pub struct Way {
    pub models: Arc<Models>,
    pub target: Target,
}

pub struct Names {
    /// To the node's own model.
    main: Way,
    map: ModelMap,
    others: Mutex<BTreeMap<String, Way>>,
    listener: Listener,
}

impl Names {
    /// `alias` is the node's model, and `map` its others.
    pub fn new(mut configs: Configs, alias: &str, map: ModelMap, listener: Listener) -> Result<Self> {
        for config in configs.values_mut().filter(|it| !matches!(it.provider(), Provider::Embedded | Provider::Ollama))
        {
            config.max_in_flight.get_or_insert(MAX_IN_FLIGHT);
        }
        Ok(Self { main: open(configs, alias, false, &listener)?, map, others: Mutex::default(), listener })
    }

    pub fn main(&self) -> &Way {
        &self.main
    }

    pub fn main_config(&self) -> &ModelConfig {
        &self.main.target.models[&self.main.target.alias]
    }

    /// The name of the config's default model, if the spec has chosen another in its place.
    pub fn replaced(&self) -> Option<&str> {
        self.main
            .target
            .models
            .get("default")
            .map(|it| it.name.as_str())
            .filter(|name| *name != self.main_config().name)
    }

    pub fn find(&self, name: &str) -> Result<Way, String> {
        let (configs, main) = (&self.main.target.models, self.main_config());
        let pinned = |alias: &str| Way {
            target: Target { alias: alias.into(), is_pinned: true, ..self.main.target.clone() },
            ..self.main.clone()
        };
        if name == main.name || name.is_empty() || self.replaced() == Some(name) {
            return Ok(self.main.clone());
        }
        let own = || configs.iter().find(|(_, config)| config.name == name).map(|(alias, _)| alias.as_str());
        if let Some(alias) = self.map.find(name, &self.main.models.aliases()).or_else(own) {
            return Ok(pinned(alias));
        }
        if main.provider() == Provider::Embedded {
            return Err(format!("the embedded model is `{}`, and there is no server to ask for another", main.name));
        }
        let mut others = self.others.lock().expect("no holder panics");
        if let Some(way) = others.get(name) {
            return Ok(way.clone());
        }
        let (mut configs, alias) = (Configs::clone(configs), format!("({name})"));
        let provider = Some(main.provider());
        configs
            .insert(alias.clone(), ModelConfig { name: name.into(), provider, usd_per_million: None, ..main.clone() });
        let way = open(configs, &alias, true, &self.listener).map_err(|problem| problem.to_string())?;
        if others.len() == MAX_OTHERS {
            others.pop_first();
        } else {
            self.listener.note(&format!(
                "The agent asks for `{}`, which the spec does not map. The name goes unchanged to the server of `{}`, \
                 middleware chooses no model or effort for it, and its dollars are not counted.",
                clip(name, 100),
                main.name
            ));
        }
        Ok(others.entry(name.into()).or_insert(way).clone())
    }
}

fn open(configs: Configs, alias: &str, is_pinned: bool, listener: &Listener) -> Result<Way> {
    let models = Models::new(Setup { on_first_live: listener.on_first_live(), ..Setup::serving(configs.clone()) })?;
    Ok(Way { models: Arc::new(models), target: Target { models: Arc::new(configs), alias: alias.into(), is_pinned } })
}
