//! How much a sandbox takes in and gives out.

/// How much of each end of a command's output is kept.
pub const KEPT_BYTES: usize = 32 << 10;
/// Linux takes no longer argument.
pub const MAX_COMMAND_BYTES: usize = (128 << 10) - 1;
/// The most that the files of one folder, such as the workspace, may add up to.
pub const MAX_FOLDER_BYTES: usize = 512 << 20;
/// The largest file that a plugin may read.
pub const MAX_READ_BYTES: usize = 16 << 20;
/// The largest file that an audit compares.
pub const MAX_PEEK_BYTES: usize = 64 << 20;
/// In a container.
pub const MAX_PROCESSES: i64 = 4096;
