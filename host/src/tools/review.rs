//! The project's validation, then a panel's vote on a git diff.

use super::panel::{Reviewers, read_config};
use crate::events::Listener;
use crate::project::Options;
use crate::report::Printout;
use crate::review::{Change, Checkout, Prompt, Repository, Review, install_hook, validate};
use harnest_base::error::{Error, Result};
use std::path::Path;

const BLOCKED: &str = "the review blocks this change";

/// `harnest review`: has the config's panel, without `builder`, vote on a change in the repository that we run in.
///
/// `revisions` is `BASE` for all that changed since then, or `BASE..HEAD`. With none, it is what is not committed.
pub async fn review(revisions: Option<&str>, builder: Option<&str>, options: &Options) -> Result<Printout> {
    let (repository, reviewers) = open(builder, options)?;
    let review = judge(&repository, &repository.change(revisions)?, &reviewers, &options.listener).await?;
    let blocked = (!review.passed).then(|| Error::Failed(BLOCKED.into()));
    Ok(Printout::new(describe(&review), &review).failing(blocked))
}

/// `harnest review --pre-push`: as [`review()`], for each change in the `lines` that git gives a pre-push hook.
pub async fn review_push(lines: &str, builder: Option<&str>, options: &Options) -> Result<Printout> {
    let (repository, reviewers) = open(builder, options)?;
    let mut texts = Vec::new();
    let all = async {
        for change in repository.pushed(lines)? {
            let review = judge(&repository, &change, &reviewers, &options.listener).await?;
            texts.push(describe(&review));
            if !review.passed {
                return Err(Error::Failed(format!("{BLOCKED}; to push all the same, use git push --no-verify")));
            }
        }
        Ok(())
    };
    let failure = all.await.err();
    Ok(Printout::new(texts.join("\n"), ()).failing(failure))
}

/// `harnest review --install-hook`: has git run `harnest`, the command's own file, to review each push.
pub fn install_review_hook(harnest: &Path, builder: Option<&str>, options: &Options) -> Result<Printout> {
    let (repository, Reviewers { config, .. }) = open(builder, options)?;
    // A hook runs in the root of whichever working tree is pushed from.
    let file = config.file.canonicalize().map_err(|cause| Error::io(&config.file, cause))?;
    let mut flags = vec![format!("--config={}", file.strip_prefix(&repository.root).unwrap_or(&file).display())];
    flags.extend(builder.map(|builder| format!("--builder={builder}")));
    Ok(Printout::new(format!("Installed {}", install_hook(&repository, harnest, &flags)?.display()), ()))
}

fn open(builder: Option<&str>, options: &Options) -> Result<(Repository, Reviewers)> {
    let repository = Repository::here()?;
    let config = read_config(options, &repository.root)?;
    let reviewers = Reviewers::new(config, builder, Vec::new(), &repository.root, &options.listener)?;
    Ok((repository, reviewers))
}

async fn judge(repository: &Repository, change: &Change, reviewers: &Reviewers, listener: &Listener) -> Result<Review> {
    let config = &reviewers.config;
    let Some(Prompt { text, omitted }) = Prompt::new(repository, change, config.review.budget)? else {
        let hint = match repository.untracked(change)?.is_empty() {
            true => "",
            false => "; a new file counts once `git add` has named it",
        };
        return Ok(Review::unasked(true, format!("there is no change to review{hint}")));
    };
    if let Some(command) = &config.review.validate {
        let place = change.head.as_ref().map(|commit| format!(" a checkout of {commit:.12}")).unwrap_or_default();
        listener.note(&format!("Validating{place}: {command}"));
        let passes = match change.head.as_ref().map(|commit| Checkout::new(&repository.root, commit)).transpose()? {
            Some(checkout) => validate(command, &checkout.dir, &checkout.variables).await?,
            None => validate(command, &repository.root, &[]).await?,
        };
        if !passes {
            return Ok(Review::unasked(false, format!("the validation `{command}` failed, so no reviewer was asked")));
        }
    }
    Ok(Review::new(reviewers.poll(&text).await, omitted))
}

fn describe(review: &Review) -> String {
    const OMITTED_SHOWN: usize = 10;
    let mut parts = Vec::new();
    for finding in &review.findings {
        let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
        let (count, who) = (finding.count, finding.reviewers.join(", "));
        let head = format!("{}{line}: {} {} ×{count} ({who})", finding.file, finding.severity, finding.code);
        parts.push(format!("{head}\n  {}", finding.messages.join("\n  ")));
    }
    if let Some(poll) = &review.poll {
        let votes = poll.votes.iter().map(|vote| {
            format!("{} {}. {}", vote.reviewer, vote.answer.verdict, vote.answer.summary).trim_end().to_owned()
        });
        parts.push(votes.chain(poll.caveats()).collect::<Vec<_>>().join("\n"));
    }
    if !review.omitted.is_empty() {
        let (shown, rest) = review.omitted.split_at(review.omitted.len().min(OMITTED_SHOWN));
        let more = if rest.is_empty() { String::new() } else { format!("; and {} more", rest.len()) };
        parts.push(format!("The reviewers did not see {}{more}.", shown.join("; ")));
    }
    parts.push(format!("{}: {}.", if review.passed { "Passed" } else { "Blocked" }, review.reason));
    parts.join("\n\n")
}
