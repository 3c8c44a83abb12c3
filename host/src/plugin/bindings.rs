//! Rust types for the WIT package. The host links every import once, and looks up each export where it is used.

use super::store::{State, Store};
use wasmtime::component::{Instance, InstancePre};

wasmtime::component::bindgen!({
    path: "wit",
    inline: "
        package harnest:host;

        world all {
            include harnest:plugin/node@1.1.0;
            include harnest:plugin/extractor@1.1.0;
            include harnest:plugin/move@1.1.0;
            include harnest:plugin/policy@1.1.0;
            include harnest:plugin/middleware@1.1.0;
        }
    ",
    world: "harnest:host/all",
    imports: { default: async | trappable },
    exports: { default: async },
});

pub use self::exports::harnest::plugin::{about, extractor_api, middleware_api, move_api, node_api, policy_api};
pub use self::harnest::plugin::{conversation, files, log, model, shell, state, types};

/// An interface that plugins export.
pub trait Api: Sized {
    fn find(linked: &InstancePre<State>, store: &mut Store, instance: &Instance) -> wasmtime::Result<Self>;
}

macro_rules! apis {
    ($($interface:ident),*) => {$(
        impl Api for $interface::Guest {
            fn find(linked: &InstancePre<State>, store: &mut Store, instance: &Instance) -> wasmtime::Result<Self> {
                $interface::GuestIndices::new(linked)?.load(store, instance)
            }
        }
    )*};
}
apis!(about, extractor_api, middleware_api, move_api, node_api, policy_api);
