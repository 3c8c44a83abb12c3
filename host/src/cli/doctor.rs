//! `harnest doctor`: tries each part that a study needs, at no cost.

use super::{print, print_json};
use crate::container::Container;
use crate::error::{Error, Result};
use crate::files;
use crate::model::embedded::Embedded;
use crate::model::{ModelConfig, Models, Provider, Setup};
use crate::plugin::{PluginConfig, Registry};
use crate::sandbox::{Choice, Placement, Sandboxes};
use crate::study::{CONFIG_FILE, Config, Db};
use serde::Serialize;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The config whose models to try [default: harnest.toml, if there is one here]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Check {
    name: String,
    ok: bool,
    detail: String,
}

fn check(name: impl Into<String>, result: Result<String>) -> Check {
    Check { name: name.into(), ok: result.is_ok(), detail: result.unwrap_or_else(|error| error.to_string()) }
}

pub async fn run(args: Args) -> Result<()> {
    let mut config = Config::find(args.config.as_deref(), CONFIG_FILE)?;
    config.set_default_model(None, None)?;
    config.check()?;

    let mut checks = vec![
        check("sandbox", sandboxes().await),
        check("plugins", plugins(&config.plugins).await),
        check("cache", cache()),
    ];
    for (name, model) in &config.models {
        checks.push(check(format!("model {name}"), try_model(name, model).await));
    }
    let failed = checks.iter().filter(|check| !check.ok).count();
    if args.json {
        print_json(&serde_json::json!({ "ok": failed == 0, "checks": checks }))?;
    } else {
        let line =
            |check: &Check| format!("{:8}{}: {}", if check.ok { "ok" } else { "FAILED" }, check.name, check.detail);
        print(&checks.iter().map(line).collect::<Vec<_>>().join("\n"))?;
    }
    if failed > 0 { Err(Error::Failed(format!("{failed} of {} checks failed", checks.len()))) } else { Ok(()) }
}

/// One kind is enough, since tasks that need the other say so.
async fn sandboxes() -> Result<String> {
    let portable = Container { portable: true, ..Container::default() };
    let open = async |sandbox| Sandboxes::open(&Placement { sandbox, ..Placement::default() }, &[&portable]).await;
    match (open(Choice::Embedded).await, open(Choice::Docker).await) {
        (Ok(_), Ok(_)) => Ok("the embedded sandbox starts, and Docker answers".into()),
        (Ok(_), Err(docker)) => Ok(format!("the embedded sandbox starts. If tasks have images, {docker}")),
        (Err(embedded), Ok(_)) => Ok(format!("Docker answers, and takes all tasks, since {embedded}")),
        (Err(embedded), Err(docker)) => Err(Error::Failed(format!("{embedded}\nOtherwise, {docker}"))),
    }
}

async fn plugins(config: &PluginConfig) -> Result<String> {
    Ok(format!("{} load and describe themselves", Registry::new(config).await?.all().len()))
}

fn cache() -> Result<String> {
    const FIX: &str = "set HARNEST_CACHE to a folder that you can write to";
    let dir = files::cache_dir().ok_or_else(|| Error::Failed(format!("there is no cache folder; {FIX}")))?;
    let written = std::fs::create_dir_all(&dir).and_then(|()| tempfile::tempfile_in(&dir));
    written.map(|_| dir.display().to_string()).map_err(|cause| Error::io(&dir, format!("{cause}; {FIX}")))
}

async fn try_model(alias: &str, model: &ModelConfig) -> Result<String> {
    let name = &model.name;
    if model.provider() == Provider::Embedded {
        let weights = if Embedded::new(name).needs_download() {
            "will be downloaded at its first live call"
        } else {
            "are on this machine"
        };
        return Ok(format!("{name} runs in the process; its weights {weights}"));
    }
    let models = Models::new(Setup::new([(alias.to_owned(), model.clone())].into(), Arc::new(Db::temporary()?)))?;
    models.check_reachable(alias).await?;
    Ok(format!("the server of {name} answers"))
}
