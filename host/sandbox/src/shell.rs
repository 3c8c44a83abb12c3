//! Files in a sandbox that offers only commands, as Docker's and Harbor's do.

use crate::archive::to_tar;
use crate::bash::{EMPTY_WORKSPACE, quote};
use crate::entry::{Entry, Kind};
use crate::error::SandboxError;
use crate::limits::MAX_READ_BYTES;
use async_trait::async_trait;
use sha2::{Digest, Sha256};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Lists the folders that it reads, with nothing but bash. Each entry is three fields: its kind, its path, and the
/// text of a `.gitignore`.
pub const LIST: &str = r#"set +f; unset GLOBIGNORE; shopt -s dotglob nullglob; LC_ALL=C
while IFS= read -rd '' folder; do
    [[ -r $folder && -x $folder ]] || { echo "$folder cannot be listed" >&2; exit 1; }
    for path in "$folder"/*; do
        text=
        if [[ -L $path ]]; then kind=l; elif [[ -d $path ]]; then kind=d; elif [[ -f $path ]]; then kind=f; else kind=p; fi
        if [[ $kind = f && $path = */.gitignore ]]; then text=$(<"$path") || exit; fi
        printf '%s\0' $kind "$path" "$text"
    done
done
printf end"#;

/// The input of [`LIST`].
pub fn to_list(folders: &[PathBuf]) -> Vec<u8> {
    folders.iter().flat_map(|folder| [b"./", folder.as_os_str().as_bytes(), b"\0"].concat()).collect()
}

pub fn from_list(output: Result<Vec<u8>, SandboxError>) -> Result<Vec<Entry>, SandboxError> {
    let output = output.map_err(as_broken)?;
    let fields = Vec::from_iter(output.split(|byte| *byte == 0));
    let (records, [b"end"]) = fields.as_chunks() else { return Err(uncopied("its listing is cut off")) };
    let entry = |[kind, path, text]: &[&[u8]; 3]| {
        let kind = match *kind {
            b"f" => Kind::File,
            b"d" => Kind::Folder,
            b"l" => Kind::Symlink,
            b"p" => Kind::Fifo,
            _ => return Err(uncopied("something else was printed into its listing")),
        };
        let path = Path::new(OsStr::from_bytes(path)).strip_prefix(".").map_err(uncopied)?;
        Ok(Entry::new(path, kind, false, text.to_vec()))
    };
    records.iter().map(entry).collect()
}

#[async_trait]
pub(super) trait Shell: Sync {
    /// Runs a short script of ours in the workspace. It gives its output or, as a `File` error, its complaint.
    async fn pipe(&self, script: &str, input: &[u8]) -> Result<Vec<u8>, SandboxError>;

    async fn read(&self, path: &str) -> Result<Vec<u8>, SandboxError> {
        let file = quote(path);
        let script = format!(
            "[ -f {file} ] || {{ echo {file}: no such file >&2; exit 1; }}; head -c {} <{file}",
            MAX_READ_BYTES + 1
        );
        let bytes = Some(self.pipe(&script, &[]).await?).filter(|bytes| bytes.len() <= MAX_READ_BYTES);
        bytes.ok_or_else(|| SandboxError::File(format!("{path}: is larger than the limit of {MAX_READ_BYTES} bytes")))
    }

    async fn write(&self, path: &str, bytes: &[u8]) -> Result<(), SandboxError> {
        let file = quote(path);
        self.pipe(&format!("mkdir -p -- \"$(dirname -- {file})\" && cat >{file}"), bytes).await.map(drop)
    }

    /// The workspace, by name.
    async fn pack(&self, left_out: &[PathBuf]) -> Result<Vec<Entry>, SandboxError>;

    async fn unpack(&self, entries: &[Entry]) -> Result<(), SandboxError> {
        let script = format!("[ \"$PWD\" != / ] && {} && tar -xopf -", EMPTY_WORKSPACE);
        self.pipe(&script, &to_tar(entries, 0).map_err(uncopied)?).await.map(drop).map_err(as_broken)
    }

    async fn digest(&self) -> Result<String, SandboxError> {
        let mut digest = Sha256::new();
        for Entry { path, kind, mode, bytes, .. } in self.pack(&[]).await? {
            digest.update(format!("{path:?} {kind:?} {mode} {}\0", bytes.len()));
            digest.update(bytes);
        }
        Ok(hex::encode(digest.finalize()))
    }
}

pub fn as_broken(error: SandboxError) -> SandboxError {
    if let SandboxError::File(cause) = error { uncopied(cause) } else { error }
}

pub fn uncopied(cause: impl std::fmt::Display) -> SandboxError {
    SandboxError::Broken(format!("copying the workspace: {cause}"))
}
