//! `ask`: one model call.

use harnest_plugin::{About, Host, Input, Need, Node, Output, Reasoning, Result, Traits, json, settings};

use crate::prompt::{self, Prompt};
use crate::reply;

settings! {
    pub struct Ask {
        /// A name under `[models]` in the config.
        model: String = "default".into();
        /// The system message, if any. It takes the same placeholders as `prompt`.
        system: String = String::new();
        /// The user message, with `{instruction}`, `{input}` and `{feedback}` filled in.
        prompt: String = prompt::DEFAULT.into();
        /// The sampling temperature, in place of the model's own.
        temperature: Option<f64> = None, tune [Some(0.0), Some(0.7)];
        /// The most tokens in a reply, in place of the model's own limit.
        max_tokens: Option<u32> = None;
        /// Texts that end a reply.
        stop: Vec<String> = Vec::new();
        /// How much the model reasons first: `none`, `minimal`, `low`, `medium`, `high`, `xhigh` or `max`.
        reasoning: Option<Reasoning> = None;
    }
}

impl Ask {
    fn opening(&self) -> Prompt<'_> {
        let Self { model, system, prompt, temperature, max_tokens, stop, .. } = self;
        Prompt {
            model,
            system,
            prompt,
            temperature: *temperature,
            max_tokens: *max_tokens,
            stop,
            reasoning: self.reasoning,
        }
    }
}

impl Node for Ask {
    const ABOUT: About = About::new("ask", "Makes one model call").needs(&[Need::Model]).accepts_overrides();

    fn configure(&self) -> Result<Traits> {
        self.opening().traits()
    }

    fn run(&self, host: &Host, input: &Input) -> Result<Output> {
        let usual = self.opening().chat(input);
        let perturbed = prompt::perturbed(&usual, input);
        let reply = host.chat(perturbed.as_ref().unwrap_or(&usual))?;
        let mut data = reply::data(reply.truncated);
        data.extend(perturbed.map(|chat| ("first_call".into(), json!(prompt::taken(&usual, &chat, &reply)))));
        data.extend(reply.stop.as_ref().map(|stop| ("stop".into(), json!(stop))));
        let answer = harnest_replies::read(&reply.text, reply.truncated);
        let whole = answer.text.trim();
        let (body, last_line) = whole.rsplit_once('\n').unwrap_or(("", whole));
        let (text, quality) = match confidence(last_line) {
            Some(confidence) => (body.trim_end(), confidence),
            None => (whole, if reply.truncated { 0.25 } else { 0.5 }),
        };
        Ok(Output { quality: Some(if text.is_empty() { 0.0 } else { quality }), data, ..Output::new(text) })
    }
}

/// Reads `Confidence: 0.8` or `Confidence: 80%`, in any letter case and with any emphasis.
fn confidence(line: &str) -> Option<f64> {
    let plain = line.to_ascii_lowercase().replace(['*', '_'], "");
    let number = plain.trim().strip_prefix("confidence:")?.trim_end_matches('.');
    let (number, scale) = number.strip_suffix('%').map_or((number, 1.0), |percent| (percent, 100.0));
    let value = number.trim().parse::<f64>().ok()? / scale;
    (0.0..=1.0).contains(&value).then_some(value)
}
