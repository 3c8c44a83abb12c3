//! A temporary folder that goes however harnest ends. No destructor runs after Ctrl-C or a kill, so a shell removes it.

use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::{fs::DirBuilderExt, process::CommandExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// Waits for a line, or for the end of a pipe that only we hold. The second try is for a folder without write
/// permission, and for a tool that was still writing when harnest died.
const REMOVE: &str = r#"trap '' HUP TERM; read -r _
command -p rm -rf "$1" || { command -p sleep 1; command -p chmod -R u+rwx "$1"; command -p rm -rf "$1"; }"#;

/// A private temporary folder. Dropping it removes it.
pub struct Scratch {
    path: PathBuf,
    remover: Child,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        Self::new_in(&std::env::temp_dir())
    }

    pub fn new_in(parent: &Path) -> io::Result<Self> {
        let path = std::path::absolute(parent.join(format!("harnest-{:032x}", rand::random::<u128>())))?;
        let mut remover = Command::new("/bin/sh");
        // In a group of its own, which Ctrl-C does not reach.
        remover.args(["-c", REMOVE, "sh"]).arg(&path).env_clear().process_group(0);
        let remover = remover.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        // The remover comes first, so that the folder is never unwatched.
        let scratch = Self { path, remover };
        DirBuilder::new().mode(0o700).create(&scratch.path).map(|()| scratch)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = self.remover.stdin.take().map(|mut line| line.write_all(b"\n"));
        let _ = self.remover.wait();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::PermissionsExt;

    #[test]
    fn it_is_private_and_takes_nothing_with_it_through_a_link() {
        let parent = tempfile::TempDir::with_prefix("a 'b' $c *").unwrap();
        std::fs::write(parent.path().join("kept"), "").unwrap();
        let scratch = Scratch::new_in(parent.path()).unwrap();
        assert_eq!(scratch.path().metadata().unwrap().permissions().mode() & 0o077, 0);
        std::os::unix::fs::symlink(parent.path(), scratch.path().join("link")).unwrap();
        drop(scratch);
        let left: Vec<_> = parent.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
        assert_eq!(left, ["kept"]);
    }
}
