//! The model calls that a plugin makes.

use super::halt::Halt;
use super::middleware::Passage;
use super::scope::Scope;
use super::watch::Sent;
use futures::future::join_all;
use harnest_base::text::seed_of;
use harnest_gateway::middleware::Source;
use harnest_gateway::{Answer, ModelError, Reply, Request, Usage};

/// What a model is taken to write for middleware in an estimate, unless the request allows less.
const IMAGINED_TOKENS: u32 = 800;

impl Scope {
    /// Makes the calls at once. Each has a model, a request and a timeout in seconds.
    pub async fn chat(&self, calls: &[(String, Request, Option<f64>)]) -> Result<Vec<Result<Reply, String>>, Halt> {
        self.seconds_left()?;
        let first = self.record().calls_made;
        self.record().calls_made += calls.len() as u64;
        // Each is metered apart, so that the trace has them in their order and not in that of their replies.
        let parts = Vec::from_iter((first..).take(calls.len()).map(|count| self.part(&count, self.aside.clone())));
        let replies = calls.iter().zip(&parts).zip(first..).map(|(((model, request, _), part), count)| {
            let seed = match self.salt {
                Some(_) => seed_of(&(self.seed(), count)),
                None => seed_of(&(self.context.seed, self.attempt, &self.id, count)),
            };
            Box::pin(part.call(model, request, (seed, count)))
        });
        let replies = join_all(replies).await;
        let absorbed = Vec::from_iter(parts.iter().map(|part| self.absorb(part)));

        let mut longest: f64 = 0.0;
        let mut given = Vec::new();
        for ((reply, (_, seconds, _)), (model, _, timeout)) in replies.into_iter().zip(absorbed).zip(calls) {
            longest = longest.max(seconds);
            given.push(reply?.and_then(|reply| match timeout.filter(|&limit| seconds > limit) {
                Some(limit) => Err(format!("the model `{model}` took longer than {limit} s")),
                None => reply.objection().map_or(Ok(reply), Err),
            }));
        }
        self.record().step.seconds += longest;
        Ok(given)
    }

    /// One call, through the node's middleware. `count` is how many the plugin made before it.
    async fn call(
        &self,
        model: &str,
        request: &Request,
        (seed, count): (u64, u64),
    ) -> Result<Result<Reply, String>, Halt> {
        let unless_refused = |reply: Reply| if reply.refused { Err(reply.text) } else { Ok(reply) };
        if self.middleware.is_empty() || self.context.models.config(model).is_err() {
            let reply = self.send(model, request, seed).await?;
            reply.iter().for_each(|reply| self.observe(Sent::Plugin(request), model, reply, false));
            return Ok(reply.and_then(unless_refused));
        }
        let draft = self.draft(Source::of_plugin(request), model, false);
        let mut passage = Passage::begin(self, draft, (count as u32, 0)).await?;
        for round in 0_u32.. {
            let edited = (!passage.rewritten.is_unchanged()).then(|| passage.rewritten.plugin_request(request));
            let seed = if round == 0 { seed } else { seed_of(&(seed, round)) };
            let sent = edited.as_ref().unwrap_or(request);
            let reply = self.send(passage.draft.alias(), sent, seed).await?;
            let goes_on = match &reply {
                Ok(reply) => passage.goes_on(reply, true).await?,
                Err(_) => false,
            };
            self.record().step.seconds += std::mem::take(&mut passage.seconds);
            if !goes_on {
                reply.iter().for_each(|reply| self.observe(Sent::Plugin(sent), passage.draft.alias(), reply, false));
                return Ok(reply.and_then(unless_refused));
            }
            self.seconds_left()?;
        }
        unreachable!("a passage has a bound on its requests")
    }

    /// One request. The provider's refusal is a reply, which costs nothing; an error is a request that is not valid.
    async fn send(&self, model: &str, request: &Request, seed: u64) -> Result<Result<Reply, String>, Halt> {
        let answer = match self.context.is_estimate() {
            true => Ok(imagined(request)),
            false => self.or_recorded(self.context.models.ask(&self.history(), model, request, seed).await).await,
        };
        match answer {
            Ok(Answer { reply, .. }) if reply.refused => Ok(Ok(reply)),
            Ok(Answer { key, reply, .. }) => {
                self.record().step.seconds += reply.seconds;
                self.meter_call(model, key, &reply, None);
                Ok(Ok(reply))
            }
            Err(ModelError::Refused(cause)) => Ok(Err(cause)),
            Err(error) => Err(self.halt(error.into())),
        }
    }

    /// Middleware quotes an agent's conversation, whose text varies. So in a replay its call is found by its position.
    async fn or_recorded(&self, answer: Result<Answer, ModelError>) -> Result<Answer, ModelError> {
        let models = &self.context.models;
        let Some(aside) = self.aside.as_ref().filter(|_| models.is_sealed()) else { return answer };
        let recorded = self.context.memory().asides.get_mut(&(self.attempt, self.id.clone())).and_then(|asides| {
            let index = match &answer {
                Ok(answer) => asides.iter().position(|(_, key)| *key == answer.key),
                Err(_) => asides.iter().position(|(turn, _)| *turn == aside.turn),
            };
            Some(asides.remove(index?).1)
        });
        match (answer, recorded) {
            (Err(ModelError::Unavailable(_)), Some(key)) => models.reuse(models.recorded(&key)?).await,
            (answer, _) => answer,
        }
    }
}

fn imagined(request: &Request) -> Answer {
    let output = request.max_tokens.unwrap_or(u32::MAX).min(IMAGINED_TOKENS);
    let usage = Usage { input: request.estimated_tokens(), output: output.into(), ..Usage::default() };
    let reply = Reply { text: "text".repeat(output as usize), usage, ..Reply::default() };
    Answer { key: String::new(), reply, reused: false }
}
