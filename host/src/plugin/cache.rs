//! Keeps compiled code on disk, since a large component takes far longer to compile than to load.

use std::fs::{File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};
use wasmtime::Engine;
use wasmtime::component::Component;

/// Every build of a plugin leaves a file, so those that were used longest ago go.
const MAX_BYTES: u64 = 2 << 30;

/// `digest` is that of `bytes`. Blocks while it compiles.
pub fn compile(engine: &Engine, bytes: &[u8], digest: &str) -> wasmtime::Result<Component> {
    let Some(dir) = harnest_base::files::cache_dir().map(|dir| dir.join("compiled")) else {
        return Component::from_binary(engine, bytes);
    };
    let mut compiler = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut compiler);
    let path = dir.join(format!("{digest}-{:016x}", compiler.finish()));
    if let Some(component) = load(engine, &path) {
        return Ok(component);
    }
    // Of processes that start together, one compiles and the others load what it stored.
    let _turn = harnest_base::files::lock(&dir.with_file_name("compiling").join(&digest[..2]));
    if let Some(component) = load(engine, &path) {
        return Ok(component);
    }
    let started = Instant::now();
    let component = Component::from_binary(engine, bytes)?;
    tracing::info!(digest, bytes = bytes.len(), took = ?started.elapsed(), "compiled a component");
    // A cache that cannot be written only costs the next start some time.
    let _ = store(&path, &component.serialize()?).and_then(|()| trim(&dir, MAX_BYTES));
    Ok(component)
}

fn load(engine: &Engine, path: &Path) -> Option<Component> {
    let file = File::open(path).ok().filter(|file| file.metadata().is_ok_and(|about| is_ours_alone(&about)))?;
    let _ = file.set_modified(SystemTime::now());
    // SAFETY: only this user can have written the file, `store` writes it whole and never in place, and
    // wasmtime refuses one from another compiler.
    unsafe { Component::deserialize_file(engine, path) }.ok()
}

/// Compiled code runs outside the sandbox, so whoever could write it could do anything.
fn is_ours_alone(file: &Metadata) -> bool {
    // SAFETY: the call takes nothing and cannot fail.
    file.uid() == unsafe { libc::geteuid() } && file.mode() & 0o022 == 0
}

/// The commit syncs, as it must: after a power cut, a file with holes in it would be run.
fn store(path: &Path, code: &[u8]) -> std::io::Result<()> {
    let mut file = harnest_base::files::draft(path, 0o600)?;
    file.write_all(code)?;
    file.commit()
}

fn trim(dir: &Path, max_bytes: u64) -> std::io::Result<()> {
    let dated =
        |path: PathBuf| path.metadata().ok().and_then(|about| Some((about.modified().ok()?, about.len(), path)));
    let mut files: Vec<_> = dir.read_dir()?.flatten().filter_map(|entry| dated(entry.path())).collect();
    files.sort();
    let mut total = 0;
    for (_, bytes, path) in files.into_iter().rev() {
        total += bytes;
        if total > max_bytes {
            std::fs::remove_file(path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn a_full_cache_drops_what_was_used_longest_ago() {
        let dir = tempfile::tempdir().unwrap();
        for (name, used) in [("a", 2), ("b", 1), ("c", 3)] {
            let path = dir.path().join(name);
            store(&path, &[0; 10]).unwrap();
            File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(used)).unwrap();
        }
        let kept = |max_bytes| {
            trim(dir.path(), max_bytes).unwrap();
            ["a", "b", "c"].map(|name| dir.path().join(name).exists())
        };
        assert_eq!(kept(30), [true, true, true]);
        assert_eq!(kept(29), [true, false, true]);
    }
}
