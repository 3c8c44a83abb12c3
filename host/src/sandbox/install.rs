//! Installs a program once, in a sandbox of its own that has the network, and keeps it for every later trial.

use super::once::Once;
use super::{Sandbox, SandboxError};
use crate::{files, text};
use std::collections::BTreeSet;
use std::time::Duration;
use tokio::sync::{Mutex, Semaphore};

/// Each installation has a folder in this one.
pub const FOLDER: &str = "/opt/harnest";
/// The size of what is installed. A Python agent with its dependencies passes half a gigabyte.
pub const MAX_BYTES: usize = 2 << 30;
const TIMEOUT: Duration = Duration::from_secs(1800);

/// How the host reaches package registries. An installation gets these variables, and a trial does not.
const ROUTES: [&str; 9] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "PIP_INDEX_URL",
    "UV_DEFAULT_INDEX",
    "NPM_CONFIG_REGISTRY",
];
/// The names under which installers look for certificate authorities.
const TRUST: [&str; 5] = ["SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"];

/// The prefixes that one sandbox has in place.
pub type Installed = Mutex<BTreeSet<String>>;

pub struct Installation<'a> {
    command: &'a str,
    key: String,
    /// Where the command is to put what it installs.
    pub prefix: String,
}

impl<'a> Installation<'a> {
    /// `system` tells apart the systems on which the same command would install different things.
    pub fn new(system: &str, command: &'a str) -> Self {
        let key = text::digest(format!("{}\0{system}\0{command}", env!("CARGO_PKG_VERSION")))[..16].to_owned();
        Self { command, prefix: format!("{FOLDER}/{key}"), key }
    }

    /// Hands the packed prefix to `unpack`, unless `installed` has it. `make` is asked only if the cache lacks it.
    pub async fn provide<F: Future<Output = Result<(), SandboxError>>>(
        &self,
        installed: &Installed,
        make: impl Future<Output = Result<Vec<u8>, SandboxError>>,
        unpack: impl FnOnce(Vec<u8>) -> F,
    ) -> Result<String, SandboxError> {
        // So that many trials starting at once do not each hold a packed prefix in memory.
        static TURNS: Semaphore = Semaphore::const_new(2);
        let mut installed = installed.lock().await;
        if !installed.contains(&self.prefix) {
            let _turn = TURNS.acquire().await.expect("it is never closed");
            unpack(self.packed(make).await?).await?;
            installed.insert(self.prefix.clone());
        }
        Ok(self.prefix.clone())
    }

    async fn packed(&self, make: impl Future<Output = Result<Vec<u8>, SandboxError>>) -> Result<Vec<u8>, SandboxError> {
        static MADE: Once<Result<(), SandboxError>> = Once::new();
        let cache = files::cache_dir().ok_or_else(|| unavailable("there is no cache folder; set HARNEST_CACHE"))?;
        let path = cache.join("installed").join(&self.key);
        let made = async {
            // Another process may be making it too. Its result must not replace the one that our trials have had.
            let lock = path.with_extension("lock");
            let lock = tokio::task::spawn_blocking(move || files::lock(&lock)).await;
            let _lock = lock.map_err(unavailable)?.map_err(unavailable)?;
            if path.exists() { Ok(()) } else { files::write_whole(&path, make.await?).map_err(unavailable) }
        };
        MADE.get(&self.key, made).await?;
        tokio::fs::read(&path).await.map_err(|cause| unavailable(format!("{}: {cause}", path.display())))
    }

    /// Runs the command in `workshop`, a sandbox that no harness has touched.
    pub async fn run(&self, workshop: &dyn Sandbox) -> Result<(), SandboxError> {
        const AUTHORITIES: &str = "/tmp/authorities.crt";
        let mut env: Vec<_> = ROUTES.iter().filter_map(|name| Some((*name, std::env::var(name).ok()?))).collect();
        if let Some(authorities) = std::env::var_os("SSL_CERT_FILE").and_then(|path| std::fs::read(path).ok()) {
            workshop.write_file(AUTHORITIES, &authorities).await.map_err(unavailable)?;
            env.extend(TRUST.map(|name| (name, AUTHORITIES.to_owned())));
        }
        env.push(("PREFIX", self.prefix.clone()));
        let exports = super::exports(env.iter().map(|(name, value)| (*name, value.as_str())));
        let line = format!("set -e; {exports}mkdir -p \"$PREFIX\"; cd \"$PREFIX\"\n{}", self.command);
        let done = workshop.exec(&line, TIMEOUT).await.map_err(unavailable)?;
        if done.exit_code == 0 {
            return Ok(());
        }
        let output = text::clip((done.stdout + &done.stderr).trim(), 2000);
        Err(unavailable(format!("its command exits with {}:\n{output}", done.exit_code)))
    }
}

fn unavailable(cause: impl std::fmt::Display) -> SandboxError {
    SandboxError::Unavailable(format!("installing failed: {cause}"))
}
