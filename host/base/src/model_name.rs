//! The names of models on Hugging Face. A config is checked against them even in a build without the embedded model.

/// The model that runs in the process when a config names none.
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";

/// Whether `name` has the form `owner/model`.
pub fn is_repo(name: &str) -> bool {
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphanumeric())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split_once('/').is_some_and(|(owner, model)| is_word(owner) && is_word(model))
}
