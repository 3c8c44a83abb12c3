//! A file of earlier model calls (`calls.jsonl`), checked once and then read by key.

use crate::call::{Call, key_of};
use crate::chat::{Reply, Request};
use crate::clock::timeless_key;
use crate::exchange::unpack;
use harnest_base::error::{Error, Result};
use harnest_base::text::{clip, printable, without_bom};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(crate) const MAX_FILE_BYTES: u64 = 32 << 30;
pub(crate) const MAX_LINE_BYTES: u64 = 128 << 20;

/// Holds only where each call is, so that its memory does not grow with what was said.
#[derive(Debug, Default)]
pub struct Recording {
    file: Option<(PathBuf, File)>,
    /// The offset and length of each call's line, by key.
    places: HashMap<String, (u64, usize)>,
    models: HashSet<String>,
    sealed: bool,
    /// If it is sealed: the keys of the calls with each seed.
    by_seed: HashMap<u64, Vec<String>>,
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
        let file = File::open(path).map_err(unreadable)?;
        if file.metadata().map_err(unreadable)?.len() > MAX_FILE_BYTES {
            return Err(Error::in_file(path, format!("is larger than the limit of {MAX_FILE_BYTES} bytes")));
        }
        let mut reader = BufReader::new(&file);
        let (mut bytes, mut end, mut cut_off) = (Vec::new(), 0, None);
        for number in 1.. {
            bytes.clear();
            match reader.by_ref().take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut bytes).map_err(unreadable)? as u64 {
                0 => break,
                length @ 1..=MAX_LINE_BYTES => end += length,
                _ => return Err(bad_line(number, &format!("is longer than the limit of {MAX_LINE_BYTES} bytes"))),
            }
            // Still bytes, since a crash may have cut the last line in the middle of a character.
            let line = without_bom(&bytes);
            if line.trim_ascii().is_empty() {
                continue;
            }
            if let Some(earlier) = cut_off {
                return Err(bad_line(earlier, "ends in the middle of a call, and each call takes one line"));
            }
            let place = (end - line.len() as u64, line.len());
            match serde_json::from_slice(line.trim_ascii()) {
                Ok(call) => self.add(call, place).map_err(|problem| bad_line(number, problem))?,
                Err(error) if error.is_eof() => cut_off = Some(number),
                Err(error) => {
                    // serde saw this line alone, so the line number that it gives would mislead.
                    let cause = error.to_string().replace(" at line 1 column ", " at column ");
                    return Err(bad_line(number, &format!("is not a recorded call in UTF-8 JSON ({cause})")));
                }
            }
        }
        Ok(Self { file: Some((path.into(), file)), ..self })
    }

    fn add(&mut self, call: Call, place: (u64, usize)) -> Result<(), &'static str> {
        // To check the others would take time that grows with the square of a conversation's length.
        if call.packed.after.is_none() && call.api.is_none() && !call.unique {
            let request = serde_json::from_value(call.packed.request.into());
            if !request.is_ok_and(|request| call.key == key_of(&call.model, call.seed, &request)) {
                return Err("has a key that does not match its model, seed and request");
            }
        }
        let Reply { usage, seconds, .. } = &call.reply;
        let cached = usage.cache_read.saturating_add(usage.cache_write);
        if *seconds < 0.0 || cached > usage.input || usage.input.max(usage.output) > u32::MAX.into() {
            return Err("has a duration or token counts that no call can have");
        }
        if self.sealed && call.api.is_none() && !call.unique {
            self.by_seed.entry(call.seed).or_default().push(call.key.clone());
        }
        self.models.insert(call.model);
        // The first wins, so that adding to a file changes no answer that it already gave.
        self.places.entry(call.key).or_insert(place);
        Ok(())
    }

    pub(crate) fn get(&self, key: &str) -> Result<Option<Call>> {
        let (Some((path, file)), Some(&(offset, length))) = (&self.file, self.places.get(key)) else { return Ok(None) };
        let mut line = vec![0; length];
        let call = file.read_exact_at(&mut line, offset).ok().and_then(|()| serde_json::from_slice(&line).ok());
        let changed = || Error::in_file(path, "changed while it was in use; run the same command again");
        call.filter(|call: &Call| call.key == key).map(Some).ok_or_else(changed)
    }

    pub fn has_calls_to(&self, identity: &str) -> bool {
        self.sealed || self.models.contains(identity)
    }

    /// The reply to a call that differs from this one in nothing but times of day. Only a sealed recording has any.
    pub(crate) fn get_retimed(&self, identity: &str, seed: u64, request: &Request) -> Result<Option<Reply>> {
        let Some(wanted) = timeless_key(identity, seed, request) else { return Ok(None) };
        for key in self.by_seed.get(&seed).into_iter().flatten() {
            let mut calls = self.chain(key)?;
            let recorded = serde_json::from_value(unpack(&calls)[key.as_str()].to_value()).ok();
            if recorded.and_then(|request| timeless_key(&calls[key].model, seed, &request)).as_ref() == Some(&wanted) {
                self.retimed.fetch_add(1, Relaxed);
                return Ok(calls.remove(key).map(|call| call.reply));
            }
        }
        Ok(None)
    }

    /// A call with all that its request refers to.
    fn chain(&self, key: &str) -> Result<BTreeMap<String, Call>> {
        let (mut calls, mut next) = (BTreeMap::new(), self.get(key)?);
        while let Some(call) = next.filter(|call| !calls.contains_key(&call.key)) {
            next = call.packed.after.as_ref().map(|key| self.get(key)).transpose()?.flatten();
            calls.insert(call.key.clone(), call);
        }
        Ok(calls)
    }

    pub(crate) fn retimed(&self) -> u64 {
        self.retimed.load(Relaxed)
    }

    pub(crate) fn is_sealed(&self) -> bool {
        self.sealed
    }
}
