//! The names by which all that we start in Docker is found again, and its removal.

use bollard::Docker;
use bollard::query_parameters::{
    ListContainersOptions, ListImagesOptions, ListVolumesOptions, RemoveContainerOptions, RemoveImageOptions,
    RemoveVolumeOptions,
};
use futures::future::join_all;
use harnest_base::text::digest;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

/// Either holds the name of the sandbox that a container, network or volume belongs to.
pub const LABEL: &str = "harnest.sandbox";
pub const COMPOSE_LABEL: &str = "com.docker.compose.project";

/// A sandbox's name is this, our process id and a count. Process ids mean nothing on another machine.
static MACHINE: LazyLock<String> = LazyLock::new(|| {
    let place = format!("{:?} {:?}", nix::unistd::gethostname().ok(), std::fs::read_link("/proc/self/ns/pid").ok());
    format!("harnest-{}-", &digest(place)[..8])
});
static IN_USE: OnceLock<Docker> = OnceLock::new();
static STOPPING: AtomicBool = AtomicBool::new(false);

pub fn new_name() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    format!("{}{}-{}", *MACHINE, std::process::id(), COUNT.fetch_add(1, SeqCst))
}

/// A temporary folder that goes with the sandbox `name`.
pub fn new_folder(name: &str) -> std::io::Result<tempfile::TempDir> {
    tempfile::TempDir::with_prefix(format!("{name}."))
}

fn owner(name: &str) -> Option<i32> {
    name.strip_prefix(&*MACHINE)?.split('-').next()?.parse().ok().filter(|pid| *pid > 0)
}

/// Never returns once we are removing our own containers, so that no trial is scored on what that does to it.
pub async fn unless_stopping() {
    if STOPPING.load(SeqCst) {
        std::future::pending::<()>().await;
    }
}

/// Removes what dead processes left, as after a power cut.
pub async fn begin(api: &Docker) {
    let is_dead = |pid| nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid), None) == Err(nix::errno::Errno::ESRCH);
    remove(IN_USE.get_or_init(|| api.clone()), |name| owner(name).is_some_and(is_dead)).await;
}

pub async fn shut_down() {
    STOPPING.store(true, SeqCst);
    if let Some(api) = IN_USE.get() {
        remove_all_of(api, std::process::id() as i32).await;
    }
}

pub async fn remove_all_of(api: &Docker, process: i32) {
    // A removal that is under way refuses a second, and a container may be just being made.
    while remove(api, |name| owner(name) == Some(process)).await > 0 {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

pub async fn remove_container(api: &Docker, id: &str) {
    let _ = api.remove_container(id, Some(RemoveContainerOptions { force: true, v: true, link: false })).await;
}

pub async fn remove_image(api: &Docker, name: &str) {
    let _ = api.remove_image(name, Some(RemoveImageOptions { force: true, ..Default::default() }), None).await;
}

/// Removes all that belongs to the sandboxes with these names, and returns how many containers it found.
pub async fn remove(api: &Docker, wanted: impl Fn(&str) -> bool) -> usize {
    let is_ours = |labels: &HashMap<String, String>| {
        [LABEL, COMPOSE_LABEL].iter().filter_map(|it| labels.get(*it)).any(|name| wanted(name))
    };
    let containers =
        api.list_containers(Some(ListContainersOptions { all: true, ..Default::default() })).await.unwrap_or_default();
    let ids: Vec<String> =
        containers.into_iter().filter(|it| it.labels.as_ref().is_some_and(is_ours)).filter_map(|it| it.id).collect();
    join_all(ids.iter().map(|id| remove_container(api, id))).await;
    for network in api.list_networks(None).await.unwrap_or_default() {
        if let Some(id) = network.id.filter(|_| network.labels.as_ref().is_some_and(is_ours)) {
            let _ = api.remove_network(&id).await;
        }
    }
    let volumes = api.list_volumes(None::<ListVolumesOptions>).await.ok().and_then(|list| list.volumes);
    for volume in volumes.into_iter().flatten().filter(|volume| is_ours(&volume.labels)) {
        let _ = api.remove_volume(&volume.name, None::<RemoveVolumeOptions>).await;
    }
    // An image's name starts with its sandbox's, whether we or compose made it.
    let filters = Some([("reference".into(), vec![format!("{}*", *MACHINE)])].into());
    let images = api.list_images(Some(ListImagesOptions { filters, ..Default::default() })).await.unwrap_or_default();
    for tag in images.into_iter().flat_map(|image| image.repo_tags) {
        if wanted(&tag.split(['-', '_', ':']).take(4).collect::<Vec<_>>().join("-")) {
            remove_image(api, &tag).await;
        }
    }
    for folder in std::env::temp_dir().read_dir().into_iter().flatten().flatten() {
        if folder.file_name().to_str().and_then(|name| name.split_once('.')).is_some_and(|(name, _)| wanted(name)) {
            let _ = std::fs::remove_dir_all(folder.path());
        }
    }
    ids.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_made_on_this_machine_has_an_owner() {
        assert_eq!(owner(&new_name()), Some(std::process::id() as i32));
        assert_eq!(
            ["harnest-task-12", "harnest-00000000-1-0", "shop", &format!("{}0-1", *MACHINE)].map(owner),
            [None; 4]
        );
    }
}
