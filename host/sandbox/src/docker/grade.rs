//! Runs a verifier in Docker so that nothing the harness left behind, or left running, writes its reward.

use super::container::{Caller, Running, assignments};
use super::instance::Docker;
use crate::entry::{Entry, Kind, open_folder, placed_in};
use crate::error::{SandboxError, unavailable};
use crate::layout::REPORTS;
use crate::sandbox::{Graded, Script};
use bollard::models::{NetworkConnectRequest, NetworkDisconnectRequest};

const MAX_REPORT_BYTES: usize = 16 << 20;
/// Harbor sends a verifier's output to this file, and some verifiers read it.
const OWN_OUTPUT: &str = "test-stdout.txt";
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
    let about = place.blamed(place.engine.api.inspect_container(&place.id, None).await).await?;
    if !about.mounts.iter().flatten().any(|mount| mount.destination.as_deref() == Some(REPORTS)) {
        return place.put(&fresh(REPORTS), 0).await;
    }
    // The daemon cannot replace a mount.
    place.project.iter().for_each(|project| project.empty_reports());
    // Under a rootless or remote daemon, the folder's files are not ours to remove.
    place.as_root(&format!("shopt -s dotglob; rm -rf {REPORTS}/*; chmod 777 {REPORTS}")).await?;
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
    let mut line = format!("/tests/{}", verifier.name);
    if verifier.files.iter().any(|file| String::from_utf8_lossy(&file.bytes).contains(OWN_OUTPUT)) {
        line = format!("{line} >{REPORTS}/{OWN_OUTPUT} 2>&1; code=$?; cat {REPORTS}/{OWN_OUTPUT}; exit $code");
    }
    let mut executed = place.exec(&caller, &line, verifier.timeout).await?;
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
        let (main, wanted) = (&*self.container, &*self.blueprint.container);
        let is_idle = main.processes().await?.len() == 1;
        if !wanted.portable && wanted.online != wanted.verifier_online {
            self.set_network(wanted.verifier_online).await?;
        }
        let user = if wanted.portable { self.caller.user.clone() } else { wanted.verifier_user.clone() };
        let apart = if is_idle { None } else { Some(self.apart(user.as_deref()).await?) };
        let place = apart.as_ref().unwrap_or(main);

        let tests = placed_in("/tests", [(*self.image_tests).clone(), verifier.files.clone()].concat());
        let mut files = [&[wiped("/tests"), open_folder("/logs")][..], &tests].concat();
        if wanted.portable {
            files.extend(fresh("/logs/home"));
            verifier.env.extend(["HOME", "TMPDIR"].map(|name| (name.into(), "/logs/home".into())));
        }
        place.put(&files, 0).await?;
        empty_reports(place).await?;
        let graded = run_verifier(place, &Caller { user, ..self.caller.clone() }, verifier, reports, notes).await?;
        main.check_services().await?;
        if wanted.goes_on {
            // The next step's harness must find neither the tests nor what they said.
            main.as_root(&format!("shopt -s dotglob; rm -rf /tests/* {REPORTS}/* /logs/home")).await?;
            if !wanted.portable && wanted.online != wanted.verifier_online {
                self.set_network(wanted.online).await?;
            }
        }
        Ok(graded)
    }

    /// A copy of the container, on its network, so that tests reach the servers that were left running.
    ///
    /// A verifier that is root also sees their processes, logs and sockets. It has a capability that they lack, and for
    /// that reason the kernel keeps them out of its files under /proc.
    async fn apart(&self, user: Option<&str>) -> Result<Running, SandboxError> {
        let is_root = matches!(user.unwrap_or(&self.image_user), "" | "root" | "0");
        let shared = Some(format!("container:{}", self.container.id));
        let copy = self.copy(&[], |host| {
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

    /// Connects or cuts off the container whose network the harness's has.
    pub(super) async fn set_network(&self, online: bool) -> Result<(), SandboxError> {
        let api = &self.container.engine.api;
        let own = self.container.blamed(api.inspect_container(&self.container.id, None).await).await?;
        let mode = own.host_config.and_then(|host| host.network_mode).unwrap_or_default();
        let container = mode.strip_prefix("container:").unwrap_or(&self.container.id).to_owned();
        let about = api.inspect_container(&container, None).await.map_err(unavailable)?;
        let joined = about.network_settings.and_then(|settings| settings.networks).unwrap_or_default();
        let left = if online { "none" } else { "bridge" };
        if joined.contains_key(left) {
            let leave = NetworkDisconnectRequest { container: container.clone(), force: Some(true) };
            api.disconnect_network(left, leave).await.map_err(unavailable)?;
        }
        if online && !joined.contains_key("bridge") {
            let join = NetworkConnectRequest { container, endpoint_config: None };
            api.connect_network("bridge", join).await.map_err(unavailable)?;
        }
        Ok(())
    }
}
