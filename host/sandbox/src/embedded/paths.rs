//! The folders that only the embedded sandbox has to know, and the host's user that owns what root puts there.

pub const SCRATCH: &str = "/tmp";
pub const TESTS: &str = "/tests";
pub const SOLUTION: &str = "/solution";
pub const LOGS: &str = "/logs";
pub const VERIFIER_HOME: &str = "/logs/home";
/// Who root becomes on the host: `nobody`. Root would own the system's files and be exempt from limits.
pub const ORDINARY_ID: u32 = 65534;
