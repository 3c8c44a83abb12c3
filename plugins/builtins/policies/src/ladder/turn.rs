//! One decision: reads a run into the state, and picks what follows it.

use harnest_plugin::{Chat, Decision, Host, Next, Object, Trial, Value, json, text};

use super::errors::Error;
use super::guards::Block;
use super::reading::{Reading, Stall};
use super::state::{Rung, State, Tried};
use super::{Ladder, playbook, words};

const RUNGS: [Rung; 5] = [Rung::Playbook, Rung::Diagnose, Rung::Perturb, Rung::Narrow, Rung::Expert];
/// Characters of a diagnosis that the handoff keeps.
const KEPT_DIAGNOSIS: usize = 600;
const PROVISIONAL: &str = "it was stopped while the ladder had more to try";

pub struct Turn<'a> {
    pub ladder: &'a Ladder,
    pub host: &'a Host,
    pub trial: &'a Trial,
    pub reading: &'a Reading,
    pub state: &'a mut State,
    /// This decision's place in the trial's timeline.
    pub entry: Object,
}

/// The next attempt's input, or the reason for a handoff.
type Choice = Result<Next, String>;

impl Turn<'_> {
    pub fn decide(mut self) -> Decision {
        let Reading { errors, stall, model, .. } = self.reading;
        if !self.trial.overrides.contains_key("model") && model.is_some() {
            self.state.model.clone_from(model);
        }
        // Work that stalled and still got further than ever is judged by its check.
        let progress = !errors.is_empty() && self.state.checks.is_progress(errors);
        let stall = stall.as_ref().filter(|_| !progress);
        self.state.idle = if progress { 0 } else { self.state.idle + 1 };
        if stall.is_none() {
            self.take_in_check(progress);
        }
        let choice = match stall {
            _ if self.state.idle >= self.ladder.patience => {
                Err(format!("{} attempts made no progress", self.state.idle))
            }
            Some(stall) => self.recover(stall),
            None => self.climb(),
        };
        self.conclude(choice, stall)
    }

    fn take_in_check(&mut self, progress: bool) {
        let errors = &self.reading.errors;
        self.note("errors", errors.len());
        self.state.stalls_in_a_row = 0;
        if progress {
            self.note("progress", self.state.checks.lowest.is_some());
            self.state.recoveries.clear();
        }
        self.state.checks.add(errors);
        if progress || !self.state.block.as_ref().is_some_and(|block| block.shows_in(errors)) {
            self.state.leave_block();
            self.state.block = self.state.checks.block(errors, self.ladder);
        }
        if let Some(Tried { rung, outcome }) = self.state.pending.take() {
            let done = match (rung, self.reading.perturbed.join(" and ")) {
                (Rung::Perturb, taken) if taken.is_empty() => "it did nothing, as no model took the settings".into(),
                (Rung::Perturb, taken) => format!("one call had another {taken}"),
                _ => outcome,
            };
            self.record(rung, format!("the block stayed: {done}"));
        }
    }

    fn climb(&mut self) -> Choice {
        let Some(block) = self.state.block.clone().filter(|_| !self.state.checks.is_falling()) else {
            return Ok(self.next(""));
        };
        for rung in RUNGS {
            if self.state.tried_on(&block).iter().all(|tried| tried.rung != rung)
                && let Some((next, outcome)) = self.step_on(rung, &block)
            {
                self.state.pending = Some(Tried { rung, outcome });
                self.state.checks.after_rung();
                self.note("action", json!(rung));
                return Ok(next);
            }
        }
        Err("every rung was tried on this block".into())
    }

    /// The rung's input, and what it does in words. None if the rung has nothing to offer.
    fn step_on(&mut self, rung: Rung, block: &Block) -> Option<(Next, String)> {
        let mut errors = self.reading.errors.iter().filter(|error| block.keys.contains(&error.key));
        match rung {
            Rung::Playbook => {
                let hint = playbook::hint(&self.ladder.playbook, &Vec::from_iter(errors))?;
                Some((self.next(&format!("Hint: {hint}")), "the playbook's hint was given".into()))
            }
            Rung::Diagnose => {
                let diagnosis = self.diagnose().map_err(|fault| self.record(rung, fault)).ok()?;
                let outcome = format!("the diagnosis was: {}", text::clip(&diagnosis, KEPT_DIAGNOSIS));
                Some((self.next(&format!("Why you are stuck: {diagnosis}\nAct on this.")), outcome))
            }
            Rung::Perturb => {
                let mut next = self.next(words::PERTURB);
                let raised = json!({ "temperature": self.ladder.temperature, "reasoning": self.ladder.reasoning });
                next.overrides.insert("first_call".into(), raised);
                Some((next, String::new()))
            }
            Rung::Narrow => {
                let key = &errors.next()?.key;
                self.state.focus = Some(key.clone());
                Some((self.fresh(""), format!("a fresh context was told only of {key}")))
            }
            Rung::Expert => {
                let expert = self.host.configured_models().into_iter().find(|name| *name == self.ladder.expert)?;
                let mut next = self.next("");
                next.overrides.insert("model".into(), json!(expert));
                Some((next, format!("the model `{expert}` had one attempt")))
            }
        }
    }

    fn diagnose(&self) -> Result<String, String> {
        let model = self.ladder.model.as_deref().or(self.state.model.as_deref()).unwrap_or("default");
        let request = words::diagnosis_request(model, &self.trial.instruction, self.reading);
        let reply = self.host.chat(&Chat { max_tokens: self.ladder.diagnosis_tokens, ..request });
        let reply = reply.map_err(|cause| format!("the diagnosis failed: {}", text::clip(&cause, KEPT_DIAGNOSIS)))?;
        let answer = harnest_replies::read(&reply.text, reply.truncated);
        let diagnosis = answer.text.trim();
        words::fault_in(diagnosis, self.reading).map_or(Ok(diagnosis.into()), |fault| Err(fault.into()))
    }

    /// A synthetic block has a budget of its own, and leaves the real block and its rungs as they were.
    fn recover(&mut self, stall: &Stall) -> Choice {
        let budget = self.ladder.recoveries;
        self.state.pending = None;
        self.state.stalls_in_a_row += 1;
        let used = self.state.recoveries.entry(stall.key()).or_default();
        *used += 1;
        let used = *used;
        if used > budget || self.state.stalls_in_a_row > budget.saturating_mul(2) {
            return Err("the recoveries from this stall are used up".into());
        }
        self.note("action", "recover");
        // An error may be a conversation that outgrew the model, and a second stall shows that advice was not enough.
        Ok(if used > 1 || stall.kind == "error" { self.fresh("") } else { self.next("") })
    }

    fn next(&self, addition: &str) -> Next {
        self.input("continue", self.reading.remembered, addition)
    }

    fn fresh(&self, addition: &str) -> Next {
        self.input("fresh", false, addition)
    }

    fn input(&self, conversation: &str, remembers: bool, addition: &str) -> Next {
        let failure = match self.foremost() {
            None => String::new(),
            Some(error) if self.state.focus.is_some() => words::only(error),
            Some(_) => words::failure(self.reading, remembers),
        };
        let advice = self.reading.stall.as_ref().map(words::advice).unwrap_or_default();
        let feedback = text::join([&*failure, &advice, addition]);
        Next { feedback, overrides: [("conversation".into(), json!(conversation))].into() }
    }

    /// The error in focus, or else one of the block's, or else the first.
    fn foremost(&self) -> Option<&Error> {
        let errors = &self.reading.errors;
        let in_block = |error: &&Error| self.state.block.as_ref().is_some_and(|block| block.keys.contains(&error.key));
        let in_focus = errors.iter().find(|error| Some(&error.key) == self.state.focus.as_ref());
        in_focus.or(errors.iter().find(in_block)).or(errors.first())
    }

    fn record(&mut self, rung: Rung, outcome: String) {
        let Some(block) = &self.state.block else { return };
        let tried = Tried { rung, outcome };
        if let Value::Array(all) = self.entry.entry("tried".into()).or_insert(json!([])) {
            all.push(json!(tried));
        }
        self.state.tried.entry(block.fingerprint()).or_default().push(tried);
    }

    fn note(&mut self, key: &str, value: impl Into<Value>) {
        self.entry.insert(key.into(), value.into());
    }

    fn conclude(mut self, choice: Choice, stall: Option<&Stall>) -> Decision {
        let block = self.state.block.clone();
        let (fingerprint, guard) = match stall {
            Some(stall) => (Some(stall.key()), json!("stall")),
            None => (block.as_ref().map(Block::fingerprint), json!(block.as_ref().map(|block| block.guard))),
        };
        self.note("block", fingerprint.clone());
        self.note("guard", guard.clone());
        let about = match stall {
            Some(Stall { kind, detail }) => format!("{kind}: {detail}"),
            None => self.foremost().map(|error| error.text.clone()).unwrap_or_default(),
        };
        let mut handoff = json!({
            "reason": choice.as_ref().err().map_or(PROVISIONAL, String::as_str),
            "block": fingerprint,
            "guard": guard,
            "rungs": block.as_ref().map_or(&[][..], |block| self.state.tried_on(block)),
            "question": words::question(&about),
            "failure": self.reading.failure,
            "attempts": self.trial.attempt,
        });
        if choice.is_err() {
            self.note("action", "hand-off");
            *self.state = std::mem::take(self.state).for_resume();
            let Next { feedback, overrides } = self.next("");
            handoff["resume"] = json!({ "feedback": feedback, "overrides": overrides, "revisit": self.ladder.revisit });
        }
        handoff["timeline"] = json!(self.entry);
        Decision { next: choice.ok(), handoff: Some(handoff) }
    }
}
