//! The log that `-v` turns on. It holds only harnest's own lines, since a library's could show a key.

use crate::progress::note;
use std::io::{self, Write};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub fn start(verbosity: u8) {
    let level = match verbosity {
        0 => return,
        1 => Level::INFO,
        _ => Level::DEBUG,
    };
    let lines =
        tracing_subscriber::fmt::layer().with_timer(tracing_subscriber::fmt::time::uptime()).with_writer(|| Notes);
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("harnest", level)).init();
}

/// Gets one whole line at a time.
struct Notes;

impl Write for Notes {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        note(String::from_utf8_lossy(line).trim_end());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
