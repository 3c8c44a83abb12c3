//! Parts of a node's work that are metered apart, and then counted as its own: calls made at once, and middleware.

use super::halt::Halt;
use super::middleware::Chain;
use super::scope::{Record, Scope};
use super::trace::{Aside, EditTrace};
use harnest_stats::Cost;
use serde::Serialize;
use std::sync::Mutex;

const MAX_ABSORBED_LOG: usize = 1 << 20;

impl Scope {
    /// A scope for a part of this one's work, which [`Self::absorb`] takes back. `salt` tells it from other parts.
    /// With an `aside`, it is a middleware's, whose own calls pass none.
    pub(super) fn part(&self, salt: &impl Serialize, aside: Option<Aside>) -> Self {
        let Record { step, spend, .. } = &*self.record();
        Self {
            context: self.context.clone(),
            id: self.id.clone(),
            attempt: self.attempt,
            started: self.started + step.seconds,
            allowance: self.allowance - step.cost.usd,
            sandbox: None,
            uses_memo: false,
            middleware: if aside.is_some() { Chain::default() } else { self.middleware.clone() },
            salt: Some(format!("{}{}", self.salt.as_deref().unwrap_or_default(), serde_json::json!(salt))),
            aside,
            record: Mutex::new(Record { spend: spend.clone(), ..Record::default() }),
            watch: self.watch.clone(),
        }
    }

    /// Counts what `part` did as this scope's own, but for its time. Gives its cost, that time and its halt.
    pub(super) fn absorb(&self, part: &Self) -> (Cost, f64, Option<Halt>) {
        let Record { step: mut done, halt, .. } = std::mem::take(&mut *part.record());
        std::mem::take(&mut done.notices).into_iter().for_each(|notice| self.notice(notice));
        let has_room = {
            let Record { step, spend, absorbed_log, .. } = &mut *self.record();
            spend.add_step(&done);
            step.cost += done.cost;
            step.passed_call_limit |= done.passed_call_limit;
            step.edits
                .extend(done.edits.into_iter().map(|edit| EditTrace { call: edit.call + step.calls.len(), ..edit }));
            step.calls.append(&mut done.calls);
            *absorbed_log += done.log.iter().map(|line| line.len() + size_of::<String>()).sum::<usize>();
            step.log.extend(done.log.into_iter().filter(|_| *absorbed_log <= MAX_ABSORBED_LOG));
            *absorbed_log <= MAX_ABSORBED_LOG
        };
        if !has_room {
            self.notice(format!(
                "Middleware logged more than {MAX_ABSORBED_LOG} bytes in one run, and the rest is left out."
            ));
        }
        (done.cost, done.seconds, halt.map(|halt| self.halt(halt)))
    }
}
