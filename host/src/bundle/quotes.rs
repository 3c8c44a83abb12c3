//! Finds out whether a study's records quote a file that must stay out of its bundle, as when an agent printed it.
//!
//! Both are cut into pieces in the same way, and compared by the pieces' hashes. A piece is a word that could be a key
//! or a password, or a run of several words.

use harnest_base::error::{Error, Result};
use std::collections::{HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// A shorter word could be anyone's, and so could one of letters alone that is shorter than the second.
const SHORTEST: usize = 12;
const SHORTEST_OF_LETTERS: usize = 17;
const WORDS_IN_A_RUN: usize = 8;
/// These hold other people's public code, or what was compiled from the task's own.
const PACKAGES: [&str; 3] = ["node_modules", "site-packages", "__pycache__"];

fn hash(piece: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    piece.hash(&mut hasher);
    hasher.finish()
}

/// Whether it is a plain word, perhaps with a mark after it.
fn letters(piece: &[u8]) -> bool {
    piece.split_last().is_some_and(|(last, rest)| !last.is_ascii_digit() && rest.iter().all(u8::is_ascii_alphabetic))
}

/// Quotes, backslashes and JSON's `\n` part words as white space does, so that a text has the same pieces inside JSON.
fn each_piece(file: &Path, mut take: impl FnMut(u64)) -> Result<()> {
    let unreadable = |cause| Error::in_file(file, format!("cannot be read: {cause}"));
    let mut reader = BufReader::new(std::fs::File::open(file).map_err(unreadable)?);
    let (mut word, mut run, mut is_escaped) = (Vec::new(), VecDeque::new(), false);
    let mut end_word = |word: &[u8]| {
        let fields = word.split(|byte| b"=,:;".contains(byte));
        let names = word.split(|byte| byte.is_ascii_punctuation() && !b"_-".contains(byte));
        for piece in fields.chain(names).chain([word]).filter(|piece| piece.len() >= SHORTEST) {
            let is_short_word = piece.len() < SHORTEST_OF_LETTERS && letters(piece);
            if !is_short_word && piece.iter().any(u8::is_ascii_alphanumeric) {
                take(hash(piece));
            }
        }
        if word.iter().any(u8::is_ascii_alphabetic) {
            run.push_back(hash(word));
            if run.len() == WORDS_IN_A_RUN {
                take(hash(&run));
                run.pop_front();
            }
        }
    };
    loop {
        let bytes = reader.fill_buf().map_err(unreadable)?;
        for &byte in bytes {
            let is_escape = std::mem::replace(&mut is_escaped, byte == b'\\') && b"nrt".contains(&byte);
            if is_escape || byte <= b' ' || b"\\\"'".contains(&byte) || word.len() > 4096 {
                end_word(&word);
                word.clear();
            } else {
                word.push(byte);
            }
        }
        match bytes.len() {
            0 => break,
            length => reader.consume(length),
        }
    }
    end_word(&word);
    Ok(())
}

fn files_in(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_own = |found: &walkdir::DirEntry| !PACKAGES.iter().any(|name| found.file_name() == *name);
    let found = WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_own).flatten();
    found
        .filter(|it| it.file_type().is_file() || (it.depth() == 0 && it.path().is_file()))
        .map(walkdir::DirEntry::into_path)
}

/// A file among the `withheld` that one of the `records` quotes. What the rest of `bundle` holds too is no quote.
pub fn first(withheld: &[PathBuf], bundle: &Path, records: &[PathBuf]) -> Result<Option<PathBuf>> {
    let private = Vec::from_iter(withheld.iter().flat_map(|path| files_in(path)));
    // What git has packed cannot be searched, so it is taken to be quoted.
    if let Some(pack) = private.iter().find(|file| file.extension().is_some_and(|ending| ending == "pack")) {
        return Ok(Some(pack.clone()));
    }
    let size = |files: &[PathBuf]| files.iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum::<u64>();
    // Either may be large, and only the smaller is held.
    let (smaller, larger) =
        if size(&private) < size(records) { (&private[..], records) } else { (records, &private[..]) };
    let (mut held, mut common) = (HashSet::new(), HashSet::new());
    smaller.iter().try_for_each(|file| each_piece(file, |piece| _ = held.insert(piece)))?;
    for file in larger.iter().filter(|_| !held.is_empty()) {
        each_piece(file, |piece| common.extend(held.get(&piece).copied()))?;
    }
    if common.is_empty() {
        return Ok(None);
    }
    for file in files_in(bundle).filter(|file| !records.contains(file)) {
        each_piece(&file, |piece| _ = common.remove(&piece))?;
    }
    for file in private {
        let mut is_quoted = false;
        each_piece(&file, |piece| is_quoted |= common.contains(&piece))?;
        if is_quoted {
            return Ok(Some(file));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_of_a_line_is_a_quote_and_a_common_or_public_word_is_none() {
        let is_quote = |private: &str, said: &str| {
            let root = tempfile::tempdir().unwrap();
            let [file, public, record] = ["file", "bundle/public", "bundle/record"].map(|name| root.path().join(name));
            for (path, text) in
                [(&file, private), (&public, "in-the-task-itself"), (&record, &serde_json::json!([said]).to_string())]
            {
                harnest_base::files::write_whole(path, text).unwrap();
            }
            first(&[file], &root.path().join("bundle"), &[record]).unwrap().is_some()
        };
        let long = "line\n".repeat(100_000) + "secret0123456";
        for private in
            ["A=secret0123456 # note", "a: \"secret0123456\"", "a,secret0123456\r\n", "\0\0secret0123456\0", &long]
        {
            assert!(is_quote(private, "It is:\nhttps://me:secret0123456@host"), "{private:.40}");
        }
        assert!(is_quote("p=a!b#c$d%e&f*g", "a!b#c$d%e&f*g"));
        assert!(is_quote("We will let the two of them go in May.", "3: We will let the two of them go in May."));
        assert!(!is_quote("inconclusive in-the-task-itself", "inconclusive, in-the-task-itself"));
    }
}
