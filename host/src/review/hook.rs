//! Installs `harnest review` as git's pre-push hook.

use super::git::Repository;
use harnest_base::error::{Error, Result};
use harnest_base::files::write_whole;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const HEAD: &str =
    "#!/bin/sh\n# Written by `harnest review --install-hook`. To push without it: git push --no-verify\n";

/// Writes a hook that runs `binary` with `flags`, and gives its path. Someone else's hook is never replaced.
pub fn install_hook(repository: &Repository, binary: &Path, flags: &[String]) -> Result<PathBuf> {
    let file = repository.hook_file()?;
    let binary = binary.to_string_lossy();
    let words = [&*binary, "review", "--pre-push"].into_iter().chain(flags.iter().map(String::as_str));
    let command = shlex::try_join(words).map_err(|cause| Error::Input(format!("cannot write the hook: {cause}")))?;
    let ours = std::fs::read(&file).is_ok_and(|hook| hook.starts_with(HEAD.as_bytes()));
    if file.symlink_metadata().is_ok() && !ours {
        let problem = format!("is another hook, and stays as it is; add this line to it: {command} || exit 1");
        return Err(Error::in_file(&file, problem));
    }
    write_whole(&file, format!("{HEAD}exec {command}\n"))?;
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o755)).map_err(|cause| Error::io(&file, cause))?;
    Ok(file)
}
