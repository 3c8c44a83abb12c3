//! One call on its way: its tokens so far, how the next is drawn, and when it is over.

use crate::chat::{ModelError, Reply, Request};
use crate::simd::{exp, larger};
use crate::template::Template;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const DEFAULT_TEMPERATURE: f64 = 0.2;
const DEFAULT_MAX_TOKENS: u32 = 512;

pub struct Generation {
    /// The prompt, then the reply.
    pub tokens: Vec<u32>,
    /// The most that `tokens` may come to.
    pub limit: usize,
    pub seconds: f64,
    prompt: usize,
    temperature: f32,
    stop: Vec<String>,
    rng: ChaCha8Rng,
}

impl Generation {
    pub fn new(request: Request, seed: u64, template: &Template, context: usize) -> Result<Self, ModelError> {
        let temperature = request.temperature.unwrap_or(DEFAULT_TEMPERATURE) as f32;
        let max_tokens = request.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS) as usize;
        if !(0.0..f32::INFINITY).contains(&temperature) || max_tokens == 0 {
            return Err(ModelError::Refused("temperature must be at least 0, and max_tokens at least 1".into()));
        }
        let overflow =
            |size| ModelError::Refused(format!("a prompt of {size} overflows the context of {context} tokens"));
        // Checked first, as every other call waits while this one is tokenized.
        let bytes: usize = request.messages.iter().map(|message| message.content.len() + 1).sum();
        if bytes / template.longest_token > context {
            return Err(overflow(format!("{bytes} bytes")));
        }
        let tokens = template.prompt(&request.messages).map_err(ModelError::Refused)?;
        let prompt = tokens.len();
        if prompt >= context {
            return Err(overflow(format!("{prompt} tokens")));
        }
        let stop = request.stop.into_iter().filter(|stop| !stop.is_empty()).collect();
        let (limit, rng) = (context.min(prompt + max_tokens), ChaCha8Rng::seed_from_u64(seed));
        Ok(Self { tokens, limit, seconds: 0.0, prompt, temperature, stop, rng })
    }

    /// Draws the next token, and gives the reply if that was the last.
    pub fn advance(&mut self, logits: &[f32], template: &Template) -> Result<Option<Reply>, ModelError> {
        let token = sample(logits, self.temperature, self.rng.random());
        self.tokens.push(token);
        let (ended, full) = (template.ends_turn(token), self.tokens.len() >= self.limit);
        if !ended && !full && self.stop.is_empty() {
            return Ok(None);
        }
        let output = &self.tokens[self.prompt..];
        let mut text = template.decode(output).map_err(ModelError::Fatal)?;
        let stop = self.stop.iter().filter_map(|stop| text.find(stop)).min();
        text.truncate(stop.unwrap_or(text.len()));
        let complete = ended || stop.is_some();
        let (input_tokens, output_tokens) = (self.prompt as u64, output.len() as u64);
        let reply = Reply { text, truncated: !complete, input_tokens, output_tokens, seconds: self.seconds };
        Ok((complete || full).then_some(reply))
    }
}

/// The token at `draw`, from 0 to 1, along the distribution.
fn sample(logits: &[f32], temperature: f32, draw: f64) -> u32 {
    let peak = logits.iter().copied().fold(f32::MIN, larger);
    let likeliest = || logits.iter().position(|&logit| logit == peak).unwrap_or(0) as u32;
    // Tokens this far behind are drawn less than once in 10^13; skipping them saves most of the work.
    let contenders = (0..).zip(logits).filter(|(_, logit)| peak - **logit < 30.0 * temperature);
    let odds: Vec<(u32, f64)> =
        contenders.map(|(token, logit)| (token, exp((logit - peak) / temperature).into())).collect();
    let mut left = draw * odds.iter().map(|(_, odds)| odds).sum::<f64>();
    for (token, odds) in odds {
        left -= odds;
        if left < 0.0 {
            return token;
        }
    }
    likeliest()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_drawn_in_proportion_to_their_tempered_odds() {
        let logits = [0.0, -99.0, 3.0_f32.ln()];
        let draws_of_first =
            |temperature| (0..100).filter(|&n| sample(&logits, temperature, (f64::from(n) + 0.5) / 100.0) == 0).count();
        assert_eq!([1.0, 0.5, 0.0].map(draws_of_first), [25, 10, 0]);
        assert_eq!(sample(&logits, 0.0, 0.0), 2);
    }
}
