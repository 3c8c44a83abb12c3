//! A container's workspace on its way in and out. The daemon carries the files, so the image needs no program for it.

use super::container::{Caller, Running};
use crate::archive::from_tar;
use crate::entry::{Entry, Kind, placed_in, taken_from};
use crate::error::{SandboxError, unavailable};
use crate::layout::WORKSPACE;
use crate::limits::MAX_FOLDER_BYTES;
use crate::shell::{self, uncopied};
use crate::surroundings::{History, PACKS, REPOSITORY, Surroundings};
use std::collections::HashSet;
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The daemon sends a folder whole. Past this size, one that holds something unwanted is asked for part by part.
const MAX_MIXED_BYTES: usize = 32 << 20;

/// Puts the copy of a user's folder in place, as the caller's own, and gives its path.
pub async fn lay_out(
    container: &Running,
    caller: &Caller,
    files: &[Entry],
    surroundings: &Surroundings,
) -> Result<String, SandboxError> {
    let asked = container.exec(caller, "echo $EUID", Duration::from_secs(60)).await?;
    let owner = asked.stdout.lines().last().and_then(|id| id.parse().ok()).ok_or_else(|| {
        unavailable(format!("the image needs bash and timeout: {}{}", asked.stdout.trim(), asked.stderr.trim()))
    })?;
    // An image that has a /app of its own may keep its tools there.
    let workdir = match surroundings.workdir() {
        Some(workdir) if !container.has(WORKSPACE).await? => workdir,
        _ => WORKSPACE,
    };
    let mut files = placed_in(workdir, files.to_vec());
    files.extend((workdir != WORKSPACE).then(|| Entry::new(WORKSPACE, Kind::Symlink, true, workdir.into())));
    container.put(&files, owner).await?;
    if let Some(History { files, packs, .. }) = &surroundings.history {
        // Git wants the top of a working tree to be the user's own. Nothing that is written there comes back.
        let top = Entry { mode: 0o555, ..Entry::new(REPOSITORY, Kind::Folder, true, Vec::new()) };
        container.put(&[&[top], &files[..]].concat(), owner).await?;
        let packs = packs.clone();
        let archive = tokio::task::spawn_blocking(move || {
            let mut archive = tar::Builder::new(tempfile::tempfile()?);
            archive.append_dir_all(&PACKS[1..], packs)?;
            let mut file = archive.into_inner()?;
            file.rewind().map(|()| file)
        });
        container.upload("/", archive.await.map_err(unavailable)?.map_err(unavailable)?).await?;
    }
    Ok(workdir.into())
}

/// What lies directly in these folders of the workspace.
pub async fn list(container: &Running, caller: &Caller, folders: &[PathBuf]) -> Result<Vec<Entry>, SandboxError> {
    let root = Caller { user: Some("0".into()), ..caller.clone() };
    shell::from_list(container.pipe(&root, shell::LIST, &shell::to_list(folders)).await)
}

/// The workspace's files, by name.
pub async fn fetch(container: &Running, caller: &Caller, left_out: &[PathBuf]) -> Result<Vec<Entry>, SandboxError> {
    let workdir = caller.workdir.as_deref().filter(|dir| !dir.trim_matches('/').is_empty());
    let workdir = workdir.ok_or_else(|| uncopied("the workdir is /"))?;
    let unwanted: HashSet<&Path> = left_out.iter().map(PathBuf::as_path).collect();
    let mixed: HashSet<&Path> = left_out.iter().flat_map(|path| path.ancestors().skip(1)).collect();
    let is_wanted = |entry: &Entry| !entry.path().ancestors().any(|path| unwanted.contains(path));
    let (mut entries, mut bytes) = (Vec::new(), 0);
    let mut todo = vec![PathBuf::new()];
    while let Some(path) = todo.pop() {
        let is_mixed = mixed.contains(&*path);
        let name = path.to_str().ok_or_else(|| uncopied(format!("the name {path:?} is not UTF-8")))?;
        let source = format!("{workdir}/{}", if name.is_empty() { "." } else { name });
        let limit = if is_mixed { MAX_MIXED_BYTES } else { MAX_FOLDER_BYTES };
        let archive = container.get_start(&source, limit).await?;
        let archive = archive.ok_or_else(|| uncopied(format!("{source} is gone")))?;
        let found = match from_tar(&archive) {
            Ok(found) => found,
            Err(_) if is_mixed => {
                let parts = list(container, caller, std::slice::from_ref(&path)).await?;
                todo.extend(parts.into_iter().filter(is_wanted).map(|part| part.path.into()));
                vec![first_folder(&archive).map_err(uncopied)?]
            }
            Err(_) if archive.len() > limit => return Err(too_large()),
            Err(cause) => return Err(uncopied(cause)),
        };
        // An archive's paths start with the name that was asked for.
        let found = match path.parent() {
            Some(above) => found.into_iter().map(|it| Entry { path: above.join(&it.path).into(), ..it }).collect(),
            None => taken_from(".", found),
        };
        for entry in found.into_iter().filter(is_wanted) {
            bytes += entry.bytes.len();
            entries.push(entry);
        }
        if bytes > MAX_FOLDER_BYTES {
            return Err(too_large());
        }
    }
    entries.sort_by(|a, b| a.path().cmp(b.path()));
    Ok(entries)
}

fn too_large() -> SandboxError {
    uncopied(format!("its files add up to more than the limit of {} MiB", MAX_FOLDER_BYTES >> 20))
}

/// The folder that an archive is of, without its contents.
fn first_folder(archive: &[u8]) -> std::io::Result<Entry> {
    let mut archive = tar::Archive::new(archive);
    let first = archive.entries()?.next().ok_or(std::io::ErrorKind::UnexpectedEof)??;
    let folder = Entry::new(first.path()?.components().as_path(), Kind::Folder, true, Vec::new());
    Ok(Entry { mode: first.header().mode()? & 0o7777, ..folder })
}
