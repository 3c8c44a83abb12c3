//! What git would ignore, on disk or in a sandbox's copy. A tree is sifted level by level, so that a folder that is
//! ignored is never opened.

use super::journal::STAGE;
use super::record::Record;
use super::repository::Repository;
use crate::git;
use gix_ignore::glob::{Pattern, pattern::Case, wildmatch::Mode};
use harnest_base::error::{Error, Result};
use harnest_sandbox::{Entry, IGNORE_FILE, Kind};
use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The rules for one folder. Paths are absolute in here, and relative to that folder outside.
#[derive(Debug, Clone)]
pub struct Rules {
    root: PathBuf,
    /// Each folder's `.gitignore`.
    own: HashMap<PathBuf, Vec<Pattern>>,
    /// At the top of each repository: the user's global rules, and then `info/exclude`.
    excludes: HashMap<PathBuf, Vec<Pattern>>,
    case: Case,
    /// What stays whatever the patterns say, such as tracked files, with the folders that lead there.
    kept: HashSet<PathBuf>,
    /// What goes whatever they say.
    dropped: HashSet<PathBuf>,
    /// Ignored folders that hold something that stays.
    closed: HashSet<PathBuf>,
    /// The names of what a run writes, which go too in a folder that has a run's own.
    pub(super) run_files: Vec<OsString>,
}

/// Both lists are sorted once the whole tree is sifted.
#[derive(Debug, Default)]
pub struct Sifted {
    /// As a listing gives them.
    pub kept: Vec<Entry>,
    /// A folder stands for all in it.
    pub left_out: Vec<PathBuf>,
}

impl Sifted {
    pub fn sorted(mut self) -> Self {
        self.kept.sort_by(|a, b| a.path().cmp(b.path()));
        self.left_out.sort();
        self
    }
}

fn patterns(text: &[u8]) -> Vec<Pattern> {
    gix_ignore::parse(text, false).map(|(pattern, ..)| pattern).collect()
}

fn patterns_in(file: &Path) -> Result<Vec<Pattern>> {
    match std::fs::read(file) {
        Ok(text) => Ok(patterns(&text)),
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(Vec::new()),
        Err(cause) => Err(Error::in_file(file, format!("cannot be read, and says what is private: {cause}"))),
    }
}

const GLOBAL_FILE: [&str; 4] = ["config", "--path", "--default=", "core.excludesFile"];

/// `setting` is git's answer to [`GLOBAL_FILE`], asked in `folder`.
fn global_patterns(folder: &Path, setting: &[u8]) -> Result<Vec<Pattern>> {
    let settings = std::env::var_os("XDG_CONFIG_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let file = match setting.trim_ascii_end() {
        b"" => settings.or_else(|| Some(dirs::home_dir()?.join(".config"))).map(|path| path.join("git/ignore")),
        named => Some(folder.join(OsStr::from_bytes(named))),
    };
    file.filter(|file| file.exists()).map_or(Ok(Vec::new()), |file| patterns_in(&file))
}

impl Rules {
    /// `root` is canonical. Outside a repository, the `.gitignore` of every folder above it counts.
    pub fn new(root: &Path) -> Result<Self> {
        let (own, excludes, kept, dropped, closed, run_files) = Default::default();
        let mut rules =
            Self { root: root.into(), case: Case::Sensitive, own, excludes, kept, dropped, closed, run_files };
        let repository = Repository::around(root);
        let top = repository.as_ref().map_or(Path::new("/"), |repository| &repository.top);
        for folder in root.ancestors().skip(1).take_while(|folder| folder.starts_with(top)) {
            rules.own.insert(folder.into(), patterns_in(&folder.join(IGNORE_FILE))?);
        }
        match &repository {
            Some(repository) => rules.add(repository)?,
            None => {
                let setting = git::git(root, GLOBAL_FILE).unwrap_or_default();
                rules.excludes.insert(top.into(), global_patterns(root, &setting)?);
            }
        }
        Ok(rules)
    }

    fn add(&mut self, repository: &Repository) -> Result<()> {
        let mut excludes = global_patterns(&repository.top, &repository.ask(GLOBAL_FILE)?)?;
        excludes.extend(patterns_in(&repository.file("info/exclude")?)?);
        self.excludes.insert(repository.top.clone(), excludes);
        if repository.ask(["config", "--bool", "--default=false", "core.ignoreCase"])?.starts_with(b"true") {
            self.case = Case::Fold;
        }
        repository.tracked(&self.root)?.iter().for_each(|file| self.keep(file));
        Ok(())
    }

    pub fn keep(&mut self, path: &Path) {
        for path in self.root.join(path).ancestors() {
            if !self.kept.insert(path.into()) {
                break;
            }
        }
    }

    pub fn is_kept(&self, path: &Path) -> bool {
        self.kept.contains(&self.root.join(path))
    }

    pub fn leave_out(&mut self, path: &Path) {
        self.dropped.insert(self.root.join(path));
    }

    /// Whether `path` goes whatever the patterns say.
    pub fn bars(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().as_bytes();
        name.eq_ignore_ascii_case(b".git")
            || name.starts_with(STAGE.as_bytes())
            || self.dropped.contains(&self.root.join(path))
    }

    /// The patterns are tried on what lies in the root, and not on the root. This tries them on the root and the
    /// folders above it, but for those that hold `except`. If one is ignored, only tracked files stay.
    pub fn include_the_root(&mut self, except: &Path) {
        if self.root.ancestors().any(|folder| !except.starts_with(folder) && self.matches(folder, true)) {
            self.closed.insert(self.root.clone());
        }
    }

    /// Whether a file of any name would be ignored.
    pub fn ignores_all(&self) -> bool {
        self.matches(&self.root.join("any name"), false)
    }

    /// The nearest file with a pattern for `path` decides, by its last such line.
    fn matches(&self, path: &Path, is_folder: bool) -> bool {
        let in_folder = |folder: &Path| {
            let inside = path.strip_prefix(folder).ok()?.as_os_str().as_bytes();
            let name = inside.iter().rposition(|byte| *byte == b'/').map(|slash| slash + 1);
            let mut patterns = [&self.excludes, &self.own].into_iter().filter_map(|all| all.get(folder)).flatten();
            let mode = Mode::NO_MATCH_SLASH_LITERAL;
            patterns.rfind(|it| it.matches_repo_relative_path(inside.into(), name, Some(is_folder), self.case, mode))
        };
        path.ancestors().skip(1).find_map(in_folder).is_some_and(|pattern| !pattern.is_negative())
    }

    /// Sifts the listings of some folders, and gives the folders to list next.
    pub fn sift(&mut self, level: Vec<Entry>, sifted: &mut Sifted) -> Vec<PathBuf> {
        for file in level.iter().filter(|it| it.kind == Kind::File && it.path().ends_with(IGNORE_FILE)) {
            self.own.insert(self.root.join(&file.path).with_file_name(""), patterns(&file.bytes));
        }
        let mut next = Vec::new();
        for entry in level {
            let (path, is_folder) = (self.root.join(&entry.path), entry.kind == Kind::Folder);
            let is_ignored = path.parent().is_some_and(|it| self.closed.contains(it)) || self.matches(&path, is_folder);
            let goes = entry.kind == Kind::Fifo || self.bars(&path);
            if goes || (is_ignored && !self.kept.contains(&path)) {
                sifted.left_out.push(entry.path.into());
                continue;
            }
            if is_folder {
                next.push(entry.path.clone().into());
                self.closed.extend(is_ignored.then_some(path));
            }
            sifted.kept.push(entry);
        }
        next
    }

    /// Sifts the folder on disk, and takes in the rules of the repositories inside it. It stops past `max_kept`.
    pub fn survey(&mut self, max_kept: usize) -> Result<Sifted> {
        let (mut sifted, mut todo) = (Sifted::default(), vec![PathBuf::new()]);
        let closed = self.closed.clone();
        while let Some(folder) = todo.pop().filter(|_| sifted.kept.len() <= max_kept) {
            let whole = self.root.join(&folder);
            if let Some(repository) = Repository::at(&whole).filter(|_| whole != self.root) {
                self.add(&repository)?;
            }
            if whole.join(Record::BEFORE).exists()
                && self.run_files.iter().filter(|name| whole.join(name).exists()).count() > 1
            {
                self.dropped.extend(self.run_files.iter().map(|name| whole.join(name)));
            }
            let listed = |found: std::fs::DirEntry| Entry::listed(&folder.join(found.file_name()), &found.path());
            let level = whole.read_dir().and_then(|all| all.map(|found| listed(found?)).collect());
            let level = level.map_err(|cause| {
                Error::in_file(&whole, format!("cannot be read: {cause}; allow that, or name it in .gitignore"))
            })?;
            todo.extend(self.sift(level, &mut sifted));
        }
        // The work may change what is ignored.
        self.closed = closed;
        Ok(sifted.sorted())
    }
}
