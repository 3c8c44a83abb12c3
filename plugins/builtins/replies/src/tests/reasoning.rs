//! Reasoning that a server left in a reply's text.

use super::{command, first_whole};
use crate::read;

const TAGS: [(&str, &str); 8] = [
    ("<think>", "</think>"),
    ("<think>\n", "\n</think>\n\n"),
    ("", "</think>"),
    ("", "\n</think>\n"),
    ("<Thinking> ", " </Thinking> "),
    ("[THINK]", "\n[/THINK]"),
    ("◁think▷", "\n◁/think▷"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
];

#[test]
fn no_draft_is_run_however_it_was_left() {
    for draft in [
        "Easy.",
        "Perhaps:\n```bash\nrm a\n```\nNo, that's \"wrong\"",
        "Perhaps:\n```bash\nrm a\n```",
        "Perhaps ```bash\nrm a",
        "Perhaps:\n```bash\necho \"a",
        "Perhaps:\n```bash\necho it's\n```\nNo.",
        "Perhaps:\n```bash\necho it's",
        "Perhaps:\n```bash\ncat > f <<EOF\nand so on",
        "Perhaps:\n```bash\nrm a # or not",
        "Perhaps:\n```python\nprint(",
        "Perhaps:\n```bash\ncat > f <<EOF\n...\n```\nYes.",
        "I must drop `</think>`.\n```bash\ngrep '</think>' a\n```\nor\n```bash\nrm a\n```\nNo.",
    ] {
        for (opening, closing) in TAGS {
            for script in ["ls", "cat > f <<EOF\nIt's \"so\".\nEOF"] {
                let reply = format!("{opening}{draft}{closing}```bash\n{script}\n```");
                assert_eq!(command(&reply).as_deref(), Some(script), "{reply:?}");
            }
            let reply = format!("{opening}{draft}{closing}");
            let answer = read(&reply, false);
            assert_eq!((answer.text.trim(), answer.blocks.len()), ("", 0), "{reply:?}");
        }
    }
}

#[test]
fn reasoning_that_never_ends_holds_no_command() {
    for reply in [
        "<think>\n```bash\nrm a\n```\nor perhaps",
        "Sure. <think>```bash\nrm a\n```",
        "<think>\nI must drop </think> from it:\n```bash\nrm a\n```",
        "<think><scratchpad>a</scratchpad>\n```bash\nrm a\n```",
    ] {
        for truncated in [false, true] {
            let answer = read(reply, truncated);
            assert!(answer.blocks.is_empty() && answer.ended_in_reasoning, "{reply:?}");
        }
    }
}

#[test]
fn only_the_reasoning_is_set_aside() {
    let answer = read("One.\n```sh\na\n```\n<think>\n```sh\nb\n```\n</think>Two.<think> so </think> three", false);
    assert_eq!((&*answer.text, answer.blocks.len()), ("One.\n```sh\na\n```\nTwo. three", 1));
    assert!(!answer.began_in_reasoning && read("Hm.</think>2", false).began_in_reasoning);
}

#[test]
fn a_command_that_holds_a_tag_stays_whole() {
    for script in [
        "grep -c '</think>' log",
        "sed 's|<think>.*</think>||' log",
        "echo \"<think>\" > a",
        "cat > a <<'EOF'\n<think>\nx\n</think>\n```sh\nmake\n```\nEOF",
        "cat > a <<EOF\n</think>\nEOF",
        "echo '<think>\nx\n</think>' > a",
        "# drop all up to </think>\nls",
    ] {
        for start in ["", "<think>Hm.</think>", "Hm.\n</think>\n"] {
            for end in ["\n```", ""] {
                let reply = format!("{start}```bash\n{script}{end}");
                assert_eq!(command(&reply).as_deref(), Some(script), "{reply:?}");
            }
            assert_eq!(read(&format!("{start}{script}"), false).bare().as_deref(), Some(script), "{start:?}");
        }
    }
    assert_eq!(command("```bash\ngrep '</think>' a\n```bash\npwd\n```").unwrap(), "grep '</think>' a");
    assert_eq!(first_whole("```bash\ncat > a <<EOF\n</think>\n```sh\nmake\n```\nand", true), None);
}

#[test]
fn a_sentence_about_a_tag_is_no_reasoning() {
    for sentence in [
        "This drops the `<think>` and `</think>` tags.",
        "This drops the </think> tag.",
        "This drops all up to </think>.",
        "This drops each <think>...</think> pair.",
        "It starts at <think> here.",
        "{\"verdict\": \"reject\", \"summary\": \"It leaves </think>\"}",
        "```python\ntext.split('''\n</think>\n''')\n```",
    ] {
        let reply = format!("{sentence}\n```bash\nls\n```\n{sentence}");
        let answer = read(&reply, false);
        assert_eq!((&answer.text, command(&reply).as_deref()), (&reply, Some("ls")));
    }
}
