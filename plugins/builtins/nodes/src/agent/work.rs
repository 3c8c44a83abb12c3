//! The agent's loop: call the model, do what it asks, answer it, and decide whether to go on.

use std::collections::BTreeMap;

use harnest_plugin::{Chat, Host, Input, Object, Output, Reply, Result, json, text};

use super::asked::{Asked, Fault, Habits, Request};
use super::ending::{self, Ended};
use super::history::History;
use super::steps::Steps;
use super::{Agent, Finish, effects, words};
use crate::{command, prompt};

/// This many faults of one kind, with no command between them, end the work.
const FAULTS: usize = 8;
const NUDGES: usize = 2;

struct Work<'a> {
    agent: &'a Agent,
    host: &'a Host,
    input: &'a Input,
    history: History,
    habits: Habits,
    steps: Steps,
    calls: u32,
    /// Since the last command.
    faults: BTreeMap<Fault, usize>,
    /// Of the last reply.
    fault: Option<Fault>,
    skipped: String,
    knows_shell: bool,
    /// Since the last change.
    nudges: usize,
    data: Object,
}

pub fn run(agent: &Agent, host: &Host, input: &Input) -> Result<Output> {
    let mut work = Work::new(agent, host, input);
    let ended = loop {
        if let Some(ended) = work.turn()? {
            break ended;
        }
    };
    let mut output = ending::output(&work.steps, ended, work.fault);
    // No turn is left in which to tell the model, but a retry's feedback quotes this.
    output.text = text::join([&*output.text, &work.skipped]);
    output.data.extend(work.data);
    output.data.extend(work.history.keep(host).then(|| ("remembers".into(), json!(true))));
    Ok(output)
}

impl<'a> Work<'a> {
    fn new(agent: &'a Agent, host: &'a Host, input: &'a Input) -> Self {
        let history = History::open(agent, host, input);
        let habits = Habits {
            has_tool: agent.tools,
            called_tool: history
                .messages()
                .flat_map(|it| &it.tool_calls)
                .any(|call| call.arguments["command"].is_string()),
            may_be_bare: !agent.tools,
            stops_at_done: agent.stop.iter().any(|stop| stop.contains("DONE")),
            ..Habits::default()
        };
        let knows_shell = history.messages().any(|message| message.content.contains(words::NEW_SHELL));
        Self {
            agent,
            host,
            input,
            history,
            habits,
            steps: Steps::default(),
            calls: 0,
            faults: BTreeMap::new(),
            fault: None,
            skipped: String::new(),
            knows_shell,
            nudges: 0,
            data: Object::new(),
        }
    }

    /// One model call, and all that follows from it.
    fn turn(&mut self) -> Result<Option<Ended>> {
        if self.calls >= self.agent.max_calls.unwrap_or(self.agent.max_steps.saturating_mul(2)) {
            return Ok(Some(Ended::MaxCalls));
        }
        let reply = self.call()?;
        let answer = harnest_replies::read(&reply.text, reply.truncated);
        if self.habits.has_tool && reply.ignored.iter().any(|setting| setting == "tools") {
            self.habits.has_tool = false;
            self.history.drop_tools(self.agent, self.input);
            if answer.commands().next().is_none() {
                return Ok(None);
            }
        }
        let Asked { said, requests, skipped } = Asked::of(&reply, &answer, &self.habits);
        self.habits.begins_in_reasoning |= answer.began_in_reasoning;
        self.habits.called_tool |= !reply.tool_calls.is_empty() && requests.iter().any(|it| it.command.is_ok());
        let reply = Reply { text: said, ..reply };
        self.history.chat.push_reply(&reply);
        (self.fault, self.skipped) = (None, skipped);
        if requests.is_empty() {
            return Ok(Some(Ended::Done));
        }

        let steps_before = self.steps.count();
        // Every call gets a result, since providers refuse a conversation in which one has none.
        for (index, request) in requests.into_iter().enumerate() {
            let result = self.result(request);
            match reply.tool_calls.get(index) {
                Some(call) => self.history.chat.push_result(call, &result),
                None => self.history.chat.push("user", &result),
            }
        }
        self.history.add_note(&self.skipped);
        Ok(if self.steps.count() > steps_before { self.after_commands() } else { self.after_fault() })
    }

    fn call(&mut self) -> Result<Reply> {
        self.calls += 1;
        let perturbed = (self.calls == 1).then(|| prompt::perturbed(&self.history.chat, self.input)).flatten();
        let once = perturbed.map(|chat| Chat { messages: Vec::new(), ..chat });
        let reply = self.history.send(self.host, once.as_ref())?;
        if let Some(once) = once {
            self.data.insert("first_call".into(), json!(prompt::taken(&self.history.chat, &once, &reply)));
        }
        match &reply.stop {
            Some(stop) => self.data.insert("stop".into(), json!(stop)),
            None => self.data.remove("stop"),
        };
        Ok(reply)
    }

    /// Runs a request if it can be run, and gives what the model is told of it.
    fn result(&mut self, Request { command, note }: Request) -> String {
        match command {
            Err(fault) => {
                self.fault = Some(fault);
                note
            }
            Ok(_) if self.steps.count() >= self.agent.max_steps as usize => words::NO_STEPS_LEFT.into(),
            Ok(command) => text::join([&*self.step(&command), &note]),
        }
    }

    fn step(&mut self, command: &str) -> String {
        let executed = self.host.exec(command, self.agent.timeout_sec);
        self.habits.may_be_bare = false;
        // The memo may answer from another node's command, which this model never saw.
        let output = match self.steps.push(command, &executed).filter(|_| executed.reused) {
            Some(number) => format!("Same as step {number}."),
            None => text::clip(&executed.output(), self.agent.max_output),
        };
        let result = format!("{}\n{output}", command::status(&executed));
        // A spec's own system message is sent as written, so its model hears of the shell once that matters.
        let matters = !self.knows_shell && (executed.timed_out || effects::sets_shell_state(command));
        self.knows_shell |= matters;
        text::join([result.as_str(), &if matters { words::shell(self.agent) } else { String::new() }])
    }

    fn after_fault(&mut self) -> Option<Ended> {
        let fault = self.fault?;
        let count = self.faults.entry(fault).or_default();
        *count += 1;
        (*count >= FAULTS).then_some(Ended::Faults(fault))
    }

    fn after_commands(&mut self) -> Option<Ended> {
        self.faults.clear();
        let all_was_run = self.fault.take().is_none() && self.skipped.is_empty();
        let steps = &self.steps;
        if self.agent.finish == Finish::Success && all_was_run && steps.last().is_some_and(|last| last.succeeded) {
            return Some(Ended::Success);
        }
        if steps.repeats() >= steps.most_repeats() {
            return Some(Ended::Repeated);
        }
        if steps.count() >= self.agent.max_steps as usize {
            return Some(Ended::MaxSteps);
        }
        if steps.repeats() >= steps.most_repeats() / 2 {
            self.history.add_note(words::REPEATING);
        }
        self.nudge()
    }

    fn nudge(&mut self) -> Option<Ended> {
        let due = self.steps.reads() / self.agent.nudge_after? as usize;
        if due > NUDGES {
            return Some(Ended::Reading);
        }
        if due > std::mem::replace(&mut self.nudges, due) {
            self.history.add_note(words::ONLY_READING);
        }
        None
    }
}
