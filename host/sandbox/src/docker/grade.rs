//! Runs a verifier in Docker so that nothing the harness left behind, or left running, writes its reward.

use super::container::{Caller, Running, assignments, blamed};
use super::instance::Docker;
use super::pristine::bash_digest;
use crate::entry::{Entry, Kind, open_folder, placed_in};
use crate::error::{SandboxError, unavailable};
use crate::layout::REPORTS;
use crate::sandbox::{Graded, Script};
use bollard::models::{NetworkConnectRequest, NetworkDisconnectRequest};

const MAX_REPORT_BYTES: usize = 1 << 20;
/// Where servers keep their logs and sockets.
const LIVE: [&str; 2] = ["/var/log", "/run"];

/// A file, which replaces any folder of its name.
fn wiped(path: &str) -> Entry {
    Entry::new(path, Kind::File, false, Vec::new())
}

/// An empty folder in which any user may write.
fn fresh(path: &str) -> [Entry; 2] {
    [wiped(path), open_folder(path)]
}

/// Makes the folder for the reward an empty one.
pub async fn empty_reports(place: &Running) -> Result<(), SandboxError> {
    let about = blamed(place.engine.api.inspect_container(&place.id, None).await).await?;
    if !about.mounts.iter().flatten().any(|mount| mount.destination.as_deref() == Some(REPORTS)) {
        return place.put(&fresh(REPORTS), 0).await;
    }
    // The daemon cannot replace a mount.
    place.project.iter().for_each(|project| project.empty_reports());
    match place.get(REPORTS, MAX_REPORT_BYTES).await?.len() {
        1 => Ok(()),
        _ => Err(unavailable(format!("{REPORTS} is a mount, and cannot be emptied for the verifier"))),
    }
}

/// Runs a verifier whose files are in place, and reads its report. `notes` end its output.
pub async fn run_verifier(
    place: &Running,
    caller: &Caller,
    verifier: Script,
    reports: &[&str],
    notes: String,
) -> Result<Graded, SandboxError> {
    let caller = Caller { env: [caller.env.clone(), assignments(&verifier.env)].concat(), ..caller.clone() };
    let mut executed = place.exec(&caller, &format!("/tests/{}", verifier.name), verifier.timeout).await?;
    executed.stderr += &notes;
    // The first that exists is the one that counts.
    for name in reports {
        if let Some(report) = place.get(&format!("{REPORTS}/{name}"), MAX_REPORT_BYTES).await?.into_iter().next() {
            return Ok(Graded { executed, reports: [(name.to_string(), report.bytes)].into() });
        }
    }
    Ok(Graded { executed, reports: Default::default() })
}

impl Docker {
    pub(super) async fn verify(
        &self,
        mut verifier: Script,
        reports: &[&str],
        notes: String,
    ) -> Result<Graded, SandboxError> {
        let (main, wanted) = (&self.container, &*self.blueprint.container);
        let is_idle = main.is_idle().await?;
        if !wanted.portable && wanted.online != wanted.verifier_online {
            self.set_network(wanted.verifier_online).await?;
        }
        let user = if wanted.portable { self.caller.user.clone() } else { wanted.verifier_user.clone() };
        let apart = if is_idle { None } else { Some(self.apart(user.as_deref()).await?) };
        let place = apart.as_ref().unwrap_or(main);
        // Without root, a harness cannot have changed it.
        if !wanted.portable && bash_digest(place).await? != self.pristine.bash {
            return Err(SandboxError::Broken("the harness changed /bin/bash, which the verifier runs on".into()));
        }

        let tests = placed_in("/tests", [self.pristine.tests.clone(), std::mem::take(&mut verifier.files)].concat());
        let mut files = [&[wiped("/tests"), open_folder("/logs")][..], &tests].concat();
        if wanted.portable {
            files.extend(fresh("/logs/home"));
            verifier.env.extend(["HOME", "TMPDIR"].map(|name| (name.into(), "/logs/home".into())));
        }
        place.put(&files, 0).await?;
        empty_reports(place).await?;
        run_verifier(place, &Caller { user, ..self.caller.clone() }, verifier, reports, notes).await
    }

    /// A copy of the container, on its network, so that tests reach the servers that were left running.
    ///
    /// A verifier that is root also sees their processes, logs and sockets. It has a capability that they lack, and for
    /// that reason the kernel keeps them out of its files under /proc.
    async fn apart(&self, user: Option<&str>) -> Result<Running, SandboxError> {
        let is_root = matches!(user.unwrap_or(&self.image_user), "" | "root" | "0");
        let shared = Some(format!("container:{}", self.container.id));
        let copy = self.copy(|host| {
            (host.network_mode, host.extra_hosts) = (shared.clone(), None);
            (host.pid_mode, host.cap_add) =
                if is_root { (shared, Some(vec!["SYS_PTRACE".into()])) } else { (None, None) };
        });
        let copy = copy.await?;
        if is_root {
            copy.put(&LIVE.map(|path| Entry::new(path, Kind::Symlink, true, format!("/proc/1/root{path}").into())), 0)
                .await?;
        }
        Ok(copy)
    }

    async fn set_network(&self, online: bool) -> Result<(), SandboxError> {
        let (api, container) = (&self.container.engine.api, self.container.id.clone());
        let leave = NetworkDisconnectRequest { container: container.clone(), force: Some(true) };
        api.disconnect_network(if online { "none" } else { "bridge" }, leave).await.map_err(unavailable)?;
        if online {
            api.connect_network("bridge", NetworkConnectRequest { container, endpoint_config: None })
                .await
                .map_err(unavailable)?;
        }
        Ok(())
    }
}
