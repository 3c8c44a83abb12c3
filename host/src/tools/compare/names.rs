//! The names of tasks and families in the two sides of a comparison.

use harnest_base::text::clip;

/// Names pair the two sides, and macOS may spell an é as two code points.
pub fn name(text: &str) -> String {
    icu_normalizer::ComposingNormalizerBorrowed::new_nfc().normalize(text).into_owned()
}

pub fn quoted(name: &str) -> String {
    format!("`{}`", clip(name, 80).escape_debug())
}
