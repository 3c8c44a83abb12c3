//! The folders, user and variables that commands find in every kind of sandbox.

use crate::container::ARTIFACTS;

/// A portable task's workspace, in any sandbox.
pub const WORKSPACE: &str = "/app";
/// Where a verifier writes its reward.
pub const REPORTS: &str = "/logs/verifier";
/// Harbor's folders for what a harness leaves beside its workspace.
pub const HARNESS_LOGS: [&str; 2] = ["/logs/agent", ARTIFACTS];
/// The user and group id that a portable task's commands see, whoever runs harnest.
pub const PORTABLE_USER: u32 = 1000;
/// The `PATH` of a portable task's commands.
pub const PORTABLE_PATH: &str = "/usr/bin:/bin:/usr/sbin:/sbin:/usr/local/bin";
/// What a portable task's commands get, in any sandbox.
pub const PORTABLE_ENV: [(&str, &str); 9] = [
    ("PATH", PORTABLE_PATH),
    ("USER", "user"),
    ("LOGNAME", "user"),
    ("SHELL", "/bin/bash"),
    ("TERM", "dumb"),
    ("LC_ALL", "C"),
    ("TZ", "UTC"),
    ("PYTHONHASHSEED", "0"),
    ("PYTHONDONTWRITEBYTECODE", "1"),
];
