//! A repository's history as a sandbox gets it: a new `.git` with the commits of HEAD, the branches and the tags, and the index.
//!
//! The config, hooks, reflogs, stash and unreachable objects stay behind. A token or an ignored file may lie in any of them.

use super::repository::Repository;
use crate::git;
use harnest_base::error::{Error, Result};
use harnest_sandbox::{Entry, GIT_FOLDER, History, Kind, REPOSITORY, WORKSPACE, placed_in};
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const REFS: [&str; 3] = ["refs/heads", "refs/tags", "refs/remotes"];
const SUBMODULE: &str = "160000";
/// So that the work can commit or stash in its copy.
const AUTHOR: &str = "[user]\nname = harnest\nemail = harnest@localhost\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";

/// Makes it in `scratch`, for the work on `dir`. Git is to pass over the `provided` paths of `dir`.
pub fn copy(repository: &Repository, dir: &Path, provided: &[PathBuf], scratch: &Path) -> Result<Option<History>> {
    let Some(inside) = dir.strip_prefix(&repository.top).ok().and_then(Path::to_str) else { return Ok(None) };
    let failed = |cause: std::io::Error| Error::io(scratch, cause);
    let text = |args: &[&str]| repository.ask(args).map(|text| String::from_utf8_lossy(&text).trim_end().to_owned());
    let (copy, list) = (scratch.join("git"), scratch.join("list"));
    let run = |mut git: std::process::Command, args: &[&str], input: &[u8]| {
        let input = fs::write(&list, input).and_then(|()| File::open(&list)).map_err(failed)?;
        git::output(git.args(args).stdin(input)).map_err(|cause| Error::at(&repository.top.join(".git"), cause))
    };
    let in_copy = || {
        let mut git = git::plain(scratch);
        git.env("GIT_DIR", &copy).env("GIT_WORK_TREE", scratch);
        git
    };

    let format = format!("--object-format={}", text(&["rev-parse", "--show-object-format"])?);
    git::output(git::plain(scratch).env("GIT_DIR", &copy).args(["init", "--quiet", "--template=", &format]))?;
    let refs = repository.ask(["for-each-ref", "--format=%(objectname) %(refname)"].iter().chain(&REFS))?;
    let commit = text(&["rev-parse", "--verify", "--quiet", "HEAD"]).ok();
    let head = text(&["symbolic-ref", "--quiet", "HEAD"]).ok().map(|branch| format!("ref: {branch}"));
    let tips = String::from_utf8_lossy(&refs);
    let tips = tips.lines().filter_map(|line| line.split(' ').next()).chain(commit.as_deref());
    // The index, with what is staged. Each line is `TAG MODE ID STAGE<tab>PATH`, and the tag S marks a file that a
    // sparse checkout lacks.
    let index = repository.ask(["ls-files", "-t", "--stage", "-z"])?;
    let (mut staged, mut absent, mut tips) =
        (Vec::new(), Vec::new(), String::from_iter(tips.map(|id| format!("{id}\n"))));
    for line in index.split_inclusive(|byte| *byte == 0) {
        let Some(tab) = line.iter().position(|byte| *byte == b'\t') else { continue };
        let (about, name) = (String::from_utf8_lossy(&line[..tab]), &line[tab + 1..]);
        let [tag, mode, id, stage] = about.split(' ').collect::<Vec<_>>()[..] else { continue };
        staged.extend(&line[2..]);
        if stage == "0" && (tag == "S" || !Path::new(OsStr::from_bytes(name)).starts_with(inside)) {
            absent.extend(name);
        } else if mode != SUBMODULE {
            tips += &format!("{id}\n");
        }
    }
    let packs = copy.join("objects/pack");
    // Told to write a pack by name, git would put its draft in the user's repository.
    let mut pack = repository.command();
    pack.stdout(File::create(packs.join("pack-all.pack")).map_err(failed)?);
    let words = ["pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset", "--missing=allow-any"];
    run(pack, &words, tips.as_bytes())?;
    git::output(in_copy().args(["index-pack", "git/objects/pack/pack-all.pack"]))?;
    for found in walkdir::WalkDir::new(&packs).into_iter().flatten() {
        fs::set_permissions(found.path(), Permissions::from_mode(0o755)).map_err(failed)?;
    }

    run(in_copy(), &["read-tree", "--empty"], &[])?;
    run(in_copy(), &["update-index", "-z", "--index-info"], &staged)?;
    run(in_copy(), &["update-index", "--skip-worktree", "-z", "--stdin"], &absent)?;

    let file = |path: &str, bytes: Vec<u8>| Entry::new(path, Kind::File, false, bytes);
    let folders = ["info", "objects", "refs"];
    let mut files = Vec::from(folders.map(|path| Entry::new(path, Kind::Folder, true, Vec::new())));
    let config = fs::read_to_string(copy.join("config")).map_err(failed)? + "[core]\nbare = false\n" + AUTHOR;
    let passed_over = provided.iter().map(|path| format!("/{}\n", Path::new(inside).join(path).display()));
    files.extend([
        file("HEAD", format!("{}\n", head.or(commit).unwrap_or_default()).into()),
        file("config", config.into()),
        file("packed-refs", refs),
        file("index", fs::read(copy.join("index")).map_err(failed)?),
        file("info/exclude", String::from_iter(passed_over).into()),
    ]);
    files.extend(fs::read(repository.file("shallow")?).ok().map(|edges| file("shallow", edges)));
    let mut files = placed_in(GIT_FOLDER, files);
    files.extend(
        inside.is_empty().then(|| file(&format!("{WORKSPACE}/.git"), format!("gitdir: {GIT_FOLDER}\n").into())),
    );
    Ok(Some(History { files, packs, workdir: (!inside.is_empty()).then(|| format!("{REPOSITORY}/{inside}")) }))
}
