//! Fences, a line at a time: which ones open a block, and what a later one means to that block.

use crate::Kind;

const SHELLS: &str =
    "bash sh shell zsh console terminal shellscript shell-script shell-session sh-session shellsession";
const TEXTS: &str = "text txt plain plaintext output stdout stderr log none";

pub struct Opening<'a> {
    pub fence: &'a str,
    pub kind: Kind,
    /// What stands before it, if that is only indentation or the marks of a quotation.
    pub margin: Option<&'a str>,
    /// Code on the fence's own line.
    pub code: &'a str,
    /// For a block that also ends on this line: its length with both fences.
    pub inline: Option<usize>,
}

/// A later fence that is at least as long as the block's own.
#[derive(Clone, Copy, PartialEq)]
pub enum Later {
    /// Nothing follows it on its line.
    Alone,
    /// A language follows it.
    Opens,
    BeforeText,
}

/// The three or more backticks or tildes that `text` starts with.
pub fn starting(text: &str) -> Option<&str> {
    let mark = text.chars().next().filter(|mark| ['`', '~'].contains(mark))?;
    Some(&text[..text.len() - text.trim_start_matches(mark).len()]).filter(|fence| fence.len() >= 3)
}

impl<'a> Opening<'a> {
    /// `before` and `after` are the rest of the fence's line. None if the fence is only part of a sentence.
    pub fn of(before: &'a str, fence: &'a str, after: &'a str) -> Option<Self> {
        let margin = before.chars().all(|it| it.is_whitespace() || it == '>').then_some(before);
        if let Some((inside, rest)) = after.split_once(fence).filter(|_| fence.starts_with('`')) {
            let (kind, code) = match inside.trim().split_once(' ') {
                Some((language, code)) if kind_of(language) == Kind::Shell => (Kind::Shell, code),
                _ if margin.is_some() && rest.trim().is_empty() => (Kind::Unmarked, inside),
                _ => return None,
            };
            return Some(Self { fence, kind, margin, code, inline: Some(inside.len() + 2 * fence.len()) });
        }
        let (language, more) = after.trim().split_once([' ', '\t']).unwrap_or((after.trim(), ""));
        let code = if language.starts_with('{') || is_attribute(more.trim_start()) { "" } else { more };
        let stands_out = margin.is_some() || (code.is_empty() && (language.is_empty() || is_language(language)));
        let opening = Self { fence, kind: kind_of(language), margin, code, inline: None };
        (stands_out && !language.contains('`')).then_some(opening)
    }

    /// Whether it is surely an opening, even if nothing closes it. Tildes also underline, and a fence at the end of a
    /// line may be closing a block whose opening was left out.
    pub fn is_certain(&self) -> bool {
        self.kind == Kind::Shell || (self.margin.is_some() && self.fence.starts_with('`'))
    }

    /// If `line` starts with a fence that could end this block: what kind, and what follows it.
    pub fn later<'b>(&self, line: &'b str) -> Option<(Later, &'b str)> {
        let line = line.trim_start();
        let found = starting(line).filter(|found| found.starts_with(self.fence))?;
        let rest = &line[found.len()..];
        Some(match rest.split_whitespace().next() {
            None => (Later::Alone, rest),
            // One block's end and the next one's start, with nothing between them.
            Some(_) if found.len() >= 2 * self.fence.len() => (Later::BeforeText, &line[self.fence.len()..]),
            Some(word) if is_language(word) && (rest.starts_with(word) || kind_of(word) == Kind::Shell) => {
                (Later::Opens, rest)
            }
            Some(_) => (Later::BeforeText, rest),
        })
    }
}

fn kind_of(language: &str) -> Kind {
    // As in `{.bash}` and `bash:build.sh`.
    let name = language.trim_start_matches(['{', '.']).split([':', ',', '{', '}']).next().unwrap_or_default();
    let among = |names: &str| names.split(' ').any(|known| known.eq_ignore_ascii_case(name));
    match language {
        "" => Kind::Unmarked,
        _ if among(SHELLS) => Kind::Shell,
        _ if among(TEXTS) => Kind::Text,
        _ => Kind::Code,
    }
}

fn is_language(word: &str) -> bool {
    let is_name = word.chars().all(|it| it.is_ascii_alphanumeric() || "+#-_".contains(it));
    let ends_sentence = word.ends_with(['.', ',', ':']);
    (kind_of(word) == Kind::Shell && !ends_sentence)
        || (is_name && word.starts_with(|it: char| it.is_ascii_lowercase()))
}

/// As in `title="build.sh"` and `{1,3}`. A variable that a command sets is usually in capitals.
fn is_attribute(text: &str) -> bool {
    let is_key = |key: &str| key.chars().all(|it| it.is_ascii_lowercase() || it == '_');
    text.starts_with('{') || text.split_once('=').is_some_and(|(key, _)| is_key(key))
}
