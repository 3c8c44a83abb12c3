//! Follows bash's quoting from line to line, to tell code from the text of a string or a heredoc.

use std::collections::VecDeque;

#[derive(Clone, Copy, PartialEq)]
enum Inside {
    SingleQuotes,
    /// `$'...'`, in which a backslash escapes.
    DollarQuotes,
    DoubleQuotes,
    Backticks,
    /// A subshell or a substitution.
    Parentheses,
    /// `${...}`
    Braces,
    /// Where `<<` is a shift.
    Arithmetic,
    /// Where a pattern ends in a `)` that closes nothing.
    Case,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Code,
    Comment,
    /// A string or a heredoc.
    Text,
}

#[derive(Clone)]
struct Heredoc {
    delimiter: String,
    /// `<<-`
    strips_tabs: bool,
    /// With a quoted delimiter, a backslash joins no lines.
    quoted: bool,
}

#[derive(Clone, Default)]
pub struct Lexer {
    /// Outermost first.
    stack: Vec<Inside>,
    /// Their text starts after the line that announces them.
    announced: Vec<Heredoc>,
    heredocs: VecDeque<Heredoc>,
    /// The last line ended in a backslash.
    continued: bool,
    in_comment: bool,
    /// Since the last line that ended in code, a quote has opened between two letters.
    apostrophe: bool,
}

impl Lexer {
    /// The delimiter that the next line could be.
    pub fn heredoc(&self) -> Option<&str> {
        self.heredocs.front().map(|heredoc| heredoc.delimiter.as_str())
    }

    /// Whether the next line starts inside a string or a heredoc.
    pub fn in_text(&self) -> bool {
        use Inside::{DollarQuotes, DoubleQuotes, SingleQuotes};
        self.heredoc().is_some() || self.stack.iter().any(|it| matches!(it, SingleQuotes | DollarQuotes | DoubleQuotes))
    }

    /// Whether the open string began with a word such as "can't", and so was never meant as one.
    pub fn in_stray_quote(&self) -> bool {
        self.apostrophe && self.heredoc().is_none()
    }

    /// What the place after `start`, the start of the next line, is part of.
    pub fn place_after(&self, start: &str) -> Place {
        if self.heredoc().is_some() {
            return Place::Text;
        }
        let mut ahead = self.clone();
        ahead.code(start);
        match (ahead.in_text(), ahead.in_comment) {
            (true, _) => Place::Text,
            (false, true) => Place::Comment,
            (false, false) => Place::Code,
        }
    }

    /// Takes in a line, without its line break.
    pub fn line(&mut self, line: &str) {
        match self.heredoc() {
            Some(_) => self.heredoc_line(line),
            None => self.code_line(line),
        }
    }

    fn code_line(&mut self, line: &str) {
        self.code(line);
        if !self.continued && matches!(self.stack.last(), None | Some(Inside::Parentheses | Inside::Case)) {
            self.heredocs.extend(self.announced.drain(..));
        }
        self.apostrophe &= self.in_text();
    }

    fn heredoc_line(&mut self, line: &str) {
        let Heredoc { delimiter, strips_tabs, quoted } = &self.heredocs[0];
        let backslashes = line.len() - line.trim_end_matches('\\').len();
        let joined = std::mem::replace(&mut self.continued, !quoted && backslashes % 2 == 1);
        let line = if *strips_tabs { line.trim_start_matches('\t') } else { line };
        let Some(rest) = line.strip_prefix(delimiter.as_str()).filter(|_| !joined) else { return };
        // In a substitution, bash also takes `EOF)`.
        if rest.is_empty() || (rest.starts_with(')') && self.stack.last() == Some(&Inside::Parentheses)) {
            self.heredocs.pop_front();
            self.code_line(rest);
        }
    }

    fn code(&mut self, line: &str) {
        (self.continued, self.in_comment) = (false, false);
        let mut at = 0;
        while at < line.len() {
            at += self.token(&line[..at], &line[at..]);
        }
    }

    /// Takes in the start of `rest`, and says how many bytes that was.
    fn token(&mut self, before: &str, rest: &str) -> usize {
        use Inside::*;
        let mut characters = rest.chars();
        let (first, second) = (characters.next().expect("the line goes on"), characters.next());
        let top = self.stack.last().copied();
        let is_command = matches!(top, None | Some(Parentheses | Case));
        let starts_word = before.is_empty() || before.ends_with(is_separator);
        match (top, first) {
            (Some(SingleQuotes | DollarQuotes), '\'') | (Some(DoubleQuotes), '"') | (Some(Backticks), '`') => {
                self.pop()
            }
            (Some(SingleQuotes), _) => {}
            (_, '\\') => {
                self.continued = second.is_none();
                return 1 + second.map_or(0, char::len_utf8);
            }
            (Some(DollarQuotes | Backticks), _) => {}
            (_, '`') => self.stack.push(Backticks),
            (_, '$') => return self.dollar(rest),
            (Some(DoubleQuotes), _) => {}
            (_, '"') => self.stack.push(DoubleQuotes),
            (_, '\'') => {
                self.apostrophe |= before.ends_with(char::is_alphabetic) && second.is_some_and(char::is_lowercase);
                self.stack.push(SingleQuotes);
            }
            (Some(Braces), '}') | (Some(Parentheses), ')') | (Some(Arithmetic), ')' | ']') => self.pop(),
            (Some(Arithmetic), '(' | '[') => self.stack.push(Arithmetic),
            _ if !is_command => {}
            (_, '(') => self.stack.push(if second == Some('(') { Arithmetic } else { Parentheses }),
            (_, '#') if starts_word => {
                self.in_comment = true;
                return rest.len();
            }
            (_, '<') if rest.starts_with("<<<") => return 3,
            (_, '<') if second == Some('<') => return 2 + self.announce(&rest[2..]),
            _ if starts_word && is_keyword("case", before, rest) => self.stack.push(Case),
            (Some(Case), _) if starts_word && is_keyword("esac", before, rest) => self.pop(),
            _ => {}
        }
        first.len_utf8()
    }

    fn pop(&mut self) {
        self.stack.pop();
    }

    fn dollar(&mut self, rest: &str) -> usize {
        self.stack.push(match rest.as_bytes()[1..] {
            [b'$', ..] => return 2,
            [b'(', b'(', ..] | [b'[', ..] => Inside::Arithmetic,
            [b'(', ..] => Inside::Parentheses,
            [b'{', ..] => Inside::Braces,
            [b'\'', ..] if self.stack.last() != Some(&Inside::DoubleQuotes) => Inside::DollarQuotes,
            _ => return 1,
        });
        2
    }

    /// Reads the word after `<<`, and says how many bytes that was.
    fn announce(&mut self, rest: &str) -> usize {
        let word = rest.strip_prefix('-').unwrap_or(rest).trim_start_matches([' ', '\t']);
        let mut heredoc = Heredoc { delimiter: String::new(), strips_tabs: rest.starts_with('-'), quoted: false };
        let (mut quote, mut length) = (None, word.len());
        let mut characters = word.char_indices();
        while let Some((at, character)) = characters.next() {
            match (quote, character) {
                (Some(open), _) if open == character => quote = None,
                (None, '\'' | '"') => (quote, heredoc.quoted) = (Some(character), true),
                (None, '\\') => {
                    heredoc.quoted = true;
                    heredoc.delimiter.extend(characters.next().map(|(_, escaped)| escaped));
                }
                (None, _) if is_separator(character) => {
                    length = at;
                    break;
                }
                _ => heredoc.delimiter.push(character),
            }
        }
        if length > 0 {
            self.announced.push(heredoc);
        }
        rest.len() - word.len() + length
    }
}

/// The delimiter of the first heredoc that `line` would open, were it a line of code.
pub fn heredoc_of(line: &str) -> Option<String> {
    if !line.contains("<<") {
        return None;
    }
    let mut lexer = Lexer::default();
    lexer.line(line);
    lexer.heredoc().map(String::from)
}

fn is_separator(character: char) -> bool {
    " \t;&|()<>".contains(character)
}

/// Whether `rest` starts with `word`, in a place where a command may start.
fn is_keyword(word: &str, before: &str, rest: &str) -> bool {
    rest.strip_prefix(word).is_some_and(|after| after.is_empty() || after.starts_with(is_separator)) && {
        let before = before.trim_end();
        let last_word = before.rsplit(is_separator).next().unwrap_or_default();
        ["", "{", "then", "else", "do"].contains(&last_word)
    }
}
