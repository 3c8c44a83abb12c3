//! The project's environment, which the embedded sandbox shows read-only: Python's, conda's and Node's packages.
//!
//! Only programs and libraries are shown. Beside them lie settings and activation scripts, which may hold tokens.

use super::ignored::Rules;
use harnest_sandbox::{PORTABLE_PATH, REPOSITORY, Shared, Surroundings, WORKSPACE};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const VENV_FILE: &str = "pyvenv.cfg";
const PARTS: [&str; 6] = ["bin", "lib", "lib64", "include", "share", VENV_FILE];
/// What an interpreter needs of its own prefix, which may be as wide as `~/.local`.
const INTERPRETER_PARTS: [&str; 2] = ["bin", "lib"];
const NODE_MODULES: &str = "node_modules";

pub struct Environment<'a> {
    dir: &'a Path,
    /// The top of its repository, or else `dir`.
    top: &'a Path,
    shared: Vec<Shared>,
    programs: Vec<PathBuf>,
    variables: Vec<(&'static str, PathBuf)>,
    /// What it puts in the folder, by relative path.
    pub provided: Vec<PathBuf>,
}

impl<'a> Environment<'a> {
    /// The active environments, or else a `.venv` or `venv` of the project. `rules` are made to leave them out.
    pub fn find(dir: &'a Path, top: &'a Path, rules: &mut Rules) -> Self {
        let (shared, programs, variables, provided) = Default::default();
        let mut found = Self { dir, top, shared, programs, variables, provided };
        let active = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let is_venv = |path: &PathBuf| path.join(VENV_FILE).is_file();
        let own = || found.folders().flat_map(|it| [".venv", "venv"].map(|name| it.join(name))).find(is_venv);
        let conda = active("CONDA_PREFIX");
        // Conda's base environment is active in every shell, whatever the project.
        let has_chosen_conda = conda.as_ref().is_some_and(|prefix| !prefix.join("condabin").exists());
        if let Some(venv) = active("VIRTUAL_ENV").filter(is_venv).or_else(|| own().filter(|_| !has_chosen_conda)) {
            found.activate(Some("VIRTUAL_ENV"), &venv, rules);
            interpreters(&venv).iter().for_each(|prefix| drop(found.share(prefix, &INTERPRETER_PARTS, rules)));
        }
        conda.iter().for_each(|prefix| found.activate(Some("CONDA_PREFIX"), prefix, rules));
        active("NVM_BIN").iter().filter_map(|bin| bin.parent()).for_each(|node| found.activate(None, node, rules));
        // A pattern with a slash at its end does not fit a link.
        if !rules.is_kept(NODE_MODULES.as_ref()) && dir.join(NODE_MODULES).is_dir() {
            rules.leave_out(NODE_MODULES.as_ref());
        }
        found
    }

    /// The folder, and those above it in its repository.
    fn folders(&self) -> impl Iterator<Item = &'a Path> + use<'a> {
        let top = self.top;
        self.dir.ancestors().take_while(move |folder| folder.starts_with(top))
    }

    fn activate(&mut self, variable: Option<&'static str>, prefix: &Path, rules: &mut Rules) {
        let Some(real) = self.share(prefix, &PARTS, rules) else { return };
        self.programs.push(real.join("bin"));
        self.variables.extend(variable.map(|name| (name, real)));
    }

    /// Shows these parts of `prefix` under its real path, which it returns, and under the one that it was named by.
    fn share(&mut self, prefix: &Path, parts: &[&str], rules: &mut Rules) -> Option<PathBuf> {
        let real = prefix.canonicalize().ok()?;
        let is_systems = ["/", "/usr", "/usr/local"].map(Path::new).contains(&&*real);
        if is_systems || self.dir.starts_with(&real) {
            return None;
        }
        for name in BTreeSet::from([&*real, prefix]) {
            // In the sandbox, that path is the copy.
            let inside = name.strip_prefix(self.dir).ok();
            if inside.map_or(name.starts_with(WORKSPACE), |inside| rules.is_kept(&inside.join("bin"))) {
                continue;
            }
            let place = inside.map_or(name.into(), |inside| Path::new(WORKSPACE).join(inside));
            let parts = parts.iter().filter(|part| real.join(part).exists());
            self.shared.extend(parts.map(|part| Shared { from: real.join(part).into(), to: place.join(part).into() }));
            let programs = real.join("bin").read_dir().into_iter().flatten().flatten();
            for script in
                programs.filter(|it| it.file_name().to_string_lossy().contains("activate") && it.path().is_file())
            {
                self.shared
                    .push(Shared { from: "/dev/null".into(), to: place.join("bin").join(script.file_name()).into() });
            }
            inside.iter().for_each(|inside| rules.leave_out(inside));
            self.provided.extend(inside.map(Into::into));
        }
        Some(real)
    }

    /// Adds each `node_modules` that is `left_out` of the copy, or lies above the folder.
    pub fn add_node_modules(&mut self, left_out: &[PathBuf], rules: &mut Rules) {
        for inside in left_out.iter().filter(|path| path.ends_with(NODE_MODULES) && self.dir.join(path).is_dir()) {
            self.shared
                .push(Shared { from: self.dir.join(inside).into(), to: Path::new(WORKSPACE).join(inside).into() });
            self.provided.push(inside.clone());
            rules.leave_out(inside);
        }
        for above in self.folders().skip(1).map(|folder| folder.join(NODE_MODULES)).filter(|path| path.is_dir()) {
            let to = Path::new(REPOSITORY).join(above.strip_prefix(self.top).expect("it lies in the repository"));
            self.shared.push(Shared { from: above.into(), to: to.into() });
        }
    }

    pub fn into_surroundings(self) -> Surroundings {
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        let path = Vec::from_iter(self.programs.iter().map(text).chain([PORTABLE_PATH.into()])).join(":");
        let variables = self.variables.iter().map(|(name, path)| (name.to_string(), text(path)));
        // Scripts and editable installs name the folder by that path. The sandbox has its own use for these.
        let is_taken =
            self.dir.starts_with(WORKSPACE) || [REPOSITORY, "/tmp", "/usr", "/"].map(Path::new).contains(&self.dir);
        Surroundings {
            history: None,
            variables: variables.chain([("PATH".into(), path)]).collect(),
            own_path: (!self.programs.is_empty() && !is_taken).then(|| self.dir.into()),
            shared: self.shared,
        }
    }
}

/// The installation of Python that `venv` was made from, under each of its names.
fn interpreters(venv: &Path) -> BTreeSet<PathBuf> {
    let settings = std::fs::read_to_string(venv.join(VENV_FILE)).unwrap_or_default();
    let home = settings.lines().filter_map(|line| line.split_once('=')).find(|(key, _)| key.trim() == "home");
    let programs = home.map(|(_, home)| Path::new(home.trim()).join("python")).into_iter();
    let programs = programs.chain(venv.join("bin/python").canonicalize());
    let has_library = |prefix: &PathBuf| {
        prefix.join("lib").read_dir().into_iter().flatten().flatten().any(|found| found.path().join("os.py").exists())
    };
    programs.filter_map(|program| Some(program.parent()?.parent()?.to_owned())).filter(has_library).collect()
}
