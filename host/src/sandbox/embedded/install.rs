//! Installations for the embedded sandbox, whose shelves are folders of the cache.

use super::wire::{Mount, Mounts};
use super::{Embedded, ORDINARY_ID, SCRATCH, first_files};
use crate::sandbox::install::{self, Installation, System, failed};
use crate::sandbox::{Blueprint, SandboxError};
use crate::scratch::Scratch;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

/// The shelves of the blueprint's commands, which are made if need be.
pub fn shelves(blueprint: &Blueprint) -> Result<Option<Mounts>, SandboxError> {
    if blueprint.installs.is_empty() {
        return Ok(None);
    }
    let (store, mut list) = (install::store()?, Vec::new());
    for shelf in blueprint.installs.iter().map(|command| install::shelf(command)) {
        for folder in [store.clone(), store.join(&shelf)] {
            // Under root, a sandbox is another user, whom the umask could shut out.
            let made = fs::create_dir_all(&folder).and_then(|()| match nix::unistd::geteuid().is_root() {
                true => fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)),
                false => Ok(()),
            });
            made.map_err(|cause| failed(format!("{}: {cause}", folder.display())))?;
        }
        list.push(Mount { to: install::mount_point(&shelf), from: shelf, is_writable: false });
    }
    Ok(Some(Mounts { folder: store.into(), list }))
}

impl Embedded {
    pub(super) async fn provide(&self, command: &str) -> Result<String, SandboxError> {
        let architecture = match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        };
        let identity = fs::read_to_string("/etc/os-release").unwrap_or_default() + architecture;
        let system = System { kind: "embedded", architecture, identity: &identity, name: "this machine".into() };
        let installation = Installation::new(command, &self.blueprint, system)?;
        let place = install::store()?.join(&installation.shelf).join(&installation.folder);
        installation.provide(self, || async { Ok(place.is_dir()) }, self.make(&installation, &place)).await
    }

    /// The workshop writes to a draft on disk, since an agent and its downloads would not fit a folder in memory.
    async fn make(&self, installation: &Installation<'_>, place: &Path) -> Result<(), SandboxError> {
        let store = install::store()?;
        let unwritten = |cause: io::Error| failed(format!("{}: {cause}", store.display()));
        let draft = new_draft(&store).map_err(unwritten)?;
        let writable = |from: &str, to: &str| Mount { from: from.into(), to: to.into(), is_writable: true };
        let list = vec![writable("prefix", &installation.prefix), writable("tmp", SCRATCH)];
        let mounts = Mounts { folder: draft.path().into(), list };

        let blueprint = Blueprint { hidden: self.blueprint.hidden.clone(), ..Blueprint::default() };
        let files = first_files(&blueprint);
        installation.run(&Self::start_with(Arc::new(blueprint), files, Some(mounts), true).await?).await?;

        let place = place.to_owned();
        let shelve = tokio::task::spawn_blocking(move || {
            // After a power cut, the name must not be on the disk without the files.
            nix::unistd::syncfs(fs::File::open(draft.path())?)?;
            fs::rename(draft.path().join("prefix"), place)
        });
        shelve.await.map_err(failed)?.map_err(unwritten)
    }
}

fn new_draft(store: &Path) -> io::Result<Scratch> {
    let draft = Scratch::new_in(store)?;
    let owner = nix::unistd::geteuid().is_root().then_some(ORDINARY_ID);
    for folder in ["prefix", "tmp", ""].map(|name| draft.path().join(name)) {
        fs::create_dir_all(&folder)?;
        std::os::unix::fs::chown(&folder, owner, owner)?;
    }
    Ok(draft)
}
