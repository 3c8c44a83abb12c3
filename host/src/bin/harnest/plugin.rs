//! `harnest plugin`: the commands for writing a plugin, and for looking at someone else's.

use crate::flags::{self, Json};
use crate::output::finish;
use harnest::tools::{self, Language, PluginKind};
use harnest::{Options, Result, Settings};
use serde_json::Value;
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Plugin {
    /// Write a small plugin that works, as a project to build on
    New {
        /// The plugin's name, which is also the new folder's
        name: String,
        /// The language to write it in
        #[arg(long, ignore_case = true)]
        lang: Language,
        /// What it does
        #[arg(long, ignore_case = true)]
        kind: PluginKind,
        #[command(flatten)]
        json: Json,
    },
    /// List the built-in plugins, the config's, and those in files
    List {
        /// Components to list after the others
        #[arg(value_name = "FILE")]
        files: Vec<String>,
        /// The config whose plugins to list [default: harnest.toml, if there is one here]
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
        #[command(flatten)]
        json: Json,
    },
    /// Check a component: its interface, its needs, and a trial call of each plugin in it
    Check {
        /// The component; FILE#NAME checks only one of its plugins
        file: String,
        /// The config whose limits and models apply [default: harnest.toml, if there is one here]
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
        #[command(flatten)]
        call: Call,
        #[command(flatten)]
        json: Json,
    },
    /// Show what a move would propose in a study, or estimate its bill with a middleware; runs no trial
    Try {
        /// A built-in move's or middleware's name, or a component: FILE, or FILE#NAME
        #[arg(value_name = "PLUGIN")]
        uses: String,
        /// A folder that `optimize` wrote
        #[arg(long, value_name = "DIR")]
        study: PathBuf,
        /// The id of the spec to edit, or its start [default: the best on the search tasks]
        #[arg(long, value_name = "ID")]
        spec: Option<String>,
        /// The study's tasks, if they have moved or are at a git URL
        #[arg(long, value_name = "DIR")]
        tasks: Option<PathBuf>,
        #[command(flatten)]
        call: Call,
        #[command(flatten)]
        json: Json,
    },
}

/// What a plugin gets in a call outside any study.
#[derive(clap::Args)]
pub struct Call {
    /// A setting of the plugin; VALUE is JSON, or else text
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    with: Vec<(String, Value)>,
    /// The model that answers the plugin's calls; with none, it is stopped at its first
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// That model's OpenAI-compatible server, such as http://127.0.0.1:8080/v1
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
}

fn setting(text: &str) -> Result<(String, Value), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE, such as temperature=0.7")?;
    Ok((key.trim().into(), serde_json::from_str(value).unwrap_or_else(|_| value.into())))
}

impl Call {
    fn into_parts(self, config: Option<PathBuf>) -> (Settings, Options) {
        let mut options = flags::options(config);
        (options.model, options.base_url) = (self.model, self.base_url);
        (self.with.into_iter().collect(), options)
    }
}

impl Plugin {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::New { name, lang, kind, json } => finish(tools::new_plugin(&name, lang, kind)?, json.on),
            Self::List { files, config, json } => {
                finish(tools::list_plugins(&files, &flags::options(config)).await?, json.on)
            }
            Self::Check { file, config, call, json } => {
                let (with, options) = call.into_parts(config);
                finish(tools::check_plugin(&file, &with, &options).await?, json.on)
            }
            Self::Try { uses, study, spec, tasks, call, json } => {
                let (with, mut options) = call.into_parts(None);
                options.tasks = tasks;
                finish(tools::try_move(&uses, study, spec.as_deref(), &with, &options).await?, json.on)
            }
        }
    }
}
