//! The backends that the models of a config lead to, each with its limit on calls at once.

use crate::backend::{Backend, api_key};
use crate::config::ModelConfig;
use crate::setup::Setup;
use harnest_base::error::{Error, Result};
use harnest_base::text::printable;
use std::collections::BTreeMap;
use std::sync::Arc;
use tokio::sync::{OnceCell, Semaphore};

/// The way to one live model. Aliases of a model share it, and so its weights and its limit on calls.
pub struct LiveModel {
    /// Or why it has no key, which is no error while a recording answers for it.
    pub backend: Result<Arc<Backend>, String>,
    pub slots: Semaphore,
    pub allowed: OnceCell<bool>,
}

impl LiveModel {
    pub fn unreachable(why: &str) -> Self {
        Self { backend: Err(why.into()), slots: Semaphore::new(1), allowed: OnceCell::new() }
    }
}

/// By alias. `env` reads a variable of the environment.
pub fn live_models(setup: &Setup, env: impl Fn(&str) -> Option<String>) -> Result<BTreeMap<String, Arc<LiveModel>>> {
    let mut models: BTreeMap<String, Arc<LiveModel>> = BTreeMap::new();
    for (alias, config) in &setup.configs {
        config.validate().map_err(|problem| in_table(alias, &problem))?;
        let identity = config.identity();
        let same_name = models.iter().find(|(other, _)| setup.configs[*other].identity() == identity);
        let model = match same_name {
            Some((other, model)) => match same_access(config, &setup.configs[other]) {
                true => model.clone(),
                false => return Err(in_table(alias, &same_name_problem(other))),
            },
            None => {
                let recorded = setup.recording.as_ref().is_some_and(|calls| calls.has_calls_to(&identity));
                let backend = match api_key(config, &env) {
                    Ok(key) => Ok(Arc::new(Backend::new(config, key)?)),
                    Err(problem) if recorded => Err(problem),
                    Err(problem) => return Err(in_table(alias, &problem)),
                };
                Arc::new(LiveModel { backend, slots: Semaphore::new(config.max_in_flight()), allowed: OnceCell::new() })
            }
        };
        models.insert(alias.clone(), model);
    }
    Ok(models)
}

/// Whether two tables that name one model also reach it in the same way.
fn same_access(a: &ModelConfig, b: &ModelConfig) -> bool {
    (a.url(), a.api, &a.ignore, a.key_variable(), a.max_in_flight(), a.timeout(), a.retries())
        == (b.url(), b.api, &b.ignore, b.key_variable(), b.max_in_flight(), b.timeout(), b.retries())
}

fn same_name_problem(other: &str) -> String {
    format!(
        "it has the same `name` as [models.{}], so each would reuse the other's replies; if they are different \
         models give them different names, and if not give them the same server, key and limits",
        printable(other)
    )
}

/// Bad input in the config's table for `alias`.
pub fn in_table(alias: &str, problem: &str) -> Error {
    Error::Input(format!("[models.{}]: {problem}", printable(alias)))
}
