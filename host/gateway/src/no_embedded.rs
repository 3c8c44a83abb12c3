//! Stands in for the embedded model in a build without the feature `embedded-model`.

use crate::chat::{ModelError, Reply, Request};
use harnest_base::text::printable;

/// Whether this build can run it. Without the feature `embedded-model`, only its recorded calls are answered.
pub const IS_AVAILABLE: bool = false;

/// A model that would run in this process.
pub struct Embedded {
    name: String,
}

impl Embedded {
    /// `name` is a Hugging Face repository or a folder.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned() }
    }

    /// Never, since no call is made.
    pub fn needs_download(&self) -> bool {
        false
    }

    pub(crate) async fn complete(&self, _: &Request, _: u64) -> Result<Reply, ModelError> {
        Err(ModelError::Fatal(format!(
            "`{}` would run in this process, but this harnest was built without the feature `embedded-model`; \
             build it with that feature, or choose a server's model with --model and --base-url",
            printable(&self.name)
        )))
    }
}
