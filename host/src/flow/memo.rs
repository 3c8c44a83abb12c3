//! Which commands the memo must stay out of. It goes by the workspace's files, and these act on more than those.

/// They install something, run or reach a server, or wait for one.
const REACHING: &str = "install uninstall pip pip3 uv npm apt apt-get conda sleep wait curl wget nc kill pkill nohup \
                        setsid service systemctl docker psql mysql redis-cli";

/// Whether the same command, or any other, may give another result after this one, although no file of the workspace
/// has changed.
pub fn reaches_past_the_workspace(command: &str) -> bool {
    let words = || command.split(|c: char| c.is_whitespace() || ";|&()<>\"'".contains(c));
    let starts_a_job = command.split_whitespace().any(|word| word.ends_with('&') && !word.ends_with("&&"));
    starts_a_job || words().any(|word| word.starts_with("/tmp/") || REACHING.split(' ').any(|known| known == word))
}
