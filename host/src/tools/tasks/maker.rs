//! Tries one commit, and writes its task.

use crate::authoring::families::subjects;
use crate::authoring::folder::{self, RepositoryTask};
use crate::authoring::grading::brought_by;
use crate::authoring::history::{Change, Commit, Repository};
use crate::authoring::image::{Image, Recipe};
use crate::authoring::journal::{Made, Record, visible_check};
use crate::authoring::message::{self, People};
use crate::authoring::paths::{self, Role, Runners};
use crate::authoring::probe::{self, Tried};
use crate::authoring::reason::Reason;
use crate::authoring::results::{EXIT_CODE, Names};
use crate::authoring::rewrite::Rewriter;
use crate::authoring::scripts::Tests;
use harnest_base::error::Result;
use harnest_sandbox::Sandboxes;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub struct Maker<'a> {
    pub out: &'a Path,
    pub repository: &'a Repository,
    pub people: &'a People,
    pub recipe: &'a Recipe,
    pub image: Image,
    pub tests: Tests,
    pub copies: BTreeMap<PathBuf, String>,
    pub sandboxes: &'a Sandboxes,
    pub rewriter: Option<&'a Rewriter>,
}

impl Maker<'_> {
    /// Leaves a draft of the commit's task, if it gives one. `tree` is its parent's.
    pub async fn try_commit(&self, commit: &Commit, tree: &str) -> Result<Record> {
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
        let mut task = RepositoryTask {
            instruction: rewritten.as_ref().map_or(&message, |(text, _)| text),
            about,
            family: Some(&name),
            check: check.clone(),
            must_pass: grading.mended.iter().chain(&grading.passing).map(String::as_str).collect(),
            ..self.task(&change, tree)
        };
        // Where only the exit code counts, emptying the recipe would pass. It is put back, unless the commit needs it.
        let is_untouched = |name: &&str| !commit.files_that_are(&[Role::Code]).iter().any(|file| file.ends_with(name));
        let recipes = paths::recipes(&self.recipe.test).filter(|_| grading.mended.contains(EXIT_CODE));
        task.test_paths.extend(recipes.filter(is_untouched).map(|name| format!(":(glob)**/{name}")));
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
            test_paths: Runners::of(&self.recipe.test).test_pathspecs(),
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
