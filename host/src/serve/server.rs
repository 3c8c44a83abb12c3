//! Checks that a spec can be served, listens on loopback, and lets in only the callers that bring the key.

use super::calls::Calls;
use super::names::Names;
use super::store::Store;
use super::tally::Served;
use crate::flow::http::{self, Answered};
use crate::plugin::{Configured, Need, Registry};
use crate::project::measured::Measured;
use crate::project::{Options, within};
use crate::study::{Config, load_harness};
use crate::trial::ReadySpec;
use harnest_base::error::{Error, Result};
use harnest_base::secrets::Secrets;
use harnest_base::text::digest;
use harnest_gateway::agent::Outlet;
use harnest_gateway::{Key, key_variables};
use hyper::Request;
use hyper::body::Incoming;
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::json;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;

const MAX_CONNECTIONS: u32 = 4_096;
/// How often the listener hears what was spent, while that changes.
const TELL_EVERY: Duration = Duration::from_secs(10);
/// A connection on which no request begins for this long is closed. Clients drop their idle ones sooner.
const IDLE: Duration = Duration::from_secs(600);
const SPENT_PATH: &str = "/spent";

/// What `harnest serve` takes beside the config.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ServeOptions {
    /// The port on loopback, where 0 is any. The default is the one that this spec first had, if that is free.
    pub port: Option<u16>,
    /// Nobody attends the agent, so middleware may take its questions for the end of its work.
    pub unattended: bool,
    /// The folder for the key and the edits. The default is one for this spec's file, among the user's own data.
    pub state: Option<PathBuf>,
    /// The most megabytes of edits, from 1. The default is 256.
    pub state_mb: Option<u64>,
}

/// `harnest serve`: a spec's middleware and choice of model, in front of your own agent.
pub struct Server {
    listener: TcpListener,
    url: String,
    key: Arc<str>,
    calls: Arc<Calls>,
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Server({})", self.url)
    }
}

impl Server {
    /// Loads the spec in a file, and takes its port. Calls wait until [`run`](Self::run).
    pub async fn open(spec: impl AsRef<Path>, serving: &ServeOptions, options: &Options) -> Result<Self> {
        let (file, listener) = (spec.as_ref(), options.listener.clone());
        let state_mb = within("--state-mb", serving.state_mb.unwrap_or(256), 1..=1 << 20)?;
        let measured = Measured::of(file, options)?;
        let mut config = Config::find(options.config.as_deref(), &measured.config)?;
        // A study must have a budget where its models have prices. A server has no use for one.
        config.budget.usd.get_or_insert(f64::MAX);
        let config = options.apply(config)?;
        let mut registry = Registry::new(&config.plugins).await?;
        let harness = load_harness(file, &mut registry, Some(&config.model_names())).await?;
        let (node, alias) = only_node(&harness, file, serving).map_err(|problem| Error::in_file(file, problem))?;
        measured.require(&harness, &config)?;
        if options.config.is_none() && options.model.is_none() && !measured.config.exists() {
            return Err(Error::Input(
                "there is no harnest.toml here to say which model answers; name one with --config".into(),
            ));
        }

        let dir = serving.state.clone().map_or_else(|| usual_state(file), Ok)?;
        let store = Arc::new(Store::open(&dir, state_mb << 20, listener.clone())?);
        let key = store.set_once("key", &format!("harnest-{}", hex::encode(rand::random::<[u8; 24]>())))?;
        let keys = keys(&config, &key)?;
        let names = Names::new(config.models.clone(), alias, node.traits.model_map.clone(), listener.clone())?;
        for alias in harness.models() {
            names.main().models.check_reachable(alias).await?;
        }
        if let Some(replaced) = names.replaced() {
            listener.note(&format!(
                "The spec chooses `{}`, which also answers calls for `{replaced}`.",
                names.main_config().name
            ));
        }

        let socket = listen(serving.port, &store)?;
        let port = socket.local_addr().map_err(|cause| Error::Failed(format!("cannot listen: {cause}")))?.port();
        store.set_once("port", &port.to_string())?;
        let models = Vec::from_iter(harness.models().into_iter().map(|alias| config.models[alias].identity()));
        let calls = Calls {
            root: Key::of(&json!([harness.id, models]).to_string()),
            middleware: node.chain(),
            thoughts: Default::default(),
            served: Default::default(),
            noted: Default::default(),
            keys,
            names,
            store,
            listener,
        };
        Ok(Self { listener: socket, url: format!("http://127.0.0.1:{port}"), key: key.into(), calls: Arc::new(calls) })
    }

    /// Its address, without `/v1`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// What a caller must bring in place of a provider's key. It is the same after a restart.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The environment variables that point an agent at it.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let model = self.calls.names.main_config();
        [http::variables(model, &self.url, &self.key), vec![("ANTHROPIC_MODEL", model.name.clone())]].concat()
    }

    /// Answers calls until `stop` resolves, and gives what they cost. The listener hears that on the way too.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Served {
        let (mut stop, mut open) = (std::pin::pin!(stop), JoinSet::new());
        let (mut ticks, mut told) = (tokio::time::interval(TELL_EVERY), Served::default());
        let served = || *self.calls.served.lock().expect("no holder panics");
        loop {
            tokio::select! {
                () = &mut stop => return served(),
                accepted = self.listener.accept(), if open.len() < MAX_CONNECTIONS as usize => match accepted {
                    Ok((connection, _)) => {
                        drop(connection.set_nodelay(true));
                        let (calls, key) = (self.calls.clone(), self.key.clone());
                        let service = hyper::service::service_fn(move |request| respond(request, calls.clone(), key.clone()));
                        let mut http = hyper::server::conn::http1::Builder::new();
                        let http = http.timer(TokioTimer::new()).header_read_timeout(IDLE);
                        open.spawn(http.serve_connection(TokioIo::new(connection), service));
                    }
                    // It may be out of descriptors, until a connection closes.
                    Err(_) => tokio::time::sleep(harnest_base::clock::TICK).await,
                },
                Some(_) = open.join_next() => {}
                _ = ticks.tick() => if served() != told {
                    told = served();
                    self.calls.listener.note(&told.to_string());
                },
            }
        }
    }
}

async fn respond(request: Request<Incoming>, calls: Arc<Calls>, key: Arc<str>) -> Answered {
    let (outlet, pieces) = Outlet::new();
    let brought = ["authorization", "x-api-key", "api-key"]
        .into_iter()
        .filter_map(|name| request.headers().get(name)?.to_str().ok());
    // Digests are compared, so that the time taken tells nothing of the key.
    if !brought.filter_map(|value| value.split_whitespace().last()).any(|given| digest(given) == digest(&*key)) {
        outlet.answer(401, &http::error("this server answers only callers that bring its key"));
    } else if request.uri().path() == SPENT_PATH {
        outlet.answer(200, &json!(*calls.served.lock().expect("no holder panics")));
    } else {
        let asked = http::read(request, &Default::default()).await;
        // A call that its agent abandons is still read to the end, for its bill.
        tokio::spawn(async move { calls.answer(asked, outlet).await });
    }
    http::response(pieces).await
}

/// The spec's node and the name of its model, or why the spec cannot be served.
fn only_node<'a>(
    harness: &'a ReadySpec,
    file: &Path,
    serving: &ServeOptions,
) -> Result<(&'a Configured, &'a str), String> {
    let run = format!("to use it, run `harnest run {} --workspace FOLDER --instruction \"THE JOB\"`", file.display());
    let node = match (&harness.nodes[..], &harness.spec.retry) {
        ([node], None) => node,
        (_, Some(_)) => return Err(format!("has a [retry], and `serve` can only edit an agent's calls; {run}")),
        (nodes, _) => {
            return Err(format!("has {} nodes, and `serve` can only edit the calls of one; {run}", nodes.len()));
        }
    };
    let alias = node.traits.models.first().filter(|_| node.plugin.needs(Need::Model));
    let alias = alias.ok_or_else(|| format!("calls no model, so there is nothing to serve; {run}"))?;
    match node.middleware.iter().find(|middleware| middleware.traits.unattended && !serving.unattended) {
        Some(middleware) => Err(format!(
            "has the middleware `{}`, to which a question to a person looks like the end of the work; if nobody \
             attends the agent, add --unattended",
            middleware.plugin.name()
        )),
        None => Ok((node, alias)),
    }
}

/// The providers' keys and the server's `own`.
fn keys(config: &Config, own: &str) -> Result<Secrets> {
    let set = |name: String| Some((std::env::var(&name).ok()?, name));
    let (mut values, mut names): (Vec<_>, Vec<_>) =
        key_variables(config.models.values()).into_iter().filter_map(set).unzip();
    let mut used = config.models.values().filter_map(|model| model.key_variable());
    if let Some(name) = used.find(|name| std::env::var(name).is_ok_and(|value| value == own)) {
        return Err(Error::Input(format!(
            "{name} holds this server's own key, and not the provider's; start it in a shell without the variables that \
             it prints"
        )));
    }
    values.push(own.into());
    names.push("API_KEY".into());
    Ok(Secrets::new(names.iter().zip(&values)))
}

fn usual_state(spec: &Path) -> Result<PathBuf> {
    let own = dirs::state_dir().or_else(dirs::data_local_dir);
    let own = own.ok_or_else(|| Error::Input("this user has no home; name a folder with --state".into()))?;
    let spec = spec.canonicalize().map_err(|cause| Error::io(spec, cause))?;
    Ok(own.join("harnest/serve").join(&digest(spec.as_os_str().as_encoded_bytes())[..16]))
}

/// An agent that is at work still has the earlier port.
fn listen(port: Option<u16>, store: &Store) -> Result<TcpListener> {
    let bind = |port: u16| {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
        socket.listen(MAX_CONNECTIONS)
    };
    let earlier = store.setting("port")?.and_then(|port| port.parse().ok()).unwrap_or(0);
    match port {
        Some(port) => bind(port).map_err(|cause| Error::Input(format!("--port {port}: {cause}; choose another"))),
        None => bind(earlier).or_else(|_| bind(0)).map_err(|cause| Error::Failed(format!("cannot listen: {cause}"))),
    }
}
