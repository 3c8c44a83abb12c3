//! The pass over a reply: prose, in which a tag may open or close reasoning and a fence may open a block.

use crate::block::{self, Block, Found};
use crate::fence::{self, Opening};
use crate::tags::{self, Prose, Tag};
use crate::{Answer, bash};

#[derive(Default)]
struct Scanner<'a> {
    reply: &'a str,
    truncated: bool,
    answer: Answer,
    /// Where the text starts that is not yet in the answer.
    kept_from: usize,
    /// The pairs of the tags that are open, outermost first.
    open: Vec<usize>,
    /// Where the outermost of them stands.
    opened_at: usize,
}

pub fn scan(reply: &str, truncated: bool) -> Answer {
    let mut scanner = Scanner { reply, truncated, ..Scanner::default() };
    let mut next = 0;
    for (start, line) in block::lines(reply, 0) {
        let end = start + line.len();
        next = next.max(start);
        while next < end {
            next = scanner.prose(start, next, end);
        }
    }
    scanner.keep_until(reply.len());
    Answer { ended_in_reasoning: !scanner.open.is_empty(), ..scanner.answer }
}

impl Scanner<'_> {
    /// Reads `start..end` of the line that starts at `line`, up to its first tag or block. Says where to go on.
    fn prose(&mut self, line: usize, start: usize, end: usize) -> usize {
        let (mut prose, mut at) = (Prose::default(), start);
        while let Some(character) = self.reply[at..end].chars().next() {
            let (before, rest) = (&self.reply[start..at], &self.reply[at..end]);
            if let Some(fence) = fence::starting(rest) {
                let after = &rest[fence.len()..];
                let quoted = prose.in_quotes(after);
                self.answer.has_fence |= self.open.is_empty() && fence.starts_with('`') && !quoted;
                let opening = Opening::of(before, fence, after).filter(|_| !quoted);
                if let Some(next) = opening.and_then(|opening| self.block(&opening, at, end)) {
                    return next;
                }
                at += fence.len();
            } else if let Some(tag) = tags::starting(rest) {
                let just_opened = !self.open.is_empty() && self.opened_at >= line;
                if !prose.mentions(before, tag, &rest[tag.length..], just_opened) {
                    return self.tag(tag, at);
                }
                at += tag.length;
            } else {
                prose.pass(before, character);
                at += character.len_utf8();
            }
        }
        self.after_heredoc(start, end).unwrap_or(end)
    }

    /// Takes in the block that opens at `at`, in a line that ends at `end`, if there is one. Says where to go on.
    fn block(&mut self, opening: &Opening, at: usize, end: usize) -> Option<usize> {
        let (block, next) = if let Some(length) = opening.inline {
            let body = opening.code.trim().into();
            (Block { kind: opening.kind, body, whole: true, end: at + length, closing: String::new() }, at + length)
        } else {
            match block::read(self.reply, opening, self.next_line(end), self.truncated) {
                Found::Block { closed: false, .. } if !opening.is_certain() => return None,
                Found::Block { block, next, .. } => (block, next),
                Found::Draft { at, tag } => return Some(self.tag(tag, at)),
            }
        };
        if self.open.is_empty() {
            self.answer.has_fence = true;
            self.answer.blocks.extend(Some(block).filter(|block| !block.body.is_empty()));
        }
        Some(next)
    }

    fn tag(&mut self, tag: Tag, at: usize) -> usize {
        if tag.opens {
            if self.open.is_empty() {
                self.keep_until(at);
                self.opened_at = at;
            }
            if !self.open.contains(&tag.pair) {
                self.open.push(tag.pair);
            }
        } else if self.open.is_empty() {
            self.answer = Answer { began_in_reasoning: true, ..Answer::default() };
        } else {
            self.open.truncate(self.open.iter().position(|&pair| pair == tag.pair).unwrap_or(0));
        }
        self.kept_from = at + tag.length;
        self.kept_from
    }

    fn keep_until(&mut self, end: usize) {
        if self.open.is_empty() {
            self.answer.text += &self.reply[self.kept_from..end];
        }
    }

    /// A command with no fence may have a heredoc too, whose fences and tags are its text. Gives the end of that.
    fn after_heredoc(&self, start: usize, end: usize) -> Option<usize> {
        // In prose, `<<` before a word in small letters is more likely C++.
        let delimiter = bash::heredoc_of(&self.reply[start..end]).filter(|word| word.contains(char::is_uppercase))?;
        // A sentence may only speak of the heredoc in the block below it.
        block::lines(self.reply, self.next_line(end))
            .take_while(|(_, line)| bash::heredoc_of(line).as_ref() != Some(&delimiter))
            .find(|(_, line)| line.trim_start_matches('\t') == delimiter)
            .map(|(at, line)| at + line.len())
    }

    fn next_line(&self, end: usize) -> usize {
        self.reply[end..].find('\n').map_or(self.reply.len(), |offset| end + offset + 1)
    }
}
