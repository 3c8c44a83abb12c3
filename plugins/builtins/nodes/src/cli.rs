//! `cli`: runs an existing agent in the sandbox. The host answers its model calls, and meters them.

use std::collections::BTreeMap;

use harnest_plugin::{About, Host, Input, Need, Node, Output, Result, Traits, Value, Verdict, json, settings, text};

use crate::{command, prompt};

/// A command may be 128 KiB long, with all that the host adds to it. A longer prompt goes by way of a file.
const INLINE_BYTES: usize = 32 << 10;
const PROMPT_FILE: &str = "/tmp/harnest-prompt.txt";
/// Linux allows 128 KiB for one argument, or for one variable with its name.
const VARIABLE_BYTES: usize = (128 << 10) - "HARNEST_PROMPT=\0".len();
const TOO_LONG: &str =
    "The prompt is too long for an argument or a program's environment: have the agent read $HARNEST_PROMPT_FILE.";

settings! {
    pub struct Cli {
        /// Starts the agent, which finds its task in `$HARNEST_PROMPT` or `$HARNEST_PROMPT_FILE`, and the model's name in
        /// `$HARNEST_MODEL`.
        command: String = String::new();
        /// Puts the agent in `$PREFIX`, whose `bin` is then on the path. It runs once, with the network, at no cost.
        install: Option<String> = None;
        /// Answers the agent's calls, for any model that `models` does not map: a name under `[models]` in the config.
        model: String = "default".into();
        /// From a glob of the names that the agent asks for to a model of the config, or to a list of which the first
        /// that the config defines is used.
        models: BTreeMap<String, Value> = BTreeMap::new();
        /// The agent's task, with `{instruction}`, `{input}` and `{feedback}` filled in.
        prompt: String = prompt::DEFAULT.into();
        /// Variables for the agent.
        env: BTreeMap<String, String> = BTreeMap::new();
        /// For an agent that ends its work with a tool call: a text in that call, by which middleware knows it.
        finish: Option<String> = None;
        /// The agent's time limit, in place of the task's own.
        timeout_sec: Option<f64> = None;
        /// How many characters of its output later nodes get, half from each end.
        max_output: usize = 2000;
    }
}

impl Node for Cli {
    const ABOUT: About =
        About::new("cli", "Runs an existing agent").needs(&[Need::Model, Need::Shell, Need::Files]).accepts_overrides();

    fn configure(&self) -> Result<Traits> {
        if self.command.trim().is_empty() {
            return Err("`command` must start the agent, as in `my-agent --task \"$HARNEST_PROMPT\"`".into());
        }
        command::validate(None, self.timeout_sec)?;
        // It can fail a run but never pass one, so it claims no verdict: moves would take it for the spec's check.
        let mut traits = Traits {
            models: vec![self.model.clone()],
            reads_feedback: self.prompt.contains("{feedback}"),
            finish: self.finish.clone().filter(|text| !text.is_empty()),
            ..Traits::default()
        };
        for (glob, value) in &self.models {
            let names = names(value).filter(|_| !glob.is_empty()).ok_or_else(|| {
                format!("`models` has {glob:?} = {value}: map a glob to a model's name, or to a list of names")
            })?;
            let listed = if value.is_array() { &mut traits.optional_models } else { &mut traits.models };
            for name in &names {
                if !listed.contains(name) {
                    listed.push(name.clone());
                }
            }
            traits.model_map.insert(glob.clone(), names);
        }
        Ok(traits)
    }

    fn run(&self, host: &Host, input: &Input) -> Result<Output> {
        let fed = input.text();
        let values = [("instruction", &*input.trial.instruction), ("input", &fed), ("feedback", &input.trial.feedback)];
        let prompt = text::fill(&self.prompt, &values).replace('\0', "");
        let mut script = self.hand_over(host, &prompt)?;
        script.extend(self.env.iter().map(|(name, value)| command::export(name, value)));
        if let Some(install) = &self.install {
            script += &(command::export("PREFIX", &host.install(install)) + "export PATH=$PREFIX/bin:$PATH\n");
        }
        let executed = host.exec_with_model(&(script + &self.command), &self.model, self.timeout_sec);
        let stall = executed.timed_out.then(|| ("stall".into(), json!({ "kind": "timeout", "detail": "the agent" })));
        let report = text::clip(&command::report(&executed), self.max_output);
        let may_be_too_long = !executed.succeeded() && prompt.len() > VARIABLE_BYTES;
        Ok(Output {
            verdict: (!executed.succeeded()).then_some(Verdict::Failed),
            quality: Some(if executed.succeeded() { 0.75 } else { 0.25 }),
            data: stall.into_iter().chain([("exit_code".into(), json!(executed.exit_code))]).collect(),
            ..Output::new(text::join([&*report, if may_be_too_long { TOO_LONG } else { "" }]))
        })
    }
}

impl Cli {
    /// The lines of shell that give the agent its prompt.
    fn hand_over(&self, host: &Host, prompt: &str) -> Result<String> {
        let inline = command::export("HARNEST_PROMPT", prompt);
        if inline.len() <= INLINE_BYTES && !self.command.contains("HARNEST_PROMPT_FILE") {
            return Ok(inline);
        }
        host.write(PROMPT_FILE, prompt.as_bytes())?;
        // With a longer variable in its environment, the shell could start no program at all.
        let export = if prompt.len() <= VARIABLE_BYTES { "export " } else { "" };
        Ok(format!("export HARNEST_PROMPT_FILE={PROMPT_FILE}\n{export}HARNEST_PROMPT=\"$(<{PROMPT_FILE})\"\n"))
    }
}

/// One name, or a list of one or more.
fn names(value: &Value) -> Option<Vec<String>> {
    let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let names = values.iter().map(|name| name.as_str().filter(|name| !name.is_empty()).map(String::from));
    names.collect::<Option<Vec<_>>>().filter(|names| !names.is_empty())
}
