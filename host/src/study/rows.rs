//! JSON in a row of `study.db`: as text, or where it is large, as a BLOB compressed with zstd.

use rusqlite::Row;
use rusqlite::types::{Type, Value, ValueRef};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::borrow::Cow;
use std::io::Read;

const SMALLEST_COMPRESSED: usize = 512;

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("plain data is JSON")
}

/// Reads the first column, which was compressed with no dictionary.
pub fn from_json<T: DeserializeOwned>(row: &Row) -> rusqlite::Result<T> {
    parse(&json_bytes(row, &[])?)
}

pub fn parse<T: DeserializeOwned>(json: &[u8]) -> rusqlite::Result<T> {
    serde_json::from_slice(json).map_err(damaged)
}

/// `dictionary` is text that `json` is likely to repeat.
pub fn compact(json: String, dictionary: &[u8]) -> Value {
    match json.len() < SMALLEST_COMPRESSED {
        true => Value::Text(json),
        false => Value::Blob(compress(json.as_bytes(), dictionary)),
    }
}

/// The first column. What was compressed with no dictionary reads with any.
pub fn json_bytes<'a>(row: &'a Row, dictionary: &[u8]) -> rusqlite::Result<Cow<'a, [u8]>> {
    match row.get_ref(0)? {
        ValueRef::Blob(bytes) => decompress(bytes, dictionary).map(Cow::Owned),
        other => other.as_bytes().map(Cow::Borrowed).map_err(damaged),
    }
}

pub fn compress(bytes: &[u8], dictionary: &[u8]) -> Vec<u8> {
    let compressor = zstd::bulk::Compressor::with_dictionary(zstd::DEFAULT_COMPRESSION_LEVEL, dictionary);
    compressor.and_then(|mut compressor| compressor.compress(bytes)).expect("it writes to memory")
}

pub fn decompress(bytes: &[u8], dictionary: &[u8]) -> rusqlite::Result<Vec<u8>> {
    let mut plain = Vec::new();
    let read = zstd::Decoder::with_dictionary(bytes, dictionary).and_then(|mut from| from.read_to_end(&mut plain));
    read.map(|_| plain).map_err(damaged)
}

fn damaged(cause: impl std::error::Error + Send + Sync + 'static) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(0, Type::Text, Box::new(cause))
}
