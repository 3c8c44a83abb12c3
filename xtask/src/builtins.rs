//! `cargo xtask builtins`: builds the built-in plugins, and the tests' misbehaving component.
//!
//! They are committed, so that installing harnest needs no WebAssembly toolchain. The same source must therefore give
//! the same bytes on any machine.

use crate::repository::{files_named, root, shell_in, without_own_variables, without_variables};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use xshell::{Shell, cmd};

/// The bytes depend on the compiler, so its version is pinned.
const RUST: &str = "1.96.0";
const TARGET: &str = "wasm32-unknown-unknown";
const BUILT_INS: [&str; 5] = ["nodes", "extractors", "moves", "policies", "middleware"];
const MISBEHAVING: &str = "host/tests/fixtures/misbehaving";
/// The variables that would bring the caller's profile or compiler into the build.
const CALLERS_SETTINGS: [&str; 5] = ["CARGO_PROFILE_", "CARGO_BUILD_", "CARGO_INCREMENTAL", "RUSTC", "LD_LIBRARY_PATH"];

struct Component {
    bytes: Vec<u8>,
    /// Where it is committed, from the repository's root.
    path: String,
}

pub fn write() -> Result<()> {
    let sh = shell_in(root())?;
    for component in build()? {
        sh.write_file(component.path, component.bytes)?;
    }
    Ok(())
}

pub fn check() -> Result<()> {
    let sh = shell_in(root())?;
    let differs = |it: &Component| !sh.read_binary_file(&it.path).is_ok_and(|committed| committed == it.bytes);
    let outdated: Vec<String> = build()?.into_iter().filter(differs).map(|component| component.path).collect();
    ensure!(
        outdated.is_empty(),
        "these do not match their source: {}. Run `cargo xtask builtins` and commit the result.",
        outdated.join(", ")
    );
    Ok(())
}

fn build() -> Result<Vec<Component>> {
    let sh = shell_in(&root().join("plugins"))?;
    let toolchain = toolchain(&sh)?;
    let bin = toolchain.join("bin");
    let linker = files_named("wasm-component-ld", &toolchain)?.into_iter().next();
    let linker = linker.with_context(|| format!("{} has no wasm-component-ld; remove it", toolchain.display()))?;
    let path = sh.var_os("PATH").unwrap_or_default();
    sh.set_var("PATH", std::env::join_paths([bin.clone()].into_iter().chain(std::env::split_paths(&path)))?);
    sh.set_var("CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_LINKER", linker);
    let cargo = || {
        let command = without_own_variables(cmd!(sh, "{bin}/cargo"));
        without_variables(command, &CALLERS_SETTINGS).env("RUSTC", bin.join("rustc")).quiet()
    };

    // The flags name the registry's folder, which exists only after a fetch.
    cargo().args(["fetch", "--locked", "--quiet"]).run()?;
    let flags = flags_that_hide_paths(&sh)?.join("\x1f");
    let compile = || {
        let arguments = ["build", "--locked", "--release", "--target", TARGET, "--target-dir", "target"];
        cargo().args(arguments).env("CARGO_ENCODED_RUSTFLAGS", &flags)
    };
    compile().args(BUILT_INS.map(|name| format!("--package=harnest-{name}"))).run()?;
    compile().arg("--manifest-path").arg(root().join(MISBEHAVING).join("Cargo.toml")).run()?;

    let read = |name: &str, path: String| {
        Ok(Component { bytes: sh.read_binary_file(format!("target/{TARGET}/release/{name}.wasm"))?, path })
    };
    let built_ins = BUILT_INS.iter().map(|name| read(name, format!("host/builtins/{name}.wasm")));
    built_ins.chain([read("misbehaving", format!("{MISBEHAVING}.wasm"))]).collect()
}

/// The folder of the pinned Rust, which is fetched if it is not there. scripts/install-tools.sh uses it too.
fn toolchain(sh: &Shell) -> Result<PathBuf> {
    let dir = user_folder("XDG_CACHE_HOME", ".cache")?.join("harnest-build/wasm-toolchain");
    let version = cmd!(sh, "{dir}/bin/rustc --version").read().unwrap_or_default();
    if !version.starts_with(&format!("rustc {RUST} ")) || !dir.join("lib/rustlib").join(TARGET).is_dir() {
        cmd!(sh, "micromamba create --yes --quiet --prefix {dir} --override-channels --channel conda-forge")
            .args([format!("rust={RUST}"), format!("rust-std-{TARGET}={RUST}")])
            .run()
            .with_context(|| format!("micromamba must fetch Rust {RUST} for {TARGET} into {}", dir.display()))?;
    }
    Ok(dir)
}

/// Panic messages hold source paths. A registry's folder is named after its address, so it is mapped whole.
fn flags_that_hide_paths(sh: &Shell) -> Result<Vec<String>> {
    let remap = |from: &Path, to: &str| format!("--remap-path-prefix={}={to}", from.display());
    let registries = sh.read_dir(user_folder("CARGO_HOME", ".cargo")?.join("registry/src"))?;
    let mut flags = vec![remap(root(), "/harnest")];
    flags.extend(registries.iter().map(|registry| remap(registry, "/registry")));
    Ok(flags)
}

/// The folder that `variable` names, or else `usual` in the home folder.
fn user_folder(variable: &str, usual: &str) -> Result<PathBuf> {
    let named = std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    named.or_else(|| Some(std::env::home_dir()?.join(usual))).with_context(|| format!("set {variable} or HOME"))
}
