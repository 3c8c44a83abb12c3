//! The sandboxes of one run: forked when a branch first needs one, and adopted by the merge that picks it.

use super::halt::Halt;
use crate::spec::Forks;
use harnest_sandbox::Sandbox;
use std::sync::{Arc, Mutex};

pub struct Workspaces<'a> {
    forks: &'a Forks,
    /// By the workspace's number. A branch has none until one of its nodes needs it.
    sandboxes: Mutex<Vec<Option<Arc<dyn Sandbox>>>>,
}

impl<'a> Workspaces<'a> {
    pub fn new(forks: &'a Forks, trial: Option<Arc<dyn Sandbox>>) -> Self {
        let mut sandboxes = vec![None; forks.count()];
        sandboxes[0] = trial;
        Self { forks, sandboxes: Mutex::new(sandboxes) }
    }

    /// The nodes that share a workspace run one after another, so no two make the same fork.
    pub async fn of(&self, node: usize) -> Result<Arc<dyn Sandbox>, Halt> {
        let workspace = self.forks.of(node);
        let (found, sandbox) = self.nearest(workspace).expect("a run whose nodes need a sandbox is given one");
        if found == workspace {
            return Ok(sandbox);
        }
        let fork = sandbox.fork().await?;
        self.sandboxes.lock().expect("no holder panics")[workspace] = Some(fork.clone());
        Ok(fork)
    }

    /// Goes on in the workspace of `winner`, if its branch has one.
    pub fn adopt(&self, merge: usize, winner: usize) {
        let workspace = self.forks.of(merge);
        if let Some((found, sandbox)) = self.nearest(self.forks.of(winner))
            && self.forks.outward(found).any(|around| around == workspace)
        {
            self.sandboxes.lock().expect("no holder panics")[workspace] = Some(sandbox);
        }
    }

    /// The trial's workspace as the run left it. All other forks end.
    pub fn into_final(self) -> Option<Arc<dyn Sandbox>> {
        self.nearest(0).map(|(_, sandbox)| sandbox)
    }

    fn nearest(&self, workspace: usize) -> Option<(usize, Arc<dyn Sandbox>)> {
        let sandboxes = self.sandboxes.lock().expect("no holder panics");
        self.forks.outward(workspace).find_map(|around| Some((around, sandboxes[around].clone()?)))
    }
}
