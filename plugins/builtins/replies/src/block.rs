//! Finds where a fenced block ends.
//!
//! In a block of shell, that is the first fence which bash would not take for part of a string or a heredoc. A model
//! may also leave a quote open by mistake, and bash would then read on into the prose. Such a block ends at the first
//! fence after the mistake, and bash reports the error.

use crate::bash::{self, Place};
use crate::fence::{Later, Opening};
use crate::script::Script;
use crate::tags::{self, Tag};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Shell,
    /// It names no language.
    Unmarked,
    /// Another language.
    Code,
    /// Output or prose, by its own mark.
    Text,
}

#[derive(Debug, PartialEq)]
pub struct Block {
    pub kind: Kind,
    pub body: String,
    /// False if its end is missing. It must then not be run.
    pub whole: bool,
    /// Where its body ends in the reply.
    pub(crate) end: usize,
    pub(crate) closing: String,
}

impl Block {
    /// The reply that holds it, up to its end, with the fence closed. What follows is often an imagined result.
    pub fn said(&self, reply: &str) -> String {
        format!("{}{}", reply[..self.end].trim_end(), self.closing)
    }
}

pub enum Found {
    /// The reply goes on at `next`. A block that no fence `closed` ends with the reply, or where another opens.
    Block { block: Block, next: usize, closed: bool },
    /// It was a draft that its reasoning left open, and this tag ends both.
    Draft { at: usize, tag: Tag },
}

/// A place at which a block may end.
#[derive(Clone, Copy)]
struct End {
    lines: usize,
    at: usize,
    next: usize,
    closed: bool,
}

struct Reader<'a> {
    reply: &'a str,
    opening: &'a Opening<'a>,
    margin: &'a str,
    truncated: bool,
    script: Script<'a>,
    /// The first fence inside the open string or heredoc that could have closed the block.
    passed: Option<End>,
    /// How many fences that string or heredoc has held.
    fences: usize,
    /// One of them closed nothing that had opened in there.
    unpaired: bool,
    /// A closing tag that is part of the block, if the block turns out to be sound.
    quoted_tag: Option<Found>,
    /// What looks like another block has opened since that tag.
    opened_after_tag: bool,
}

/// Reads the block whose opening fence's line ends just before `start`.
pub fn read<'a>(reply: &'a str, opening: &'a Opening, start: usize, truncated: bool) -> Found {
    let first = lines(reply, start).map(|(_, line)| line).find(|line| !line.trim().is_empty());
    let margin = margin(opening.margin, first.unwrap_or_default());
    let mut script = Script::with_margin(margin);
    if !opening.code.is_empty() {
        script.push(opening.code);
    }
    let reader = Reader {
        reply,
        opening,
        margin,
        truncated,
        script,
        passed: None,
        fences: 0,
        unpaired: false,
        quoted_tag: None,
        opened_after_tag: false,
    };
    match opening.kind {
        Kind::Shell | Kind::Unmarked => reader.shell(start),
        Kind::Code | Kind::Text => reader.other(start),
    }
}

/// Each line from `start` on, without its line break, and where it starts.
pub fn lines(reply: &str, start: usize) -> impl Iterator<Item = (usize, &str)> {
    reply[start..].split_inclusive('\n').scan(start, |next, line| {
        let at = std::mem::replace(next, *next + line.len());
        Some((at, line.strip_suffix('\n').map_or(line, |line| line.strip_suffix('\r').unwrap_or(line))))
    })
}

/// What the first line shares with the fence's margin; or, where text stands before the fence, its indentation.
fn margin<'a>(of_fence: Option<&str>, first: &'a str) -> &'a str {
    let length = match of_fence {
        Some(margin) => margin.chars().zip(first.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum(),
        None => first.len() - first.trim_start().len(),
    };
    &first[..length]
}

impl<'a> Reader<'a> {
    fn shell(mut self, start: usize) -> Found {
        for (at, written) in lines(self.reply, start) {
            let (line, line_end) = (self.script.without_margin(written), at + written.len());
            let lexer = &self.script.lexer;
            if let Some((later, rest)) = self.opening.later(line) {
                let end = End { lines: self.script.len(), at, next: line_end - rest.len(), closed: true };
                if !lexer.in_text() || lexer.in_stray_quote() {
                    return match later {
                        Later::Opens => self.left_open(End { next: at, closed: false, ..end }),
                        Later::Alone | Later::BeforeText => self.block(end, true),
                    };
                }
                if later != Later::Opens {
                    self.passed = self.passed.or(Some(end));
                    self.unpaired |= self.fences.is_multiple_of(2);
                    self.quoted_tag.take_if(|_| !self.opened_after_tag);
                }
            }
            if let Some((offset, tag)) = tags::first_closing(line) {
                let (before, after) = (&line[..offset], &line[offset + tag.length..]);
                let draft = Found::Draft { at: line_end - line.len() + offset, tag };
                match lexer.place_after(before) {
                    // As code, `</think>` would be two redirections. A tag in other brackets could be a plain word.
                    Place::Code if line[offset..].starts_with('<') || before.trim().is_empty() => return draft,
                    Place::Code | Place::Comment if self.ends_in_opening(after) => return draft,
                    Place::Text if lexer.place_after(line) != Place::Text => {}
                    _ => self.quoted_tag = self.quoted_tag.or(Some(draft)),
                }
            }
            if let Some(code) = line.trim_end().strip_suffix(self.opening.fence)
                && self.opening.fence.starts_with('`')
                && lexer.place_after(code) == Place::Code
            {
                let code_end = written.len() - line.len() + code.len();
                self.script.push(&written[..code_end]);
                let end = End { lines: self.script.len(), at: at + code_end, next: line_end, closed: true };
                return self.block(end, true);
            }
            // The same heredoc in a later block: the first one never ended, and the next delimiter is the second's.
            let again = lexer.heredoc().is_some_and(|open| bash::heredoc_of(line).as_deref() == Some(open));
            if again && (self.unpaired || self.opened_after_tag) {
                break;
            }
            self.take_in(written);
            if self.opened_after_tag && self.script.lexer.in_stray_quote() {
                break;
            }
        }
        let end = self.end_of_reply();
        // A stop sequence swallows the closing fence, so a block may end with the reply, unless that was cut off.
        if self.truncated { self.block(end, false) } else { self.left_open(end) }
    }

    fn take_in(&mut self, line: &'a str) {
        let in_heredoc = self.script.lexer.heredoc().is_some();
        self.script.push(line);
        self.fences += line.matches(self.opening.fence).count();
        self.opened_after_tag |= self.quoted_tag.is_some() && self.ends_in_opening(line);
        // A heredoc that ends was meant. A string was if its fences come in pairs.
        if !self.script.lexer.in_text() && (in_heredoc || self.fences.is_multiple_of(2)) {
            self.quoted_tag.take_if(|_| in_heredoc || self.fences > 0);
            self.opened_after_tag &= self.quoted_tag.is_some();
            (self.passed, self.fences, self.unpaired) = (None, 0, false);
        }
    }

    fn ends_in_opening(&self, text: &str) -> bool {
        let language = text.trim_end().rsplit_once(self.opening.fence).map_or("", |(_, after)| after);
        !language.is_empty() && language.chars().all(char::is_lowercase)
    }

    /// No fence has closed a block of shell by `end`.
    fn left_open(mut self, end: End) -> Found {
        let lexer = &self.script.lexer;
        let is_sound = !lexer.in_text() && self.passed.is_none() && end.next == self.reply.len();
        // A draft may also stop in the middle of a comment, with the tag as the reply's last word.
        let ends_reply = |draft: &Found| {
            matches!(*draft, Found::Draft { at, tag }
                if at + tag.length == self.reply.trim_end().len() && !self.reply[..at].ends_with(' '))
        };
        if let Some(draft) = self.quoted_tag.take().filter(|draft| !is_sound || ends_reply(draft)) {
            return draft;
        }
        let whole = match (lexer.heredoc(), self.passed) {
            // Bash lets the end of the command stand for a delimiter. With more fences, nothing says where that is.
            (Some(_), passed) => passed.is_some() && self.fences == 1,
            (None, Some(_)) => true,
            // Of one line with an open quote bash runs nothing, and it says what is wrong.
            (None, None) => !lexer.in_text() || !self.script.text(end.lines).contains('\n'),
        };
        self.block(self.passed.unwrap_or(end), whole)
    }

    /// Blocks nest here, so that an example in a Markdown file is not taken for a command.
    fn other(mut self, start: usize) -> Found {
        let mut depth = 0;
        for (at, written) in lines(self.reply, start) {
            let (line, line_end) = (self.script.without_margin(written), at + written.len());
            match self.opening.later(line) {
                Some((Later::Opens, _)) => depth += 1,
                Some(_) if depth > 0 => depth -= 1,
                Some((_, rest)) => {
                    let end = End { lines: self.script.len(), at, next: line_end - rest.len(), closed: true };
                    return self.block(end, true);
                }
                None => {}
            }
            if let Some((offset, tag)) = tags::first_closing(written) {
                let draft = Found::Draft { at: at + offset, tag };
                if self.ends_in_opening(&written[offset..]) {
                    return draft;
                }
                self.quoted_tag.get_or_insert(draft);
            }
            self.script.push(written);
        }
        let draft = self.quoted_tag.take().filter(|_| !self.truncated);
        draft.unwrap_or_else(|| self.block(self.end_of_reply(), !self.truncated))
    }

    fn end_of_reply(&self) -> End {
        End { lines: self.script.len(), at: self.reply.len(), next: self.reply.len(), closed: false }
    }

    fn block(&self, End { lines, at, next, closed }: End, whole: bool) -> Found {
        let closing = format!("\n{}{}", self.margin, self.opening.fence);
        let block = Block { kind: self.opening.kind, body: self.script.text(lines), whole, end: at, closing };
        Found::Block { block, next, closed }
    }
}
