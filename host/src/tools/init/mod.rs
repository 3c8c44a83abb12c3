//! Writes a new project, which is the starter benchmark unless the user has tasks or an agent.

mod presets;

use crate::project::Options;
use crate::project::inputs::read_tasks;
use crate::report::Printout;
use crate::task::starter;
use harnest_base::error::{Error, Result};
use harnest_base::files::write_whole;
use std::path::Path;

const FILES: [(&str, &[u8]); 3] = [
    ("harnest.toml", include_bytes!("../../../starter/harnest.toml")),
    ("harness.toml", include_bytes!("../../../starter/harness.toml")),
    ("calls.jsonl", include_bytes!("../../../starter/calls.jsonl")),
];

/// `harnest init`: writes a working project to `dir`, and overwrites nothing.
///
/// It is the starter, unless the options name `tasks` or there is an `agent` to search around: `claude-code`, `codex`,
/// `mini-swe-agent` or `custom`.
pub fn init(dir: impl AsRef<Path>, agent: Option<&str>, options: &Options) -> Result<Printout> {
    let (dir, tasks) = (dir.as_ref(), &options.tasks);
    let (count, source) = match tasks {
        Some(own) => {
            let read = read_tasks(own, &Default::default(), &options.listener);
            let count = read.map_err(|error| with_ways_to_make_tasks(error, own))?.len();
            (count, own.canonicalize().unwrap_or(own.clone()))
        }
        None => (starter::count(), "tasks".into()),
    };
    let is_starter = agent.is_none() && tasks.is_none();
    let files = if is_starter {
        FILES.map(|(name, bytes)| (name, bytes.to_vec())).into()
    } else {
        presets::project(agent, &source)?
    };
    let names: Vec<&str> = files.iter().map(|(name, _)| *name).chain(tasks.is_none().then_some("tasks")).collect();
    if let Some(taken) = names.iter().map(|name| dir.join(name)).find(|path| path.symlink_metadata().is_ok()) {
        return Err(Error::in_file(&taken, "exists, and init overwrites nothing; name an empty folder"));
    }
    std::fs::create_dir_all(dir).map_err(|cause| Error::in_file(dir, format!("cannot be made a folder: {cause}")))?;
    if tasks.is_none() {
        starter::write(&dir.join("tasks"))?;
    }
    for (name, contents) in &files {
        write_whole(&dir.join(name), contents)?;
    }
    let json = serde_json::json!({ "dir": dir.to_string_lossy(), "files": names, "tasks": count });
    let dir = dir.display();
    let is_custom = agent.is_some_and(|name| name.eq_ignore_ascii_case("custom"));
    let first = if is_custom { "fill in the agent's `command` in harness.toml, " } else { "" };
    let text = match is_starter {
        true => format!(
            "Wrote a config, a spec, {count} tasks and a recording of the embedded model to {dir}.\nNext: harnest optimize {dir}"
        ),
        false => format!(
            "Wrote a config and a spec for {count} tasks to {dir}.\nNext: {first}name your model in harnest.toml, then: harnest optimize {dir} --pilot"
        ),
    };
    Ok(Printout::new(text, json))
}

/// A repository with tests is the usual thing to be named in place of tasks. A folder of its tests may look like a task.
fn with_ways_to_make_tasks(error: Error, source: &Path) -> Error {
    let is_repository = source.join(".git").exists() || source.to_str().is_some_and(crate::task::is_url);
    let repository = crate::task::without_password(source);
    match error {
        Error::Input(problem) if is_repository => Error::Input(format!(
            "{problem}\nThis is a git repository. To make tasks, and then name their folder with --tasks:\n  \
             harnest tasks from-git {} --test COMMAND --out DIR   from its commits\n  \
             harnest tasks new DIR/NAME   by hand\n  \
             harnest tasks import FILE --out DIR   from rows in SWE-bench's format",
            repository.display()
        )),
        other => other,
    }
}
