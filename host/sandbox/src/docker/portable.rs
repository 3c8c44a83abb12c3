//! Gives a portable task the workspace that it has in the embedded sandbox, whatever its Dockerfile put there.

use super::container::{Caller, Running};
use crate::archive::from_tar;
use crate::entry::{Entry, in_creation_order, placed_in, taken_from};
use crate::error::SandboxError;
use crate::layout::{PORTABLE_USER, WORKSPACE};
use crate::limits::MAX_FOLDER_BYTES;
use crate::once::Once;
use crate::shell::uncopied;
use bollard::models::{Mount, MountType, MountVolumeOptions, MountVolumeOptionsDriverConfig};
use std::time::Duration;

/// An empty workspace in memory. On a disk, the order of a listing would differ from machine to machine.
///
/// It is a volume, since the daemon cannot copy files to or from a plain tmpfs mount.
pub fn workspace() -> Mount {
    let limits = format!("size={MAX_FOLDER_BYTES},mode=755,uid={PORTABLE_USER},gid={PORTABLE_USER}");
    let options =
        [("type", "tmpfs"), ("device", "tmpfs"), ("o", &limits)].map(|(key, value)| (key.into(), value.into()));
    let driver_config =
        Some(MountVolumeOptionsDriverConfig { name: Some("local".into()), options: Some(options.into()) });
    Mount {
        target: Some(WORKSPACE.into()),
        typ: Some(MountType::VOLUME),
        volume_options: Some(MountVolumeOptions { no_copy: Some(true), driver_config, ..Default::default() }),
        ..Default::default()
    }
}

/// Fills the empty workspace, so that a listing shows `files` in the order given.
pub async fn lay_out(container: &Running, files: Vec<Entry>) -> Result<(), SandboxError> {
    static NEWEST_FIRST: Once<Result<bool, SandboxError>> = Once::new();
    let probe = async {
        let script = format!("cd {WORKSPACE} && mkdir older newer && ls -U; rmdir older newer");
        let caller = Caller { user: Some(PORTABLE_USER.to_string()), ..Caller::default() };
        Ok(container.exec(&caller, &script, Duration::from_secs(60)).await?.stdout.starts_with("newer"))
    };
    let mut entries = placed_in(WORKSPACE, files);
    in_creation_order(&mut entries, NEWEST_FIRST.get("", probe).await?);
    container.put(&entries, PORTABLE_USER.into()).await
}

/// A commit leaves the workspace out, so a copy of a container needs this too.
pub async fn carry(from: &Running, to: &Running) -> Result<(), SandboxError> {
    // The archive has a header for each file, besides all that the workspace can hold.
    let archive = from.get_start(WORKSPACE, 2 * MAX_FOLDER_BYTES).await?.unwrap_or_default();
    lay_out(to, taken_from("app", from_tar(&archive).map_err(uncopied)?)).await
}
