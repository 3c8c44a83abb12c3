//! A commit in a folder of its own, where it can be validated apart from the working tree.
//!
//! It gets copies of the project's packages, since a validation may install anew. Where those refer to the working
//! tree, as an editable install does, they are turned to the checkout.

use crate::git::{self, git, names};
use aho_corasick::{AhoCorasick, MatchKind};
use harnest_base::error::{Error, Result};
use harnest_base::scratch::Scratch;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

pub struct Checkout {
    pub dir: PathBuf,
    /// To be set for commands that run there.
    pub variables: Vec<(&'static str, OsString)>,
    _scratch: Scratch,
}

impl Checkout {
    /// Of `commit`, in the repository whose working tree is `root`.
    pub fn new(root: &Path, commit: &str) -> Result<Self> {
        let failed = |cause: io::Error| Error::io(&std::env::temp_dir(), cause);
        let scratch = Scratch::new().map_err(failed)?;
        let dir = scratch.path().join(root.file_name().unwrap_or("checkout".as_ref()));
        clone(root, commit, &dir)?;
        let ignored = git(root, ["ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z"])?;
        for path in names(&ignored).map(|path| Path::new(&path).components().collect::<PathBuf>()) {
            let (from, to) = (root.join(&path), dir.join(&path));
            let is_venv = from.join("pyvenv.cfg").exists();
            // The commit may lack the folder that it lies in, or have a file of that name.
            let has_room = to.parent().is_some_and(Path::is_dir) && to.symlink_metadata().is_err();
            if has_room && (is_venv || path.ends_with("node_modules")) {
                copy(&from, &to).map_err(failed)?;
                let moves = [(from.canonicalize().map_err(failed)?, to.clone()), (root.into(), dir.clone())];
                is_venv.then(|| relocate(&to, &moves)).transpose().map_err(failed)?;
            }
        }
        Ok(Self { variables: variables(root, &dir), dir, _scratch: scratch })
    }
}

/// With the submodules that the working tree has.
fn clone(root: &Path, commit: &str, to: &Path) -> Result<()> {
    const QUIET: [&str; 4] = ["-c", "core.hooksPath=/dev/null", "-c", "advice.detachedHead=false"];
    git::output(
        git::command(root).args(QUIET).args(["clone", "--quiet", "--shared", "--no-checkout", "--", "."]).arg(to),
    )?;
    git::output(git::command(to).args(QUIET).args(["checkout", "--quiet", "--detach", commit]))?;
    for line in names(&git(to, ["ls-files", "--stage", "-z"])?) {
        let Some(rest) = line.as_bytes().strip_prefix(b"160000 ") else { continue };
        let [about, path] = rest.splitn(2, |byte| *byte == b'\t').collect::<Vec<_>>()[..] else { continue };
        let (about, path) = (String::from_utf8_lossy(about), OsStr::from_bytes(path));
        if root.join(path).join(".git").exists() {
            clone(&root.join(path), about.split(' ').next().unwrap_or_default(), &to.join(path))?;
        }
    }
    Ok(())
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let copied = Command::new("cp").arg("-RPp").arg(from.join(".")).arg(to).output()?;
    if copied.status.success() { Ok(()) } else { Err(io::Error::other(String::from_utf8_lossy(&copied.stderr))) }
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|found| found.path())
}

/// The files by which Python finds an environment's editable installs.
fn pointers(environment: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let installed = files_in(&environment.join("lib")).flat_map(|python| files_in(&python.join("site-packages")));
    installed.filter(|file| {
        file.extension().is_some_and(|it| it == "pth" || it == "egg-link")
            || file.file_name().is_some_and(|name| name.as_bytes().starts_with(b"__editable__"))
    })
}

/// Replaces each path of `moves` in the scripts and pointers of the copy `venv`.
fn relocate(venv: &Path, moves: &[(PathBuf, PathBuf)]) -> io::Result<()> {
    let (old, new): (Vec<_>, Vec<_>) =
        moves.iter().map(|(old, new)| (old.as_os_str().as_bytes(), new.as_os_str().as_bytes())).unzip();
    let paths = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(old).map_err(io::Error::other)?;
    for file in files_in(&venv.join("bin")).chain(pointers(venv)).filter(|file| file.is_file() && !file.is_symlink()) {
        let text = fs::read(&file)?;
        if !text.contains(&0) && paths.is_match(&text) {
            fs::write(file, paths.replace_all_bytes(&text, &new))?;
        }
    }
    Ok(())
}

/// Turns the search paths to the checkout. An active environment elsewhere is not copied, so what it would import from
/// the working tree comes first on `PYTHONPATH`.
fn variables(root: &Path, dir: &Path) -> Vec<(&'static str, OsString)> {
    let moved = |path: &Path| path.strip_prefix(root).ok().map(|inside| dir.join(inside)).filter(|it| it.exists());
    let listed = |name| Vec::from_iter(std::env::var_os(name).iter().flat_map(std::env::split_paths));
    let active = [listed("VIRTUAL_ENV"), listed("CONDA_PREFIX")].concat();
    let mut editable = Vec::new();
    for pointer in active.iter().filter(|prefix| moved(prefix).is_none()).flat_map(|prefix| pointers(prefix)) {
        let text = fs::read_to_string(pointer).unwrap_or_default();
        editable.extend(text.lines().filter_map(|line| moved(line.as_ref())));
        // A finder's script names each package's own folder, in quotes.
        editable.extend(text.split('\'').skip(1).filter_map(|word| moved(Path::new(word).parent()?)));
    }
    let turn = |(name, first): (&'static str, Vec<PathBuf>)| {
        let paths =
            Vec::from_iter(first.into_iter().chain(listed(name).into_iter().map(|it| moved(&it).unwrap_or(it))));
        Some((name, std::env::join_paths(&paths).ok().filter(|_| !paths.is_empty())?))
    };
    [("PATH", Vec::new()), ("VIRTUAL_ENV", Vec::new()), ("PYTHONPATH", editable)].into_iter().filter_map(turn).collect()
}
