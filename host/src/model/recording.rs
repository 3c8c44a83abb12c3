//! A file of earlier model calls (`calls.jsonl`), read once and asked by key.

use super::call::{Call, key_of};
use super::chat::{Reply, Request};
use super::clock::timeless_key;
use crate::error::{Error, Result};
use crate::text::{clip, printable};
use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(super) const MAX_FILE_BYTES: u64 = 2 << 30;
pub(super) const MAX_LINE_BYTES: u64 = 16 << 20;

/// Holds the replies only: requests repeat whole conversations, and are most of the file.
#[derive(Debug, Default)]
pub struct Recording {
    replies: HashMap<String, Reply>,
    models: HashSet<String>,
    sealed: bool,
    /// If it is sealed: the keys of the calls that hold a time of day, by their keys without it.
    timeless: HashMap<String, String>,
    retimed: AtomicU64,
}

impl Recording {
    /// Reads one [`Call`] a line. A last line that was cut off, as by a crash while writing, is left out.
    pub fn open(path: &Path) -> Result<Self> {
        Self::default().read(path)
    }

    /// As the only source of replies: no model needs a key or a server, and a call that it lacks fails.
    pub fn sealed(path: Option<&Path>) -> Result<Self> {
        let empty = Self { sealed: true, ..Self::default() };
        match path {
            Some(path) => empty.read(path),
            None => Ok(empty),
        }
    }

    fn read(mut self, path: &Path) -> Result<Self> {
        let unreadable = |cause| Error::in_file(path, format!("cannot be read: {cause}"));
        let bad_line = |number: u64, problem: &str| {
            let fix = "remove the line, or run with --no-reuse";
            Error::in_file(path, format!("line {number} {}; {fix}", printable(&clip(problem, 300))))
        };
        let file = std::fs::File::open(path).map_err(unreadable)?;
        if file.metadata().map_err(unreadable)?.len() > MAX_FILE_BYTES {
            return Err(Error::in_file(path, format!("is larger than the limit of {MAX_FILE_BYTES} bytes")));
        }
        let mut reader = BufReader::new(file);
        let mut bytes = Vec::new();
        let mut cut_off = None;
        for number in 1.. {
            bytes.clear();
            match reader.by_ref().take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut bytes).map_err(unreadable)? as u64 {
                0 => break,
                1..=MAX_LINE_BYTES => {}
                _ => return Err(bad_line(number, &format!("is longer than the limit of {MAX_LINE_BYTES} bytes"))),
            }
            let line = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
            if line.is_empty() {
                continue;
            }
            if let Some(earlier) = cut_off {
                return Err(bad_line(earlier, "ends in the middle of a call, and each call takes one line"));
            }
            match serde_json::from_slice(line) {
                Ok(call) => self.add(call).map_err(|problem| bad_line(number, problem))?,
                Err(error) if error.is_eof() => cut_off = Some(number),
                Err(error) => {
                    // serde saw this line alone, so the line number that it gives would mislead.
                    let cause = error.to_string().replace(" at line 1 column ", " at column ");
                    return Err(bad_line(number, &format!("is not a recorded call in UTF-8 JSON ({cause})")));
                }
            }
        }
        Ok(self)
    }

    fn add(&mut self, call: Call) -> Result<(), &'static str> {
        if call.key != key_of(&call.model, call.seed, &call.request) {
            return Err("has a key that does not match its model, seed and request");
        }
        let Reply { usage, seconds, .. } = &call.reply;
        let cached = usage.cache_read.saturating_add(usage.cache_write);
        if *seconds < 0.0 || cached > usage.input || usage.input.max(usage.output) > u32::MAX.into() {
            return Err("has a duration or token counts that no call can have");
        }
        if let Some(key) = self.sealed.then(|| timeless_key(&call.model, call.seed, &call.request)).flatten() {
            self.timeless.entry(key).or_insert(call.key.clone());
        }
        self.models.insert(call.model);
        // The first wins, so that adding to a file changes no answer that it already gave.
        self.replies.entry(call.key).or_insert(call.reply);
        Ok(())
    }

    pub(super) fn get(&self, key: &str) -> Option<&Reply> {
        self.replies.get(key)
    }

    pub fn has_calls_to(&self, identity: &str) -> bool {
        self.sealed || self.models.contains(identity)
    }

    /// The reply to a call that differs from this one in nothing but times of day. Only a sealed recording has any.
    pub(super) fn get_retimed(&self, identity: &str, seed: u64, request: &Request) -> Option<&Reply> {
        let reply = self.get(self.timeless.get(&timeless_key(identity, seed, request)?)?)?;
        self.retimed.fetch_add(1, Relaxed);
        Some(reply)
    }

    pub(super) fn retimed(&self) -> u64 {
        self.retimed.load(Relaxed)
    }

    pub(super) fn is_sealed(&self) -> bool {
        self.sealed
    }
}
