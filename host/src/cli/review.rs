//! `harnest review`: the project's validation, then a panel's vote on a git diff.

use super::panel::{PanelOptions, poll};
use super::progress::note;
use super::{print, print_json};
use crate::error::{Error, Result};
use crate::review::{Change, Checkout, Panel, Prompt, Repository, Review, install_hook, validate};
use crate::study::Config;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// BASE for all that changed since then, or BASE..HEAD for commits only [default: what is not committed]
    revisions: Option<String>,
    /// Have git review each push, and refuse one that the panel blocks
    #[arg(long, conflicts_with_all = ["revisions", "pre_push", "json"])]
    install_hook: bool,
    /// Review what git names on stdin, as its pre-push hook does
    #[arg(long, conflicts_with_all = ["revisions", "json"])]
    pre_push: bool,
    #[command(flatten)]
    options: PanelOptions,
}

pub async fn run(args: Args) -> Result<()> {
    let (repository, options) = (Repository::here()?, &args.options);
    let config = options.read_config(&repository.root)?;
    let panel = options.panel(&config, Vec::new(), &repository.root)?;
    if args.install_hook {
        // A hook runs in the root of whichever working tree is pushed from.
        let file = config.file.canonicalize().map_err(|cause| Error::io(&config.file, cause))?;
        let mut flags = vec![format!("--config={}", file.strip_prefix(&repository.root).unwrap_or(&file).display())];
        flags.extend(options.builder.iter().map(|builder| format!("--builder={builder}")));
        return print(&format!("Installed {}", install_hook(&repository, &flags)?.display()));
    }

    let changes = if args.pre_push {
        let lines = std::io::read_to_string(std::io::stdin());
        repository.pushed(&lines.map_err(|cause| Error::Input(format!("cannot read stdin: {cause}")))?)?
    } else {
        vec![repository.change(args.revisions.as_deref())?]
    };
    for change in &changes {
        let review = review(&repository, change, &config, &panel).await?;
        if options.json { print_json(&review) } else { print(&describe(&review)) }?;
        if !review.passed {
            let escape = if args.pre_push { "; to push all the same, use git push --no-verify" } else { "" };
            return Err(Error::Failed(format!("the review blocks this change{escape}")));
        }
    }
    Ok(())
}

async fn review(repository: &Repository, change: &Change, config: &Config, panel: &Panel) -> Result<Review> {
    let Some(Prompt { text, omitted }) = Prompt::new(repository, change, config.review.budget)? else {
        let hint = match repository.untracked(change)?.is_empty() {
            true => "",
            false => "; a new file counts once `git add` has named it",
        };
        return Ok(Review::unasked(true, format!("there is no change to review{hint}")));
    };
    if let Some(command) = &config.review.validate {
        let place = change.head.as_ref().map(|commit| format!(" a checkout of {commit:.12}")).unwrap_or_default();
        note(&format!("Validating{place}: {command}"));
        let passes = match change.head.as_ref().map(|commit| Checkout::new(&repository.root, commit)).transpose()? {
            Some(checkout) => validate(command, &checkout.dir, &checkout.variables).await?,
            None => validate(command, &repository.root, &[]).await?,
        };
        if !passes {
            return Ok(Review::unasked(false, format!("the validation `{command}` failed, so no reviewer was asked")));
        }
    }
    Ok(Review::new(poll(panel, config, &text).await?, omitted))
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
