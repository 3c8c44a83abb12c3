//! Results on stdout, in which nothing is a command to the terminal.

use crate::progress::note;
use harnest::{Error, Printout, Result, printable};
use std::io::{self, BufWriter, Write};

/// Prints a result as JSON or as text, and then fails if it holds a failure.
pub fn finish(printout: Printout, as_json: bool) -> Result<()> {
    if as_json {
        printout.remark.iter().for_each(|remark| note(remark));
        print_json(&printout.json)?;
    } else if !printout.text.is_empty() {
        print(&printout.text)?;
    }
    printout.succeeded().map(drop)
}

pub fn print(text: &str) -> Result<()> {
    printed(writeln!(io::stdout(), "{}", printable(text)))
}

/// As it is made, since a large study's runs to many megabytes.
pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    let mut out = Escaping(BufWriter::new(io::stdout().lock()));
    let written = serde_json::to_writer_pretty(&mut out, value).map_err(io::Error::from);
    printed(written.and_then(|()| writeln!(out)).and_then(|()| out.flush()))
}

/// A reader that has left, such as `head`, is no error.
fn printed(result: io::Result<()>) -> Result<()> {
    match result {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::Failed(format!("cannot print the result: {cause}")))
        }
        _ => Ok(()),
    }
}

/// Escapes the control characters that JSON allows raw. serde_json writes whole characters.
struct Escaping<W>(W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut rest = str::from_utf8(bytes).map_err(io::Error::other)?;
        while let Some((at, control)) = rest.char_indices().find(|&(_, c)| c.is_control() && c != '\n') {
            write!(self.0, "{}\\u{:04x}", &rest[..at], control as u32)?;
            rest = &rest[at + control.len_utf8()..];
        }
        self.0.write_all(rest.as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_holds_no_control_character_and_reads_back() {
        let (text, mut out) = ("é\u{1b}[2J\u{7f}\u{9b}0m\n👩", Escaping(Vec::new()));
        serde_json::to_writer(&mut out, text).unwrap();
        assert!(!str::from_utf8(&out.0).unwrap().contains(char::is_control));
        assert_eq!(serde_json::from_slice::<String>(&out.0).unwrap(), text);
    }
}
