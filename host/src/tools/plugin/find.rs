//! Finds the config and the plugins that a user names.

use crate::plugin::{Registry, resolve_path};
use crate::project::Options;
use crate::study::Config;
use harnest_base::error::{Error, Result};
use std::path::Path;

/// The config that `options` name, or the harnest.toml here, or the defaults.
pub fn read_config(options: &Options) -> Result<Config> {
    let config = options.find_config()?;
    config.check()?;
    Ok(config)
}

/// Loads what a built-in's name, `FILE` or `FILE#NAME` stands for, and returns how the registry knows it.
pub async fn load(registry: &mut Registry, given: &str) -> Result<String> {
    let is_bare_file = registry.named(given).is_empty() && Path::new(given).is_file();
    let mut uses = if is_bare_file { Path::new(".").join(given).display().to_string() } else { given.to_owned() };
    resolve_path(&mut uses, Path::new(""));
    registry.load(&uses).await?;
    if registry.named(&uses).is_empty() {
        let name = given.rsplit('#').next().unwrap_or(given);
        let hint = harnest_base::text::suggest(name, registry.all().iter().map(|plugin| plugin.name()));
        return Err(Error::Input(format!("`{given}` is neither a file nor a plugin{hint}")));
    }
    Ok(uses)
}
