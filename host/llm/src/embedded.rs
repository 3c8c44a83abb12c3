//! The handle through which callers reach the engine, which runs on a thread of its own from the first call on.

use crate::chat::{ModelError, Reply, Request};
use crate::engine::Submission;
use crate::hub::Hub;
use crate::store::Store;
use harnest_base::{files, text};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Instant;

/// One model. Dropping it frees its weights.
pub struct Embedded {
    store: Arc<Store>,
    queue: OnceLock<mpsc::Sender<Submission>>,
}

impl Embedded {
    /// `name` is a Hugging Face repository or a folder. Nothing is read before the first call.
    pub fn new(name: &str) -> Self {
        Self::with_store(Store { name: name.to_owned(), hub: Hub::from_env(), cache: files::cache_dir() })
    }

    pub(crate) fn with_store(store: Store) -> Self {
        Self { store: Arc::new(store), queue: OnceLock::new() }
    }

    /// Whether the first call would use the network. Asking does not.
    pub fn needs_download(&self) -> bool {
        self.store.needs_download()
    }

    fn start(&self) -> mpsc::Sender<Submission> {
        let (sender, queue) = mpsc::channel();
        let store = Arc::clone(&self.store);
        std::thread::spawn(move || serve(&store, &queue));
        sender
    }

    /// The next turn of a conversation. Dropping the future withdraws the call.
    pub async fn complete(&self, request: Request, seed: u64) -> Result<Reply, ModelError> {
        let stopped = || ModelError::Fatal("the embedded model stopped unexpectedly".into());
        let (answer, reply) = tokio::sync::oneshot::channel();
        let submission = Submission { request, seed, answer };
        self.queue.get_or_init(|| self.start()).send(submission).map_err(|_| stopped())?;
        reply.await.map_err(|_| stopped())?
    }
}

/// Answers requests until the `Embedded` is dropped.
fn serve(store: &Store, queue: &mpsc::Receiver<Submission>) {
    let started = Instant::now();
    // A pool of its own, so that passes do not queue behind the compiling of plugins.
    let pool = rayon::ThreadPoolBuilder::new().build().map_err(|cause| cause.to_string());
    match pool.and_then(|pool| Ok((store.load().map_err(|cause| cause.to_string())?, pool))) {
        Ok((mut engine, pool)) => {
            tracing::info!(model = ?store.name, took = ?started.elapsed(), "loaded the embedded model");
            for submission in queue {
                engine.submit(submission);
                while !engine.is_idle() {
                    queue.try_iter().for_each(|submission| engine.submit(submission));
                    pool.install(|| engine.step());
                }
            }
        }
        Err(problem) => {
            let message = text::printable(&format!("the embedded model `{}` cannot run: {problem}", store.name));
            queue.iter().for_each(|submission| drop(submission.answer.send(Err(ModelError::Fatal(message.clone())))));
        }
    }
}
