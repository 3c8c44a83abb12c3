//! Rows of text, for a terminal or for Markdown. In both, a cell stays text.

use harnest_base::text::printable;

pub struct Table {
    header: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Self {
        Self { header: header.map(String::from).into(), rows: rows.into_iter().map(Vec::from).collect() }
    }

    /// The header, and then the others.
    pub fn into_rows(self) -> Vec<Vec<String>> {
        [vec![self.header], self.rows].concat()
    }

    pub fn text(&self) -> String {
        let mut table = comfy_table::Table::new();
        table.load_style(comfy_table::presets::NOTHING).set_header(&self.header);
        table.add_rows(self.rows.iter().map(|row| row.iter().map(|cell| printable(&cell.replace('\n', " ")))));
        table.trim_fmt()
    }

    pub fn markdown(&self) -> String {
        let line = |cells: &Vec<String>| {
            format!("| {} |\n", cells.iter().map(|cell| markdown_text(cell)).collect::<Vec<_>>().join(" | "))
        };
        let rule = format!("|{}\n", "---|".repeat(self.header.len()));
        line(&self.header) + &rule + &self.rows.iter().map(line).collect::<String>()
    }
}

/// One line in which nothing is markup, a link or HTML.
pub fn markdown_text(text: &str) -> String {
    let mut escaped = String::new();
    for c in printable(&text.replace('\n', " ")).chars() {
        if "\\`*_[]<>|&~#$".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// A code block that `text` cannot close.
pub fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}{language}\n{}\n{fence}\n", printable(text.trim_end()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_and_escapes_in_a_cell_stay_text() {
        let table = Table::new(["task"], [["<b>a|b</b>\n\x1b[2J".into()]]);
        assert_eq!(table.markdown(), "| task |\n|---|\n| \\<b\\>a\\|b\\</b\\> \\\\u{1b}\\[2J |\n");
        assert!(!table.text().contains('\x1b'));
        assert_eq!(fenced("", "```\nx"), "````\n```\nx\n````\n");
    }
}
