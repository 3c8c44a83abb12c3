//! A retry's or a cascade's first attempt is a trial of the spec without it. So it runs once, and each trial goes on in
//! a fork of its sandbox.
//!
//! That saves its cost, and takes its luck out of the comparison. Reused calls do the same only until an output varies.

use super::handover::Begun;
use super::plan::Plan;
use crate::flow::{Context, Progress};
use crate::task::Task;
use harnest_sandbox::{Sandbox, SandboxError};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

const COUNT_PROCESSES: &str = "set -- /proc/[0-9]*; echo $#";
/// A process that served the attempt, such as the relay of its model calls, may take this long to end.
const PATIENCE: [Duration; 4] =
    [Duration::ZERO, Duration::from_millis(20), Duration::from_millis(200), Duration::from_secs(1)];

const NOT_SHARED: &str = "Some first attempts left a process running or could not be forked, so the specs that begin \
                          with the same attempt made their own there.";

/// Has each plan that begins as another does wait for that one's first attempt.
pub fn connect(plans: &mut [Plan]) {
    let mut order = Vec::from_iter((0..plans.len()).filter(|&place| can_fork(&plans[place].task)));
    order.sort_by_key(|&place| plans[place].harness.nodes.len());
    let mut leaders = HashMap::<(String, u64), Vec<usize>>::new();
    for place in order {
        let leaders = leaders.entry((plans[place].task.name.clone(), plans[place].seed)).or_default();
        match leaders.iter().find(|&&leader| plans[place].harness.begins_as(&plans[leader].harness)) {
            Some(&leader) => plans[place].first_attempt = plans[leader].first_attempt.add_follower(),
            None => leaders.push(place),
        }
    }
}

/// The forks of a compose task share its other services.
fn can_fork(task: &Task) -> bool {
    task.steps.len() == 1 && task.container.compose.is_none()
}

/// Gives a first attempt to the trials that wait for it. Where it cannot, it says so with a notice.
pub(super) async fn hand_on(plan: &Plan, context: &Context, progress: &Progress) -> Option<&'static str> {
    let followers = plan.first_attempt.take_followers();
    // Harbor's forks copy only the workdir.
    let sandbox = progress.sandbox.as_ref().filter(|sandbox| sandbox.audit().is_some())?;
    for follower in followers {
        let own = match whole_fork(&**sandbox).await {
            Ok(Some(fork)) => fork,
            // A first attempt that breaks its sandbox ends every trial that begins with it. None gets a second chance.
            Err(_) if progress.broke_its_sandbox() => sandbox.clone(),
            _ => return Some(NOT_SHARED),
        };
        drop(follower.send(Begun { progress: progress.moved_to(own), recollection: context.recollection() }));
    }
    None
}

/// None if it would lack a process, such as a server that the verifier needs.
async fn whole_fork(sandbox: &dyn Sandbox) -> Result<Option<Arc<dyn Sandbox>>, SandboxError> {
    let fork = sandbox.fork().await?;
    let in_fork = processes(&*fork).await?;
    for pause in PATIENCE {
        tokio::time::sleep(pause).await;
        if processes(sandbox).await?.zip(in_fork).is_some_and(|(own, in_fork)| own <= in_fork) {
            return Ok(Some(fork));
        }
    }
    Ok(None)
}

async fn processes(sandbox: &dyn Sandbox) -> Result<Option<u32>, SandboxError> {
    Ok(sandbox.exec(COUNT_PROCESSES, Duration::from_secs(60)).await?.stdout.trim().parse().ok())
}
