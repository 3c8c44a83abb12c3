//! Holds a spec that a study wrote to the models that it was measured with.

use super::options::Options;
use crate::report::{BEST_FILE, measured_models};
use crate::study::{CONFIG_FILE, Config};
use crate::trial::ReadySpec;
use harnest_base::error::{Error, Result};
use harnest_base::files::{MAX_DOCUMENT_BYTES, read_text};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub struct Measured {
    file: PathBuf,
    /// By their names in the config. It is empty for a spec that no study wrote.
    models: BTreeMap<String, String>,
    /// The config that goes with the spec, unless the options name one.
    pub config: PathBuf,
}

impl Measured {
    /// A study's folder lies in its project's, so with no config here, that of the nearest folder above it is meant.
    pub fn of(file: &Path, options: &Options) -> Result<Self> {
        if file.join(BEST_FILE).is_file() {
            return Err(Error::in_file(
                file,
                format!("is a folder; name a spec, such as {}", file.join(BEST_FILE).display()),
            ));
        }
        let models = measured_models(&read_text(file, MAX_DOCUMENT_BYTES)?);
        let is_open = options.config.is_none() && options.model.is_none() && !Path::new(CONFIG_FILE).exists();
        let whole = file.canonicalize().ok().filter(|_| is_open && !models.is_empty());
        let above =
            whole.and_then(|it| it.ancestors().skip(1).map(|dir| dir.join(CONFIG_FILE)).find(|it| it.is_file()));
        above.iter().for_each(|config| options.listener.note(&format!("Using the config {}.", config.display())));
        Ok(Self { file: file.into(), models, config: above.unwrap_or(CONFIG_FILE.into()) })
    }

    /// The first model that `harness` calls and that `config` makes another, as an error.
    pub fn check(&self, harness: &ReadySpec, config: &Config) -> Result<()> {
        let differs = |alias: &str| {
            let (was, is) = (self.models.get(alias)?, &config.models.get(alias)?.name);
            (was != is).then(|| format!("was measured with `{was}` as [models.{alias}], which here is `{is}`"))
        };
        harness
            .models()
            .into_iter()
            .find_map(differs)
            .map_or(Ok(()), |problem| Err(Error::in_file(&self.file, problem)))
    }

    /// As [`Self::check`], with the fix.
    pub fn require(&self, harness: &ReadySpec, config: &Config) -> Result<()> {
        self.check(harness, config).map_err(|problem| {
            Error::Input(format!(
                "{problem}; name the study's config with --config or, to use another model on purpose, remove the \
                 file's line `# Measured with`"
            ))
        })
    }
}
