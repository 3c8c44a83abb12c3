//! Reads rows in SWE-bench's format, and works out how each one's tests are run.

use super::image::check_name;
use super::patch;
use harnest_base::error::{Error, Result};
use harnest_base::files::read_text;
use harnest_sandbox::quote;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::Path;

/// SWE-bench's training split has some 400 MB.
const MAX_FILE_BYTES: u64 = 2 << 30;
/// The published images keep each repository's Python in this environment.
const ACTIVATE: &str = "for conda in /opt/miniconda3 /opt/conda; do\n    \
                        [ ! -d $conda/envs/testbed ] || . $conda/bin/activate testbed\ndone\nexport LC_ALL=C.UTF-8\n";

#[derive(Debug)]
pub struct Row {
    pub id: String,
    pub repo: String,
    pub base_commit: String,
    pub problem_statement: String,
    /// Empty in a split that keeps its solutions back.
    pub patch: String,
    pub test_patch: String,
    pub fail_to_pass: Vec<String>,
    pub pass_to_pass: Vec<String>,
    image: Option<String>,
    /// A whole command.
    test_commands: Vec<String>,
    /// One that the names of the test files follow.
    runner: Option<String>,
}

/// The rows of a file of JSON Lines, or of one JSON list.
pub fn read(file: &Path) -> Result<Vec<Row>> {
    if file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("parquet")) {
        return Err(Error::in_file(file, "is Parquet; save it as JSON Lines, as `Dataset.to_json` does"));
    }
    parse(&read_text(file, MAX_FILE_BYTES)?).map_err(|problem| Error::in_file(file, problem))
}

fn parse(text: &str) -> Result<Vec<Row>, String> {
    let (mut rows, mut lines_by_id) = (Vec::<Row>::new(), BTreeMap::new());
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let (mut line, mut counted) = (1, 0);
    loop {
        let start = text.len() - text[values.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        let value = match values.next() {
            Some(value) => value.map_err(|cause| format!("{cause}; each line must be one JSON object"))?,
            None if rows.is_empty() => return Err("holds no rows; each line must be one JSON object".into()),
            None => return Ok(rows),
        };
        let (listed, is_list) = if let Value::Array(listed) = value { (listed, true) } else { (vec![value], false) };
        for (index, value) in listed.into_iter().enumerate() {
            let place = if is_list { format!("row {}", index + 1) } else { format!("line {line}") };
            let row = Row::new(value).map_err(|problem| format!("{place}: {problem}"))?;
            if let Some(first) = lines_by_id.insert(row.name(), place.clone()) {
                return Err(format!("{place}: `{}` is the instance_id of {first} too; remove one", row.id));
            }
            rows.push(row);
        }
    }
}

/// A row's fields, by their names in lower case.
struct Fields(BTreeMap<String, Value>);

impl Fields {
    fn optional(&self, names: &[&str]) -> Result<Option<String>, String> {
        match names.iter().find_map(|name| Some((name, self.0.get(*name).filter(|value| !value.is_null())?))) {
            Some((_, Value::String(text))) => Ok(Some(text.clone()).filter(|text| !text.trim().is_empty())),
            Some((name, _)) => Err(format!("`{name}` must be a string")),
            None => Ok(None),
        }
    }

    fn text(&self, name: &str) -> Result<String, String> {
        self.optional(&[name])?.ok_or_else(|| format!("`{name}` is missing or empty, and every row needs it"))
    }

    /// SWE-bench writes a list as a string that holds its JSON.
    fn list(&self, name: &str) -> Result<Vec<String>, String> {
        let list = match self.0.get(&name.to_lowercase()) {
            None | Some(Value::Null) => return Ok(Vec::new()),
            Some(Value::String(json)) => serde_json::from_str(json),
            Some(list) => Vec::deserialize(list),
        };
        list.map_err(|_| format!("`{name}` must be a JSON list of strings, such as [\"tests/test_a.py::test_b\"]"))
    }
}

impl Row {
    fn new(value: Value) -> Result<Self, String> {
        let Value::Object(fields) = value else { return Err("this is no JSON object".into()) };
        let fields = Fields(fields.into_iter().map(|(name, value)| (name.trim().to_lowercase(), value)).collect());
        // Git takes a patch with no last line end for one that is cut short.
        let patch = |name| {
            let patch = fields.optional(&[name])?.unwrap_or_default();
            Ok::<_, String>(if patch.is_empty() || patch.ends_with('\n') { patch } else { patch + "\n" })
        };
        let nested = fields.0.get("install_config").and_then(|config| config["test_cmd"].as_str());
        let row = Self {
            id: fields.text("instance_id")?.trim().into(),
            repo: fields.optional(&["repo"])?.unwrap_or_default().trim().into(),
            base_commit: fields.text("base_commit")?.trim().to_lowercase(),
            problem_statement: fields.text("problem_statement")?.replace("\r\n", "\n"),
            patch: patch("patch")?,
            test_patch: patch("test_patch")?,
            fail_to_pass: fields.list("FAIL_TO_PASS")?,
            pass_to_pass: fields.list("PASS_TO_PASS")?,
            image: fields.optional(&["docker_image", "image_name", "image"])?,
            test_commands: fields.list("test_cmds")?,
            runner: fields.optional(&["test_cmd"])?.or(nested.map(String::from)),
        };
        if !row.base_commit.chars().all(|c| c.is_ascii_hexdigit()) {
            return Err(format!("`base_commit` is {:?}; give a commit's id", row.base_commit));
        }
        row.image.as_deref().map(check_name).transpose()?;
        Ok(row)
    }

    /// For its folder.
    pub fn name(&self) -> String {
        let plain = self.id.chars().map(|c| if c.is_ascii_alphanumeric() || "_-.".contains(c) { c } else { '-' });
        match plain.take(200).collect::<String>().trim_start_matches(['.', '-']) {
            "" => harnest_base::text::digest(&self.id)[..12].into(),
            name => name.into(),
        }
    }

    /// The one that it names, or else the one that SWE-bench publishes for it.
    pub fn image(&self) -> String {
        let published = || self.name().to_lowercase().replace("__", "_1776_");
        self.image.clone().unwrap_or_else(|| format!("swebench/sweb.eval.x86_64.{}:latest", published()))
    }

    /// The pathspecs of the files that its hidden tests change.
    pub fn test_paths(&self) -> Vec<String> {
        let (left, deleted) = patch::files(&self.test_patch);
        let mut paths = Vec::from_iter(left.union(&deleted).map(|path| format!(":(literal){path}")));
        // With no pathspec, git would take every file.
        paths.extend(paths.is_empty().then(|| ":(literal).no-test-changes".into()));
        paths
    }

    /// `given` is the user's command. None if there is no telling.
    pub fn test_command(&self, given: Option<&str>) -> Option<String> {
        let mut files = patch::files(&self.test_patch).0;
        files.retain(|file| file.ends_with(".py"));
        let listed = |names: &mut dyn Iterator<Item = String>| Vec::from_iter(names.map(|it| quote(&it))).join(" ");
        let mut graded = self.fail_to_pass.iter().chain(&self.pass_to_pass).filter_map(|name| name.split_once(".py::"));
        let of_graded = std::collections::BTreeSet::from_iter((&mut graded).map(|(file, _)| format!("{file}.py")));
        let paths = match of_graded.is_empty() {
            true => listed(&mut files.iter().map(|file| file.to_string())),
            false => listed(&mut of_graded.into_iter()),
        };
        let command = match (given, &self.runner, self.repo.as_str()) {
            (Some(given), ..) => given.into(),
            _ if !self.test_commands.is_empty() => self.test_commands.join("\n"),
            (_, Some(runner), _) => format!("{runner} {paths}"),
            (_, _, "django/django") => {
                let module = |file: &&str| file.trim_start_matches("tests/").trim_end_matches(".py").replace('/', ".");
                let modules = listed(&mut files.iter().map(module));
                format!("./tests/runtests.py --verbosity 2 --settings=test_sqlite --parallel 1 {modules}")
            }
            (_, _, "sympy/sympy") => format!("bin/test -C --verbose {paths}"),
            _ if paths.is_empty() => return None,
            _ => format!("python -m pytest {paths}"),
        };
        Some(format!("{ACTIVATE}{command}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn row(id: &str) -> Value {
        json!({
            "instance_id": id, "repo": "django/django", "base_commit": "AB12", "problem_statement": "It fails.",
            "test_patch": "--- a/tests/a/test_b.py\n+++ b/tests/a/test_b.py", "FAIL_TO_PASS": "[\"test_c (a.B)\"]",
            "pass_to_pass": ["x"],
        })
    }

    #[test]
    fn rows_are_read_as_lines_or_as_a_list_and_get_swe_benchs_image_and_command() {
        let (first, second) = (row("django__Django-1"), row("../b"));
        for text in [format!("\n{first}\n\n{second}\n"), format!("{:#}", json!([first, second]))] {
            let rows = parse(&text).unwrap();
            assert_eq!(
                (rows[0].image(), rows[1].name()),
                ("swebench/sweb.eval.x86_64.django_1776_django-1:latest".into(), "b".into())
            );
            assert!(rows[0].test_command(None).unwrap().ends_with("--parallel 1 'a.test_b'"));
            assert_eq!([&rows[0].fail_to_pass[0], &rows[0].pass_to_pass[0]], ["test_c (a.B)", "x"]);
        }
    }

    #[test]
    fn a_bad_row_is_named_by_its_line() {
        let with = |name: &str, value: Value| {
            let mut bad = row("b");
            bad[name] = value;
            parse(&format!("{}\n\n{bad}", row("a"))).unwrap_err()
        };
        assert!(with("base_commit", json!("a\nRUN x")).starts_with("line 3: `base_commit`"));
        assert!(with("image_name", json!("a\nRUN x")).contains("not the name of an image"));
        assert!(with("FAIL_TO_PASS", json!("a, b")).starts_with("line 3: `FAIL_TO_PASS` must be"));
        assert!(with("instance_id", json!("a")).contains("of line 1 too"));
        assert!(parse("{\"a\":\n").unwrap_err().contains("line 2"));
    }
}
