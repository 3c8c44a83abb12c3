//! Has a model turn a commit's message into an instruction.
//!
//! The model sees the message and the tests, and never the solution, so it has none to give away.

use super::history::Change;
use super::patch::added_lines;
use harnest_base::error::{Error, Result};
use harnest_base::text::clip;
use harnest_gateway::{Models, Request};

const PROMPT: &str = "\
Below are a commit's message and its changes to the tests. Write the issue that would have asked for this commit, for \
a programmer who has the repository as it was before, and will not see these tests.

Say what is wrong or missing, and what should happen instead. Give the exact name and signature of anything new that \
the tests call, and any exact text that they expect. Do not say how to change the code, even if the message does. Do \
not mention the tests, the commit or any person. Answer with the issue alone.";
const MAX_TESTS_BYTES: usize = 24_000;
/// A shorter line of code says nothing that a description would not.
const TELLING_LINE: usize = 12;

pub struct Rewriter {
    pub models: Models,
    pub alias: String,
    /// The provider's name for the model.
    pub name: String,
}

impl Rewriter {
    /// None if the reply is of no use.
    pub async fn rewrite(&self, message: &str, change: &Change) -> Result<Option<String>> {
        let tests = String::from_utf8_lossy(&change.tests);
        let prompt = format!("{PROMPT}\n\n# Message\n{message}\n\n# Tests\n{}", clip(&tests, MAX_TESTS_BYTES));
        let answer = self.models.call(&self.alias, &Request::prompt(&prompt), 0).await;
        let failed = |cause| Error::Failed(format!("{cause}\nRun the same command again to go on."));
        let reply = answer.map_err(failed)?.reply;
        let text = reply.text.rsplit("</think>").next().unwrap_or_default().trim();
        let is_whole = !(reply.refused || reply.truncated || text.is_empty());
        Ok((is_whole && !gives_away(text, &change.outline, &tests)).then(|| text.into()))
    }
}

/// Whether `text` has a line from the body of the solution. A model may know a public repository by heart.
fn gives_away(text: &str, solution: &str, tests: &str) -> bool {
    let is_code = |line: &&str| line.len() >= TELLING_LINE && super::patch::defined_name(line).is_none();
    added_lines(solution).map(str::trim).filter(is_code).any(|line| text.contains(line) && !tests.contains(line))
}
