//! What a server's calls have cost.

use harnest_base::text::four_figures;
use harnest_gateway::Spent;
use serde::Serialize;

/// What a [`Server`](crate::tools::Server) has done since it started. It prints as a sentence.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Served {
    /// The calls that agents made.
    pub calls: u64,
    /// Of those, how many went to a model that has no price.
    pub unpriced_calls: u64,
    /// What they cost, with all that middleware added.
    pub spent: Spent,
    /// An estimate of what the same calls would have cost without middleware.
    pub estimated_unedited: Spent,
}

impl std::ops::AddAssign for Served {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.unpriced_calls += other.unpriced_calls;
        self.spent += other.spent;
        self.estimated_unedited += other.estimated_unedited;
    }
}

impl std::fmt::Display for Served {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { calls, unpriced_calls, spent, estimated_unedited: unedited } = *self;
        let verb = |saves| if saves { "saved" } else { "added" };
        write!(f, "{calls} calls: spent {} tokens", spent.tokens)?;
        if calls == 0 {
            return f.write_str(".");
        } else if unpriced_calls < calls {
            write!(f, " and ${}", four_figures(spent.usd))?;
        }
        if (1..calls).contains(&unpriced_calls) {
            write!(f, ", with no price for {unpriced_calls} of the calls")?;
        }
        let tokens = unedited.tokens.abs_diff(spent.tokens);
        write!(f, ". By an estimate, the edits {} {tokens} tokens", verb(unedited.tokens >= spent.tokens))?;
        match unpriced_calls < calls {
            true => write!(
                f,
                " and {} ${}.",
                verb(unedited.usd >= spent.usd),
                four_figures((unedited.usd - spent.usd).abs())
            ),
            false => write!(
                f,
                ". Cached tokens count in full there, so give the models prices to see what they do to the bill."
            ),
        }
    }
}
