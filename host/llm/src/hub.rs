//! Gets a repository's files from Hugging Face, or finds them where its own tools left them.
//!
//! A file is one GET, so this uses no client crate: hf-hub 0.5 needs headers that mirrors leave out, and 1.0
//! brings a whole storage client with it.

use harnest_base::error::{Error, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

const READ_TIMEOUT: Duration = Duration::from_secs(300);

pub struct Hub {
    pub endpoint: String,
    /// The cache of Hugging Face's own tools. We only read it.
    pub cache: Option<PathBuf>,
}

impl Hub {
    pub fn from_env() -> Self {
        let path = |name| std::env::var_os(name).map(PathBuf::from);
        let home = path("HF_HOME").or_else(|| Some(dirs::home_dir()?.join(".cache/huggingface")));
        Self {
            endpoint: std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into()),
            cache: path("HF_HUB_CACHE").or_else(|| Some(home?.join("hub"))),
        }
    }

    pub fn cached(&self, repo: &str, file: &str) -> Option<PathBuf> {
        let folder = self.cache.as_ref()?.join(format!("models--{}", repo.replace('/', "--")));
        let commit = std::fs::read_to_string(folder.join("refs/main")).ok()?;
        Some(folder.join("snapshots").join(commit.trim()).join(file)).filter(|path| path.is_file())
    }

    /// Blocks until `target` is whole. The caller holds the lock on its folder.
    pub fn download(&self, repo: &str, file: &str, target: &Path) -> Result<()> {
        let url = format!("{}/{repo}/resolve/main/{file}", self.endpoint.trim_end_matches('/'));
        let download = || -> Result<(), Box<dyn std::error::Error>> {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(stream(&url, file, target))
        };
        download().map_err(|error| {
            let causes: Vec<String> =
                std::iter::successors(Some(&*error), |e| e.source()).map(|e| e.to_string()).collect();
            let fix = "check the name and the network, or name a folder that holds the model";
            Error::Failed(format!("cannot download {file}: {}; {fix}", causes.join(": ")))
        })
    }
}

async fn stream(url: &str, label: &str, target: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let client =
        reqwest::Client::builder().connect_timeout(Duration::from_secs(30)).read_timeout(READ_TIMEOUT).build()?;
    let mut response = client.get(url).send().await?.error_for_status()?;
    let bar = response.content_length().map_or_else(ProgressBar::no_length, ProgressBar::new);
    let style = ProgressStyle::with_template("Downloading {msg} {wide_bar} {bytes}/{total_bytes}, {eta} left")?;
    let bar = bar.with_style(style).with_message(label.to_owned()).with_finish(ProgressFinish::AndClear);
    let mut file = harnest_base::files::draft(target, 0o666)?;
    while let Some(chunk) = response.chunk().await? {
        file.write_all(&chunk)?;
        bar.inc(chunk.len() as u64);
    }
    Ok(file.commit()?)
}
