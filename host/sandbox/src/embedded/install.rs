//! Installations for the embedded sandbox, whose stores are folders of the cache.

use super::instance::{Embedded, first_files};
use super::paths::{ORDINARY_ID, SCRATCH};
use super::wire::{Mount, Mounts};
use crate::blueprint::Blueprint;
use crate::error::SandboxError;
use crate::install::{self, Installation, System, failed};
use harnest_base::scratch::Scratch;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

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
        let place = install::cache_folder()?.join(&installation.store).join(&installation.folder);
        installation.provide(self, || async { Ok(place.is_dir()) }, self.make(&installation, &place)).await
    }

    /// The builder writes to a draft on disk, since an agent and its downloads would not fit a folder in memory.
    async fn make(&self, installation: &Installation<'_>, place: &Path) -> Result<(), SandboxError> {
        let cache = install::cache_folder()?;
        let unwritten = |cause: io::Error| failed(format!("{}: {cause}", cache.display()));
        let draft = new_draft(&cache).map_err(unwritten)?;
        let writable = |from: &str, to: &str| Mount { from: from.into(), to: to.into(), is_writable: true };
        let list = vec![writable("prefix", &installation.prefix), writable("tmp", SCRATCH)];
        let mounts = Mounts { folder: draft.path().into(), list };

        let blueprint = Blueprint { hidden: self.blueprint.hidden.clone(), ..Blueprint::default() };
        let files = first_files(&blueprint);
        installation.run(&Self::start_with(Arc::new(blueprint), files, Some(mounts), true).await?).await?;

        let place = place.to_owned();
        let keep = tokio::task::spawn_blocking(move || {
            // After a power cut, the name must not be on the disk without the files.
            nix::unistd::syncfs(fs::File::open(draft.path())?)?;
            fs::rename(draft.path().join("prefix"), place)
        });
        keep.await.map_err(failed)?.map_err(unwritten)
    }
}

fn new_draft(cache: &Path) -> io::Result<Scratch> {
    let draft = Scratch::new_in(cache)?;
    let owner = nix::unistd::geteuid().is_root().then_some(ORDINARY_ID);
    for folder in ["prefix", "tmp", ""].map(|name| draft.path().join(name)) {
        fs::create_dir_all(&folder)?;
        std::os::unix::fs::chown(&folder, owner, owner)?;
    }
    Ok(draft)
}
