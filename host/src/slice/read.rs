//! Reads a transcript one record at a time, be it one JSON document or a JSON value on each line.

use super::log::Log;
use super::slicer::{Slice, Slicer};
use super::trace;
use harnest_base::error::{Error, Result};
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::cell::Cell;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

/// A record is held whole, so its size bounds our memory.
const MAX_RECORD_BYTES: usize = 16 << 20;
/// Where a document keeps its records: ATIF, harnest's traces, and other agents' files. The first one found is read.
const LISTS: [&str; 6] = ["steps", "runs", "events", "trajectory", "history", "messages"];

pub fn slice_file(path: &Path, budget: usize) -> Result<Slice> {
    let file = std::fs::File::open(path).map_err(|cause| Error::in_file(path, format!("cannot be read: {cause}")))?;
    slice(file, budget).map_err(|problem| Error::in_file(path, problem))
}

/// One of harnest's own trials.
pub fn slice_trial(trial: &impl Serialize, runs: &[impl Serialize], budget: usize) -> Slice {
    let mut slicer = Slicer::new(budget);
    runs.iter().for_each(|run| trace::run(&mut slicer, &json!(run)));
    trace::trial(&mut slicer, &json!(trial));
    slicer.finish()
}

pub(super) fn slice(source: impl Read, budget: usize) -> Result<Slice, String> {
    let room = Cell::new(MAX_RECORD_BYTES);
    let mut reader = Reader { log: Log::new(Slicer::new(budget)), records: 0, room: &room };
    reader.read(BufReader::new(source))?;
    if reader.records == 0 {
        return Err(
            "holds no events; give a transcript in UTF-8: an ATIF trajectory, a log with a JSON object on each \
                    line, or what `harnest show STUDY TRIAL --json` prints"
                .into(),
        );
    }
    Ok(reader.log.finish().finish())
}

fn too_large() -> String {
    format!("one event is larger than the limit of {} MiB", MAX_RECORD_BYTES >> 20)
}

struct Reader<'a> {
    log: Log,
    /// How many were JSON objects.
    records: usize,
    /// The bytes that the current record of a document may still take.
    room: &'a Cell<usize>,
}

impl Reader<'_> {
    fn read(&mut self, mut source: impl BufRead) -> Result<(), String> {
        let (mut bytes, mut number, mut first) = (Vec::new(), 0, true);
        loop {
            bytes.clear();
            number += 1;
            let read = (&mut source).take(MAX_RECORD_BYTES as u64).read_until(b'\n', &mut bytes);
            if read.map_err(|cause| format!("cannot be read: {cause}"))? == 0 {
                return Ok(());
            }
            let bytes = harnest_base::text::without_bom(&bytes);
            if bytes.trim_ascii().is_empty() {
                continue;
            }
            let unfinished = || serde_json::from_slice::<IgnoredAny>(bytes).is_err_and(|error| error.is_eof());
            let is_first = std::mem::take(&mut first);
            if is_first && unfinished() {
                return self.documents(bytes.chain(source));
            }
            if bytes.len() == MAX_RECORD_BYTES {
                return Err(format!("line {number}: {}", too_large()));
            }
            // Agents' logs hold stray prints, and a last line that a kill cut short.
            let line = String::from_utf8_lossy(bytes);
            match Document(self).deserialize(&mut serde_json::Deserializer::from_str(&line)) {
                Ok(()) => {}
                Err(_) if !line.trim_start().starts_with('{') => self.log.plain("text", &line),
                // A whole document on one line, whose end would go unread.
                Err(error) if is_first && self.records > 0 => return Err(format!("is not valid JSON: {error}")),
                Err(_) => self.log.plain("broken JSON", &line),
            }
        }
    }

    fn documents(&mut self, source: impl Read) -> Result<(), String> {
        let mut json = serde_json::Deserializer::from_reader(BufReader::new(Metered { source, room: self.room }));
        loop {
            match Document(self).deserialize(&mut json) {
                Ok(()) if json.end().is_ok() => return Ok(()),
                Ok(()) => {}
                Err(error) if error.is_eof() && self.records > 0 => {
                    self.log.plain("text", "(the file ends in the middle of an event)");
                    return Ok(());
                }
                Err(error) if error.is_io() => return Err(error.to_string()),
                Err(error) => return Err(format!("is not valid JSON: {error}")),
            }
        }
    }

    fn record(&mut self, record: &Value) {
        self.room.set(MAX_RECORD_BYTES);
        self.records += usize::from(record.is_object());
        if trace::is_run(record) { trace::run(&mut self.log.slicer, record) } else { self.log.record(record) }
    }
}

struct Metered<'a, R> {
    source: R,
    room: &'a Cell<usize>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let read = self.source.read(buffer)?;
        self.room.set(self.room.get().checked_sub(read).ok_or_else(|| std::io::Error::other(too_large()))?);
        Ok(read)
    }
}

/// Hands the records of a list to the reader as they are parsed. Gives back any other value.
struct Records<'a, 'b> {
    reader: &'a mut Reader<'b>,
}

impl<'de> DeserializeSeed<'de> for Records<'_, '_> {
    type Value = Option<Value>;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Self::Value, D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Records<'_, '_> {
    type Value = Option<Value>;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut any = false;
        while let Some(record) = list.next_element()? {
            self.reader.record(&record);
            any = true;
        }
        Ok((!any).then(|| json!([])))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        Value::deserialize(serde::de::value::MapAccessDeserializer::new(map)).map(Some)
    }

    fn visit_str<E>(self, value: &str) -> Result<Self::Value, E> {
        Ok(Some(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Self::Value, E> {
        Ok(Some(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Self::Value, E> {
        Ok(Some(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Self::Value, E> {
        Ok(Some(value.into()))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Self::Value, E> {
        Ok(Some(value.into()))
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Some(Value::Null))
    }
}

/// A value at the top level: a list of records, an object that holds such a list, or one record.
struct Document<'a, 'b>(&'a mut Reader<'b>);

impl<'de> DeserializeSeed<'de> for Document<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Document<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<(), A::Error> {
        Records { reader: self.0 }.visit_seq(list).map(drop)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let (reader, mut fields, mut listed) = (self.0, Map::new(), false);
        while let Some(key) = map.next_key::<String>()? {
            let is_list = LISTS.contains(&key.as_str());
            // A trace's calls, and a second list, tell the same story again at greater length.
            if key == "calls" || (is_list && listed) {
                let room = reader.room.replace(usize::MAX);
                map.next_value::<IgnoredAny>()?;
                reader.room.set(room);
                continue;
            }
            match if is_list { map.next_value_seed(Records { reader })? } else { Some(map.next_value()?) } {
                Some(value) => drop(fields.insert(key, value)),
                None => listed = true,
            }
        }
        let rest = Value::Object(fields);
        if rest["trial"]["status"].is_string() {
            trace::trial(&mut reader.log.slicer, &rest["trial"]);
        } else if !listed || ["type", "kind", "event", "error"].iter().any(|key| !rest[key].is_null()) {
            reader.record(&rest);
        }
        Ok(())
    }
}
