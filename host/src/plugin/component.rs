//! Loads components, and makes each call in a fresh instance.

use super::binary::Binary;
use super::bindings::{All, Api};
use super::cache;
use super::error::PluginError;
use super::interface::{Interface, check_header};
use super::limits::{Limits, exceeded};
use super::store::{Grant, State, Store, WASI_RESOURCES, new_store};
use harnest_base::text::clip;
use std::time::Duration;
use wasmtime::component::{HasSelf, InstancePre, Linker, ResourceTableError};
use wasmtime::{Config, Engine, Trap};
use wasmtime_wasi::I32Exit;

/// How often a running plugin yields.
const EPOCH: Duration = Duration::from_millis(10);

pub struct Runtime {
    linker: Linker<State>,
    limits: Limits,
}

/// A compiled component, linked and ready to instantiate.
pub struct Component {
    pub digest: String,
    pub interface: Interface,
    pub limits: Limits,
    linked: InstancePre<State>,
}

/// A call's result, with what the plugin logged on the way.
pub struct Called<T> {
    pub result: Result<T, PluginError>,
    pub log: Vec<String>,
}

impl Runtime {
    pub fn new(limits: Limits) -> wasmtime::Result<Self> {
        let engine = Engine::new(Config::new().epoch_interruption(true).cranelift_nan_canonicalization(true))?;
        let weak = engine.weak();
        std::thread::Builder::new().name("plugin-epochs".into()).spawn(move || {
            while weak.upgrade().inspect(Engine::increment_epoch).is_some() {
                std::thread::sleep(EPOCH);
            }
        })?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        All::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
        Ok(Self { linker, limits })
    }

    /// Blocks while it compiles.
    pub fn load(&self, Binary { bytes, digest, .. }: &Binary) -> Result<Component, String> {
        check_header(bytes)?;
        let component = cache::compile(self.linker.engine(), bytes, digest).map_err(|cause| {
            format!("is a damaged or cut-off component ({}); build or download it again", cause.root_cause())
        })?;
        let interface = Interface::of(&component)?;
        let linked = self.linker.instantiate_pre(&component).map_err(|cause| {
            format!(
                "imports something that harnest does not offer: {cause:#}; plugins may import only harnest:plugin \
                 and the command-line world of WASI 0.2"
            )
        })?;
        Ok(Component { digest: digest.clone(), interface, limits: self.limits, linked })
    }
}

impl Component {
    /// Makes one call of `plugin`, within the limits. Start-up counts toward them too.
    pub async fn call<A: Api, T, F: Future<Output = wasmtime::Result<Result<T, String>>>>(
        &self,
        plugin: &str,
        phase: &'static str,
        grant: Option<Grant>,
        call: impl FnOnce(Store, A) -> F,
    ) -> Called<T> {
        let mut store = new_store(self.linked.engine(), self.limits, grant);
        let (watchdog, log) = (store.data().watchdog.clone(), store.data().log.clone());
        let limit = Duration::try_from_secs_f64(self.limits.cpu_seconds).unwrap_or(Duration::MAX);
        let mut reached = "starting";
        let work = async {
            let instance = self.linked.instantiate_async(&mut store).await?;
            let api = A::find(&self.linked, &mut store, &instance).map_err(|cause| {
                wasmtime::format_err!(
                    "its exports do not match harnest:plugin@1.1.0 ({cause:#}); rebuild it with this release's WIT"
                )
            })?;
            reached = phase;
            call(store, api).await
        };
        let outcome = watchdog.guard(limit, work).await;
        // However it ended: some runtimes crash when their output is closed, and some take no notice.
        let flooded = log.check().err();
        let log = log.take();
        let stopped = |cause| PluginError::Stopped { plugin: plugin.into(), phase: reached, cause };
        let result = match flooded.map(Err).or(outcome) {
            Some(Ok(Ok(value))) => Ok(value),
            Some(Ok(Err(message))) => {
                Err(PluginError::Failed { plugin: plugin.into(), phase, message: clip(&message, 4_000) })
            }
            Some(Err(trap)) => Err(stopped(self.explain(&trap, &log))),
            None => {
                let seconds = self.limits.cpu_seconds;
                Err(stopped(exceeded(format_args!("{seconds} s of computing or sleeping"), "cpu_seconds")))
            }
        };
        Called { result, log }
    }

    /// Words wasmtime's reason in our terms, with the key that would allow more.
    fn explain(&self, trap: &wasmtime::Error, log: &[String]) -> String {
        let last_words = || log.last().map_or(String::new(), |last| format!(" after: {}", clip(last, 1_000)));
        let (limits, cause) = (&self.limits, trap.root_cause().to_string());
        match trap.downcast_ref::<Trap>() {
            Some(Trap::StackOverflow) => "it recursed too deeply, and ran out of stack".into(),
            Some(Trap::UnreachableCodeReached) => format!("it crashed{}", last_words()),
            // Rust and C keep part of their stack in their own memory.
            Some(Trap::MemoryOutOfBounds) => {
                format!("it crashed on a bad address, as it may by recursing too deeply{}", last_words())
            }
            Some(trap) => format!("it crashed ({trap}){}", last_words()),
            None if trap.is::<I32Exit>() => format!("it exited and gave no answer{}", last_words()),
            None if matches!(trap.downcast_ref(), Some(ResourceTableError::Full)) => {
                format!("it held more than {WASI_RESOURCES} streams, timers and other handles at once")
            }
            // wasmtime has no public types for these.
            None if cause.contains("fuel allocated for hostcalls") => limits.value_exceeded(),
            None if cause.contains("memory count") => {
                exceeded(format_args!("{} memories", limits.memories), "memories")
            }
            None if cause.contains("table count") => exceeded(format_args!("{} tables", limits.tables), "tables"),
            None => clip(&cause, 1_000),
        }
    }
}
