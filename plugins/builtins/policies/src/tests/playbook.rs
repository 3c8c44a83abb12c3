//! Which keys of a playbook fit what the real tools printed.

use crate::ladder::errors::parse;
use crate::ladder::playbook::hint;

/// The key whose hint is given for the errors in a file of `tool-output`.
fn chosen(file: &str, keys: &[&str]) -> Option<String> {
    let output = std::fs::read_to_string(format!("{}/tool-output/{file}.txt", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let playbook = keys.iter().map(|key| (key.to_string(), key.to_string())).collect();
    hint(&playbook, &Vec::from_iter(&parse(&output))).cloned()
}

#[test]
fn a_failed_test_is_known_by_its_name_its_class_or_its_exception() {
    for file in ["pytest", "pytest-quiet"] {
        for key in ["KeyError", "AssertionError", "test_named", "TestCircle", "test_area.py::test_half", "not found"] {
            assert_eq!(chosen(file, &[key]).as_deref(), Some(key), "{file}");
        }
    }
}

#[test]
fn a_compilers_error_is_known_by_words_of_its_message() {
    for (file, key) in [("rustc", "mismatched types"), ("gcc", "undeclared"), ("cargo-test", "panicked")] {
        assert_eq!(chosen(file, &[key]).as_deref(), Some(key), "{file}");
    }
}

#[test]
fn part_of_a_word_and_quoted_source_do_not_count() {
    assert_eq!(chosen("pytest", &["Error", "test_name", "parametrize", "ValueError"]), None);
    assert_eq!(chosen("rustc", &["E030"]), None);
}

#[test]
fn a_rule_comes_before_words_and_longer_words_before_shorter() {
    assert_eq!(chosen("pytest", &["AssertionError", "test_drawn"]).unwrap(), "test_drawn");
    assert_eq!(chosen("pytest", &["KeyError", "KeyError: 'unit circle'"]).unwrap(), "KeyError: 'unit circle'");
}
