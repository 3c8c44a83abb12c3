//! Replies as models write them, a comparison with real bash, and random input.

mod fences;
mod random;
mod reasoning;

/// The command that would be run.
fn command(reply: &str) -> Option<String> {
    first_whole(reply, false)
}

fn first_whole(reply: &str, truncated: bool) -> Option<String> {
    crate::read(reply, truncated).commands().next().filter(|block| block.whole).map(|block| block.body.clone())
}
