//! Starts a task's compose file through Docker's own tool.

use super::cleanup::{self, COMPOSE_LABEL};
use super::engine::{Engine, succeed, tool};
use super::image;
use super::overlay::{self, MAIN, Overlay};
use super::project::{Project, SERVICE_LABEL};
use super::volume::StoreVolume;
use crate::blueprint::Blueprint;
use crate::container::Compose;
use crate::error::{SandboxError, unavailable};
use bollard::query_parameters::ListContainersOptions;
use serde_json::json;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use tokio::process::Command;
use tokio::sync::OnceCell;

/// The plugin `docker compose`, or else the older program.
async fn compose() -> Command {
    static IS_PLUGIN: OnceCell<bool> = OnceCell::const_new();
    let ask =
        || async { succeed("", tool("docker").args(["compose", "version"]), Duration::from_secs(60)).await.is_ok() };
    let is_plugin = *IS_PLUGIN.get_or_init(ask).await;
    let mut command = tool(if is_plugin { "docker" } else { "docker-compose" });
    command.args(is_plugin.then_some("compose"));
    command
}

/// With its merge keys applied.
fn read(path: &Path) -> Result<yaml_serde::Value, SandboxError> {
    let text = harnest_base::files::read_text(path, harnest_base::files::MAX_DOCUMENT_BYTES).map_err(unavailable)?;
    let first = yaml_serde::Deserializer::from_str(&text).next().map(serde::Deserialize::deserialize).transpose();
    let merged =
        first.map(Option::unwrap_or_default).and_then(|mut it: yaml_serde::Value| it.apply_merge().map(|()| it));
    merged.map_err(|cause| unavailable(format!("{}: {cause}", path.display())))
}

/// The name of the service in which the harness works.
fn main_service(file: &Compose) -> Result<String, SandboxError> {
    const MARK: &str = "T_BENCH_TASK_DOCKER_CLIENT_CONTAINER_NAME";
    let Compose::Whole(path) = file else { return Ok(MAIN.into()) };
    let document = read(path)?;
    let mut services = document["services"].as_mapping().into_iter().flatten();
    let main = services.find(|(_, service)| service["container_name"].as_str().is_some_and(|name| name.contains(MARK)));
    main.and_then(|(name, _)| name.as_str()).map(String::from).ok_or_else(|| {
        unavailable(format!("{}: give the harness's service `container_name: ${{{MARK}}}`", path.display()))
    })
}

/// A compose file that mounts them in `service`.
fn with_stores(service: &str, stores: &[StoreVolume]) -> String {
    let mount = |StoreVolume { volume, path }: &StoreVolume| json!({ "type": "volume", "source": volume, "target": path, "read_only": true, "volume": { "nocopy": true } });
    let volumes = stores.iter().map(|store| (store.volume.clone(), json!({ "external": true })));
    let mounts = Vec::from_iter(stores.iter().map(mount));
    json!({ "services": { service: { "volumes": mounts } }, "volumes": serde_json::Map::from_iter(volumes) })
        .to_string()
}

/// The project, and the id of the container in which the harness works.
pub async fn up(
    engine: &Arc<Engine>,
    blueprint: &Blueprint,
    file: &Compose,
) -> Result<(Project, String), SandboxError> {
    let mut project = Project::new(engine)?;
    let (container, name, scratch) = (&*blueprint.container, &project.name, project.folder.path());
    let (built, timeout) = (image::built_name(container), image::build_timeout(container));
    let (Compose::Overlay(path) | Compose::Whole(path)) = file;
    let folder = path.parent().expect("it is in a task's folder");
    let (mut files, mut env) = (vec![path.clone()], blueprint.env.clone());
    let (main, known) = match file {
        Compose::Overlay(_) => {
            let Overlay { below, above, variables } =
                overlay::around(engine, blueprint, &read(path)?, [folder, scratch]).await?;
            files = vec![scratch.join("below.json"), path.clone(), scratch.join("above.json")];
            std::fs::write(&files[0], below.to_string()).map_err(unavailable)?;
            std::fs::write(&files[2], above.to_string()).map_err(unavailable)?;
            (("label", format!("{SERVICE_LABEL}={MAIN}")), variables)
        }
        Compose::Whole(_) => {
            let logs =
                |name: &str| std::fs::create_dir(scratch.join(name)).map(|()| scratch.join(name).display().to_string());
            let known = [
                ("T_BENCH_TASK_DOCKER_CLIENT_IMAGE_NAME", built.clone()),
                ("T_BENCH_TASK_DOCKER_CLIENT_CONTAINER_NAME", format!("{name}-client")),
                ("T_BENCH_TASK_DOCKER_NAME_PREFIX", name.clone()),
                ("T_BENCH_TEST_DIR", "/tests".into()),
                ("T_BENCH_CONTAINER_LOGS_PATH", "/logs".into()),
                ("T_BENCH_CONTAINER_AGENT_LOGS_PATH", "/agent-logs".into()),
                ("T_BENCH_TASK_LOGS_PATH", logs("logs").map_err(unavailable)?),
                ("T_BENCH_TASK_AGENT_LOGS_PATH", logs("agent").map_err(unavailable)?),
            ];
            (("name", format!("{name}-client$")), known.map(|(name, value)| (name.to_owned(), value)).into())
        }
    };
    if let Some(resets) = overlay::without_ports(&read(path)?) {
        files.push(scratch.join("ports.yaml"));
        std::fs::write(scratch.join("ports.yaml"), resets).map_err(unavailable)?;
    }
    let stores = StoreVolume::all(blueprint);
    if !stores.is_empty() {
        futures::future::try_join_all(stores.iter().map(|store| store.create(engine))).await?;
        files.push(scratch.join("stores.json"));
        std::fs::write(scratch.join("stores.json"), with_stores(&main_service(file)?, &stores)).map_err(unavailable)?;
    }
    env.extend(known);
    // These would steer the tool itself, on the host.
    env.retain(|name, _| {
        !["DOCKER_", "COMPOSE_", "LD_", "PYTHON"].iter().any(|it| name.starts_with(it))
            && name != "PATH"
            && name != "HOME"
    });

    let run = async |project: &str, action: &[&str]| {
        let mut command = compose().await;
        command
            .envs(&container.variables.passed)
            .envs(&env)
            .args(["--project-name", project, "--project-directory"])
            .arg(folder);
        command.args(files.iter().flat_map(|file| ["--file".as_ref(), file.as_os_str()])).args(action);
        succeed(&format!("compose {} of {}", action[0], path.display()), &mut command, timeout).await
    };
    let build = async {
        tracing::info!(file = ?path, "building the images of a compose file");
        run(&built, &["build"]).await
    };
    engine.prepared.get(&format!("compose {built}"), build).await?;
    cleanup::unless_stopping().await;
    run(name, &["up", "--detach"]).await?;

    let mut filters = std::collections::HashMap::from([("label".to_owned(), vec![format!("{COMPOSE_LABEL}={name}")])]);
    filters.entry(main.0.into()).or_default().push(main.1);
    project.started = project.containers(None).await?;
    // The older format never waited.
    if matches!(file, Compose::Overlay(_)) {
        project.wait_until_healthy(timeout).await?;
    }
    let running =
        engine.api.list_containers(Some(ListContainersOptions { filters: Some(filters), ..Default::default() })).await;
    let id = running.map_err(unavailable)?.into_iter().find_map(|found| found.id);
    Ok((project, id.ok_or_else(|| unavailable(format!("{}: its main container is not running", path.display())))?))
}
