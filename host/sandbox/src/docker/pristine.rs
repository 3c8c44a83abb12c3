//! What an image holds before any harness has touched it, of the files that a verifier depends on.

use super::container::Running;
use crate::entry::{Entry, taken_from};
use crate::error::SandboxError;
use crate::limits::MAX_FOLDER_BYTES;

#[derive(Clone)]
pub struct Pristine {
    /// The digest of `/bin/bash`.
    pub bash: String,
    pub tests: Vec<Entry>,
}

impl Pristine {
    pub async fn of(container: &Running) -> Result<Self, SandboxError> {
        let tests = taken_from("tests", container.get("/tests", MAX_FOLDER_BYTES).await?);
        Ok(Self { bash: bash_digest(container).await?, tests })
    }
}

pub async fn bash_digest(container: &Running) -> Result<String, SandboxError> {
    let bash = container.get("/bin/bash", 64 << 20).await?;
    Ok(harnest_base::text::digest(bash.first().map_or(&[][..], |entry| &entry.bytes)))
}
