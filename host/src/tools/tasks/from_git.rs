//! Makes a task of each commit that changes code and tests, if its tests fail without its change and pass with it.

use super::repository::{Newest, RepositoryOptions, advice_on_copy};
use super::summary::summarize;
use crate::authoring::families::subjects;
use crate::authoring::folder::{self, RepositoryTask};
use crate::authoring::grading::brought_by;
use crate::authoring::history::{Change, Commit, Repository};
use crate::authoring::image::{Image, Recipe};
use crate::authoring::journal::{Journal, Made, Record, visible_check};
use crate::authoring::message::{self, People};
use crate::authoring::paths::{Role, test_pathspecs};
use crate::authoring::probe::{self, Tried};
use crate::authoring::reason::Reason;
use crate::authoring::results::Names;
use crate::authoring::rewrite::Rewriter;
use crate::authoring::scripts::Tests;
use crate::events::{Event, Listener};
use crate::project::Options;
use crate::project::inputs::live_models;
use crate::report::Printout;
use futures::StreamExt;
use harnest_base::clock::Stopwatch;
use harnest_base::error::{Error, Result};
use harnest_sandbox::Sandboxes;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const DEFAULT_MAX: usize = 200;
/// The image holds a tree for each, whatever `--max` is, so that a later run with a higher one uses the same image.
const MAX_CANDIDATES: usize = 2_000;
/// So many commits in a row whose tests fail even with their change end a run.
const MOST_FAILURES: usize = 25;
/// A task's tests may take this many times as long as the newest commit's did, since trials share the machine.
const TIME_FACTOR: u64 = 10;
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
    let (commits, people) = repository.commits()?;
    let mut journal = Journal::open(out, &recipe, rewriter.as_ref().map(|it| it.name.as_str()))?;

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
        let each = Vec::from_iter(untried.iter().map(|at| maker.try_commit(candidates[*at], trees[*at])));
        // In order, so that `--max` keeps the same commits whatever `--jobs` is.
        let mut records = futures::stream::iter(each).buffered(jobs);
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
        "--image and --setup must bring all that the tests need. Whatever --setup builds inside the repository is \
         removed, so a build belongs in --test.{offline}{submodules}"
    );
    // Where no test has a name, an old failure cannot be told from a broken set-up. The commits themselves will show.
    let is_unfound = results.output.contains("not found") || results.output.contains("No module named");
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

struct Maker<'a> {
    out: &'a Path,
    repository: &'a Repository,
    people: &'a People,
    recipe: &'a Recipe,
    image: Image,
    tests: Tests,
    copies: BTreeMap<PathBuf, String>,
    sandboxes: &'a Sandboxes,
    rewriter: Option<&'a Rewriter>,
}

impl Maker<'_> {
    /// Leaves a draft of the commit's task, if it gives one. `tree` is its parent's.
    async fn try_commit(&self, commit: &Commit, tree: &str) -> Result<Record> {
        let record = |outcome, flaky, output| Record { commit: commit.id.clone(), turn: 0, flaky, outcome, output };
        let left_out = |reason| Ok(record(Err(reason), Names::new(), String::new()));
        if commit.files_that_are(&[Role::Code]).iter().any(|file| self.copies.contains_key(*file)) {
            return left_out(Reason::SolutionInImage);
        }
        let Some(change) = self.repository.change(commit)? else { return left_out(Reason::TooLarge) };
        let tests = String::from_utf8_lossy(&change.tests);
        let message = message::instruction(&commit.message, self.people, &format!("{}{tests}", change.outline));
        let name = task_name(&message, commit);
        let draft = folder::draft_of(self.out, &name);

        self.task(&change, tree).write(&draft)?;
        let task = probe::load(&draft)?;
        let tried = probe::try_commit(self.sandboxes, &task, brought_by(&change.outline, &tests)).await?;
        folder::remove(&draft)?;
        let Tried { grading, flaky, failed_before, parents_tests, output } = tried;
        let grading = match grading {
            Ok(grading) => grading,
            Err(reason) => return Ok(record(Err(reason), flaky, output)),
        };

        let rewritten = match self.rewriter {
            Some(rewriter) => rewriter.rewrite(&message, &change).await?.map(|text| (text, &rewriter.name)),
            None => None,
        };
        if rewritten.is_none() && message.is_empty() {
            return Ok(record(Err(Reason::NoMessage), flaky, "The model's reply was of no use.".into()));
        }
        let mut about = toml::Table::from_iter([("commit".into(), commit.id.as_str().into())]);
        let source =
            rewritten.as_ref().map_or("the commit's message".into(), |(_, by)| format!("model-written, by {by}"));
        about.insert("instruction".into(), source.into());

        // A change may rightly break the parent's tests. If they do not even run after it, there is no check.
        let excused = parents_tests.failed_tests();
        let can_pass = parents_tests.succeeded() || !(excused.is_empty() || parents_tests.passed.is_empty());
        let check = visible_check(&self.recipe.test, &excused).filter(|_| can_pass);
        let task = RepositoryTask {
            instruction: rewritten.as_ref().map_or(&message, |(text, _)| text),
            about,
            family: Some(&name),
            check: check.clone(),
            must_pass: grading.mended.iter().chain(&grading.passing).map(String::as_str).collect(),
            ..self.task(&change, tree)
        };
        task.write(&draft)?;
        let subjects = subjects(&commit.message, &change, &grading.mended, &failed_before);
        let (family, mended, is_model_written) = (name.clone(), grading.mended, rewritten.is_some());
        Ok(record(Ok(Made { name, family, check, excused, mended, subjects, is_model_written }), flaky, String::new()))
    }

    /// With no more than trying it needs.
    fn task<'a>(&'a self, change: &'a Change, tree: &str) -> RepositoryTask<'a> {
        RepositoryTask {
            instruction: "Make the tests pass.",
            about: toml::Table::new(),
            family: None,
            check: None,
            workspace: self.image.workspace(tree),
            has_network: self.recipe.network,
            tests: &self.tests,
            test_paths: test_pathspecs(),
            tests_patch: &change.tests,
            must_pass: Vec::new(),
            solution_patch: &change.solution,
        }
    }
}

/// The first words of the instruction, and the start of the commit's id.
fn task_name(instruction: &str, commit: &Commit) -> String {
    let subject = instruction.lines().next().unwrap_or_default().to_lowercase();
    let words = subject.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| (1..=20).contains(&word.len()));
    Vec::from_iter(words.take(5).chain([commit.short_id()])).join("-")
}
