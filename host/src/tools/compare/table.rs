//! A CSV file of trials as one side of `compare`, however a person or a spreadsheet saved it.

use super::names::name;
use crate::report::trials_file::FILE_NAME;
use csv::StringRecord;
use harnest_base::error::{Error, Result};
use harnest_base::files;
use harnest_base::text::{clip, decode_lossy, looks_like_formula, printable};
use harnest_stats::{Measured, Sample, Unit};
use std::fmt::Display;
use std::path::{Path, PathBuf};

const MAX_BYTES: u64 = 32 << 20;
/// Far above any real cost, and low enough that sums and products stay finite.
const MAX_COST: f64 = 1e15;
/// How many rows may come before the header: titles, notes, Excel's `sep=` line.
const MAX_TITLE_ROWS: usize = 20;

fn unescape(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| looks_like_formula(text)).unwrap_or(cell)
}

/// A table whose numbers are not parsed yet, since which column is the cost depends on the other table.
pub struct Table {
    path: PathBuf,
    separator: u8,
    /// In lower case.
    columns: Vec<String>,
    /// Each with its line number.
    rows: Vec<(u64, StringRecord)>,
}

impl Table {
    /// Reads a CSV file, or the one in an output folder of `run`.
    pub fn read(path: &Path) -> Result<Self> {
        let file = if path.is_dir() { path.join(FILE_NAME) } else { path.to_owned() };
        if path.is_dir() && !file.exists() {
            let problem = format!(
                "holds no {FILE_NAME}; give an output folder of `harnest run`, a job folder of Harbor, or a CSV file"
            );
            return Err(Error::in_file(path, problem));
        }
        Self::parse(&file, &files::read_text(&file, MAX_BYTES)?)
    }

    fn parse(path: &Path, text: &str) -> Result<Self> {
        let (separator, header_at, columns) = find_header(text).map_err(|problem| Error::in_file(path, problem))?;
        let rows = records(text, separator).skip(header_at + 1);
        // Files that were joined end to end repeat their header.
        let rows = rows.filter(|(_, row)| !row.iter().map(column_name).eq(columns.iter().cloned())).collect();
        let table = Self { path: path.to_owned(), separator, columns, rows };
        table.check_shape(text)?;
        Ok(table)
    }

    fn check_shape(&self, text: &str) -> Result<()> {
        for name in ["task", "family", "reward", "tokens", "usd", "seconds"] {
            if self.columns.iter().filter(|column| *column == name).count() > 1 {
                return Err(Error::in_file(&self.path, format!("has two columns named `{name}`; rename one")));
            }
        }
        let Some((last_line, last)) = self.rows.last() else {
            return Err(Error::in_file(&self.path, "has a header but no trials"));
        };
        // The parser lets an open quote run to the end of the file, taking every later row with it.
        if last.iter().any(|cell| cell.contains('\n')) && text.matches('"').count() % 2 == 1 {
            return Err(self.at(*last_line, "a quote is never closed; close or remove it"));
        }
        // A mean of rewards is in range, so it would pass for one more task. Tables of `run` have a status.
        let last_task = self.cell(last, "task").to_lowercase();
        if ["total", "average", "mean"].contains(&last_task.as_str()) && self.cell(last, "status").is_empty() {
            let problem = format!("`{last_task}` looks like a row of totals; remove it, or move it up if it is a task");
            return Err(self.at(*last_line, problem));
        }
        let width = self.columns.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        for (line, row) in &self.rows {
            if row.len() < width || row.iter().skip(width).any(|cell| !cell.is_empty()) {
                let problem = format!(
                    "the header has {width} cells and this row {}; give each column one cell, and quote a cell that \
                     holds {:?}",
                    row.len(),
                    char::from(self.separator)
                );
                return Err(self.at(*line, problem));
            }
        }
        Ok(())
    }

    /// The cost units that the table has values for. If every cost is missing, those it has a column for.
    pub fn units(&self) -> Vec<Unit> {
        let columns = || Unit::ALL.iter().filter_map(|&unit| Some((unit, self.column(&unit.to_string())?)));
        let filled = |column: usize| self.rows.iter().any(|(_, row)| !row[column].is_empty());
        let any_filled = columns().any(|(_, column)| filled(column));
        columns().filter(|&(_, column)| !any_filled || filled(column)).map(|(unit, _)| unit).collect()
    }

    /// One sample for each row, with its cost in `unit`.
    pub fn samples(&self, unit: Unit) -> Result<Vec<Sample>> {
        let cost = unit.to_string();
        if !self.units().contains(&unit) {
            let problem = format!("has no costs in a column `{cost}`; add them, or choose another unit with --cost");
            return Err(Error::in_file(&self.path, problem));
        }
        let (rewards, costs) = (self.numbers("reward", 1.0)?, self.numbers(&cost, MAX_COST)?);
        let mut samples = Vec::with_capacity(self.rows.len());
        for (((line, row), reward), cost) in self.rows.iter().zip(rewards).zip(costs) {
            let [task, family] = ["task", "family"].map(|column| name(unescape(self.cell(row, column))));
            if task.is_empty() {
                return Err(self.at(*line, "the task is empty; name it on every row, and remove rows of totals"));
            }
            let measured = reward.zip(cost).map(|(reward, cost)| Measured { reward, cost });
            samples.push(Sample { task, family, measured });
        }
        Ok(samples)
    }

    /// A column of numbers from 0 to `max`, with `None` for an empty cell.
    fn numbers(&self, name: &str, max: f64) -> Result<Vec<Option<f64>>> {
        let cells = || self.rows.iter().map(|(line, row)| (*line, self.cell(row, name)));
        // One cell like 0,5 shows that the column's comma is a decimal mark, and so that its point is not.
        let decimal_comma = cells().any(|(_, cell)| cell.contains(',') && !may_be_grouped(cell, ','));
        // Tokens are counted whole, so where semicolons hint at such a locale, 1.234 may well be 1234.
        let point_in_doubt = decimal_comma || (name == "tokens" && self.separator == b';');
        let number = |(line, cell): (u64, &str)| {
            if cell.is_empty() {
                return Ok(None);
            }
            let refuse = |why: &str| self.at(line, format!("{name} `{}` {why}", printable(&clip(cell, 60))));
            if (may_be_grouped(cell, ',') && !decimal_comma) || (may_be_grouped(cell, '.') && point_in_doubt) {
                return Err(refuse("can be read in two ways; write numbers like 1234.5, with no thousands separator"));
            }
            match cell.replacen(',', ".", 1).parse::<f64>() {
                Ok(value) if (0.0..=max).contains(&value) => Ok(Some(value)),
                Ok(value) if value.is_finite() => Err(refuse(&format!("is out of range; it must be from 0 to {max}"))),
                _ => Err(refuse("is not a plain number; write it like 0.5, or leave it empty for a missing trial")),
            }
        };
        cells().map(number).collect()
    }

    fn column(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column == name)
    }

    fn cell<'a>(&self, row: &'a StringRecord, name: &str) -> &'a str {
        self.column(name).and_then(|column| row.get(column)).unwrap_or_default()
    }

    fn at(&self, line: u64, problem: impl Display) -> Error {
        Error::in_file(&self.path, format!("line {line}: {problem}"))
    }
}

/// Whether `mark` could be a thousands separator in `cell`, as in 1,234 but not in 0,234 or 1,23.
fn may_be_grouped(cell: &str, mark: char) -> bool {
    let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    cell.split_once(mark).is_some_and(|(head, tail)| {
        let group = tail.split([',', '.']).next().unwrap_or(tail);
        (1..=3).contains(&head.len()) && !head.starts_with('0') && group.len() == 3 && digits(head) && digits(group)
    })
}

/// Where files were joined, a header starts with its file's byte order mark.
fn column_name(cell: &str) -> String {
    decode_lossy(cell.as_bytes()).to_lowercase()
}

/// The rows that hold anything, trimmed, each with its line number.
fn records(text: &str, separator: u8) -> impl Iterator<Item = (u64, StringRecord)> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    // Rows of any width, from text already in memory: no row can fail.
    let rows = reader.from_reader(text.as_bytes()).into_records().flatten();
    rows.filter(|row| row.iter().any(|cell| !cell.is_empty())).filter_map(|row| {
        // The parser's position is before the blank lines that it skipped.
        let start = row.position()?;
        let blank = text.bytes().skip(start.byte() as usize).take_while(|&byte| byte == b'\n').count();
        Some((start.line() + blank as u64, row))
    })
}

/// The separator, the header's place among the rows, and its names.
fn find_header(text: &str) -> Result<(u8, usize, Vec<String>), String> {
    let mut nearest = None;
    for separator in *b",;\t|" {
        for (place, (line, row)) in records(text, separator).take(MAX_TITLE_ROWS + 1).enumerate() {
            let columns: Vec<String> = row.iter().map(column_name).collect();
            match ["task", "reward"].map(|name| columns.iter().any(|column| column == name)) {
                [true, true] => return Ok((separator, place, columns)),
                [true, false] => nearest = nearest.or(Some((line, "reward"))),
                [false, true] => nearest = nearest.or(Some((line, "task"))),
                [false, false] => {}
            }
        }
    }
    let problem = match nearest {
        Some((line, name)) => format!("line {line}: the header has no column `{name}`"),
        None => "has no header row".into(),
    };
    Err(format!("{problem}; a table of trials is CSV with the columns task, reward, and tokens, usd or seconds"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::trials_file::{Row, write};

    fn read(text: &str, unit: Unit) -> Result<Vec<Sample>> {
        Table::parse(Path::new("a.csv"), text)?.samples(unit)
    }

    proptest::proptest! {
    #![proptest_config(harnest_base::fuzz::settings())]

    #[test]
    fn fuzzed_tables_give_sound_samples_or_a_refusal(bytes in harnest_base::fuzz::damaged("Title\ntask;reward;tokens\na;0,5;1.234,5\n\"b\";1;\n")) {
    let mut measured = read(&String::from_utf8_lossy(&bytes), Unit::Tokens).into_iter().flatten().filter_map(|it| it.measured);
    proptest::prop_assert!(measured.all(|it| (0.0..=1.0).contains(&it.reward) && it.cost.is_finite() && it.cost >= 0.0));
    }
    }

    #[test]
    fn names_that_look_like_formulas_stay_text_and_read_back() {
        let names = ["=1+1", "+a", "-a", "@a", "\t=a", "'=a", "'a", "a,\"b\"\nc", "plain"];
        let row = |name: &str| Row {
            task: name.into(),
            family: name.into(),
            repeat: 0,
            reward: Some(0.1),
            tokens: Some(1234.0),
            usd: None,
            seconds: Some(1.234),
            status: "ok".into(),
        };
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(FILE_NAME);
        write(&path, &names.map(row)).unwrap();
        for record in csv::Reader::from_path(&path).unwrap().records() {
            assert!(record.unwrap().iter().all(|cell| !cell.starts_with(['=', '+', '-', '@', '\t'])));
        }
        let table = Table::read(folder.path()).unwrap();
        assert_eq!(table.units(), [Unit::Tokens, Unit::Seconds]);
        let measured = Some(Measured { reward: 0.1, cost: 1.234 });
        let expected = names.map(|name| Sample { task: name.into(), family: name.into(), measured });
        assert_eq!(table.samples(Unit::Seconds).unwrap(), expected);
    }

    #[test]
    fn a_table_reads_the_same_however_it_was_saved() {
        let clean = read("task,reward,usd\na,0.5,1.234\nb,1,0.25\nc,1,\n", Unit::Usd).unwrap();
        assert_eq!(clean.iter().map(|it| Some(it.measured?.cost)).collect::<Vec<_>>(), [Some(1.234), Some(0.25), None]);
        for saved in [
            "sep=;\nTask;Reward;USD\na;0,5;1,234\nb;1;0,25\nc;1;\n",
            "My trials\n\n\tusd\treward\ttask\t\n\t1.234\t0.5\ta\t\n\t\t\t\t\n\t.25\t1.0\tb\t\n\t\t1\tc\t",
            "task , reward , usd\n\"a\", 0.5, 1.234\ntask,reward,usd\nb,1,2.5e-1,\nc,1,\n\n",
        ] {
            assert_eq!(read(saved, Unit::Usd).unwrap(), clean, "{saved}");
        }
    }

    #[test]
    fn an_accent_names_the_same_task_in_either_unicode_form() {
        assert_eq!(read("task,reward,usd\ncafe\u{301},1,1", Unit::Usd).unwrap()[0].task, "caf\u{e9}");
    }

    #[test]
    fn a_bad_table_is_refused_with_the_line_and_the_cause() {
        for (text, cause) in [
            ("", "has no header row"),
            ("task,score,tokens\na,1,1", "line 1: the header has no column `reward`"),
            ("task,reward,tokens\n", "no trials"),
            ("task,reward,usd\na,1,1", "no costs in a column `tokens`"),
            ("task,reward,tokens,Reward\na,1,1,0", "two columns named `reward`"),
            ("task,reward,tokens\n\n\na,85,1", "line 4: reward `85` is out of range"),
            ("task,reward,tokens\na,1,-1", "tokens `-1` is out of range"),
            ("task,reward,tokens\na,NaN,1", "reward `NaN` is not a plain number"),
            ("task,reward,tokens\na,\u{1b}[2J,1", "`\\u{1b}[2J`"),
            ("task,reward,tokens\na,1,\"1,234\"", "two ways"),
            ("task;reward;tokens\na;1;1.234", "two ways"),
            ("task,reward,tokens\na,0,5,12", "line 2: the header has 3 cells and this row 4"),
            ("task,reward,tokens\na,1", "this row 2"),
            ("task,reward,tokens\na,1,1\nAverage,1,1", "line 3: `average` looks like a row of totals"),
            ("task,reward,tokens\n,1,1", "the task is empty"),
            ("task,reward,tokens,note\na,1,1,\"oops\nb,1,1,\n", "line 2: a quote is never closed"),
        ] {
            let error = read(text, Unit::Tokens).unwrap_err();
            assert!(error.exit_code() == 2 && error.to_string().contains(cause), "{text:?}: {error}");
        }
    }
}
