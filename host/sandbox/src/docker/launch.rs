//! Starts the container or compose project that a blueprint asks for, and puts its first files in place.

use super::container::{Caller, IDLE, Running, assignments};
use super::engine::Engine;
use super::volume::StoreVolume;
use super::{compose, entrypoint, image, portable, workspace};
use crate::archive::to_tar;
use crate::blueprint::Blueprint;
use crate::container::Container;
use crate::error::{SandboxError, unavailable};
use crate::layout::{PORTABLE_ENV, PORTABLE_USER, WORKSPACE};
use crate::limits::MAX_PROCESSES;
use bollard::models::{ContainerCreateBody, HostConfig, Mount};
use std::sync::Arc;

pub struct Launched {
    pub container: Running,
    pub caller: Caller,
    pub image: String,
    pub image_user: String,
}

pub async fn launch(engine: &Arc<Engine>, blueprint: &Blueprint) -> Result<Launched, SandboxError> {
    let wanted = &*blueprint.container;
    let mut caller = Caller { user: wanted.user.clone(), workdir: wanted.workdir.clone(), env: Vec::new() };
    if wanted.portable {
        let usual = PORTABLE_ENV.iter().chain(&[("HOME", "/tmp"), ("TMPDIR", "/tmp")]);
        let env = usual.map(|(name, value)| format!("{name}={value}")).collect();
        let user = Some(format!("{PORTABLE_USER}:{PORTABLE_USER}"));
        caller = Caller { user, workdir: Some(WORKSPACE.into()), env };
    } else if blueprint.surroundings.is_some() {
        // The daemon would make any other, and hide whether the image has it.
        caller.workdir = Some("/".into());
    }
    caller.env.extend(assignments(&blueprint.env));
    let container = match wanted.compose.as_ref().filter(|_| !wanted.portable) {
        Some(file) => {
            let (project, id) = compose::up(engine, blueprint, file).await?;
            Running::adopt(engine, id, project)
        }
        None => {
            let image = image::prepare(engine, wanted).await?;
            // For a user's folder an image only lends its programs, and may well be made to run one of them.
            let entrypoint = match blueprint.surroundings {
                Some(_) => Some(vec![String::new()]),
                None => image::entrypoint(engine, &image).await?,
            };
            Running::start(engine, ContainerCreateBody { entrypoint, ..body(engine, blueprint, image, &caller) })
                .await?
        }
    };

    let about = engine.api.inspect_container(&container.id, None).await.map_err(unavailable)?;
    let (image, config) = (about.image.unwrap_or_default(), about.config.unwrap_or_default());
    engine.note_image(config.image.unwrap_or_default(), image.clone());
    if container.project.is_some() || config.entrypoint.iter().flatten().any(|word| !word.is_empty()) {
        entrypoint::wait(&container, &image, config.cmd.is_some_and(|command| command == IDLE)).await?;
    }
    caller.workdir = caller.workdir.or(config.working_dir).filter(|dir| !dir.is_empty());
    if wanted.portable {
        portable::lay_out(&container, blueprint.files.clone()).await?;
    } else if let Some(surroundings) = &blueprint.surroundings {
        caller.workdir = Some(workspace::lay_out(&container, &caller, &blueprint.files, surroundings).await?);
    } else if !blueprint.files.is_empty() {
        let archive = to_tar(&blueprint.files, 0).map_err(unavailable)?;
        container.put_archive(caller.workdir.as_deref().unwrap_or("/"), archive).await?;
    }
    Ok(Launched { container, caller, image, image_user: config.user.unwrap_or_default() })
}

pub fn mounts(blueprint: &Blueprint) -> Vec<Mount> {
    StoreVolume::all(blueprint)
        .iter()
        .map(StoreVolume::mount)
        .chain(blueprint.container.portable.then(portable::workspace))
        .collect()
}

fn body(engine: &Engine, blueprint: &Blueprint, image: String, caller: &Caller) -> ContainerCreateBody {
    let Container { portable, online, cpus, memory_mb, .. } = *blueprint.container;
    let host = HostConfig {
        network_mode: Some(if online && !portable { "bridge" } else { "none" }.into()),
        // The daemon refuses more cores than it has.
        nano_cpus: cpus.map(|cpus| (cpus.min(engine.cpus) * 1e9) as i64),
        memory: memory_mb.map(|megabytes| (megabytes.min(1 << 30) << 20) as i64),
        pids_limit: Some(MAX_PROCESSES),
        mounts: Some(mounts(blueprint)),
        security_opt: portable.then(|| vec!["no-new-privileges".into()]),
        ..Default::default()
    };
    ContainerCreateBody {
        image: Some(image),
        hostname: portable.then(|| "sandbox".into()),
        working_dir: caller.workdir.clone(),
        env: Some(assignments(&blueprint.env)),
        host_config: Some(host),
        ..Default::default()
    }
}
