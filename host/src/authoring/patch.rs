//! What a patch of git's says, read without the files that it changes.

use std::collections::BTreeSet;

/// The lines that it adds, without their `+`.
pub fn added_lines(patch: &str) -> impl Iterator<Item = &str> {
    patch.lines().filter(|line| !line.starts_with("+++ ")).filter_map(|line| line.strip_prefix('+'))
}

pub fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The files that it leaves, and those that it deletes.
pub fn files(patch: &str) -> (BTreeSet<&str>, BTreeSet<&str>) {
    let named = |starts: [&'static str; 2]| -> BTreeSet<&str> {
        let names = patch.lines().filter_map(|line| starts.iter().find_map(|start| line.strip_prefix(start)));
        names.map(|name| name.split('\t').next().unwrap_or(name)).collect()
    };
    let mut left = named(["+++ b/", "rename to "]);
    // An empty or binary file has only this line.
    let pairs = patch.lines().filter_map(|line| line.strip_prefix("diff --git a/")?.split_once(" b/"));
    let before = named(["--- a/", "rename from "]);
    left.extend(pairs.map(|(_, name)| name).filter(|name| !before.contains(name)));
    let deleted = before.difference(&left).copied().collect();
    (left, deleted)
}

/// Each function that a patch with no context changes from within, as its file and its first line.
pub fn changed_functions(patch: &str) -> BTreeSet<String> {
    let (mut found, mut file, mut function) = (BTreeSet::new(), "", None);
    for line in patch.lines() {
        if let Some(name) = line.strip_prefix("--- ").filter(|name| name.starts_with("a/") || *name == "/dev/null") {
            (file, function) = (name, None);
        } else if line.starts_with("@@ ") {
            // An assignment, such as a table of all keywords, is no function.
            let is_function = |first: &&str| first.split_once(['(', '{']).is_some_and(|(name, _)| !name.contains('='));
            function = line.splitn(3, "@@").nth(2).map(str::trim).filter(is_function);
        } else if let Some(text) = line.strip_prefix(['+', '-']).filter(|text| !text.trim().is_empty()) {
            // Git names the nearest function above, also for a new one that follows it.
            let starts_another = !text.starts_with([' ', '\t']) || defined_name(text).is_some();
            found.extend(function.take().filter(|_| !starts_another).map(|name| format!("{file} {name}")));
        }
    }
    found
}

/// The name of the function that this line defines, in the languages that use a keyword for it.
pub fn defined_name(line: &str) -> Option<&str> {
    let mut words = words(line).skip_while(|word| !["def", "fn", "func", "function", "sub"].contains(word));
    words.nth(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_that_is_added_does_not_change_the_one_above() {
        let patch = "--- a/m.py\n+++ b/m.py\n@@ -2 +2 @@ def add(a, b):\n-    return a\n+    return a + b\n\
                     @@ -9,0 +10,3 @@ def sub(a):\n+\n+    def mul(a):\n+        return a\n\
                     @@ -20,0 +21 @@ WORDS = {\n+    'a',\n";
        assert_eq!(Vec::from_iter(changed_functions(patch)), ["a/m.py def add(a, b):"]);
    }

    #[test]
    fn renamed_deleted_and_empty_files_are_told_apart() {
        let patch = "diff --git a/t/a b/t/b\nrename from t/a\nrename to t/b\ndiff --git a/gone b/gone\n--- a/gone\n\
                     +++ /dev/null\ndiff --git a/empty b/empty\nnew file mode 100644\n--- a/x y\t\n+++ b/x y\t\n";
        assert_eq!(files(patch), (["empty", "t/b", "x y"].into(), ["gone", "t/a"].into()));
    }
}
