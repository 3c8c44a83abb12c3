//! Reading users' files within a size limit, and writing ours whole or not at all.

use crate::error::{Error, Result};
use crate::text;
use atomic_write_file::AtomicWriteFile;
use serde::de::DeserializeOwned;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

/// The largest spec, config, task.toml or instruction that we read.
pub const MAX_DOCUMENT_BYTES: u64 = 1 << 20;

/// The bytes of a user's file. One that is larger than `max_bytes` is bad input.
pub fn read_bytes(path: &Path, max_bytes: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::in_file(path, format!("cannot be read: {cause}")))?;
    if bytes.len() as u64 > max_bytes {
        return Err(Error::in_file(path, format!("is larger than the limit of {max_bytes} bytes")));
    }
    Ok(bytes)
}

/// The text of a user's file, without a byte order mark and with `\n` line ends.
pub fn read_text(path: &Path, max_bytes: u64) -> Result<String> {
    let bytes = read_bytes(path, max_bytes)?;
    let text = text::decode(&bytes).ok_or_else(|| Error::in_file(path, "is not UTF-8 text; save it as UTF-8"))?;
    Ok(text.replace("\r\n", "\n"))
}

/// A user's TOML file. An error shows the line, and an unknown key gets the nearest known one.
pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse_toml(path, &read_text(path, MAX_DOCUMENT_BYTES)?)
}

/// As [`read_toml`], for the `text` that the file at `path` holds or would hold.
pub fn parse_toml<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let hint = unknown_name_hint(error.message()).unwrap_or_default();
        Error::in_file(path, format!("{}{hint}", error.to_string().trim_end()))
    })
}

/// serde words these as "unknown field `x`, expected one of `a`, `b`".
fn unknown_name_hint(message: &str) -> Option<String> {
    let mut names = message.strip_prefix("unknown ")?.split('`').skip(1).step_by(2);
    let hint = text::suggest(names.next()?, names);
    hint.ends_with('?').then_some(hint)
}

/// Replaces `path` in one step, so that a crash leaves the old file or the new one.
pub fn write_whole(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    write_whole_with(path, |file| file.write_all(bytes.as_ref()))
}

/// As [`write_whole`], for contents that are made as they are written.
pub fn write_whole_with(path: &Path, fill: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> Result<()> {
    write_with_mode(path, 0o666, fill)
}

/// As [`write_whole`], for a copy of the user's files, of which some may be for the user's eyes alone.
pub fn write_private(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    write_with_mode(path, 0o600, |file| file.write_all(bytes.as_ref()))
}

fn write_with_mode(path: &Path, mode: u32, fill: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let mut file = std::io::BufWriter::new(draft(path, mode)?);
        fill(&mut file)?;
        file.into_inner()?.commit()
    };
    write().map_err(|cause| Error::io(path, cause))
}

/// A file that replaces `path` once it is committed. Until then it has no name on Linux, so a kill leaves nothing.
pub fn draft(path: &Path, mode: u32) -> std::io::Result<AtomicWriteFile> {
    use atomic_write_file::unix::OpenOptionsExt as _;
    use std::os::unix::fs::OpenOptionsExt as _;
    path.parent().map(std::fs::create_dir_all).transpose()?;
    AtomicWriteFile::options().mode(mode).preserve_mode(false).preserve_owner(false).open(path)
}

/// Waits until no other process holds the file `path`, which is made if need be. Dropping the result lets it go.
pub fn lock(path: &Path) -> Result<std::fs::File> {
    let lock = || {
        path.parent().map(std::fs::create_dir_all).transpose()?;
        let file = std::fs::File::create(path)?;
        file.lock().map(|()| file)
    };
    lock().map_err(|cause| Error::io(path, cause))
}

/// Where compiled plugins and quantized weights are kept: `HARNEST_CACHE`, else the user's cache folder.
pub fn cache_dir() -> Option<PathBuf> {
    std::env::var_os("HARNEST_CACHE").map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("harnest")))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_being_replaced_leaves_nothing_for_a_kill_to_strand() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("report.json");
        let seen = || (folder.path().read_dir().unwrap().count(), std::fs::read_to_string(&path).unwrap());
        write_whole(&path, "old").unwrap();
        let fill = |file: &mut dyn Write| {
            file.write_all(b"new").and_then(|()| file.flush())?;
            assert_eq!(seen(), (1, "old".into()));
            Ok(())
        };
        write_whole_with(&path, fill).unwrap();
        assert_eq!(seen(), (1, "new".into()));
    }
}
