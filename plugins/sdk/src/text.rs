//! Building prompts from text that users, models and commands wrote.

/// Replaces each `{name}` in one pass, so that braces inside a value stay text. Other braces are left alone.
///
/// The result is trimmed, and so is the end of each value. An empty value leaves no extra blank line.
pub fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut filled = String::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('{') {
        filled.push_str(before);
        let known = values
            .iter()
            .find_map(|(name, value)| Some((value.trim_end(), after.strip_prefix(name)?.strip_prefix('}')?)));
        let (value, after) = known.unwrap_or(("{", after));
        filled.push_str(value);
        rest = after;
        if value.is_empty() {
            // Of the line breaks on its two sides, only the longer run stays.
            for _ in filled.chars().rev().take_while(|&c| c == '\n') {
                rest = rest.strip_prefix('\n').unwrap_or(rest);
            }
        }
    }
    filled.push_str(rest);
    filled.trim().into()
}

/// Keeps at most `limit` characters, half from each end, around a note of how many were cut.
pub fn clip(text: &str, limit: usize) -> String {
    let cut = text.chars().count().saturating_sub(limit);
    if cut == 0 {
        return text.into();
    }
    let head = limit.div_ceil(2);
    let offsets = || text.char_indices().map(|(offset, _)| offset);
    let start = &text[..offsets().nth(head).unwrap_or(text.len())];
    let end = &text[offsets().rev().take(limit - head).last().unwrap_or(text.len())..];
    format!("{start}\n[{cut} characters cut]\n{end}")
}

/// Joins the texts that are not blank, with one blank line between them.
pub fn join<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    texts.into_iter().map(str::trim_end).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// What `read` makes of the last JSON object in a reply that it takes, among those that begin a line or a fenced block.
pub fn answer<T>(reply: &str, read: impl Fn(&crate::Value) -> Option<T>) -> Option<T> {
    let opens = |at: &usize| {
        let before = reply[..*at].trim_end_matches([' ', '\t']);
        before.is_empty() || before.ends_with(['\n', '`']) || before.ends_with("```json")
    };
    let mut starts = reply.rmatch_indices('{').map(|(at, _)| at).filter(opens);
    starts.find_map(|at| read(&serde_json::Deserializer::from_str(&reply[at..]).into_iter().next()?.ok()?))
}
