//! Turns a commit's message into an instruction: without its trailers, and without people's names.

use std::collections::{BTreeSet, HashSet};

/// Keys of trailers that have no hyphen. A last paragraph such as "Note: ..." is part of the message.
const TRAILERS: &str =
    "author bug cc closes fixes issue link pr ref refs resolves reviewer reviewers subscribers thanks";
/// A name that follows one of these is a person's, even if it is also a common word.
const BEFORE_A_NAME: &str = "by cc from per thank thanks thx";
/// What stands in the place of a name.
const SOMEONE: &str = "someone";
const LINK: &str = "(a link)";
/// After an `@`, these are code and no person.
const DECORATORS: &str = "abstractmethod cache classmethod contextmanager dataclass deprecated fixture font-face import \
                          keyframes media overload override param property return returns staticmethod test throws type \
                          types wraps";
/// The most words that a name has.
const LONGEST_NAME: usize = 5;

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

/// Those who appear in a repository's history, in lower case.
#[derive(Default)]
pub struct People {
    /// Names of several words.
    full_names: HashSet<String>,
    /// Their single words, names of one word, and what their addresses start with.
    short_names: HashSet<String>,
}

impl People {
    pub fn add(&mut self, name: &str, address: &str) {
        let words = Vec::from_iter(name.split_whitespace().map(|word| bare(word).to_lowercase()));
        self.full_names.extend((words.len() > 1).then(|| words.join(" ")));
        self.short_names.extend(words.into_iter().filter(|word| word.chars().count() > 2));
        let handle = address.split('@').next().and_then(|start| start.rsplit('+').next());
        self.short_names.extend(handle.filter(|handle| handle.len() > 2).map(str::to_lowercase));
    }

    /// Adds those whom the message's trailers name.
    pub fn add_from(&mut self, message: &str) {
        for (_, person) in message.lines().filter_map(trailer).filter(|(key, _)| names_a_person(key)) {
            let (name, address) = person.split_once('<').unwrap_or((person, ""));
            self.add(name, address);
        }
    }

    /// How many of `words` are a person's name. `before` are the words of the line so far.
    fn name_at(&self, before: &[&str], words: &[&str], code: &str) -> usize {
        let lower = |words: &[&str]| Vec::from_iter(words.iter().map(|word| bare(word).to_lowercase())).join(" ");
        let lengths = (2..=words.len().min(LONGEST_NAME)).rev();
        if let Some(length) = lengths.into_iter().find(|length| self.full_names.contains(&lower(&words[..*length]))) {
            return length;
        }
        let (word, previous) = (bare(words[0]), |back| before.iter().rev().nth(back).map_or("", |word| bare(word)));
        if word.contains("://") {
            return 0;
        } else if let Some((user, host)) = word.split_once('@') {
            let has_ending = |(_, ending): (&str, &str)| ending.chars().all(char::is_alphabetic);
            let is_address = !user.is_empty() && host.rsplit_once('.').is_some_and(has_ending) && !host.contains(':');
            let is_handle = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
            let is_mention = user.is_empty() && is_handle && !is_among(DECORATORS, host);
            return usize::from((is_address || is_mention) && !words[0].contains('`') && !code.contains(word))
                .max(usize::from(is_mention && self.short_names.contains(&host.to_lowercase())));
        }
        let is_thanked = [previous(0), if previous(0) == "to" { previous(1) } else { "" }]
            .iter()
            .any(|word| is_among("thanks thx kudos", word));
        let is_credited = previous(0) == "by"
            && is_among("reported suggested found patch contributed spotted written reviewed", previous(1));
        let is_capital = |word: &&&str| bare(word).starts_with(char::is_uppercase);
        // A branch may be named after its owner, as in `handle/fix`.
        let is_known = self.short_names.contains(&word.split('/').next().unwrap_or(word).to_lowercase());
        let is_listed = previous(0) == "and" && previous(1) == SOMEONE;
        if (is_thanked || is_credited || is_listed) && is_capital(&&words[0]) {
            let ends = words.iter().position(|word| word.ends_with(['.', ',', ')', '!'])).map_or(3, |at| at + 1);
            return words.iter().take(ends.min(3)).take_while(is_capital).count();
        }
        let is_pointed_at = is_among(BEFORE_A_NAME, previous(0)) || is_thanked || words[0].contains("'s");
        let is_inner_capital = is_capital(&&words[0])
            && !previous(0).is_empty()
            && !before.last().is_some_and(|word| word.ends_with(['.', ':', '!', '?']));
        let is_in_code = || crate::authoring::patch::words(code).any(|known| known.eq_ignore_ascii_case(word));
        usize::from(is_known && (is_pointed_at || is_inner_capital) && !words[0].contains('`') && !is_in_code())
    }

    /// Whether it is a link that names a person, or leads to the solution.
    fn is_telling_link(&self, word: &str) -> bool {
        let is_telling = |part: &str| is_among("pull commit merge_requests", part) || self.short_names.contains(part);
        word.contains("://") && bare(word).to_lowercase().split('/').skip(3).any(is_telling)
    }

    fn hide_in(&self, line: &str, code: &str) -> String {
        let words = Vec::from_iter(line.split(' '));
        let (mut kept, mut at) = (Vec::<String>::new(), 0);
        while at < words.len() {
            let before = Vec::from_iter(kept[kept.len().saturating_sub(2)..].iter().map(String::as_str));
            let length = if bare(words[at]).is_empty() { 0 } else { self.name_at(&before, &words[at..], code) };
            if length == 0 {
                kept.push(if self.is_telling_link(words[at]) { LINK } else { words[at] }.into());
                at += 1;
                continue;
            }
            let (first, last) = (words[at], words[at + length - 1]);
            let opening = first.split(bare(first)).next().unwrap_or_default().trim_end_matches('<');
            let closing = last.rsplit(bare(last)).next().unwrap_or_default().trim_start_matches('>');
            // An address follows its owner's name.
            let is_repeat = first.starts_with('<') && kept.last().is_some_and(|word| word.ends_with(SOMEONE));
            let opening = if is_repeat { kept.pop().unwrap_or_default().replace(SOMEONE, "") } else { opening.into() };
            kept.push(format!("{opening}{SOMEONE}{closing}"));
            at += length;
        }
        kept.join(" ")
    }
}

/// Without the punctuation around it, or an `'s`.
fn bare(word: &str) -> &str {
    let word = word.trim_matches(|c: char| !c.is_alphanumeric() && !"@_".contains(c));
    word.strip_suffix("'s").unwrap_or(word)
}

fn trailer(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.trim().split_once(": ")?;
    key.chars().all(|c| c.is_ascii_alphabetic() || c == '-').then_some((key, value))
}

fn names_a_person(key: &str) -> bool {
    key.rsplit_once('-').is_some_and(|(_, last)| is_among("by to with", last)) || is_among("cc author", key)
}

/// Empty if nothing is left. `code` is the commit's change, whose words are no names.
pub fn instruction(message: &str, people: &People, code: &str) -> String {
    let lines = Vec::from_iter(message.trim().lines().map(str::trim_end));
    let is_bookkeeping = |line: &str| {
        line.is_empty()
            || line.starts_with("(cherry picked from commit ")
            || line.chars().all(|c| c == '-')
            || trailer(line).is_some_and(|(key, _)| key.contains('-') || is_among(TRAILERS, key))
    };
    // The subject is never one, though it may start as "my-crate: ".
    let end = lines.iter().rposition(|line| !is_bookkeeping(line)).map_or(1, |last| last + 1).min(lines.len());
    let kept = lines[..end].iter().filter(|line| !trailer(line).is_some_and(|(key, _)| names_a_person(key)));
    let text = Vec::from_iter(kept.map(|line| people.hide_in(line, code))).join("\n");
    if text.contains(char::is_alphanumeric) { text.trim().into() } else { String::new() }
}

/// The numbers of the issues that a message speaks of, as in `#12`.
pub fn issues(message: &str) -> BTreeSet<u64> {
    let number = |after: &str| after.split(|c: char| !c.is_ascii_alphanumeric()).next()?.parse().ok();
    message.split('#').skip(1).filter_map(number).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn cleaned(message: &str) -> String {
        let mut people = People::default();
        people.add("Given Family", "12+handle@example.org");
        people.add("Max Ünit", "dev@example.org");
        people.add_from(message);
        instruction(message, &people, "+@property\n+def max(): pass")
    }

    #[test]
    fn trailers_go_and_the_rest_of_a_message_stays() {
        let trailers = "Fixes: #3\nSigned-off-by: A B <a@example.org>\n\nChange-Id: I12\n(cherry picked from commit 1)";
        assert_eq!(cleaned(&format!("my-crate: Fix it\r\n\r\n{trailers}\n")), "my-crate: Fix it");
        for kept in [
            "Use @dataclass and @a.b, pin lodash@4.17.21, clone git@example.org:a/b.git",
            "Fix it. Given that, see https://example.org/spec",
            "Fix it\n\nContent-Type: must be set,\n  always.\n\nNote: not for 0.",
            "Use Max for @property",
        ] {
            assert_eq!(cleaned(kept), kept);
        }
        assert_eq!(cleaned("* a\n\nCo-authored-by: A B <a@example.org>\n\n* b"), "* a\n\n\n* b");
        assert_eq!([cleaned(""), cleaned("."), cleaned("Signed-off-by: A B <a@example.org>")], [""; 3]);
    }

    #[test]
    fn names_addresses_and_mentions_go() {
        for (message, left) in [
            ("Fix it, as Given Family <g@example.org> asked.", "Fix it, as someone asked."),
            ("Fix max ünit's case (by handle)", "Fix someone's case (by someone)"),
            ("Fix it. Thanks to Some Body, and @other!", "Fix it. Thanks to someone, and someone!"),
            ("Fix what Given found\n\nReported by Unknown.", "Fix what someone found\n\nReported by someone."),
            ("Ask Other Person\n\nAcked-by: Other Person <o@example.org>", "Ask someone"),
            ("Thanks to Some Body and Any One", "Thanks to someone and someone"),
            ("Fix from handle/crlf, in https://example.org/a/b/pull/1", "Fix from someone, in (a link)"),
            ("Sort the given list by Date, in dev mode", "Sort the given list by Date, in dev mode"),
        ] {
            assert_eq!(cleaned(message), left);
        }
        assert_eq!(issues("Fix #12 (#7), not #fff or #1a"), [7, 12].into());
    }

    proptest! {
        #![proptest_config(harnest_base::fuzz::settings())]

        #[test]
        fn fuzz_any_message_gives_an_instruction(message in r"(Given|Family|thanks|by|@|<|'s|a-by: |[ .\né])*") {
            let signed = message + "\n\nSigned-off-by: Given Family";
            prop_assert!(!cleaned(&signed).contains("Signed-off"));
        }
    }
}
