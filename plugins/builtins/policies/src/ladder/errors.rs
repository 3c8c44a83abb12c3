//! Reads a check's output as a list of errors, each with a key that stays the same from one check to the next.

use std::collections::{BTreeMap, BTreeSet};

use harnest_plugin::text;

use super::normalize::{normalized, without_colors};

/// Characters of one error that feedback quotes.
const QUOTED: usize = 800;

#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    /// `file:rule`; `file:line:rule` where the file breaks the rule on several lines; or a normalized line.
    pub key: String,
    /// None for a line of no known form.
    pub rule: Option<String>,
    /// What the tool printed about it.
    pub text: String,
    /// The tool's own words, without the source that it quotes.
    pub message: String,
}

/// An error in the form of a known tool.
struct Found<'a> {
    file: &'a str,
    line: Option<&'a str>,
    rule: String,
    text: String,
    message: String,
}

/// Never empty, since the check failed.
pub fn parse(output: &str) -> Vec<Error> {
    let output = without_colors(output);
    let lines: Vec<&str> = output.lines().collect();
    let forms = [with_arrow, with_place, eslint, linker, pytest, cargo_test];
    let found: Vec<Found> = (0..lines.len()).filter_map(|at| forms.iter().find_map(|form| form(&lines, at))).collect();
    if found.is_empty() {
        return plain_lines(&lines);
    }
    let mut places: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for error in &found {
        places.entry((error.file, &error.rule)).or_default().insert(error.line);
    }
    let keyed = |Found { file, line, rule, text, message }: &Found| {
        // Edits move lines, so a line is in the key only where nothing else tells two errors apart.
        let key = match line.filter(|_| places[&(*file, rule)].len() > 1) {
            Some(line) => format!("{file}:{line}:{rule}"),
            None => format!("{file}:{rule}"),
        };
        Error { key, rule: Some(rule.clone()), text: text::clip(text, QUOTED), message: message.clone() }
    };
    found.iter().map(keyed).collect()
}

/// Each line that does not report a success is an error. Those that say so come first.
fn plain_lines(lines: &[&str]) -> Vec<Error> {
    let says = |line: &str, words: &[&str]| {
        line.split(|c: char| !c.is_alphanumeric()).any(|word| words.iter().any(|one| one.eq_ignore_ascii_case(word)))
    };
    let is_bad = |line: &str| says(line, &["not", "error", "errors", "fail", "fails", "failed", "failure", "missing"]);
    let worded = lines.iter().map(|line| line.trim()).filter(|line| line.contains(char::is_alphanumeric));
    let (mut kept, others): (Vec<&str>, Vec<&str>) = worded.partition(|line| is_bad(line));
    kept.extend(others.into_iter().filter(|line| !says(line, &["ok", "pass", "passed"])));
    if kept.is_empty() {
        kept.push("the check failed");
    }
    let error =
        |line| Error { key: normalized(line), rule: None, text: text::clip(line, QUOTED), message: line.into() };
    kept.into_iter().map(error).collect()
}

/// rustc and ruff: a heading, and under it ` --> file:line:column`.
fn with_arrow<'a>(lines: &[&'a str], at: usize) -> Option<Found<'a>> {
    let (file, line) = place(lines.get(at + 1)?.trim_start().strip_prefix("--> ")?)?;
    let text = passage(&lines[at..], |line| !line.is_empty());
    Some(Found { file, line: Some(line), rule: rule_in(lines[at])?, text, message: lines[at].into() })
}

/// gcc, tsc, and the short forms of rustc and ruff: the place, then the message.
fn with_place<'a>(lines: &[&'a str], at: usize) -> Option<Found<'a>> {
    let ((file, line), message) = [": ", " - "].iter().find_map(|separator| {
        let (head, message) = lines[at].split_once(separator)?;
        Some((place(head)?, message))
    })?;
    let text = passage(&lines[at..], |line| line.starts_with(' '));
    Some(Found { file, line: Some(line), rule: rule_in(message)?, text, message: message.into() })
}

/// `  3:5  error  message  rule`, under a line that names the file.
fn eslint<'a>(lines: &[&'a str], at: usize) -> Option<Found<'a>> {
    let (position, rest) = lines[at].strip_prefix(' ')?.trim_start().split_once("  ")?;
    let (line, _) = position.split_once(':').filter(|(line, column)| is_number(line) && is_number(column))?;
    let message = rest.trim_start().strip_prefix("error  ")?.trim();
    let rule = message.rsplit_once("  ").map_or_else(|| normalized(message), |(_, rule)| rule.into());
    let file = lines[..at].iter().rfind(|line| !line.starts_with(' '))?;
    Some(Found { file, line: Some(line), rule, text: format!("{file}\n{}", lines[at]), message: message.into() })
}

/// `main.c:(.text+0x5): undefined reference to ...`, from gcc's linker.
fn linker<'a>(lines: &[&'a str], at: usize) -> Option<Found<'a>> {
    let (head, message) = lines[at].split_at(lines[at].find("undefined reference to ")?);
    let file = head.trim_end().rsplit(' ').next()?.split(':').next()?;
    Some(Found { file, line: None, rule: normalized(message), text: lines[at].into(), message: message.into() })
}

/// `FAILED file::test - message`, in pytest's summary. The test is the rule.
fn pytest<'a>(lines: &[&'a str], at: usize) -> Option<Found<'a>> {
    let rest = lines[at].strip_prefix("FAILED ").or_else(|| lines[at].strip_prefix("ERROR "))?;
    let id = rest.split(" - ").next()?;
    let (file, test) = id.split_once("::").unwrap_or((id, "collection"));
    if !file.ends_with(".py") {
        return None;
    }
    let title = format!(" {} _", id.split_once("::").map_or(id, |(_, test)| test).replace("::", "."));
    let section = lines.iter().position(|line| line.starts_with('_') && line.contains(&title));
    let is_body = |line: &str| !line.starts_with("__") && !line.starts_with("==");
    let details = section.map(|start| passage(&lines[start..], is_body)).unwrap_or_default();
    let (text, message) = (text::join([lines[at], &details]), pytest_message(rest, &details));
    Some(Found { file, line: None, rule: test.into(), text, message })
}

/// A test's line in the summary, and those lines of its section that tell of an exception.
fn pytest_message(summary: &str, section: &str) -> String {
    // Captured output follows a line of dashes, and a long title has only one `_` before it.
    let is_next_part =
        |line: &str| line.starts_with("--") || line.starts_with("_ ") && line.contains(char::is_alphabetic);
    let is_source_or_local = |line: &str| line.starts_with([' ', '>']) || line.contains(" = ");
    let own = section.lines().skip(1).take_while(|line| !is_next_part(line));
    let mut said = vec![summary];
    said.extend(own.filter(|line| line.starts_with("E ") || !is_source_or_local(line)));
    // The shorter tracebacks do not name the exception of a bare `assert`.
    let is_assert = |line: &&str| line.strip_prefix("E ").is_some_and(|line| line.trim_start().starts_with("assert "));
    if summary.contains(" - assert ") || said.iter().any(is_assert) {
        said.push("AssertionError");
    }
    said.join("\n")
}

/// `test name ... FAILED`, from Rust's tests, which name no file.
fn cargo_test<'a>(lines: &[&'a str], at: usize) -> Option<Found<'a>> {
    let test = lines[at].strip_prefix("test ")?.strip_suffix(" ... FAILED")?;
    let title = format!("---- {test} stdout ----");
    let is_body = |line: &str| !line.starts_with("---- ") && line != "failures:";
    let details = lines.iter().position(|line| *line == title).map(|start| passage(&lines[start..], is_body));
    let text = text::join([lines[at], &details.unwrap_or_default()]);
    Some(Found { file: "test", line: None, rule: test.into(), message: text.clone(), text })
}

/// The first line, and those after it that belong to it.
fn passage(lines: &[&str], belongs: impl Fn(&str) -> bool) -> String {
    lines[..=lines[1..].iter().take_while(|line| belongs(line)).count()].join("\n")
}

/// The file and line of `file:line`, `file:line:column` or `file(line,column)`.
fn place(text: &str) -> Option<(&str, &str)> {
    let (file, line) = match text.strip_suffix(')') {
        Some(text) => text.rsplit_once(',')?.0.rsplit_once('(')?,
        None => {
            let (head, last) = text.rsplit_once(':').filter(|(_, last)| is_number(last))?;
            head.rsplit_once(':').filter(|(_, line)| is_number(line)).unwrap_or((head, last))
        }
    };
    // A time of day has the same shape.
    let is_file = file.contains(char::is_alphabetic) && !file.ends_with(|c: char| c.is_ascii_digit());
    (is_file && is_number(line)).then_some((file, line))
}

/// The rule that a message names, or else its own words. None for warnings and notes, which fail no check.
fn rule_in(message: &str) -> Option<String> {
    let first = message.split(' ').next()?;
    if is_code(first) || first == "invalid-syntax:" {
        return Some(first.trim_end_matches(':').into());
    }
    let (label, said) = message.strip_prefix("fatal ").unwrap_or(message).strip_prefix("error")?.split_once(": ")?;
    let code = label.trim_matches([' ', '[', ']']);
    let flag = said.strip_suffix(']').and_then(|said| said.rsplit_once(" [")).map(|(_, flag)| flag);
    Some(match flag.filter(|flag| flag.starts_with("-W")) {
        _ if !code.is_empty() => code.into(),
        Some(flag) => flag.replace("-Werror=", "-W"),
        None => normalized(said),
    })
}

/// Such as `F401`.
fn is_code(word: &str) -> bool {
    let digits = word.trim_start_matches(|c: char| c.is_ascii_uppercase());
    digits.len() < word.len() && digits.len() >= 3 && is_number(digits)
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
