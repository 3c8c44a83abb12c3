//! The ways a command can end badly, each with its exit code.

use std::fmt::Display;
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

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Bad input in the file at `path`.
    pub(crate) fn in_file(path: &Path, problem: impl Display) -> Self {
        Self::Input(format!("{}: {problem}", path.display()))
    }

    /// A file that a later release wrote. `kind` is the word for it, such as "study".
    pub(crate) fn newer_format(path: &Path, kind: &str, found: impl Display, known: impl Display) -> Self {
        Self::in_file(path, format!("has {kind} format {found}, and this harnest reads up to {known}; upgrade harnest"))
    }

    /// A file of ours that could not be read or written.
    pub(crate) fn io(path: &Path, cause: impl Display) -> Self {
        let is_full = ["disk is full", "No space left"].iter().any(|words| cause.to_string().contains(words));
        let fix = if is_full { "; free some space, and run the same command again" } else { "" };
        Self::Failed(format!("{}: {cause}{fix}", path.display()))
    }

    /// The process exit code for this error.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Failed(_) => 1,
            Self::Input(_) => 2,
            Self::Interrupted(_) => 130,
        }
    }
}
