//! Installs `harnest review` as git's pre-push hook.

use super::git::Repository;
use harnest_base::error::{Error, Result};
use harnest_base::files::write_whole;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const HEAD: &str =
    "#!/bin/sh\n# Written by `harnest review --install-hook`. To push without it: git push --no-verify\n";

/// Where the hook now is.
pub struct Installed {
    pub files: Vec<PathBuf>,
    /// Which worktrees push without it, and what to do about that.
    pub warnings: Vec<String>,
}

/// Writes a hook that runs `binary` with `flags`, for every worktree. Someone else's hook is never replaced.
pub fn install_hook(repository: &Repository, binary: &Path, flags: &[String]) -> Result<Installed> {
    let unquotable = |cause| Error::Input(format!("cannot write the hook: {cause}"));
    let binary = shlex::try_quote(&binary.to_string_lossy()).map_err(unquotable)?.into_owned();
    let flags = shlex::try_join(flags.iter().map(String::as_str)).map_err(unquotable)?;
    let arguments = format!("review --pre-push {flags} --remote=\"$2\"");
    // The binary may lie in a worktree, and go with it.
    let script =
        format!("{HEAD}harnest={binary}\n[ -x \"$harnest\" ] || harnest=harnest\nexec \"$harnest\" {arguments}\n");
    let write = |file: &Path| {
        let ours = std::fs::read(file).is_ok_and(|hook| hook.starts_with(HEAD.as_bytes()));
        if file.symlink_metadata().is_ok() && !ours {
            let advice = format!("add this line to it: {binary} {arguments} || exit 1");
            return Err(Error::in_file(file, format!("is another hook, and stays as it is; {advice}")));
        }
        write_whole(file, &script)?;
        std::fs::set_permissions(file, PermissionsExt::from_mode(0o755)).map_err(|cause| Error::io(file, cause))
    };
    let own = hook_file(repository)?;
    write(&own)?;
    let mut installed = Installed { files: vec![own], warnings: Vec::new() };
    // A relative `core.hooksPath` is another folder in each worktree.
    for worktree in repository.worktrees()?.iter().filter(|worktree| worktree.root.join(".git").exists()) {
        match hook_file(worktree) {
            Ok(file) if installed.files.iter().any(|done| done.canonicalize().ok() == file.canonicalize().ok()) => {}
            file => match file.and_then(|file| write(&file).map(|()| file)) {
                Ok(file) => installed.files.push(file),
                Err(cause) => {
                    installed.warnings.push(format!("Not installed for {}: {cause}", worktree.root.display()))
                }
            },
        }
    }
    if repository.text(&["config", "--type=path", "core.hooksPath"]).is_ok_and(|path| Path::new(&path).is_relative()) {
        let warning = "core.hooksPath is relative, so a worktree that you add later has no hook. Commit the hook, make \
                       that path absolute, or run this again in the new worktree.";
        installed.warnings.push(warning.into());
    }
    Ok(installed)
}

fn hook_file(worktree: &Repository) -> Result<PathBuf> {
    worktree.path(&["--git-path", "hooks/pre-push"])
}
