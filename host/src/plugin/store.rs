//! What the host keeps for one call of a plugin: its grants, its limits and what it has used of them.

use super::description::Need;
use super::limits::{Limits, MemoryLimiter};
use super::log::Log;
use super::watchdog::Watchdog;
use crate::flow::{ModelMap, Scope};
use harnest_gateway::middleware::View;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use wasmtime::component::ResourceTable;
use wasmtime::{Engine, UpdateDeadline, bail};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

/// Open streams, timers and the like. Each holds a little of the host's memory.
pub const WASI_RESOURCES: usize = 10_000;

pub type Store = wasmtime::Store<State>;

/// The commands that a plugin may install by.
pub type Installs = Arc<Mutex<BTreeSet<String>>>;

/// What a call may reach. Describing, configuring and extracting get no capability at all.
pub struct Grant {
    pub scope: Arc<Scope>,
    /// What the plugin declares.
    pub needs: Vec<Need>,
    pub installs: Installs,
    pub model_map: ModelMap,
    /// What middleware is shown.
    pub view: Option<Arc<View>>,
}

pub struct State {
    grant: Option<Grant>,
    pub limits: Limits,
    pub watchdog: Watchdog,
    pub log: Arc<Log>,
    pub model_calls: usize,
    pub commands: usize,
    /// Of commands and their output.
    pub command_bytes: usize,
    limiter: MemoryLimiter,
    /// Made at first use, since most calls never need it.
    wasi: Option<WasiCtx>,
    table: ResourceTable,
}

pub fn new_store(engine: &Engine, limits: Limits, grant: Option<Grant>) -> Store {
    let mut table = ResourceTable::new();
    table.set_max_capacity(WASI_RESOURCES);
    let state = State {
        grant,
        limits,
        watchdog: Watchdog::default(),
        log: Arc::new(Log::new(limits)),
        model_calls: 0,
        commands: 0,
        command_bytes: 0,
        limiter: MemoryLimiter { limits, bytes: 0 },
        wasi: None,
        table,
    };
    let mut store = Store::new(engine, state);
    store.limiter(|state| &mut state.limiter);
    store.set_hostcall_fuel(limits.value_bytes());
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(|store| {
        // A plugin may ignore that its output was closed, and print on.
        store.data().log.check()?;
        store.data().watchdog.yielding();
        // Unlike a plain yield, tokio's lets timers and I/O have their turn.
        Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
    });
    store
}

impl State {
    pub fn may_install(&self, command: &str) -> bool {
        self.grant.as_ref().is_some_and(|grant| grant.installs.lock().expect("no holder panics").contains(command))
    }

    pub fn model_map(&self) -> ModelMap {
        self.grant.as_ref().map(|grant| grant.model_map.clone()).unwrap_or_default()
    }

    /// The view, and the scope that knows which of its words are secret.
    pub fn view(&self) -> Option<(&View, &Scope)> {
        self.grant.as_ref().and_then(|grant| Some((grant.view.as_deref()?, &*grant.scope)))
    }

    /// The way to `need`, if the plugin declared it.
    pub fn granted(&self, need: Need) -> wasmtime::Result<Arc<Scope>> {
        match &self.grant {
            Some(grant) if grant.needs.contains(&need) => Ok(grant.scope.clone()),
            Some(_) => bail!("it used `{need}`, which it does not declare under `needs`"),
            None => bail!("it used `{need}`, which no plugin may do at this point"),
        }
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let ctx = self.wasi.get_or_insert_with(|| {
            let seed = self.grant.as_ref().map_or(0, |grant| grant.scope.seed());
            super::wasi::context(seed, &self.log.printed, self.limits.value_bytes())
        });
        WasiCtxView { ctx, table: &mut self.table }
    }
}
