//! The ways a command can end badly, each with its exit code.

use std::fmt::Display;
use std::io;
use std::path::Path;

/// Why a command did not finish.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The user's input is wrong. The message names the file, the place and the fix.
    #[error("{0}")]
    Input(String),
    /// Something outside the input failed: a disk, a sandbox, a provider.
    #[error("{0}")]
    Failed(String),
    /// The user pressed Ctrl-C. The message says how to go on.
    #[error("{0}")]
    Interrupted(String),
}

/// A result whose error is harnest's, unless another is named.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Bad input in the file at `path`.
    #[doc(hidden)]
    pub fn in_file(path: &Path, problem: impl Display) -> Self {
        Self::Input(format!("{}: {problem}", path.display()))
    }

    /// A file that a later release wrote. `kind` is the word for it, such as "study".
    #[doc(hidden)]
    pub fn newer_format(path: &Path, kind: &str, found: impl Display, known: impl Display) -> Self {
        Self::in_file(path, format!("has {kind} format {found}, and this harnest reads up to {known}; upgrade harnest"))
    }

    /// The file at `path` could not be read or written. If the disk is full, the message says what to do.
    #[doc(hidden)]
    pub fn io(path: &Path, cause: io::Error) -> Self {
        if cause.kind() == io::ErrorKind::StorageFull { Self::disk_full(path, cause) } else { Self::at(path, cause) }
    }

    /// Work on the file at `path` failed, and not because of the user's input.
    #[doc(hidden)]
    pub fn at(path: &Path, cause: impl Display) -> Self {
        Self::Failed(format!("{}: {cause}", path.display()))
    }

    /// The file at `path` could not be written, because its disk is full.
    #[doc(hidden)]
    pub fn disk_full(path: &Path, cause: impl Display) -> Self {
        Self::at(path, format!("{cause}; free some space, and run the same command again"))
    }

    /// The exit code of a command that ends with this error: 1 for a failure, 2 for bad input, 130 for Ctrl-C.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Failed(_) => 1,
            Self::Input(_) => 2,
            Self::Interrupted(_) => 130,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_disk_is_known_by_its_kind_and_not_by_its_words() {
        let has_fix = |cause| Error::io(Path::new("a"), cause).to_string().contains("free some space");
        assert!(has_fix(io::ErrorKind::StorageFull.into()));
        assert!(!has_fix(io::Error::other("no file is called `No space left`")));
    }
}
