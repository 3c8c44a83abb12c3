//! Small helpers for text that comes from users, models and plugins.

use encoding_rs::{Encoding, UTF_8};
use std::borrow::Cow;

/// `bytes` as text, without a leading byte order mark. None if they are not UTF-8.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, is_malformed) = UTF_8.decode_with_bom_removal(bytes);
    (!is_malformed).then_some(text)
}

/// As [`decode`], with U+FFFD in place of what is not UTF-8.
pub fn decode_lossy(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode_with_bom_removal(bytes).0
}

/// `bytes` without a leading UTF-8 byte order mark, for a reader that must keep the rest as it is.
pub fn without_bom(bytes: &[u8]) -> &[u8] {
    Encoding::for_bom(bytes).filter(|(encoding, _)| *encoding == UTF_8).map_or(bytes, |(_, length)| &bytes[length..])
}

/// `; did you mean ...?` for the name in `known` nearest to `name`, or the whole list if none is near.
pub fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let lower = name.to_lowercase();
    let nearest = known
        .iter()
        .map(|other| (strsim::jaro_winkler(&lower, &other.to_lowercase()), other))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    match nearest {
        Some((_, other)) => format!("; did you mean `{other}`?"),
        None if known.is_empty() => "; there are none to choose from".into(),
        None => format!("; choose from {}", known.join(", ")),
    }
}

/// Whether it is 1 to 64 letters, digits, `-` or `_`, as the names of nodes and plugins are.
pub fn is_plain_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
}

/// `text` with its control characters spelled out, so that a terminal shows them and does not obey them.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() && c != '\n' && c != '\t' {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Whether a spreadsheet could take `text` for a formula, or a reader for a cell that [`spreadsheet_cell`] marked.
pub fn looks_like_formula(text: &str) -> bool {
    text.starts_with(|first: char| "=+-@'".contains(first) || first.is_whitespace())
}

/// `text` as a cell of a CSV file, which neither a spreadsheet nor a terminal obeys.
pub fn spreadsheet_cell(text: &str) -> String {
    let text = printable(text);
    if looks_like_formula(&text) { format!("'{text}") } else { text }
}

/// At most about `limit` bytes of `text`, taken from both ends, with a note of what was cut.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.ceil_char_boundary(text.len() - limit / 2);
    format!("{}[... {} bytes cut ...]{}", &text[..head], tail - head, &text[tail..])
}

/// The first `limit` characters of `text`, with an ellipsis if it has more.
pub fn beginning(text: &str, limit: usize) -> String {
    text.char_indices().nth(limit).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// The first `shown` of `names` as a list, with the number of the rest.
pub fn some_of(names: &[String], shown: usize) -> String {
    let (first, rest) = names.split_at(names.len().min(shown));
    first.join(", ") + &if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) }
}

/// The SHA-256 of `bytes`, in hex.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    use sha2::Digest;
    hex::encode(sha2::Sha256::digest(bytes))
}

/// As [`digest`], without holding all of it.
pub fn digest_of_stream(source: impl std::io::Read) -> std::io::Result<String> {
    use sha2::Digest;
    use std::io::BufRead;
    let (mut source, mut hasher) = (std::io::BufReader::with_capacity(1 << 16, source), sha2::Sha256::new());
    while let chunk @ [_, ..] = source.fill_buf()? {
        let length = chunk.len();
        hasher.update(chunk);
        source.consume(length);
    }
    Ok(hex::encode(hasher.finalize()))
}

/// A seed that depends on all of `parts`, and is the same on every machine.
pub fn seed_of(parts: &impl serde::Serialize) -> u64 {
    let json = serde_json::to_vec(parts).expect("seed parts are plain data");
    u64::from_str_radix(&digest(json)[..16], 16).expect("a digest is hex")
}

/// At least four significant figures, since costs run from millionths of a dollar to millions of tokens.
pub fn four_figures(value: f64) -> String {
    let decimals = if value > 0.0 { (3.0 - value.log10().floor()).clamp(0.0, 12.0) as usize } else { 0 };
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_utf_8_is_text_and_only_its_leading_mark_is_removed() {
        assert_eq!(decode("\u{feff}é\u{feff}".as_bytes()).unwrap(), "é\u{feff}");
        assert_eq!(decode_lossy(b"\xef\xbb\xbfa\xe9"), "a\u{fffd}");
        assert_eq!(without_bom(b"\xef\xbb\xbfa\xe9"), b"a\xe9");
        for other in [&b"\xff\xfea\0"[..], b"\xfe\xff\0a", b"caf\xe9"] {
            assert_eq!((decode(other), without_bom(other)), (None, other));
        }
    }
}
