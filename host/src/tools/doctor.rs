//! Tries each part that a study needs, at no cost.

use crate::plugin::{PluginConfig, Registry};
use crate::project::Options;
use crate::report::Printout;
use crate::study::Db;
use harnest_base::error::{Error, Result};
use harnest_base::files;
use harnest_gateway::embedded::{self, Embedded};
use harnest_gateway::{ModelConfig, Models, Provider, Setup};
use harnest_sandbox::container::Container;
use harnest_sandbox::{Choice, Placement, Sandboxes};
use serde::Serialize;
use std::sync::Arc;

#[derive(Serialize)]
struct Check {
    name: String,
    ok: bool,
    detail: String,
}

fn check(name: impl Into<String>, result: Result<String>) -> Check {
    Check { name: name.into(), ok: result.is_ok(), detail: result.unwrap_or_else(|error| error.to_string()) }
}

/// `harnest doctor`: says what this machine can do, and how to fix what it cannot. It calls no model.
pub async fn doctor(options: &Options) -> Result<Printout> {
    let mut config = options.find_config()?;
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
    let line = |check: &Check| format!("{:8}{}: {}", if check.ok { "ok" } else { "FAILED" }, check.name, check.detail);
    let text = checks.iter().map(line).collect::<Vec<_>>().join("\n");
    let failure = (failed > 0).then(|| Error::Failed(format!("{failed} of {} checks failed", checks.len())));
    Ok(Printout::new(text, serde_json::json!({ "ok": failed == 0, "checks": checks })).failing(failure))
}

/// One kind is enough, since tasks that need the other say so.
async fn sandboxes() -> Result<String> {
    let open = |sandbox| async move {
        let mut placement = Placement::default();
        placement.sandbox = sandbox;
        Sandboxes::open(&placement, &[&Container { portable: true, ..Container::default() }]).await
    };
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
    written.map(|_| dir.display().to_string()).map_err(|cause| Error::at(&dir, format!("{cause}; {FIX}")))
}

async fn try_model(alias: &str, model: &ModelConfig) -> Result<String> {
    let name = &model.name;
    if model.provider() == Provider::Embedded {
        if !embedded::IS_AVAILABLE {
            let fix = "give the model a `base_url`, or build harnest with the feature `embedded-model`";
            return Err(Error::Failed(format!("this build cannot run {name} in the process; {fix}")));
        }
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
