//! Names the step that failed in an error, since a system call's own error names nothing.

use std::fmt::Display;
use std::io;

pub trait During<T> {
    fn during(self, step: impl Display) -> io::Result<T>;
}

/// The error keeps its kind.
impl<T, E: Display + Into<io::Error>> During<T> for Result<T, E> {
    fn during(self, step: impl Display) -> io::Result<T> {
        self.map_err(|cause| {
            let message = format!("{step}: {cause}");
            io::Error::new(cause.into().kind(), message)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::embedded::wire::Obstacle;
    use nix::errno::Errno;

    #[test]
    fn the_reason_for_a_failed_start_survives_the_naming_of_its_steps() {
        let obstacle = |errno| Obstacle::from(Err::<(), Errno>(errno).during("a").during("b").unwrap_err().kind());
        assert_eq!([Errno::EPERM, Errno::EACCES].map(obstacle), [Obstacle::Permission; 2]);
        assert_eq!([Errno::ENOSPC, Errno::ENOMEM, Errno::EAGAIN].map(obstacle), [Obstacle::Shortage; 3]);
        assert_eq!(obstacle(Errno::ENOSYS), Obstacle::Other);
    }
}
