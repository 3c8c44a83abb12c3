//! Tasks in Harbor's format or the older one of Terminal-Bench: an instruction, an environment and a hidden verifier, in one folder each.
//!
//! A task is read whole when it is loaded, so that every trial gets the files that its digest describes.

mod access;
mod artifacts;
mod compose;
mod config;
mod folder;
mod older;
mod source;
pub mod starter;
#[cfg(test)]
mod tests;
mod variables;

pub use access::Access;
pub use folder::{Content, File};
pub use source::{Selection, is_remote, without_password};

use config::{Config, EnvProblem};
use harnest_base::error::{Error, Result};
use harnest_base::files::{MAX_DOCUMENT_BYTES, read_text, read_toml};
use harnest_base::secrets::Secrets;
use harnest_sandbox::container::{Container, HostVariables, Separate};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// The verifier's script, in `tests/`.
const VERIFIER_SCRIPT: &str = "test.sh";
/// The reference solution's script, in `solution/`.
pub const SOLUTION_SCRIPT: &str = "solve.sh";

/// A folder with any of these is meant to be a task, and is not passed over in silence.
const SIGNS_OF_A_TASK: [&str; 5] = ["task.toml", "instruction.md", "task.yaml", "tests/test.sh", "solution/solve.sh"];
/// The files in `environment/` that describe an image. They are not copied to the workspace.
const IMAGE_FILES: [&str; 3] = ["Dockerfile", "docker-compose.yaml", "docker-compose.yml"];

#[derive(Debug, Clone)]
pub struct Task {
    pub name: String,
    pub dir: PathBuf,
    pub instruction: String,
    /// Related tasks share a family. A task that names none is a family of its own.
    pub family: String,
    pub category: Option<String>,
    pub difficulty: Option<String>,
    /// A command that the harness may run, weaker than the verifier.
    pub check: Option<String>,
    /// Covers the content, but neither the folder's name nor the files' modes.
    pub digest: String,
    /// Covers only the instruction, environment and tests: a copy under another name or timeout has the same one.
    pub content: String,
    pub agent_timeout: Option<Duration>,
    pub verifier_timeout: Duration,
    pub container: Arc<Container>,
    /// Its files are those that no image brings.
    pub environment: Part,
    pub grading: Grading,
    /// Of tests that a separate verifier's image holds, only the small files, in which to look for answers.
    pub tests: Part,
    pub solution: Option<Part>,
}

/// Where the reward comes from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Grading {
    RewardFile,
    Pytest,
    /// Real work, which no verifier of ours follows.
    None,
}

impl Task {
    /// Work outside a benchmark, on a folder with these files if there is one.
    pub fn unverified(
        folder: Option<(&Path, Vec<File>)>,
        instruction: String,
        check: Option<String>,
        image: Option<String>,
    ) -> Self {
        let (dir, files) = folder.unwrap_or((Path::new("."), Vec::new()));
        let digest = folder::digest(
            &[&instruction, check.as_deref().unwrap_or_default(), image.as_deref().unwrap_or_default()],
            &[&files],
        );
        Self {
            name: "workspace".into(),
            dir: dir.into(),
            instruction,
            family: "workspace".into(),
            category: None,
            difficulty: None,
            check,
            content: digest.clone(),
            digest,
            agent_timeout: None,
            verifier_timeout: Duration::ZERO,
            container: Arc::new(Container {
                portable: image.is_none(),
                image,
                workdir: Some("/app".into()),
                ..Container::default()
            }),
            environment: Part::default(),
            grading: Grading::None,
            tests: Part::default(),
            solution: None,
        }
    }

    /// What it got from the host, each under the name that its commands know it by.
    pub fn secrets(&self) -> Secrets {
        let passed = &self.container.variables.passed;
        let own = self.environment.env.iter().filter(|(_, value)| passed.values().any(|passed| passed == *value));
        Secrets::new(own.chain(passed))
    }

    /// The one among `tests` to run.
    pub fn verifier_script(&self) -> &'static str {
        if self.grading == Grading::Pytest { older::RUN_TESTS } else { VERIFIER_SCRIPT }
    }
}

/// One of a task's folders, with the variables that go with it.
#[derive(Debug, Clone, Default)]
pub struct Part {
    /// Sorted by name, each folder before its contents.
    pub files: Vec<File>,
    pub env: BTreeMap<String, String>,
}

/// A task that is sound, but that we cannot run as its author meant.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct SetAside {
    pub name: String,
    pub reason: String,
}

#[derive(Debug, Clone, Default)]
pub struct TaskSet {
    /// Sorted by name, and never empty.
    pub tasks: Vec<Arc<Task>>,
    pub set_aside: Vec<SetAside>,
}

/// Loads a folder of tasks, the folder of one task, or a git URL. `obstacle` says why a task cannot run here, if so.
pub fn load(
    dir: &Path,
    selection: &Selection,
    access: &Access,
    obstacle: impl Fn(&Task) -> Option<String>,
) -> Result<TaskSet> {
    let (fence, dir) = match is_remote(dir) {
        true => source::checkout(dir).map(|(top, dir)| (Some(top), dir))?,
        false => (access.fence.clone(), dir.into()),
    };
    let (dir, access) = (&dir, &Access { fence, ..access.clone() });
    let mut folders = task_folders(dir)?;
    if !selection.names.is_empty() {
        let named = |folder: PathBuf| {
            let name = name_of(&folder);
            (folder, name)
        };
        folders = selection.named(folders.into_iter().map(named).collect())?;
    }
    let mut set = TaskSet::default();
    for folder in folders {
        match load_one(&folder, access)? {
            Ok(task) => match obstacle(&task) {
                Some(reason) => set.set_aside.push(SetAside { name: task.name, reason }),
                None => set.tasks.push(Arc::new(task)),
            },
            Err(aside) => set.set_aside.push(aside),
        }
    }
    if !set.tasks.is_empty() {
        selection.narrow(&mut set.tasks)?;
    }
    set.tasks.sort_by(|a, b| a.name.cmp(&b.name));
    if let Some([first, second]) = set.tasks.array_windows().find(|[a, b]| a.name == b.name) {
        let problem =
            format!("has the same name, `{}`, as {}; change `name` under [task]", first.name, first.dir.display());
        return Err(Error::in_file(&second.dir.join("task.toml"), problem));
    }
    if !set.tasks.is_empty() {
        Ok(set)
    } else if set.set_aside.is_empty() {
        Err(Error::in_file(dir, "holds no tasks; a task is a folder with task.toml, instruction.md and tests/test.sh"))
    } else {
        let reasons: String =
            set.set_aside.iter().map(|aside| format!("\n  {}: {}", aside.name, aside.reason)).collect();
        Err(Error::in_file(dir, format!("every task was set aside:{reasons}")))
    }
}

fn task_folders(dir: &Path) -> Result<Vec<PathBuf>> {
    let is_task = |folder: &Path| SIGNS_OF_A_TASK.iter().any(|sign| folder.join(sign).exists());
    if is_task(dir) {
        return Ok(vec![dir.to_owned()]);
    }
    let unreadable = |cause| Error::in_file(dir, format!("cannot be read as a folder of tasks: {cause}"));
    let mut folders = Vec::new();
    for entry in dir.read_dir().map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let path = entry.path();
        if path.is_dir() && !entry.file_name().as_encoded_bytes().starts_with(b".") {
            // A folder that we may not look into could well be a task.
            path.read_dir().map_err(|cause| Error::in_file(&path, format!("cannot be read: {cause}")))?;
            folders.extend(is_task(&path).then_some(path));
        }
    }
    folders.sort();
    Ok(folders)
}

/// Why the task in `dir` must not be run by a Harbor that has all of this process's variables.
pub fn refusal_under_harbor(dir: &Path, access: &Access) -> Result<Option<String>> {
    let dir = dir.canonicalize().map_err(|cause| Error::in_file(dir, cause))?;
    let name = name_of(&dir);
    let reason = access.admit(&name, &dir)?.map_or_else(Some, |HostVariables { withheld, .. }| {
        let variable = withheld.first()?;
        Some(format!("it would read the host's {variable}; unset that, or add it to `pass_env` in the config"))
    });
    Ok(reason.map(|reason| format!("Set aside {name}: {reason}")))
}

fn name_of(folder: &Path) -> String {
    let own = read_toml::<Config>(&folder.join("task.toml")).ok().and_then(|config| config.task.name);
    own.unwrap_or_else(|| folder.file_name().unwrap_or_default().to_string_lossy().into())
}

fn load_one(dir: &Path, access: &Access) -> Result<Result<Task, SetAside>> {
    let real_dir = dir.canonicalize().map_err(|cause| Error::in_file(dir, cause))?;
    let folder_name = dir.file_name().or(real_dir.file_name()).unwrap_or_default().to_string_lossy().into_owned();
    let config_path = dir.join("task.toml");
    if !config_path.exists() {
        if !dir.join("task.yaml").exists() {
            return Err(Error::in_file(&config_path, "is missing; every task needs one, though it may be empty"));
        }
        return match access.admit(&folder_name, &real_dir)? {
            Ok(variables) => older::load(&real_dir, folder_name, variables),
            Err(reason) => Ok(Err(SetAside { name: folder_name, reason })),
        };
    }
    let config: Config = read_toml(&config_path)?;
    let name = config.task.name.clone().unwrap_or(folder_name);
    if let Some(reason) = config.obstacle(dir) {
        return Ok(Err(SetAside { name, reason }));
    }
    if let Some(problem) = config.contradiction() {
        return Err(Error::in_file(&config_path, problem));
    }
    let variables = match access.admit(&name, &real_dir)? {
        Ok(variables) => variables,
        Err(reason) => return Ok(Err(SetAside { name, reason })),
    };
    let [env, separate_env, verifier_env, solution_env] = match config.variables(access) {
        Ok(variables) => variables,
        Err(EnvProblem::Withheld(reason)) => return Ok(Err(SetAside { name, reason })),
        Err(EnvProblem::Invalid(problem)) => return Err(Error::in_file(&config_path, problem)),
    };

    let instruction = read_instruction(&dir.join("instruction.md"))?;
    let mut reader = folder::Reader::new(dir);
    let container = config.container(&real_dir);
    let is_built = !container.portable && (container.build.is_some() || container.compose.is_some());
    let mut environment = if is_built { reader.digests("environment", &[])? } else { reader.data("environment")? };
    let container = Container { digest: folder::digest(&[], &[&environment]), ..container };
    let has_tests = config.has_tests_image(dir);
    let tests = read_tests(&mut reader, dir, has_tests)?;
    let separate = match config.verifiers_container(&real_dir) {
        Some(own) => {
            let digest = if has_tests { folder::digest(&[], &[&tests]) } else { container.digest.clone() };
            let artifacts = read_toml::<artifacts::Declared>(&config_path)?.artifacts();
            Some(Separate {
                container: Arc::new(Container { digest, variables: variables.clone(), ..own }),
                env: separate_env,
                has_tests,
                artifacts,
            })
        }
        None => None,
    };
    let container = Arc::new(Container { separate, variables, ..container });
    if let Some(service) = container.services().first().filter(|_| container.compose.is_none()) {
        let problem = format!("names the service `{service}`; define it in environment/docker-compose.yaml");
        return Err(Error::in_file(&config_path, problem));
    }
    let solution = reader.scripts("solution", SOLUTION_SCRIPT)?;
    let content = folder::digest(&[&instruction], &[&environment, &tests]);
    let settings = read_text(&config_path, MAX_DOCUMENT_BYTES)?;
    let digest = folder::digest(&[&content, &settings], &[solution.as_deref().unwrap_or_default()]);
    environment.retain(|file| !is_built && !IMAGE_FILES.iter().any(|name| file.path.starts_with(name)));
    let tests = if has_tests { reader.small_files("tests", tests)? } else { tests };

    let label = |value: Option<toml::Value>| Some(value?.as_str()?.to_owned());
    Ok(Ok(Task {
        category: label(config.metadata.category),
        difficulty: label(config.metadata.difficulty),
        container,
        grading: Grading::RewardFile,
        family: config.metadata.harnest.family.unwrap_or_else(|| name.clone()),
        name,
        dir: real_dir,
        instruction,
        check: config.metadata.harnest.check.filter(|check| !check.trim().is_empty()),
        digest,
        content,
        agent_timeout: config.agent.timeout_sec.map(|seconds| seconds.0),
        verifier_timeout: config.verifier.timeout_sec.map_or(Duration::from_secs(600), |seconds| seconds.0),
        environment: Part { files: environment, env },
        tests: Part { files: tests, env: verifier_env },
        solution: solution.map(|files| Part { files, env: solution_env }),
    }))
}

/// Only their digests if they go into an image, which may bring a script of its own.
fn read_tests(reader: &mut folder::Reader, dir: &Path, are_in_image: bool) -> Result<Vec<File>> {
    if are_in_image {
        return if dir.join("tests").exists() { reader.digests("tests", &[]) } else { Ok(Vec::new()) };
    }
    let problem = "is missing; a task needs this verifier, which writes a number to /logs/verifier/reward.txt";
    let tests = reader.scripts("tests", VERIFIER_SCRIPT)?;
    tests.ok_or_else(|| Error::in_file(&dir.join("tests").join(VERIFIER_SCRIPT), problem))
}

fn read_instruction(path: &Path) -> Result<String> {
    let fix = "write in it what the harness is to do";
    if !path.exists() {
        return Err(Error::in_file(path, format!("is missing; create it, and {fix}")));
    }
    let instruction = without_canary(&read_text(path, MAX_DOCUMENT_BYTES)?).to_owned();
    if instruction.is_empty() { Err(Error::in_file(path, format!("is empty; {fix}"))) } else { Ok(instruction) }
}

/// Benchmarks open their files with a comment that marks them as not for training. It is no part of the task.
fn without_canary(text: &str) -> &str {
    let is_preamble = |line: &&str| {
        let line = line.trim();
        let is_comment = line.starts_with('#') || (line.starts_with("<!--") && line.ends_with("-->"));
        line.is_empty() || (is_comment && line.to_lowercase().contains("canary"))
    };
    let preamble: usize = text.split_inclusive('\n').take_while(is_preamble).map(str::len).sum();
    text[preamble..].trim_end()
}
