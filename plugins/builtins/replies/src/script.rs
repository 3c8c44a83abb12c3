//! Gathers the lines of a command, without the margin and the `$ ` prompts that a model may put before them.

use crate::bash::Lexer;

#[derive(Default)]
pub struct Script<'a> {
    pub lexer: Lexer,
    lines: Vec<&'a str>,
    margin: &'a str,
    /// Whether the first line that is not blank has a prompt.
    prompted: Option<bool>,
    /// The open string or heredoc was written without the margin, so any indentation in it is its own.
    flush_left: bool,
}

impl<'a> Script<'a> {
    pub fn with_margin(margin: &'a str) -> Self {
        Self { margin, ..Self::default() }
    }

    pub fn without_margin(&self, line: &'a str) -> &'a str {
        line.strip_prefix(self.margin).unwrap_or(if line == self.margin.trim_end() { "" } else { line })
    }

    pub fn push(&mut self, written: &'a str) {
        let mut line = self.without_margin(written);
        let typed = line.trim_start().strip_prefix("$ ");
        let is_blank = line.trim().is_empty();
        let prompted = !is_blank && *self.prompted.get_or_insert(typed.is_some());
        if self.lexer.in_text() {
            self.flush_left |= !is_blank && !written.starts_with(self.margin);
        } else if prompted {
            line = typed.unwrap_or(line);
        }
        self.lexer.line(line);
        self.flush_left &= self.lexer.in_text();
        self.lines.push(if self.flush_left { written } else { line });
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }

    /// Its first `count` lines.
    pub fn text(&self, count: usize) -> String {
        self.lines[..count].join("\n").trim().into()
    }
}
