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

/// A call's reply or why it has none, and the seconds that it took.
type Replied = (Result<Reply, String>, f64);

impl Scope {
    /// Makes the calls at once. Each has a model, a request and a timeout in seconds.
    pub async fn chat(&self, calls: &[(String, Request, Option<f64>)]) -> Result<Vec<Result<Reply, String>>, Halt> {
        self.seconds_left()?;
        let first = self.record().calls_made;
        self.record().calls_made += calls.len() as u64;
        let numbered =
            Vec::from_iter(calls.iter().zip(first..).map(|((model, request, _), count)| (&**model, request, count)));
        let replies = match self.middleware.is_empty() {
            true => self.as_they_are(&numbered).await?,
            false => Box::pin(self.through_middleware(&numbered)).await?,
        };
        self.record().step.seconds += replies.iter().map(|(_, seconds)| *seconds).fold(0.0, f64::max);
        let given = |((reply, seconds), (model, _, timeout)): (Replied, &(String, Request, Option<f64>))| {
            let reply = reply.and_then(|reply| if reply.refused { Err(reply.text) } else { Ok(reply) })?;
            match timeout.filter(|&limit| seconds > limit) {
                Some(limit) => Err(format!("the model `{model}` took longer than {limit} s")),
                None => reply.objection().map_or(Ok(reply), Err),
            }
        };
        Ok(replies.into_iter().zip(calls).map(given).collect())
    }

    /// Each call has the number of those before it. They are metered in that order, and not in that of their replies.
    async fn as_they_are(&self, calls: &[(&str, &Request, u64)]) -> Result<Vec<Replied>, Halt> {
        let asked =
            Vec::from_iter(calls.iter().map(|&(model, request, count)| self.ask(model, request, self.seed_for(count))));
        let take = |(answer, &(model, request, _)): (_, &(&str, &Request, u64))| {
            let replied = self.meter(model, answer)?;
            replied.0.iter().for_each(|reply| self.observe(Sent::Plugin(request), model, reply, false));
            Ok(replied)
        };
        join_all(asked).await.into_iter().zip(calls).map(take).collect()
    }

    /// As [`Self::as_they_are`]. A call may take several requests here, so each is metered apart at first.
    async fn through_middleware(&self, calls: &[(&str, &Request, u64)]) -> Result<Vec<Replied>, Halt> {
        let parts = Vec::from_iter(calls.iter().map(|(.., count)| self.part(count, None)));
        let passing = calls.iter().zip(&parts).map(|(&call, part)| part.pass(call, self.seed_for(call.2)));
        let replies = join_all(Vec::from_iter(passing)).await;
        let seconds = Vec::from_iter(parts.iter().map(|part| self.absorb(part).1));
        replies.into_iter().zip(seconds).map(|(reply, seconds)| Ok((reply?, seconds))).collect()
    }

    async fn pass(
        &self,
        (model, request, count): (&str, &Request, u64),
        mut seed: u64,
    ) -> Result<Result<Reply, String>, Halt> {
        if let Err(unknown) = self.context.models.config(model) {
            return Ok(Err(unknown));
        }
        let draft = self.draft(Source::of_plugin(request), model, false);
        let mut passage = Passage::begin(self, draft, (count as u32, 0)).await?;
        loop {
            let edited = (!passage.rewritten.is_unchanged()).then(|| passage.rewritten.plugin_request(request));
            let (sent, model) = (edited.as_ref().unwrap_or(request), passage.draft.alias().to_owned());
            let (reply, seconds) = self.meter(&model, self.ask(&model, sent, seed).await)?;
            let goes_on = match &reply {
                Ok(reply) => passage.goes_on(reply, true).await?,
                Err(_) => false,
            };
            self.record().step.seconds += seconds + std::mem::take(&mut passage.seconds);
            if !goes_on {
                reply.iter().for_each(|reply| self.observe(Sent::Plugin(sent), &model, reply, false));
                return Ok(reply);
            }
            self.seconds_left()?;
            seed = seed_of(&seed);
        }
    }

    fn seed_for(&self, count: u64) -> u64 {
        match self.salt {
            Some(_) => seed_of(&(self.seed(), count)),
            None => seed_of(&(self.context.seed, self.attempt, &self.id, count)),
        }
    }

    async fn ask(&self, model: &str, request: &Request, seed: u64) -> Result<Answer, ModelError> {
        match self.context.is_estimate() {
            true => Ok(imagined(request)),
            false => self.or_recorded(self.context.models.ask(&self.history(), model, request, seed).await).await,
        }
    }

    /// The provider's refusal is a reply, which costs nothing. A request that is not valid has none.
    fn meter(&self, model: &str, answer: Result<Answer, ModelError>) -> Result<Replied, Halt> {
        match answer {
            Ok(Answer { reply, .. }) if reply.refused => Ok((Ok(reply), 0.0)),
            Ok(Answer { key, reply, .. }) => {
                self.meter_call(model, key, &reply, None);
                let seconds = reply.seconds;
                Ok((Ok(reply), seconds))
            }
            Err(ModelError::Refused(cause)) => Ok((Err(cause), 0.0)),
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
