//! The trial call of `plugin check` for middleware: each step of a scripted conversation, and its last reply.

use super::sample::{Answer, INSTRUCTION, Sample};
use super::words::labelled;
use crate::flow::{Caps, Chain, Context, Halt, Passage, Scope};
use crate::plugin::Configured;
use harnest_base::error::{Error, Result};
use harnest_gateway::middleware::Source;
use harnest_gateway::{Message, Reply, Request, Role, Tool, ToolCall, Usage};
use serde_json::json;

const STEPS: usize = 24;
/// The edits that a terminal shows.
const SHOWN: usize = 8;

impl Sample<'_> {
    pub(super) async fn middleware(&self, middleware: &Configured) -> Result<Answer> {
        let context = Context::new(self.models.clone(), self.config.seed, self.config.unit(), Caps::default());
        let scope = Scope::new(&context, "it", 1).with_middleware(Chain::of(std::slice::from_ref(middleware)));
        let model = self.config.model_names().into_iter().min_by_key(|name| name != "default").unwrap_or_default();
        let conversed = converse(&scope, &model).await;
        let (step, _) = scope.finish(middleware.plugin.name());
        conversed.map_err(|halt| Error::Failed(format!("the middleware could not reach its model: {halt}")))?;
        if let Some(problem) = step.notices.first().cloned() {
            return Ok(Answer::of_step(Err(problem), step));
        }
        let count = step.edits.len();
        let mut lines = vec![format!("  times that it acted in a scripted conversation of {STEPS} steps: {count}")];
        lines.extend(step.edits.iter().take(SHOWN).map(|edit| labelled(&format!("step {}", edit.step), &edit.what)));
        Ok(Answer { output: json!({ "edits": step.edits }), lines, log: step.log, ..Answer::default() })
    }
}

async fn converse(scope: &Scope, model: &str) -> Result<(), Halt> {
    let tool =
        |name: &str| Tool { name: name.into(), description: String::new(), parameters: json!({}), strict: false };
    let messages = vec![Message::new(Role::System, "You work in a shell."), Message::new(Role::User, INSTRUCTION)];
    let mut request = Request { messages, tools: vec![tool("bash"), tool("browse")], ..Request::default() };
    for step in 0..=STEPS {
        let (command, result) = scripted(step);
        let call = ToolCall {
            id: format!("call_{step}"),
            name: "bash".into(),
            arguments: json!({ "command": command }),
            thoughts: None,
        };
        let reply = Reply {
            text: if step < STEPS { "" } else { "Done." }.into(),
            tool_calls: Vec::from_iter((step < STEPS).then(|| call.clone())),
            usage: Usage { input: request.estimated_tokens(), output: 20, ..Usage::default() },
            ..Reply::default()
        };
        let draft = scope.draft(Source::of_plugin(&request), model, false);
        let mut passage = Passage::begin(scope, draft, (step as u32, 0)).await?;
        // The script has no other reply to give.
        if passage.goes_on(&reply, true).await? {
            passage.goes_on(&reply, false).await?;
        }
        request.messages.push(Message { tool_calls: reply.tool_calls, ..Message::new(Role::Assistant, "") });
        request.messages.push(Message { tool_call_id: Some(call.id), ..Message::new(Role::Tool, result) });
    }
    Ok(())
}

/// A step's command and its result. Some are long, and some fail in a loop.
fn scripted(step: usize) -> (String, String) {
    match step {
        4..=7 => ("wc -l note.txt".into(), "Exit code 1.\nwc: note.txt: No such file or directory".into()),
        _ => {
            let lines = if step % 8 == 1 { 2_000 } else { 40 };
            let log = (1..=lines).map(|line| format!("INFO line {line} of part {step}\n"));
            (format!("cat part-{step}.log"), format!("Exit code 0.\n{}", String::from_iter(log)))
        }
    }
}
