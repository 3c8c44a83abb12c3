//! Random trees and random work on them, with a fault at each step of reading back and of applying.

use super::apply::apply_with;
use super::journal::{Journal, STAGE};
use super::read_back::Source;
use super::*;
use async_trait::async_trait;
use harnest_sandbox::SandboxError;
use harnest_sandbox::{from_tar, to_tar};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::{fs, io};

const NAMES: [&[u8]; 10] =
    [b"a", b"b", b"c", b"build", b"x.log", b"keep.log", b"-r f", b"new\nline*", b"\xff\xfe", b".gitignore"];
const TEXTS: [&str; 6] =
    ["", "one\n", "*.log\n!keep.log\n", "build/\r\n/b\r\n", "\0binary, and longer", "a/**/c\n[[:alpha:]].log\n"];
const MODES: [u32; 5] = [0o600, 0o644, 0o664, 0o755, 0o444];
const TARGETS: [&str; 4] = ["a", "../outside", "b//c", "nowhere"];

#[derive(Debug, Clone)]
enum Edit {
    Write(PathBuf, &'static str),
    Folder(PathBuf),
    Link(PathBuf, &'static str),
    HardLink(PathBuf, PathBuf),
    Move(PathBuf, PathBuf),
    Chmod(PathBuf, u32),
    Remove(PathBuf),
}

fn edits(count: std::ops::Range<usize>) -> impl Strategy<Value = Vec<Edit>> {
    let name = || prop_oneof![0..3usize, 0..NAMES.len()].prop_map(|name| OsStr::from_bytes(NAMES[name]));
    let path = || prop::collection::vec(name(), 1..3).prop_map(PathBuf::from_iter);
    let edit = prop_oneof![
        6 => (path(), prop::sample::select(&TEXTS[..])).prop_map(|(path, text)| Edit::Write(path, text)),
        1 => path().prop_map(Edit::Folder),
        1 => (path(), prop::sample::select(&TARGETS[..])).prop_map(|(path, target)| Edit::Link(path, target)),
        2 => (path(), path()).prop_map(|(from, to)| Edit::HardLink(from, to)),
        2 => (path(), path()).prop_map(|(from, to)| Edit::Move(from, to)),
        2 => (path(), prop::sample::select(&MODES[..])).prop_map(|(path, mode)| Edit::Chmod(path, mode)),
        2 => path().prop_map(Edit::Remove),
    ];
    prop::collection::vec(edit, count)
}

/// Whatever is in an edit's way goes, so files become folders and links, and back. One that cannot be made is skipped.
fn make(edits: &[Edit], dir: &Path) {
    let kind = |path: &Path| path.symlink_metadata().map(|about| about.file_type()).ok();
    let remove = |path: &Path| fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
    let reach = |path: &Path| {
        let parent = dir.join(path).with_file_name("").components().as_path().to_owned();
        if !kind(&parent).is_some_and(|kind| kind.is_dir()) {
            let _ = (remove(&parent), fs::create_dir(&parent));
        }
        dir.join(path)
    };
    let cleared = |path: &Path| (reach(path), remove(&dir.join(path))).0;
    let is_file = |path: &Path| kind(&reach(path)).is_some_and(|kind| kind.is_file());
    for edit in edits {
        let _ = match edit {
            Edit::Write(path, text) if is_file(path) => fs::write(dir.join(path), text),
            Edit::Write(path, text) => fs::write(cleared(path), text),
            Edit::Folder(path) => fs::create_dir(cleared(path)),
            Edit::Link(path, target) => symlink(target, cleared(path)),
            Edit::HardLink(from, to) if is_file(from) => fs::hard_link(dir.join(from), cleared(to)),
            Edit::Move(from, to) => fs::rename(reach(from), cleared(to)),
            Edit::Chmod(path, mode) if is_file(path) => {
                fs::set_permissions(dir.join(path), PermissionsExt::from_mode(*mode))
            }
            Edit::Remove(path) => remove(&reach(path)),
            _ => Ok(()),
        };
    }
}

/// Each path's kind and content, its mode, and its owner and inode.
type Snapshot = BTreeMap<PathBuf, ((Kind, Vec<u8>), u32, (u32, u64))>;

fn snapshot(dir: &Path) -> Snapshot {
    let is_wanted = |found: &walkdir::DirEntry| {
        found.file_name() != ".git" && !found.file_name().as_bytes().starts_with(STAGE.as_bytes())
    };
    let describe = |found: walkdir::DirEntry| {
        let about = found.path().symlink_metadata().unwrap();
        let content = match found.file_type() {
            kind if kind.is_dir() => (Kind::Folder, Vec::new()),
            kind if kind.is_symlink() => (Kind::Symlink, found.path().read_link().unwrap().into_os_string().into_vec()),
            _ => (Kind::File, fs::read(found.path()).unwrap()),
        };
        (found.path().strip_prefix(dir).unwrap().into(), (content, about.mode() & 0o7777, (about.uid(), about.ino())))
    };
    let walk = walkdir::WalkDir::new(dir).min_depth(1).into_iter().filter_entry(is_wanted);
    walk.map(|found| describe(found.unwrap())).collect()
}

/// A folder that stands in for a sandbox, read by the real `tar`. From its call `fails_from` on, it errs or loses a file.
struct Copy<'a> {
    dir: &'a Path,
    calls: AtomicUsize,
    fails_from: usize,
    is_silent: bool,
    has_saved: AtomicBool,
}

impl Copy<'_> {
    fn answer(&self, mut entries: Vec<Entry>) -> Result<Vec<Entry>, SandboxError> {
        let call = self.calls.fetch_add(1, Relaxed);
        // Only the first listing has a reading to be compared with.
        if self.is_silent && call == self.fails_from && !self.has_saved.load(Relaxed) {
            entries.truncate(entries.len() / 2);
        } else if !self.is_silent && call >= self.fails_from {
            return Err(SandboxError::Broken("injected".into()));
        }
        Ok(entries)
    }
}

#[async_trait]
impl Source for Copy<'_> {
    async fn list(&self, folders: &[PathBuf]) -> Result<Vec<Entry>, SandboxError> {
        let found =
            folders.iter().flat_map(|folder| self.dir.join(folder).read_dir().unwrap()).map(|it| it.unwrap().path());
        self.answer(found.map(|path| Entry::listed(path.strip_prefix(self.dir).unwrap(), &path).unwrap()).collect())
    }

    async fn save(&self, left_out: &[PathBuf]) -> Result<Vec<Entry>, SandboxError> {
        let archive = Command::new("tar").args(["-cf", "-", "."]).current_dir(self.dir).output().unwrap().stdout;
        let inside = |file: Entry| Entry { path: file.path().strip_prefix(".").unwrap().into(), ..file };
        let is_wanted = |file: &Entry| !file.path.is_empty() && !left_out.iter().any(|it| file.path().starts_with(it));
        let answer = self.answer(from_tar(&archive).unwrap().into_iter().map(inside).filter(is_wanted).collect());
        self.has_saved.store(true, Relaxed);
        answer
    }
}

/// Reads back with a fault at each step in turn. Each reading must be whole, or an error.
fn read_back_with_faults(workspace: &Workspace, dir: &Path) -> Contents {
    let read = |fails_from, is_silent| {
        let copy = Copy { dir, calls: AtomicUsize::new(0), fails_from, is_silent, has_saved: AtomicBool::new(false) };
        (futures::executor::block_on(workspace.read_back(&copy)), copy.calls.into_inner())
    };
    let (whole, steps) = read(usize::MAX, false);
    let whole = whole.unwrap();
    for step in 0..steps {
        assert!(read(step, false).0.is_err());
        let files = read(step, true).0.unwrap().files;
        assert!(Change::new(whole.files.clone(), files).is_empty(), "files were lost at step {step}");
    }
    whole
}

/// Runs `work` with a probe that fails at its call `step`, or there ends it as a kill would. None after a kill.
fn with_fault<T>(step: usize, kills: bool, work: impl FnOnce(journal::Probe) -> T) -> (Option<T>, bool) {
    let mut calls = 0;
    let mut probe = || {
        calls += 1;
        match calls - 1 == step {
            true if kills => resume_unwind(Box::new(())),
            true => Err(io::Error::other("injected")),
            false => Ok(()),
        }
    };
    let result = catch_unwind(AssertUnwindSafe(|| work(&mut probe))).ok();
    (result, calls > step)
}

fn git(dir: &Path, args: &[&str]) -> Vec<u8> {
    crate::git::git(dir, args).unwrap()
}

fn check(tree: &[Edit], work: &[Edit]) {
    // In memory if it can be, since each step waits for the disk.
    let root = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let top = root.path().canonicalize().unwrap().join("repository");
    let (dir, outside, copy) = (top.join("part"), top.join("outside"), root.path().join("copy"));
    [&outside, &copy].iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
    git(&top, &["init", "--quiet"]);
    fs::write(top.join(".gitignore"), "x.log\n").unwrap();
    fs::write(top.join(".git/info/exclude"), "/part/build\n").unwrap();
    let lay_out = || {
        let _ = fs::remove_dir_all(&dir);
        fs::create_dir(&dir).unwrap();
        make(tree, &dir);
        if nix::unistd::geteuid().is_root() {
            snapshot(&dir).keys().for_each(|path| std::os::unix::fs::lchown(dir.join(path), Some(4321), None).unwrap());
        }
        snapshot(&dir)
    };
    lay_out();
    let _ = crate::git::git(&dir, ["add", "--force", "a/x.log"]);

    let workspace = Workspace::open(&dir, &[], false).unwrap();
    let by_git = git(&dir, &["ls-files", "--cached", "--others", "--exclude-standard", "-z"]);
    let copied = workspace.files.iter().filter(|file| file.kind != Kind::Folder).map(|file| file.path.clone());
    assert_eq!(HashSet::<_>::from_iter(copied), crate::git::names(&by_git).collect());

    let mut archive = tar::Archive::new(io::Cursor::new(to_tar(&workspace.files, 0).unwrap()));
    archive.set_preserve_permissions(true);
    archive.unpack(&copy).unwrap();
    make(work, &copy);
    let (left, made) = (read_back_with_faults(&workspace, &copy), snapshot(&copy));
    let change = Change::new(workspace.files.clone(), left.files);
    let is_under = |paths: &[PathBuf], path: &Path| paths.iter().any(|it| path.starts_with(it));

    // All but what is ignored, and the new folders that hold nothing else.
    let holds_only_ignored = |folder: &Path| {
        let inside = || made.iter().filter(|(path, _)| path.starts_with(folder));
        let is_empty_or_file = |path: &Path| !made.keys().any(|other| other.parent() == Some(path));
        let is_wanted = |path: &Path| change.before.contains_key(path) || is_empty_or_file(path);
        inside().all(|(path, _)| is_under(&left.left_out, path) || !is_wanted(path))
    };
    let accepted = made.iter().filter(|(path, _)| !holds_only_ignored(path)).map(|(path, it)| (&**path, &it.0));
    let accepted = Vec::from_iter(accepted);

    let assert_applied = |before: &Snapshot| {
        let now = snapshot(&dir);
        let unseen = before.iter().filter(|(path, _)| is_under(&workspace.left_out, path));
        let mut expected = BTreeMap::new();
        for (path, (content, ..)) in unseen {
            expected.extend(path.ancestors().skip(1).filter(|it| *it != Path::new("")).map(|it| (it, &before[it].0)));
            // It may be a hard link to a file that the work changed.
            let is_linked = before.iter().any(|(other, it)| other != path && it.2 == before[path].2);
            expected.insert(path, if is_linked { &now[path].0 } else { content });
        }
        expected.extend(accepted.iter().copied());
        assert_eq!(BTreeMap::from_iter(now.iter().map(|(path, it)| (&**path, &it.0))), expected);
        for (path, (old, new)) in
            change.before.iter().filter_map(|(path, old)| Some((path, (old, change.after.get(path)?))))
        {
            if old.kind == Kind::File && new.kind == Kind::File {
                assert_eq!((now[path].1, now[path].2.0), (new.mode, before[path].2.0), "{path:?}");
                assert!(made[path].1 != old.mode || new.mode == old.mode, "{path:?}");
            }
        }
    };
    for kills in [false, true] {
        for step in 0.. {
            let before = lay_out();
            let (result, was_reached) = with_fault(step, kills, |probe| apply_with(&change, &dir, probe));
            match result {
                Some(Ok(_)) => assert_applied(&before),
                Some(Err(_)) => assert_eq!(snapshot(&dir), before),
                None => {
                    // The first recovery is killed too.
                    with_fault(step % 5, true, |probe| Journal::lock(&dir, probe).unwrap().recover().unwrap());
                    recover(&dir).unwrap();
                    if snapshot(&dir) != before {
                        assert_applied(&before);
                    }
                }
            }
            assert_eq!(outside.read_dir().unwrap().count(), 0);
            if !was_reached {
                assert!(!dir.join(STAGE).exists());
                break;
            }
        }
    }

    let before = lay_out();
    match apply_with(&change, &dir, &mut || Ok(())) {
        Err(refusal) => assert!(refusal.to_string().contains("the work never saw it"), "{refusal}"),
        // What the work made may have been there unseen, and an undo takes that too.
        Ok(_) if change.after.keys().any(|path| is_under(&workspace.left_out, path)) => {}
        Ok(_) => {
            apply_with(&change.reversed(), &dir, &mut || Ok(())).unwrap();
            let seen = |all: Snapshot| Vec::from_iter(all.into_iter().map(|(path, it)| (path, it.0, it.1)));
            assert_eq!(seen(snapshot(&dir)), seen(before));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: ProptestConfig::default().cases / 2,
        rng_seed: RngSeed::Fixed(14),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn whatever_fails_the_folder_ends_as_it_was_or_as_the_work_left_it(tree in edits(4..20), work in edits(1..8)) {
        check(&tree, &work);
    }
}
