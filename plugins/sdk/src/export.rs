//! The macros that turn plugins into a component. Use one of them, once, in a `cdylib` crate.

/// Exports types that implement [`Node`](crate::Node): `export_nodes!(Ask, Check);`
#[macro_export]
macro_rules! export_nodes {
    ($($plugin:ty),+ $(,)?) => { $crate::__export!(nodes, Node, $($plugin),+); };
}

/// Exports types that implement [`Extractor`](crate::Extractor).
#[macro_export]
macro_rules! export_extractors {
    ($($plugin:ty),+ $(,)?) => { $crate::__export!(extractors, Extractor, $($plugin),+); };
}

/// Exports types that implement [`Move`](crate::Move).
#[macro_export]
macro_rules! export_moves {
    ($($plugin:ty),+ $(,)?) => { $crate::__export!(moves, Move, $($plugin),+); };
}

/// Exports types that implement [`Policy`](crate::Policy).
#[macro_export]
macro_rules! export_policies {
    ($($plugin:ty),+ $(,)?) => { $crate::__export!(policies, Policy, $($plugin),+); };
}

/// Exports types that implement [`Middleware`](crate::Middleware).
#[macro_export]
macro_rules! export_middleware {
    ($($plugin:ty),+ $(,)?) => { $crate::__export!(middleware, Middleware, $($plugin),+); };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __export {
    ($world:ident, $kind:ident, $($plugin:ty),+) => {
        #[cfg(target_family = "wasm")]
        const _: () = {
            use $crate::guest::{Component, Plugin, Registry, common, $world as world};

            struct Exported;

            impl Registry for Exported {
                type Call = world::Call;
                const KIND: &str = world::KIND;
                const VERSION: &str = env!("CARGO_PKG_VERSION");
                const PLUGINS: &[Plugin<world::Call>] = &[$(world::plugin::<$plugin>()),+];
            }

            type Guest = Component<Exported>;
            common::export!(Guest with_types_in common);
            world::export!(Guest with_types_in world);
        };

        // A native build exports nothing, but checks each type's kind and counts it as used.
        #[cfg(not(target_family = "wasm"))]
        const _: &[$crate::About] = &[$(<$plugin as $crate::$kind>::ABOUT),+];
    };
}
