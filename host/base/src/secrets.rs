//! The values that a task got from the host's variables. Any may be a secret, so none is passed on in what it prints.

use aho_corasick::{AhoCorasick, MatchKind};

/// A shorter value is a setting or a placeholder, which other text may hold by right.
pub const SHORTEST: usize = 8;

/// Replaces secret values in text with the names of their variables.
#[derive(Clone, Default)]
pub struct Secrets(Option<(AhoCorasick, Vec<String>)>);

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Secrets")
    }
}

impl Secrets {
    /// From names and values. Each value, as it is or as JSON spells it, becomes `${NAME}`, which a shell can still use.
    pub fn new<'a>(variables: impl IntoIterator<Item = (&'a String, &'a String)>) -> Self {
        let (mut values, mut names) = (Vec::new(), Vec::new());
        for (name, value) in variables {
            // A shell drops the white space around a value, and may print its lines apart.
            for part in value.lines().chain([&**value]).map(str::trim).filter(|part| part.len() >= SHORTEST) {
                let json = serde_json::json!(part).to_string();
                values.extend([part, &json[1..json.len() - 1]].map(String::from));
                names.extend([(); 2].map(|()| format!("${{{}}}", name.escape_default())));
            }
        }
        let build = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&values);
        Self((!values.is_empty()).then(|| (build().expect("variables are small"), names)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn hide(&self, text: String) -> String {
        self.0.as_ref().map(|(values, names)| values.replace_all(&text, names)).unwrap_or(text)
    }

    pub fn hide_in_bytes(&self, bytes: Vec<u8>) -> Vec<u8> {
        self.0.as_ref().map(|(values, names)| values.replace_all_bytes(&bytes, names)).unwrap_or(bytes)
    }
}
