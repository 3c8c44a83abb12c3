//! Why a commit gives no task.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    NoTestChanged,
    NoCodeChanged,
    Merge,
    FirstCommit,
    Shallow,
    Submodule,
    NoMessage,
    TooLarge,
    SolutionInImage,
    DoesNotApply,
    PassBefore,
    FailAfter,
    Flaky,
    Removed,
    NotTried,
}

impl Reason {
    /// Follows a number of commits.
    pub fn words(self) -> &'static str {
        match self {
            Self::NoTestChanged => "no test file changes",
            Self::NoCodeChanged => "only tests and documents change",
            Self::Merge => "a merge; the commits that it brings are tried one by one",
            Self::FirstCommit => "the first commit, which has no parent",
            Self::Shallow => "the parent is not in this shallow clone; `git fetch --unshallow` gets it",
            Self::Submodule => "a submodule changes",
            Self::NoMessage => "no message; with --model, a model writes one",
            Self::TooLarge => "the change is past the limit of 2,000 files or 16 MiB",
            Self::SolutionInImage => "the image holds a later copy of the code that changes",
            Self::DoesNotApply => "the change does not apply to a checkout of the parent",
            Self::PassBefore => "the tests pass without the change",
            Self::FailAfter => "the tests fail with the change too; older commits may need older dependencies",
            Self::Flaky => "the tests that it mends pass in one run and fail in another",
            Self::Removed => "its task was made earlier, and has been deleted",
            Self::NotTried => "not tried: older than where the run stopped",
        }
    }
}
