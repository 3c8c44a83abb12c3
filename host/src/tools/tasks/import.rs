//! Writes a task for each row of a file in SWE-bench's format.

use super::repository::{Newest, RepositoryOptions, advice_on_copy};
use crate::authoring::folder::{self, RepositoryTask, Workspace};
use crate::authoring::history::Repository;
use crate::authoring::image::{Image, LONGEST_TESTS, check_name};
use crate::authoring::patch;
use crate::authoring::scripts::Tests;
use crate::authoring::swe_bench::{self, Row};
use crate::events::Listener;
use crate::project::Options;
use crate::report::Printout;
use harnest_base::error::{Error, Result};
use serde_json::json;
use std::collections::BTreeMap;
use std::path::Path;

/// A row's workspace, or why it has none.
type Placed = Result<Workspace, String>;

/// `harnest tasks import`: writes a task to `out` for each row of `file`, which is JSON Lines as SWE-bench publishes
/// them. A task that is there already is left as it is.
///
/// Each task starts from its row's image. With `repository`, a clone or a URL, all share one that is made for them.
pub async fn import_tasks(
    file: impl AsRef<Path>,
    out: impl AsRef<Path>,
    repository: Option<&Path>,
    how: &RepositoryOptions,
    options: &Options,
) -> Result<Printout> {
    let (file, out) = (file.as_ref(), out.as_ref());
    let mut rows = swe_bench::read(file)?;
    rows.truncate(how.max_or(usize::MAX)?);
    how.image.as_deref().map(check_name).transpose().map_err(|problem| Error::Input(format!("--image: {problem}")))?;
    std::fs::create_dir_all(out).map_err(|cause| Error::in_file(out, format!("cannot be made a folder: {cause}")))?;

    let workspaces = match repository.or_else(|| named_repository(&rows)) {
        Some(repository) => in_one_image(&rows, out, repository, how, &options.listener).await?,
        None if how.setup.is_some() => return Err(Error::Input("--setup needs --repo, the clone to run it in".into())),
        None => {
            let image = |row: &Row| how.image.clone().unwrap_or_else(|| row.image());
            rows.iter()
                .map(|row| Ok(Workspace::Cloned { image: image(row), commit: row.base_commit.clone() }))
                .collect()
        }
    };
    let (mut written, mut existing, mut left_out) = (Vec::new(), Vec::new(), BTreeMap::new());
    for (row, workspace) in rows.iter().zip(workspaces) {
        if out.join(row.name()).symlink_metadata().is_ok() {
            existing.push(row.name());
        } else if let Some(reason) = write(row, workspace, out, how)? {
            left_out.insert(row.id.clone(), reason);
        } else {
            written.push(row.name());
        }
    }

    let dir = out.display();
    let mut text: String = left_out.iter().map(|(id, reason)| format!("{id} is left out: {reason}.\n")).collect();
    let counts = [written.len(), existing.len(), left_out.len()];
    text += &format!(
        "Tasks written to {dir}: {}. There already, and not written again: {}. Left out: {}.",
        counts[0], counts[1], counts[2]
    );
    let failure = (left_out.len() == rows.len()).then(|| Error::in_file(file, "no row gave a task"));
    text.extend(failure.is_none().then(|| format!("\nNone has been run yet. Next: harnest tasks check {dir}")));
    let json = json!({ "dir": out.to_string_lossy(), "tasks": written, "existing": existing, "left_out": left_out });
    Ok(Printout::new(text, json).failing(failure))
}

/// The one that all rows name, if that is a URL or a whole path, and not just `owner/name`.
fn named_repository(rows: &[Row]) -> Option<&Path> {
    let repo = &rows.first()?.repo;
    let is_whole = crate::task::is_url(repo) || Path::new(repo).is_absolute();
    (is_whole && rows.iter().all(|row| row.repo == *repo)).then(|| Path::new(repo))
}

async fn in_one_image(
    rows: &[Row],
    out: &Path,
    repository: &Path,
    how: &RepositoryOptions,
    listener: &Listener,
) -> Result<Vec<Placed>> {
    let (source, repository) = (repository, Repository::open(repository)?);
    repository.check_out(out)?;
    let trees = repository.trees(rows.iter().map(|row| row.base_commit.as_str()))?;
    let found =
        Vec::from_iter(rows.iter().zip(&trees).filter_map(|(row, tree)| Some((&*row.base_commit, tree.as_deref()?))));
    if found.is_empty() {
        return Err(Error::in_file(source, "has the `base_commit` of no row; name a full clone of their repository"));
    }
    let newest = repository.newest(found.iter().map(|(commit, _)| *commit))?;
    let newest = repository.trees([&*newest])?.remove(0).unwrap_or_default();
    let recipe = how.recipe(how.test.as_deref().unwrap_or("python -m pytest"));
    let image = Image::write(out, &recipe, &repository, &newest, &Vec::from_iter(found.iter().map(|(_, tree)| *tree)))?;
    let copies = Newest::open(out, &recipe, &image, &newest, listener).await?.start().await?.copies().await?;

    let place = |(row, tree): (&Row, &Option<String>)| {
        let tree = tree.as_ref().ok_or("its `base_commit` is not in the repository")?;
        let is_code = |file: &&Path| crate::authoring::paths::role(file) == crate::authoring::paths::Role::Code;
        let changed = patch::files(&row.patch).0.into_iter().map(Path::new).filter(is_code);
        match changed.into_iter().find_map(|file| copies.get_key_value(file)) {
            Some((file, copy)) => Err(advice_on_copy(file, copy).trim_end_matches('.').into()),
            None => Ok(image.workspace(tree)),
        }
    };
    Ok(rows.iter().zip(&trees).map(place).collect())
}

/// Gives the reason if the row makes no task.
fn write(row: &Row, workspace: Placed, out: &Path, how: &RepositoryOptions) -> Result<Option<String>> {
    let (workspace, command) = match (workspace, row.test_command(how.test.as_deref())) {
        _ if row.fail_to_pass.is_empty() => {
            return Ok(Some("it has no FAIL_TO_PASS, so doing nothing would solve it".into()));
        }
        (Err(reason), _) => return Ok(Some(reason)),
        (_, None) => return Ok(Some("it does not say how its tests are run; give the command with --test".into())),
        (Ok(workspace), Some(command)) => (workspace, command),
    };
    let repo = crate::task::without_password(Path::new(&row.repo)).to_string_lossy().into_owned();
    let about = [("instance_id", &row.id), ("repo", &repo), ("base_commit", &row.base_commit)];
    let task = RepositoryTask {
        instruction: &row.problem_statement,
        about: about.into_iter().map(|(name, value)| (name.into(), value.as_str().into())).collect(),
        family: None,
        check: None,
        workspace,
        has_network: how.network,
        tests: &Tests { command, seconds: LONGEST_TESTS / 2 },
        test_paths: row.test_paths(),
        tests_patch: row.test_patch.as_bytes(),
        must_pass: row.fail_to_pass.iter().chain(&row.pass_to_pass).map(String::as_str).collect(),
        solution_patch: row.patch.as_bytes(),
    };
    task.write(&folder::draft_of(out, &row.name()))?;
    folder::publish(out, &row.name()).map(|()| None)
}
