//! `harnest serve`.

use crate::output::print;
use crate::{flags, progress};
use harnest::tools::{ServeOptions, Server};
use harnest::{Error, Result};
use std::path::PathBuf;
use tokio::signal::unix::{SignalKind, signal};

#[derive(clap::Args)]
pub struct Serve {
    /// A spec with one node, such as a study's best.toml
    spec: PathBuf,
    /// The config to read in place of harnest.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The port on loopback; 0 is any [default: the one that this spec first had, if it is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Nobody attends the agent, so middleware such as `confirm` may answer its questions
    #[arg(long)]
    unattended: bool,
    /// The folder for the key and the edits [default: one for this spec, under ~/.local/state/harnest]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// The most megabytes of edits to keep [default: 256]
    #[arg(long, value_name = "N")]
    state_mb: Option<u64>,
    /// Print one line of JSON with `url` and `key`, in place of the variables
    #[arg(long)]
    json: bool,
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        let mut serving = ServeOptions::default();
        (serving.port, serving.unattended) = (self.port, self.unattended);
        (serving.state, serving.state_mb) = (self.state, self.state_mb);
        let server = Server::open(&self.spec, &serving, &flags::options(self.config)).await?;
        let listen = |kind| signal(kind).map_err(|cause| Error::Failed(format!("cannot listen for signals: {cause}")));
        let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);

        progress::note(&format!("Serving {} at {}. Ctrl-C stops it.", self.spec.display(), server.url()));
        if self.json {
            print(&serde_json::json!({ "url": server.url(), "key": server.key() }).to_string())?;
        } else {
            progress::note("In the shell of your agent, run:");
            let export = |(name, value): &(&str, String)| {
                format!("export {name}={}", shlex::try_quote(value).unwrap_or_default())
            };
            print(&Vec::from_iter(server.variables().iter().map(export)).join("\n"))?;
        }
        let stop = async {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        };
        progress::note(&server.run(stop).await.to_string());
        Ok(())
    }
}
