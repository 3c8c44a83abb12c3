//! `select`: a merge that picks one branch. The output inherits the winner's verdict and quality.

use harnest_plugin::{About, Chat, Feeder, Host, Input, Need, Node, Output, Result, Traits, Verdict, settings, text};
use serde::{Deserialize, Serialize};

use crate::reply;

/// Characters of each answer that the judge reads.
const JUDGED_TEXT: usize = 2000;

settings! {
    pub struct Select {
        /// `phi` (quality per cost), `passed`, `vote` (the most common text) or `judge` (a model call).
        by: By = By::Phi;
        /// The judge: a name under `[models]` in the config.
        model: String = "default".into();
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum By {
    Phi,
    Passed,
    Vote,
    Judge,
}

impl Node for Select {
    const ABOUT: About = About::new("select", "Picks one branch").needs(&[Need::Model]).merge();

    fn configure(&self) -> Result<Traits> {
        let models = Vec::from_iter((self.by == By::Judge).then(|| self.model.clone()));
        Ok(Traits { models, ..Traits::default() })
    }

    fn run(&self, host: &Host, input: &Input) -> Result<Output> {
        let all_errored = input.feeders.iter().all(|feeder| feeder.errored);
        let (indices, field): (Vec<_>, Vec<_>) =
            input.feeders.iter().enumerate().filter(|(_, feeder)| all_errored || !feeder.errored).unzip();
        if field.is_empty() {
            return Err("there is no branch to pick: add edges that lead to this node".into());
        }
        let winner = match self.by {
            By::Passed => best(&field, |feeder| f64::from(feeder.verdict == Some(Verdict::Passed))),
            By::Vote => best(&field, |feeder| {
                field.iter().filter(|other| other.text.trim() == feeder.text.trim()).count() as f64
            }),
            By::Judge if field.len() > 1 && !all_errored => self.judge(host, &input.trial.instruction, &field)?,
            By::Phi | By::Judge => by_phi(&field),
        };
        let data = reply::data(reply::is_truncated(field[winner]));
        Ok(Output { picked: Some(indices[winner]), data, ..Output::new(&field[winner].text) })
    }
}

impl Select {
    fn judge(&self, host: &Host, instruction: &str, field: &[&Feeder]) -> Result<usize> {
        let mut prompt = format!("Task:\n{}\n\n", instruction.trim());
        for (index, feeder) in field.iter().enumerate() {
            prompt += &format!("Answer {}:\n{}\n\n", index + 1, text::clip(feeder.text.trim(), JUDGED_TEXT));
        }
        prompt += "Which answer does the task best? Reply with its number only.";
        let reply = host.chat(&Chat::new(&self.model, "", &prompt))?;
        let answer = harnest_replies::read(&reply.text, reply.truncated);
        let number = answer.text.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse::<usize>().ok());
        Ok(match number {
            Some(number) if (1..=field.len()).contains(&number) => number - 1,
            _ => {
                host.log("The judge named no answer, so the pick is by phi.");
                by_phi(field)
            }
        })
    }
}

/// A verdict outweighs a node's own estimate.
fn quality(feeder: &Feeder) -> f64 {
    match feeder.verdict {
        _ if feeder.errored => 0.0,
        Some(Verdict::Passed) => 1.0,
        Some(Verdict::Failed) => 0.0,
        None => feeder.quality.unwrap_or(0.5),
    }
}

fn by_phi(field: &[&Feeder]) -> usize {
    // Φ is undefined at no cost, which leaves quality as the only measure that all branches have.
    let defined = field.iter().all(|feeder| feeder.cost > 0.0);
    best(field, |feeder| if defined { quality(feeder) / feeder.cost } else { 0.0 })
}

/// Ties go to the higher quality, then to the first edge.
fn best(field: &[&Feeder], score: impl Fn(&Feeder) -> f64) -> usize {
    let key = |index: usize| (score(field[index]), quality(field[index]));
    (1..field.len()).fold(0, |best, index| if key(index) > key(best) { index } else { best })
}
