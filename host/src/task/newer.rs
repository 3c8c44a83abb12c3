//! Loads one task in Harbor's format.

use super::access::{Access, Env, EnvProblem};
use super::artifacts::Declared;
use super::config::{Config, Strategy};
use super::containers::Settings;
use super::folder::{self, File, Reader};
use super::model::{Grading, Part, SOLUTION_SCRIPT, Step, Task, VERIFIER_SCRIPT};
use super::offers::Offers;
use super::scripts::{self, Scripts};
use super::{instruction, pitfalls};
use harnest_base::error::Error;
use harnest_base::files::{MAX_DOCUMENT_BYTES, read_bytes, read_text, read_toml};
use harnest_sandbox::container::{Container, Separate};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub const CONFIG_FILE: &str = "task.toml";
/// The files in `environment/` that describe an image. They are not copied to the workspace.
const IMAGE_FILES: [&str; 3] = ["Dockerfile", "docker-compose.yaml", "docker-compose.yml"];
const VERIFIER_TIMEOUT: Duration = Duration::from_secs(600);

/// Why a task is not loaded.
pub enum Unloaded {
    /// It is sound, but cannot run here as its author meant.
    Unsuited(String),
    Broken(Error),
    /// The user's set-up is at fault, so no other task is to run in its place.
    SetUp(Error),
}

impl From<Error> for Unloaded {
    fn from(error: Error) -> Self {
        Self::Broken(error)
    }
}

/// `shown` is the task's folder as the user named it, and `dir` is canonical.
pub fn load(shown: &Path, dir: &Path, name: String, access: &Access) -> Result<Task, Unloaded> {
    let config: Config = read_toml(&shown.join(CONFIG_FILE))?;
    if let Some(need) = config.lack() {
        return Err(Unloaded::Unsuited(format!("it needs {need}, which harnest does not support")));
    }
    let mut loader =
        Loader { shown, access, reader: Reader::new(shown), scripts: Scripts::default(), contents: Vec::new() };
    if let Some(problem) = config.contradiction() {
        return Err(loader.in_config(problem).into());
    }
    if let Some(target) = shown.join("environment").read_link().ok().filter(|_| !dir.join("environment").exists()) {
        let problem = format!("links to {}, which is not there; copy that folder too", target.display());
        return Err(Error::in_file(&shown.join("environment"), problem).into());
    }
    let variables = access.admit(&name, dir)?.map_err(Unloaded::Unsuited)?;
    let (env, offers) = (loader.filled(access.fill(&config.environment.env))?, loader.offers(&config)?);

    let all = Settings::all(&config, dir);
    let portable = all.iter().all(|settings| settings.container().portable);
    let first = all[0].container();
    let is_built = !portable && (first.build.is_some() || first.compose.is_some());
    let mut environment = match is_built {
        true => loader.reader.digests("environment", &[])?,
        false => loader.reader.data("environment")?,
    };
    let check = config.metadata.harnest.check.clone().filter(|check| !check.trim().is_empty());
    if let Some(check) = &check {
        loader.prepare_check(&mut environment, check, is_built)?;
    }

    let (image_digest, mut steps) = (folder::image_digest(&[&environment]), Vec::new());
    for (index, settings) in all.iter().enumerate() {
        let (digest, variables, goes_on) = (image_digest.clone(), variables.clone(), index + 1 < all.len());
        let container = Container { portable, digest, variables, goes_on, ..settings.container() };
        steps.push(loader.step(settings, index, container, &environment)?);
    }
    let content = match &loader.contents[..] {
        [only] => only.clone(),
        several => folder::digest(&Vec::from_iter(several.iter().map(String::as_str)), &[]),
    };
    let solutions = steps.iter().map(|step| step.solution.as_ref().map_or(&[][..], |solution| &solution.files));
    let text = read_text(&shown.join(CONFIG_FILE), MAX_DOCUMENT_BYTES)?;
    let digest = folder::digest(&[&content, &text], &Vec::from_iter(solutions));
    environment.retain(|file| !is_built && !IMAGE_FILES.iter().any(|name| file.path.starts_with(name)));

    let notes = [loader.scripts.notes(), pitfalls::of(&config, dir)].concat();
    let label = |value: &Option<toml::Value>| Some(value.as_ref()?.as_str()?.to_owned());
    Ok(Task {
        family: config.metadata.harnest.family.clone().unwrap_or_else(|| name.clone()),
        name,
        dir: dir.into(),
        category: label(&config.metadata.category),
        difficulty: label(&config.metadata.difficulty),
        check,
        digest,
        content,
        modes: loader.reader.modes(&[VERIFIER_SCRIPT, SOLUTION_SCRIPT]),
        container: steps[0].container.clone(),
        environment: Part { files: environment, env },
        offers,
        grading: Grading::RewardFile,
        reward_key: config.metadata.harnest.reward_key.clone(),
        steps,
        last_step_counts: config.multi_step_reward_strategy == Strategy::Final,
        is_open_under_harbor: config.metadata.harnest.offline && config.environment.network().is_none(),
        notes,
    })
}

struct Loader<'a> {
    shown: &'a Path,
    access: &'a Access,
    reader: Reader<'a>,
    scripts: Scripts,
    /// A digest for each step so far, of its instruction, the environment and its tests.
    contents: Vec<String>,
}

impl Loader<'_> {
    fn in_config(&self, problem: impl std::fmt::Display) -> Error {
        Error::in_file(&self.shown.join(CONFIG_FILE), problem)
    }

    fn filled(&self, env: Result<Env, EnvProblem>) -> Result<Env, Unloaded> {
        env.map_err(|problem| match problem {
            EnvProblem::Withheld(reason) => Unloaded::Unsuited(reason),
            EnvProblem::Unset(problem) => Unloaded::SetUp(self.in_config(problem)),
            EnvProblem::Invalid(problem) => Unloaded::Broken(self.in_config(problem)),
        })
    }

    fn offers(&self, config: &Config) -> Result<Offers, Unloaded> {
        let mut mcp_servers = config.environment.mcp_servers.clone();
        for server in &mut mcp_servers {
            server.headers = self.filled(self.access.fill_within(&server.headers))?;
        }
        Ok(Offers { mcp_servers, skills_dir: config.environment.skills_dir.clone().filter(|dir| !dir.is_empty()) })
    }

    /// A script that the visible check runs must be able to start. In an image, it cannot be mended.
    fn prepare_check(&mut self, environment: &mut [File], check: &str, is_built: bool) -> Result<(), Error> {
        if !is_built {
            self.scripts.prepare_named(Path::new("environment"), environment, check);
            return Ok(());
        }
        for file in environment.iter().filter(|file| scripts::names(check, &file.path)) {
            let path = self.shown.join("environment").join(&file.path);
            if read_bytes(&path, MAX_DOCUMENT_BYTES).is_ok_and(|bytes| scripts::cannot_start(&path, &bytes)) {
                let problem = "has CRLF line ends or a byte order mark, so the visible check would always fail";
                return Err(Error::in_file(&path, format!("{problem}; save it with LF line ends")));
            }
        }
        Ok(())
    }

    fn step(
        &mut self,
        settings: &Settings,
        index: usize,
        container: Container,
        environment: &[File],
    ) -> Result<Step, Unloaded> {
        let Settings { task, step, .. } = *settings;
        let mut verifier_env = task.verifier.env.clone();
        verifier_env.extend(step.iter().flat_map(|step| step.verifier.env.clone()));
        let separate_env = self.filled(self.access.fill(&settings.verifiers_environment().env))?;
        let verifier_env = self.filled(self.access.fill(&verifier_env))?;
        let solution_env = self.filled(self.access.fill(&task.solution.env))?;

        let folder = settings.folder();
        let instruction = instruction::read(&self.shown.join(&folder).join("instruction.md"))?;
        let tests_image = settings.tests_image().map(|image| image.folder);
        let tests = match &tests_image {
            // The image may bring a script of its own.
            Some(folder) if self.shown.join(folder).exists() => self.reader.digests(folder, &[])?,
            Some(_) => Vec::new(),
            None => self.tests(&folder)?,
        };
        let separate = match settings.verifiers_container() {
            Some(own) => {
                let digest =
                    if tests_image.is_some() { folder::image_digest(&[&tests]) } else { container.digest.clone() };
                Some(Separate {
                    container: Arc::new(Container { digest, variables: container.variables.clone(), ..own }),
                    env: separate_env,
                    has_tests: tests_image.is_some(),
                    artifacts: read_toml::<Declared>(&self.shown.join(CONFIG_FILE))?.artifacts(index),
                })
            }
            None => None,
        };
        let container = Container { separate, ..container };
        if let Some(service) = container.services().first().filter(|_| container.compose.is_none()) {
            let problem = format!("names the service `{service}`; define it in environment/docker-compose.yaml");
            return Err(self.in_config(problem).into());
        }
        let mut files = if step.is_some() { self.reader.data(folder.join("workdir"))? } else { Vec::new() };
        self.scripts.prepare_named(&folder.join("workdir"), &mut files, "bash setup.sh");
        self.contents.push(folder::digest(&[&instruction], &[environment, &tests, &files]));

        let tests = if let Some(folder) = &tests_image { self.reader.small_files(folder, tests)? } else { tests };
        // In Harbor, a step that names no time for its verifier has the usual one, and not the task's.
        let verifier_timeout = &step.map_or(&task.verifier, |step| &step.verifier).timeout_sec;
        Ok(Step {
            name: step.map(|step| step.name.clone()),
            instruction,
            agent_timeout: settings.of_agent(|agent| agent.timeout_sec.as_ref().map(|seconds| seconds.0)),
            verifier_timeout: verifier_timeout.as_ref().map_or(VERIFIER_TIMEOUT, |seconds| seconds.0),
            container: Arc::new(container),
            files,
            healthcheck: step.and_then(|step| step.healthcheck.clone()),
            tests: Part { files: tests, env: verifier_env },
            solution: self.solution(&folder)?.map(|files| Part { files, env: solution_env }),
            min_rewards: step.map(|step| step.min_rewards()).unwrap_or_default(),
        })
    }

    /// The task's, with those of the step in `folder` laid over them.
    fn tests(&mut self, folder: &Path) -> Result<Vec<File>, Error> {
        let mut layers = vec![PathBuf::from("tests"), folder.join("tests")];
        layers.dedup();
        let (mut all, mut has_script) = (BTreeMap::new(), false);
        for layer in layers {
            let mut files = self.reader.selected(&layer)?;
            has_script |= self.scripts.prepare(self.shown, &layer, &mut files, VERIFIER_SCRIPT)?;
            all.extend(files.into_iter().map(|file| (file.path.clone(), file)));
        }
        let script = self.shown.join(folder).join("tests").join(VERIFIER_SCRIPT);
        match (has_script, script.exists()) {
            (true, _) => Ok(all.into_values().collect()),
            (false, true) => Err(Error::in_file(&script, "is left out by .harborignore; take out that line")),
            (false, false) => Err(Error::in_file(
                &script,
                "is missing; a task needs this verifier, which writes a number to /logs/verifier/reward.txt",
            )),
        }
    }

    /// That of the step in `folder`, or else the task's.
    fn solution(&mut self, folder: &Path) -> Result<Option<Vec<File>>, Error> {
        let own = Some(folder.join("solution")).filter(|own| self.shown.join(own).exists());
        let folder = own.unwrap_or("solution".into());
        let mut files = self.reader.selected(&folder)?;
        Ok(self.scripts.prepare(self.shown, &folder, &mut files, SOLUTION_SCRIPT)?.then_some(files))
    }
}
