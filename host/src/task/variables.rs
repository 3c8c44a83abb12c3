//! Variables as Compose writes them: `$NAME`, `${NAME}` and `${NAME:-default}`, with `$$` for a dollar sign.

use serde_json::Value;

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub fn mentioned(text: &str) -> impl Iterator<Item = String> {
    let starts = text.split("$$").flat_map(|part| part.split('$').skip(1));
    let names = starts.filter_map(|rest| rest.trim_start_matches('{').split(|c| !is_in_name(c)).next());
    names.filter(|name| !name.is_empty()).map(Into::into)
}

/// `text` after the variable `name` at its start, if the rest is a path below that.
pub fn after_variable<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let rest = text.strip_prefix(&format!("${{{name}}}")).or_else(|| text.strip_prefix('$')?.strip_prefix(name));
    rest.filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Turns each plain `${NAME:-default}` into what `choose` gives for the two, if anything.
pub fn with_defaults(text: &str, choose: impl Fn(&str, &str) -> Option<String>) -> String {
    let mut parts = text.split("${");
    let mut settled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let chosen = part.split_once('}').and_then(|(inside, rest)| {
            let (name, default) = inside.split_at(inside.find(|c| !is_in_name(c))?);
            Some(choose(name, default.strip_prefix(':').unwrap_or(default).strip_prefix('-')?)? + rest)
        });
        settled += &chosen.unwrap_or_else(|| format!("${{{part}"));
    }
    settled
}

pub fn each_text(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(item, visit)),
        Value::Object(fields) => fields.values_mut().for_each(|value| each_text(value, visit)),
        Value::String(text) => visit(text),
        _ => {}
    }
}

/// The variables that an `env_file` sets, and those that it takes from the host.
pub fn of_env_file(text: &str) -> (Vec<String>, Vec<String>) {
    let (mut set, mut asked) = (Vec::new(), Vec::new());
    let value = |line: &'_ str| line.split_once(['=', ':']).map(|(_, value)| value.trim().to_owned());
    let goes_on = |value: String| {
        ['"', '\'']
            .iter()
            .any(|quote| value.starts_with(*quote) && (value.contains('\\') || value.matches(*quote).count() != 2))
    };
    // Where a value may go on over several lines, what looks like a comment may be part of it.
    let is_plain = !text.lines().filter_map(value).any(goes_on);
    for line in text.lines().map(str::trim).filter(|line| !(is_plain && line.starts_with('#'))) {
        let head = line.split(['=', ':', '#']).next().unwrap_or_default();
        let names = head.split_whitespace().filter(|word| *word != "export").map(String::from);
        let filled = match value(line) {
            _ if !is_plain => line.into(),
            Some(value) if value.starts_with('\'') => {
                value.rsplit('\'').next().filter(|rest| !rest.trim().starts_with('#')).unwrap_or_default().into()
            }
            Some(value) if value.starts_with('"') => value,
            value => value.unwrap_or_default().split(" #").next().unwrap_or_default().to_owned(),
        };
        asked.extend(mentioned(&filled.replace("$$", "$")));
        if line[head.len()..].starts_with(['=', ':']) { set.extend(names) } else { asked.extend(names) }
    }
    (set, asked)
}
