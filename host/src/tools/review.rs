//! The project's validation, then a panel's vote on a git diff.

use super::panel::{Reviewers, config_file, read_config, with_reviewers};
use crate::events::Listener;
use crate::project::Options;
use crate::report::Printout;
use crate::review::{Change, Checkout, Prompt, Push, Repository, Review, SharedConfig, install_hook, validate};
use crate::study::{CONFIG_FILE, Config};
use harnest_base::error::{Error, Result};
use std::path::Path;

const BLOCKED: &str = "the review blocks this change";

/// `harnest review`: has the config's panel, without `builder`, vote on a change in the repository that we run in.
///
/// `revisions` is `BASE` for all that changed since then, or `BASE..HEAD`. With none, it is what is not committed.
pub async fn review(revisions: Option<&str>, builder: Option<&str>, options: &Options) -> Result<Printout> {
    let repository = Repository::here()?;
    let reviewers = reviewers(&repository, builder, options, false)?;
    let review = judge(&repository, &Change::named(&repository, revisions)?, &reviewers, &options.listener).await?;
    let blocked = (!review.passed).then(|| Error::Failed(BLOCKED.into()));
    Ok(Printout::new(describe(&review), &review).failing(blocked))
}

/// `harnest review --pre-push`: as [`review()`], for each change in the `lines` that git gives a pre-push hook.
///
/// It has to guess where the push goes, so prefer [`review_push_to`].
pub async fn review_push(lines: &str, builder: Option<&str>, options: &Options) -> Result<Printout> {
    review_push_to(None, lines, builder, options).await
}

/// As [`review_push`], for a push to `remote`: the address that git gives the hook as its second argument.
pub async fn review_push_to(
    remote: Option<&str>,
    lines: &str,
    builder: Option<&str>,
    options: &Options,
) -> Result<Printout> {
    let repository = Repository::here()?;
    let Push { changes, notes } = Push::new(&repository, lines, remote.filter(|url| !url.is_empty()))?;
    notes.iter().for_each(|note| options.listener.note(note));
    if changes.is_empty() {
        return Ok(Printout::new(String::new(), ()));
    }
    let reviewers = reviewers(&repository, builder, options, true)?;
    let mut texts = Vec::new();
    let all = async {
        for change in changes {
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
    let repository = Repository::here()?;
    let Reviewers { config, .. } = reviewers(&repository, builder, options, false)?;
    let shared = match SharedConfig::find(&repository, None, CONFIG_FILE.as_ref())? {
        Some(shared) if config_file(options, &repository.root).is_none() => shared,
        _ => SharedConfig::save(&repository, &config.file)?,
    };
    let mut flags = vec![format!("--config={}", shared.name.display())];
    flags.extend(builder.map(|builder| format!("--builder={builder}")));
    let installed = install_hook(&repository, harnest, &flags)?;
    installed.warnings.iter().for_each(|warning| options.listener.note(warning));
    let lines = Vec::from_iter(installed.files.iter().map(|file| format!("Installed {}", file.display())));
    Ok(Printout::new(lines.join("\n"), ()))
}

/// From this worktree's config, or else another's. A file that the user names must exist, but a hook names its file
/// for all worktrees.
fn reviewers(repository: &Repository, builder: Option<&str>, options: &Options, is_hook: bool) -> Result<Reviewers> {
    let shared = match config_file(options, &repository.root) {
        Some(file) if file.exists() || !is_hook => None,
        name => SharedConfig::find(repository, name.as_deref(), CONFIG_FILE.as_ref())?,
    };
    let config = match shared {
        Some(SharedConfig { file, text, .. }) => {
            let copy = if file.exists() { "" } else { "the hook's copy of " };
            options.listener.note(&format!("This worktree has no config, so {copy}{} is used.", file.display()));
            with_reviewers(Config::parse(&file, &text)?)?
        }
        None => read_config(options, &repository.root)?,
    };
    if let Err(cause) = SharedConfig::refresh(repository, &config.file) {
        options.listener.note(&format!("The hook's copy of the config is out of date: {cause}"));
    }
    Reviewers::new(config, builder, Vec::new(), &repository.root, &options.listener)
}

async fn judge(repository: &Repository, change: &Change, reviewers: &Reviewers, listener: &Listener) -> Result<Review> {
    let config = &reviewers.config;
    let Some(Prompt { text, omitted }) = Prompt::new(repository, change, config.review.budget)? else {
        let hint = match change.untracked(repository)?.is_empty() {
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
    let mut parts = Vec::new();
    // It may be long, and would push the findings off the screen.
    if !review.omitted.is_empty() {
        parts.push(format!("The reviewers did not see {}.", review.omitted.join("; ")));
    }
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
    parts.push(format!("{}: {}.", if review.passed { "Passed" } else { "Blocked" }, review.reason));
    parts.join("\n\n")
}
