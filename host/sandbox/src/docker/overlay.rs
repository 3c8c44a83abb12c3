//! The compose files and variables that go around a task's own compose file, as they do in Harbor.

use super::container::IDLE;
use super::engine::Engine;
use super::image;
use crate::blueprint::Blueprint;
use crate::container::{Container, LOG_MOUNTS};
use crate::error::{SandboxError, unavailable};
use crate::limits::MAX_PROCESSES;
use serde_json::{Value, json};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

pub const MAIN: &str = "main";
/// Holds the one network of a task that is cut off, so that it can be connected for a verifier.
const NETWORK: &str = "harnest-network";

pub struct Overlay {
    /// The task's file may override this one.
    pub below: Value,
    pub above: Value,
    pub variables: Vec<(String, String)>,
}

/// For the compose file in `folder` that holds `document`. The mounts of its logs go in `scratch`.
pub async fn around(
    engine: &Engine,
    blueprint: &Blueprint,
    document: &yaml_serde::Value,
    [folder, scratch]: [&Path; 2],
) -> Result<Overlay, SandboxError> {
    let container = &*blueprint.container;
    let own = &document["services"][MAIN];
    let mut main = json!({ "command": IDLE });
    if !own["build"].is_null() && (container.image.is_none() || engine.force_build) {
        // Its arguments, target or context are for Compose to apply.
        (main["image"], main["build"]) = (image::built_name(container).into(), json!({ "context": "." }));
    } else if container.image.is_some() || container.build.is_some() {
        let name = image::prepare(engine, container).await?;
        if let Some(entrypoint) = image::entrypoint(engine, &name).await?.filter(|_| own["command"].is_null()) {
            main["entrypoint"] = entrypoint.into();
        }
        main["image"] = name.into();
    }
    let cpus = container.cpus.map(|cpus| cpus.min(engine.cpus));
    // Compose refuses a limit that is given in two ways, unless they agree.
    let limits = &own["deploy"]["resources"]["limits"];
    if let Some(cpus) = cpus.filter(|_| limits["cpus"].is_null()) {
        main["cpus"] = cpus.into();
    }
    if let Some(megabytes) = container.memory_mb.filter(|_| limits["memory"].is_null()) {
        main["mem_limit"] = format!("{megabytes}m").into();
    }

    if limits.is_null() {
        main["pids_limit"] = MAX_PROCESSES.into();
    } else if own["pids_limit"].is_null() {
        main["deploy"] = json!({ "resources": { "limits": { "pids": MAX_PROCESSES } } });
    }

    // A dollar sign stays one, and a value of the host's is not written to disk.
    let env = blueprint.env.iter().map(|(name, value)| match container.variables.holder_of(value) {
        Some(holder) => format!("{name}=${{{holder}}}"),
        None => format!("{name}={}", value.replace('$', "$$")),
    });
    let mut above = json!({ "services": { MAIN: { "environment": Vec::from_iter(env) } } });
    if !(container.online && container.verifier_online) {
        let image = match main["image"].as_str().filter(|_| own["image"].is_null()) {
            Some(name) => name.to_owned(),
            None => image::prepare(engine, &Container::default()).await?,
        };
        cut_off(&mut above, document, &image, container.online);
    }

    let known = [
        ("CONTEXT_DIR", Some(folder.display().to_string())),
        ("MAIN_IMAGE_NAME", Some(image::built_name(container))),
        ("PREBUILT_IMAGE_NAME", container.image.clone()),
        ("CPUS", cpus.map(|cpus| cpus.to_string())),
        ("MEMORY", container.memory_mb.map(|megabytes| format!("{megabytes}M"))),
    ];
    let mut variables = Vec::from_iter(known.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
    for (name, inside) in LOG_MOUNTS {
        let logs = scratch.join(name);
        std::fs::create_dir(&logs)
            .and_then(|()| std::fs::set_permissions(&logs, PermissionsExt::from_mode(0o777)))
            .map_err(unavailable)?;
        variables.push((format!("HOST_{name}_PATH"), logs.display().to_string()));
        variables.push((format!("ENV_{name}_PATH"), inside.into()));
    }
    Ok(Overlay { below: json!({ "services": { MAIN: main } }), above, variables })
}

/// The services that choose no network share one, and reach each other on its loopback and by name. The networks that
/// the main one chooses lose their way out.
fn cut_off(above: &mut Value, document: &yaml_serde::Value, image: &str, starts_online: bool) {
    let listed = document["services"].as_mapping().into_iter().flat_map(|services| services.keys());
    let mut sharing: Vec<&str> = listed.filter_map(|name| name.as_str()).filter(|name| *name != MAIN).collect();
    sharing.push(MAIN);
    sharing.retain(|name| ["network_mode", "networks"].iter().all(|key| document["services"][*name][*key].is_null()));
    for name in &sharing {
        above["services"][name]["network_mode"] = format!("service:{NETWORK}").into();
    }
    if !sharing.is_empty() {
        above["services"][NETWORK] = json!({
            "image": image,
            "entrypoint": ["sleep", "infinity"],
            "healthcheck": { "disable": true },
            "network_mode": if starts_online { "bridge" } else { "none" },
            "extra_hosts": Vec::from_iter(sharing.iter().map(|name| format!("{name}:127.0.0.1"))),
        });
    }
    let chosen = &document["services"][MAIN]["networks"];
    let chosen =
        chosen.as_sequence().into_iter().flatten().chain(chosen.as_mapping().into_iter().flat_map(|it| it.keys()));
    for name in chosen.filter_map(|name| name.as_str()) {
        above["networks"][name]["internal"] = true.into();
    }
}

/// A compose file that takes back the ports which `document` publishes, if it has any. They would open a task's
/// services to the host's network, and two trials of it would ask for the same ones.
pub fn without_ports(document: &yaml_serde::Value) -> Option<String> {
    let services = document["services"].as_mapping()?.iter().filter(|(_, service)| !service["ports"].is_null());
    let names = services.filter_map(|(name, _)| name.as_str());
    let resets: String = names.map(|name| format!("  {}:\n    ports: !reset []\n", json!(name))).collect();
    (!resets.is_empty()).then(|| format!("services:\n{resets}"))
}
