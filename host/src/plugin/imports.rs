//! The host's side of the interfaces that plugins import. An `Err` here traps the plugin.

use super::bindings::{conversation, files, log, model, shell, state, types};
use super::description::Need;
use super::limits::exceeded;
use super::store::State;
use harnest_base::text::clip;
use harnest_gateway::{Reply, Request};
use harnest_sandbox::Executed;
use serde_json::json;
use wasmtime::{Result, bail};

impl types::Host for State {}

impl log::Host for State {
    async fn write(&mut self, message: String) -> Result<()> {
        self.log.write(message)
    }
}

impl conversation::Host for State {
    async fn text(&mut self, item: u32) -> Result<String> {
        let Some((view, scope)) = self.view() else {
            bail!("it asked for an item's text, and has no view at this point")
        };
        match view.items.get(item as usize) {
            Some(item) => Ok(scope.without_secrets(item.text.to_string())),
            None => {
                bail!("it asked for the text of item {item}, and the view has {} (they count from 0)", view.items.len())
            }
        }
    }
}

impl model::Host for State {
    async fn chat(&mut self, request: model::Request) -> Result<Result<String, String>> {
        Ok(self.chat_all(vec![request]).await?.remove(0))
    }

    async fn chat_all(&mut self, requests: Vec<model::Request>) -> Result<Vec<Result<String, String>>> {
        let scope = self.granted(Need::Model)?;
        self.model_calls += requests.len();
        if self.model_calls > self.limits.model_calls {
            scope.note_call_limit();
            bail!(exceeded(format_args!("{} model calls", self.limits.model_calls), "model_calls"));
        }
        let parse = |request: &model::Request| {
            let body: Request = serde_json::from_str(&request.body)?;
            Ok((request.model.clone(), body, request.timeout_seconds))
        };
        // A long conversation is read again at each step, which is the host's work.
        let calls = self.watchdog.excuse(async { requests.iter().map(parse).collect::<serde_json::Result<Vec<_>>>() });
        let calls = match calls.await {
            Ok(calls) => calls,
            Err(cause) => {
                let problem = format!("a request's body is not valid: {}", clip(&cause.to_string(), 500));
                return Ok(vec![Err(problem); requests.len()]);
            }
        };
        let replies = self.watchdog.excuse(scope.chat(&calls)).await?;
        // Durations and cache counts stay out: they differ from run to run, and plugins must not.
        let shown = |reply: Reply| {
            let Reply { text, tool_calls, truncated, malformed, stop, thoughts, ignored, usage, .. } = reply;
            let usage = json!({ "input": usage.input, "output": usage.output, "reasoning": usage.reasoning });
            let mut shown = json!({
                "text": text, "tool_calls": tool_calls, "truncated": truncated, "malformed": malformed, "stop": stop,
                "thoughts": thoughts, "ignored": ignored, "usage": usage,
            });
            shown.as_object_mut().expect("written as an object").retain(|_, value| !value.is_null());
            shown.to_string()
        };
        Ok(replies.into_iter().map(|reply| reply.map(shown)).collect())
    }

    async fn configured(&mut self) -> Result<Vec<String>> {
        Ok(self.granted(Need::Model)?.configured_models())
    }

    async fn used(&mut self) -> Result<Vec<String>> {
        Ok(self.granted(Need::Model)?.used_models())
    }
}

impl State {
    fn account(&mut self, command: &str, done: Executed, reused: bool) -> Result<shell::Executed> {
        // The command memo may keep all of this until the trial ends.
        self.command_bytes += command.len() + done.stdout.len() + done.stderr.len();
        if self.command_bytes > self.limits.memory_bytes() {
            bail!(exceeded(format_args!("{} MB of commands and their output", self.limits.memory_mb), "memory_mb"));
        }
        let Executed { exit_code, stdout, stderr, timed_out, .. } = done;
        Ok(shell::Executed { exit_code, stdout, stderr, timed_out, reused })
    }

    /// Counts a command or a file operation, since waiting for those takes none of the plugin's time.
    fn use_sandbox(&mut self, need: Need) -> Result<std::sync::Arc<crate::flow::Scope>> {
        self.commands += 1;
        if self.commands > self.limits.commands {
            bail!(exceeded(format_args!("{} commands and file operations", self.limits.commands), "commands"));
        }
        self.granted(need)
    }
}

impl shell::Host for State {
    async fn exec(&mut self, command: String, timeout_seconds: Option<f64>) -> Result<shell::Executed> {
        let scope = self.use_sandbox(Need::Shell)?;
        let (done, reused) = self.watchdog.excuse(scope.exec(&command, timeout_seconds)).await?;
        self.account(&command, done, reused)
    }

    async fn exec_with_model(
        &mut self,
        command: String,
        model: String,
        timeout_seconds: Option<f64>,
    ) -> Result<shell::Executed> {
        self.granted(Need::Model)?;
        let scope = self.use_sandbox(Need::Shell)?;
        let done =
            self.watchdog.excuse(scope.exec_with_model(&command, (&model, &self.model_map()), timeout_seconds)).await?;
        self.account(&command, done, false)
    }

    async fn install(&mut self, command: String) -> Result<String> {
        let scope = self.use_sandbox(Need::Shell)?;
        // This is a command's only way to the network, which a stranger's plugin must not choose for itself.
        if !self.may_install(&command) {
            bail!("it asked to install by a command that is not the `install` setting of a spec that you wrote");
        }
        Ok(self.watchdog.excuse(scope.install(&command)).await?)
    }

    async fn enable_memo(&mut self) -> Result<()> {
        self.granted(Need::Shell)?.enable_memo();
        Ok(())
    }
}

impl files::Host for State {
    async fn read(&mut self, path: String) -> Result<Result<Vec<u8>, String>> {
        let scope = self.use_sandbox(Need::Files)?;
        Ok(scope.file_result(self.watchdog.excuse(scope.sandbox()?.read_file(&path)).await)?)
    }

    async fn write(&mut self, path: String, contents: Vec<u8>) -> Result<Result<(), String>> {
        let scope = self.use_sandbox(Need::Files)?;
        Ok(scope.file_result(self.watchdog.excuse(scope.sandbox()?.write_file(&path, &contents)).await)?)
    }

    async fn diff(&mut self) -> Result<Result<String, String>> {
        let scope = self.use_sandbox(Need::Files)?;
        Ok(scope.file_result(self.watchdog.excuse(scope.sandbox()?.diff()).await)?)
    }
}

impl state::Host for State {
    async fn get(&mut self, key: String) -> Result<Option<String>> {
        Ok(self.granted(Need::State)?.state(&key))
    }

    async fn set(&mut self, key: String, value: String) -> Result<()> {
        let scope = self.granted(Need::State)?;
        if scope.set_state(key.clone(), value) > self.limits.value_bytes() {
            // State outlasts this call, so each later attempt could otherwise add as much again.
            scope.set_state(key, String::new());
            bail!(exceeded(format_args!("{} MB of state", self.limits.value_mb), "value_mb"));
        }
        Ok(())
    }
}
