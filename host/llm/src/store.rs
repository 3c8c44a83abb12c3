//! From a model's name to a loaded engine: finds or fetches its files, and quantizes them once into our cache.

use crate::config::Config;
use crate::engine::Engine;
use crate::hub::Hub;
use crate::template::Template;
use crate::weights;
use harnest_base::error::{Error, Result};
use harnest_base::model_name::{DEFAULT_MODEL, is_repo};
use harnest_base::{files, text};
use indicatif::{ProgressBar, ProgressFinish};
use std::path::{Path, PathBuf};
use std::time::Duration;

const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
const SETTINGS: &str = "tokenizer_config.json";
/// transformers 5 saves the chat template here, and not among the settings.
const TEMPLATE: &str = "chat_template.jinja";
const CHECKPOINT: &str = "model.safetensors";
const MAX_JSON_BYTES: u64 = 64 << 20;

pub struct Store {
    /// A folder, or else a repository.
    pub name: String,
    pub hub: Hub,
    pub cache: Option<PathBuf>,
}

impl Store {
    pub fn needs_download(&self) -> bool {
        let Ok(folder) = self.folder() else { return false };
        let missing = |file| self.find(file, &folder).is_none();
        [CONFIG, TOKENIZER, SETTINGS].into_iter().any(missing)
            || missing(CHECKPOINT) && !folder.join(weights::FILE_NAME).exists()
    }

    pub fn load(&self) -> Result<Engine> {
        let folder = self.folder()?;
        // Another process may be preparing the same model; this one then waits, and finds the work done.
        let _lock = files::lock(&folder.join("lock"))?;
        let read = |file| files::read_text(&self.fetch(file, &folder)?, MAX_JSON_BYTES);
        // The small files come first, so that a model we cannot run is refused before gigabytes are fetched.
        let config = Config::parse(&read(CONFIG)?).map_err(|problem| Error::in_file(Path::new(CONFIG), problem))?;
        let settings: serde_json::Value =
            serde_json::from_str(&read(SETTINGS)?).map_err(|cause| Error::in_file(Path::new(SETTINGS), cause))?;
        // As in transformers, the file wins where there are both.
        let has_file = self.find(TEMPLATE, &folder).is_some_and(|file| file.exists());
        let jinja = match settings["chat_template"].as_str().filter(|_| !has_file) {
            Some(jinja) => jinja.to_owned(),
            None => read(TEMPLATE)
                .map_err(|cause| Error::Input(format!("{SETTINGS} has no `chat_template`, and {cause}")))?,
        };
        let template = Template::parse(&read(TOKENIZER)?, &jinja, config.vocab_size).map_err(Error::Input)?;
        let quantized = folder.join(weights::FILE_NAME);
        if quantized.exists() {
            return Ok(Engine::new(weights::read(config, &quantized)?, template));
        }
        let checkpoint = self.fetch(CHECKPOINT, &folder)?;
        tracing::info!(model = ?self.name, "quantizing the embedded model");
        let spinner =
            ProgressBar::new_spinner().with_message("Quantizing the model, once").with_finish(ProgressFinish::AndClear);
        spinner.enable_steady_tick(Duration::from_millis(200));
        let llama = weights::convert(config, &checkpoint, &quantized);
        // Our own download has served its purpose, or is damaged and must be fetched again.
        if checkpoint.starts_with(&folder) && matches!(llama, Ok(_) | Err(Error::Input(_))) {
            std::fs::remove_file(&checkpoint).map_err(|cause| Error::io(&checkpoint, cause))?;
        }
        Ok(Engine::new(llama?, template))
    }

    /// This model's folder in our cache. A local model gets a new one when its weights or their layout change.
    fn folder(&self) -> Result<PathBuf> {
        let no_cache = || Error::Input("there is no cache folder; set HARNEST_CACHE to one".into());
        let models = self.cache.as_ref().ok_or_else(no_cache)?.join("models");
        if let Some(local) = self.local() {
            let stamp = |file| {
                let path = local.join(file);
                let read = || Ok((path.canonicalize()?, path.metadata()?.len(), path.metadata()?.modified()?));
                read().map_err(|cause: std::io::Error| Error::in_file(&path, format!("cannot be read: {cause}")))
            };
            let digest = text::digest(format!("{:?}", [stamp(CONFIG)?, stamp(CHECKPOINT)?]));
            Ok(models.join(format!("local-{}", &digest[..16])))
        } else if is_repo(&self.name) {
            Ok(models.join(self.name.replace('/', "--")))
        } else {
            Err(Error::Input(format!("it is neither a folder nor a Hugging Face repository such as {DEFAULT_MODEL}")))
        }
    }

    fn local(&self) -> Option<&Path> {
        Some(Path::new(&self.name)).filter(|path| path.is_dir())
    }

    /// Where `file` is to be had without the network.
    fn find(&self, file: &str, folder: &Path) -> Option<PathBuf> {
        match self.local() {
            Some(local) => Some(local.join(file)),
            None => Some(folder.join(file)).filter(|path| path.exists()).or_else(|| self.hub.cached(&self.name, file)),
        }
    }

    fn fetch(&self, file: &str, folder: &Path) -> Result<PathBuf> {
        if let Some(found) = self.find(file, folder) {
            return Ok(found);
        }
        let target = folder.join(file);
        tracing::info!(model = ?self.name, file, "downloading");
        self.hub.download(&self.name, file, &target)?;
        Ok(target)
    }
}
