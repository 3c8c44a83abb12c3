//! Makes a task of each commit that changes code and tests, if its tests fail without its change and pass with it.

use super::maker::Maker;
use super::repository::{Newest, RepositoryOptions, advice_on_copy};
use super::summary::summarize;
use crate::authoring::history::{Commit, Repository};
use crate::authoring::image::{Image, Recipe};
use crate::authoring::journal::Journal;
use crate::authoring::message;
use crate::authoring::paths::{Role, Runners};
use crate::authoring::reason::Reason;
use crate::authoring::rewrite::Rewriter;
use crate::authoring::scripts::Tests;
use crate::events::{Event, Listener};
use crate::project::Options;
use crate::project::inputs::live_models;
use crate::report::Printout;
use futures::StreamExt;
use harnest_base::clock::Stopwatch;
use harnest_base::error::{Error, Result};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use tokio::sync::Semaphore;

const DEFAULT_MAX: usize = 200;
/// The image holds a tree for each, whatever `--max` is, so that a later run with a higher one uses the same image.
const MAX_CANDIDATES: usize = 2_000;
/// While one commit's tests hang, the other jobs go on with this many later commits each.
const AHEAD_PER_JOB: usize = 8;
/// So many commits in a row whose tests fail even with their change end a run.
const MOST_FAILURES: usize = 25;
/// A task's tests may take this many times as long as the newest commit's did, since trials share the machine.
const TIME_FACTOR: u64 = 20;
const LEAST_SECONDS: u64 = 120;

/// `harnest tasks from-git`: writes tasks to `out` from the commits of `repository`, a folder or a URL, the newest
/// first. Run again, it goes on.
///
/// Of `options`, it reads `jobs`, and `model` with `base_url` and `config` for a model that rewrites the instructions.
pub async fn tasks_from_git(
    repository: impl AsRef<Path>,
    out: impl AsRef<Path>,
    how: &RepositoryOptions,
    options: &Options,
) -> Result<Printout> {
    let (out, listener, max) = (out.as_ref(), &options.listener, how.max_or(DEFAULT_MAX)?);
    let test = how.test.as_deref().filter(|test| !test.trim().is_empty());
    let recipe = how.recipe(test.ok_or(Error::Input("--test is empty; give the command that runs the tests".into()))?);
    let (jobs, rewriter) = (options.jobs_or_cores()?, rewriter(options).await?);
    let repository = Repository::open(repository.as_ref())?;
    repository.check_out(out)?;
    let (commits, people) = repository.commits(&Runners::of(&recipe.test))?;
    let mut journal = Journal::open(out, &recipe, rewriter.as_ref().map(|it| it.name.as_str()))?;
    if journal.tasks().next().is_some() && commits.iter().all(|commit| journal.get(&commit.id).is_none()) {
        let fix = "name another --out. A study takes the tasks of all folders below one";
        return Err(Error::in_file(out, format!("holds the tasks of another repository or history; {fix}")));
    }

    let objection = |commit: &Commit| {
        let is_silent = || rewriter.is_none() && message::instruction(&commit.message, &people, "").is_empty();
        repository.objection(commit).or_else(|| is_silent().then_some(Reason::NoMessage))
    };
    let candidates = Vec::from_iter(commits.iter().filter(|it| objection(it).is_none()).take(MAX_CANDIDATES));
    let made =
        |journal: &Journal| candidates.iter().filter(|it| matches!(journal.outcome(&it.id), Some(Ok(_)))).count();
    let untried = Vec::from_iter((0..candidates.len()).filter(|at| journal.get(&candidates[*at].id).is_none()));

    if !untried.is_empty() && made(&journal) < max {
        let starts = [&commits[0].id].into_iter().chain(candidates.iter().map(|commit| &commit.parents[0]));
        let trees: Option<Vec<String>> = repository.trees(starts.map(String::as_str))?.into_iter().collect();
        let trees =
            trees.ok_or(Error::Input("the repository lacks some commits' files; `git fsck` says which".into()))?;
        let (newest, trees) = (&trees[0], Vec::from_iter(trees[1..].iter().map(String::as_str)));
        let image = Image::write(out, &recipe, &repository, newest, &trees)?;
        let newest = Newest::open(out, &recipe, &image, newest, listener).await?;
        let (tests, copies) = survey(&newest, &recipe, &repository, listener).await?;
        if let Some((file, copy)) = copies.iter().find(|(file, _)| changes_code(&candidates, file)) {
            listener.note(&advice_on_copy(file, copy));
        }

        let (sandboxes, rewriter) = (&newest.sandboxes, rewriter.as_ref());
        let maker = Maker {
            out,
            repository: &repository,
            people: &people,
            recipe: &recipe,
            image,
            tests,
            copies,
            sandboxes,
            rewriter,
        };
        let _batch = listener.batch("trying commits", untried.len());
        let places = Semaphore::new(jobs);
        let try_commit = async |at: usize| {
            let _place = places.acquire().await;
            maker.try_commit(candidates[at], trees[at]).await
        };
        let each = Vec::from_iter(untried.iter().map(|at| try_commit(*at)));
        // In order, so that `--max` keeps the same commits whatever `--jobs` is.
        let mut records = futures::stream::iter(each).buffered(jobs * AHEAD_PER_JOB);
        let mut failures = 0;
        while let Some(record) = records.next().await {
            let record = record?;
            failures = if matches!(record.outcome, Err(Reason::FailAfter)) { failures + 1 } else { 0 };
            journal.add(record)?;
            let made = made(&journal);
            listener.send(Event::BatchRelabelled(format!("trying commits, with {made} of at most {max} tasks made")));
            listener.send(Event::BatchAdvanced);
            if failures == MOST_FAILURES {
                listener.note(&format!(
                    "The tests of {MOST_FAILURES} commits in a row fail, so the history from here back seems to need \
                     another image. Stopping; the same command goes on with older commits."
                ));
            }
            if made >= max || failures == MOST_FAILURES {
                break;
            }
        }
    }
    journal.finish_drafts()?;
    Image::remove_unused(out)?;
    summarize(out, &commits, &journal, objection, rewriter.is_some())
}

fn changes_code(commits: &[&Commit], file: &PathBuf) -> bool {
    commits.iter().any(|commit| commit.files_that_are(&[Role::Code]).contains(&file))
}

/// `--model` is the name of one of the config's models, or else takes the default model's place.
async fn rewriter(options: &Options) -> Result<Option<Rewriter>> {
    let Some(asked) = &options.model else { return Ok(None) };
    let mut config = options.find_config()?;
    let alias = if config.models.contains_key(asked) && options.base_url.is_none() {
        asked.clone()
    } else {
        config.set_default_model(Some(asked.clone()), options.base_url.clone())?;
        "default".into()
    };
    config.check()?;
    let model = config.models[&alias].clone();
    let name = model.name.clone();
    let models = live_models([(alias.clone(), model)].into(), &config, &options.listener)?;
    models.check_reachable(&alias).await?;
    Ok(Some(Rewriter { models, alias, name }))
}

/// Runs the newest commit's tests, to see that they can run and how long they take, and looks for copies of its files.
async fn survey(
    newest: &Newest,
    recipe: &Recipe,
    repository: &Repository,
    listener: &Listener,
) -> Result<(Tests, BTreeMap<PathBuf, String>)> {
    let checkout = newest.start().await?;
    let copies = checkout.copies().await?;
    let started = Stopwatch::start();
    let results = checkout.run_hidden_tests().await?.unwrap_or_default();
    let seconds = started.elapsed().as_secs_f64();

    let submodules = if repository.has_submodules() { " Submodules are empty folders there." } else { "" };
    let offline = if recipe.network { "" } else { " The tests have no network, unless you pass --network." };
    let advice = format!(
        "--image and --setup must bring all that the tests need, as in --setup 'pip install -e .[test]'. Whatever --setup builds inside the repository is \
         removed, so a build belongs in --test.{offline}{submodules}"
    );
    // Where no test has a name, an old failure cannot be told from a broken set-up. The commits themselves will show.
    let is_unfound = results.was_not_found || results.output.contains("No module named");
    if results.passed.is_empty() && (is_unfound || !results.failed_tests().is_empty()) {
        let output = &results.output;
        return Err(Error::Input(format!("no test passes at the newest commit. --test prints:\n{output}\n{advice}")));
    }
    let named = results.passed.len() - usize::from(results.succeeded());
    listener.note(&match (named, results.succeeded()) {
        (0, true) => format!(
            "At the newest commit the tests pass in {seconds:.1} s. They print no names that harnest knows, so tasks \
             are graded on the command's exit code."
        ),
        (0, false) => format!("At the newest commit --test fails, and prints:\n{}\n{advice}", results.output),
        _ => format!(
            "At the newest commit {named} tests pass and {} fail, in {seconds:.1} s.",
            results.failed_tests().len()
        ),
    });
    let seconds = (seconds.ceil() as u64 * TIME_FACTOR).next_multiple_of(60).max(LEAST_SECONDS);
    Ok((Tests { command: recipe.test.clone(), seconds }, copies))
}
