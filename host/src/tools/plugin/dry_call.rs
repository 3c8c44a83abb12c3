//! What `check` and `try` have in common: a plugin is called outside any study, with a model only on request.

use crate::project::Options;
use crate::project::inputs::live_models;
use crate::study::Config;
use harnest_base::error::{Error, Result};
use harnest_gateway::{ModelConfig, Models};
use std::sync::Arc;

pub const NO_MODEL: &str = "it was stopped at its first model call, so nothing after that was tried; to go on, \
    name a model with --model and --base-url";

pub fn has_model(options: &Options) -> bool {
    options.model.is_some() || options.base_url.is_some()
}

/// Sets the options' model in `config`, and gives the models that go with it: one, under all of the config's names.
/// With no model, a plugin's limit of calls is 0.
pub fn prepare(config: &mut Config, options: &Options) -> Result<Arc<Models>> {
    config.set_default_model(options.model.clone(), options.base_url.clone())?;
    config.check()?;
    let model = if has_model(options) {
        config.models["default"].clone()
    } else {
        config.plugins.limits.model_calls = 0;
        // It is never called, and unlike the config's it needs no key.
        ModelConfig::default()
    };
    let configs = config.models.keys().map(|name| (name.clone(), model.clone())).collect();
    let models = live_models(configs, config, &options.listener);
    models.map(Arc::new).map_err(|error| Error::Input(format!("--model: {error}")))
}
