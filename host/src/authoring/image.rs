//! The one image of a repository's tasks: a base, the user's set-up, and the trees that the tasks start from.
//!
//! Its folder is the `environment` of every task, through a link. A container deletes the other trees as it starts.

use super::folder::{Workspace, remove};
use super::history::Repository;
use super::patch::words;
use super::scripts::{HOME, Tests, put, put_scripts};
use harnest_base::error::{Error, Result};
use harnest_base::text::digest;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const DEFAULT_BASE: &str = "debian:bookworm-slim";
/// In a folder of tasks, what they share and what is known of the commits.
pub const STATE: &str = ".repository";
/// Debian's packages for the programs that a command may name. They are installed where no base is given.
const PACKAGES: [(&str, &str); 7] = [
    ("python python3 pytest pip pip3", "python3 python-is-python3"),
    ("pytest", "python3-pytest"),
    ("pip pip3 venv", "python3-pip python3-venv ca-certificates"),
    ("go", "golang-go gcc libc6-dev ca-certificates"),
    ("cargo", "cargo build-essential ca-certificates"),
    ("node npm npx", "nodejs npm ca-certificates"),
    ("make cmake ctest", "build-essential"),
];

/// What the user says of the place where a repository's tests run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub test: String,
    pub image: Option<String>,
    pub setup: Option<String>,
    pub network: bool,
}

/// The folder that an image is built from.
pub struct Image {
    /// Relative to the folder of tasks.
    folder: PathBuf,
}

/// Refuses what could not follow `FROM` as one word.
pub fn check_name(image: &str) -> Result<(), String> {
    let is_plain = image.starts_with(|c: char| c.is_ascii_alphanumeric())
        && image.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@".contains(c));
    if is_plain { Ok(()) } else { Err(format!("{image:?} is not the name of an image, such as python:3.12")) }
}

impl Recipe {
    fn dockerfile(&self, newest: &str) -> String {
        let commands = format!("{} {}", self.test, self.setup.as_deref().unwrap_or_default());
        let is_named = |programs: &str| words(&commands).any(|word| programs.split(' ').any(|it| it == word));
        let wanted = PACKAGES.iter().filter(|(programs, _)| self.image.is_none() && is_named(programs));
        let packages = BTreeSet::from_iter(wanted.flat_map(|(_, packages)| packages.split(' ')));
        let packages: String = packages.into_iter().flat_map(|package| [" ", package]).collect();
        let base = self.image.as_deref().unwrap_or(DEFAULT_BASE);
        format!(
            "FROM {base}\nUSER root\nENTRYPOINT []\nSTOPSIGNAL SIGKILL\nENV PIP_BREAK_SYSTEM_PACKAGES=1\nWORKDIR /app\n\
             COPY install-tools {HOME}/\nRUN sh {HOME}/install-tools{packages}\n\
             COPY set-up {HOME}/\nRUN bash {HOME}/set-up {newest}\n\
             COPY check {HOME}/\n"
        )
    }
}

impl Image {
    /// Writes it under `out`, unless it is there. The set-up runs on the tree `newest`.
    pub fn write(out: &Path, recipe: &Recipe, repository: &Repository, newest: &str, trees: &[&str]) -> Result<Self> {
        recipe.image.as_deref().map(check_name).transpose().map_err(|it| Error::Input(format!("--image: {it}")))?;
        let id = digest(serde_json::json!([recipe, newest, trees]).to_string());
        let image = Self { folder: Path::new(STATE).join(format!("image-{}", &id[..12])) };
        let (dir, draft) = (out.join(&image.folder), out.join(STATE).join("draft"));
        if dir.exists() {
            return Ok(image);
        }
        remove(&draft)?;
        put(&draft.join("Dockerfile"), recipe.dockerfile(newest))?;
        put_scripts(&draft, &["install-tools"])?;

        let set_up = draft.join("set-up");
        put_scripts(&set_up, &["set-up", "checkout", "first-commit", "dependencies"])?;
        put(&set_up.join("set-up-command"), format!("{}\n", recipe.setup.as_deref().unwrap_or_default()))?;
        if let Some(trusted) = std::env::var_os("SSL_CERT_FILE").filter(|_| recipe.setup.is_some()) {
            put(&set_up.join("certificates.pem"), certificates(&std::fs::read_to_string(trusted).unwrap_or_default()))?;
        }
        repository.pack(&[&[newest], trees].concat(), &set_up.join("history.git/objects/pack/history.pack"))?;

        put_scripts(&draft.join("check"), &["check", "find-copies"])?;
        Tests { command: recipe.test.clone(), seconds: LONGEST_TESTS }.put_in(&draft.join("check"))?;
        std::fs::rename(&draft, &dir).map_err(|cause| Error::io(&dir, cause))?;
        Ok(image)
    }

    pub fn workspace(&self, tree: &str) -> Workspace {
        Workspace::Shared { image: Path::new("..").join(&self.folder), tree: tree.into() }
    }

    /// Removes the images' folders under `out` that no task links to.
    pub fn remove_unused(out: &Path) -> Result<()> {
        let entries = |dir: &Path| Vec::from_iter(dir.read_dir().into_iter().flatten().flatten().map(|it| it.path()));
        let links = entries(out).into_iter().filter_map(|task| task.join("environment").read_link().ok());
        let used = BTreeSet::from_iter(links.filter_map(|link| link.file_name().map(ToOwned::to_owned)));
        let is_unused = |dir: &PathBuf| {
            dir.file_name().is_some_and(|name| name.to_string_lossy().starts_with("image-") && !used.contains(name))
        };
        entries(&out.join(STATE)).into_iter().filter(is_unused).try_for_each(|dir| remove(&dir))
    }
}

/// The most seconds that a repository's tests may take.
pub const LONGEST_TESTS: u64 = 3600;

/// The certificates of a PEM file, which may hold a key too.
fn certificates(file: &str) -> String {
    let (begin, end) = ("-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----");
    file.split(begin).skip(1).filter_map(|rest| Some(format!("{begin}{}{end}\n", rest.split_once(end)?.0))).collect()
}
