//! A language model that runs in this process, on the processor: the default when no provider is set.
//!
//! `store` finds the weights, `llama` is the network, and `engine` runs all calls through it together, on a
//! thread of its own. A reply depends on its request and seed alone, not on other calls or on what was cached.

mod attention;
mod config;
mod engine;
mod generation;
mod hub;
mod kernel;
mod llama;
mod matrix;
mod prefixes;
mod simd;
mod store;
mod template;
#[cfg(test)]
mod tests;
mod weights;

use crate::model::chat::{ModelError, Reply, Request};

use engine::Job;
use std::sync::{Arc, OnceLock, mpsc};
use store::Store;

pub(super) use hub::is_repo;

pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";

pub struct Embedded {
    store: Arc<Store>,
    jobs: OnceLock<mpsc::Sender<Job>>,
}

impl Embedded {
    /// `name` is a Hugging Face repository or a folder. Nothing is read before the first call.
    pub fn new(name: &str) -> Self {
        let store = Store { name: name.to_owned(), hub: hub::Hub::from_env(), cache: crate::files::cache_dir() };
        Self { store: Arc::new(store), jobs: OnceLock::new() }
    }

    /// Whether the first call would use the network. Asking does not.
    pub fn needs_download(&self) -> bool {
        self.store.needs_download()
    }

    fn start(&self) -> mpsc::Sender<Job> {
        let (sender, jobs) = mpsc::channel();
        let store = Arc::clone(&self.store);
        std::thread::spawn(move || serve(&store, &jobs));
        sender
    }

    pub async fn complete(&self, request: &Request, seed: u64) -> Result<Reply, ModelError> {
        let stopped = || ModelError::Fatal("the embedded model stopped unexpectedly".into());
        let (answer, reply) = tokio::sync::oneshot::channel();
        let job = Job { request: request.clone(), seed, answer };
        self.jobs.get_or_init(|| self.start()).send(job).map_err(|_| stopped())?;
        reply.await.map_err(|_| stopped())?
    }
}

/// Answers jobs until the `Embedded` is dropped.
fn serve(store: &Store, jobs: &mpsc::Receiver<Job>) {
    // A pool of its own, so that passes do not queue behind the compiling of plugins.
    let pool = rayon::ThreadPoolBuilder::new().build().map_err(|cause| cause.to_string());
    match pool.and_then(|pool| Ok((store.load().map_err(|cause| cause.to_string())?, pool))) {
        Ok((mut engine, pool)) => {
            for job in jobs {
                engine.submit(job);
                while !engine.is_idle() {
                    jobs.try_iter().for_each(|job| engine.submit(job));
                    pool.install(|| engine.step());
                }
            }
        }
        Err(problem) => {
            let message = crate::text::printable(&format!("the embedded model `{}` cannot run: {problem}", store.name));
            jobs.iter().for_each(|job| drop(job.answer.send(Err(ModelError::Fatal(message.clone())))));
        }
    }
}
