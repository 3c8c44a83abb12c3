//! Seeded random input. `HARNEST_CASES` multiplies the number of cases.

use std::process::Command;

use super::command;
use crate::read;

/// A linear congruential generator.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    fn pick(&mut self, items: &[&'static str]) -> &'static str {
        items[self.below(items.len())]
    }

    /// Lines for a string or a heredoc.
    fn text(&mut self) -> String {
        let lines = ["```", "```sh", "  ```", "````", "a b", "# c", "</think>", "<think>", "EOF x", " EOF", "", "é )"];
        (0..=self.below(4)).map(|_| format!("\n{}", self.pick(&lines))).collect::<String>() + "\n"
    }

    fn statement(&mut self, depth: usize) -> String {
        let plain = [
            "echo a # it's",
            "echo $((1 << 2)) $[1<<2]",
            "((x = (1) << 2))",
            "cat <<< 'a'",
            "echo \\' \\\" a#'b' $# ${#x} $$'\\'",
            "echo \"it's\" 'a \"' \"\\\"\" \"$'\"",
            "echo ${x:-'}'} \"${x:-\"a'\"}\" ${x#<<a}",
            "echo `echo \"'\"` \\\n  b",
            "echo case esac",
        ];
        let heredocs = [
            ("<<EOF", "a\\\nEOF\nEOF"),
            ("<<'EOF'", "it's \" \\\nEOF"),
            ("<< \"E F\" | cat", "E F"),
            ("<<-\\EOF # it's", "\t\tEOF"),
            ("<<E'O'F \\\n > /dev/null", "EOF"),
            ("<<'A'; cat <<'B'", "B\nA\n```\nB"),
        ];
        match self.below(if depth == 0 { 6 } else { 10 }) {
            0 | 1 => self.pick(&plain).into(),
            2 => format!("echo '{}'", self.text()),
            3 => format!("echo $'\\'{}'", self.text()),
            4 | 5 => {
                let (opening, closing) = heredocs[self.below(heredocs.len())];
                format!("cat {opening}{}{closing}", self.text())
            }
            6 => format!("echo \"$( {}\n)\"", self.statement(depth - 1)),
            7 => format!("( {}\n)", self.statement(depth - 1)),
            8 => format!("case a in a) {}\n;; (b) ;; esac", self.statement(depth - 1)),
            _ => format!("echo \"a\n```\nb\n```\n\"; {}", self.statement(depth - 1)),
        }
    }
}

fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("HARNEST_CASES").map_or(1, |factor| factor.parse().unwrap())
}

/// Bash parses it with no error, and with no warning of a heredoc that never ends. Nothing is run.
fn bash_takes(script: &str) -> bool {
    let output = Command::new("bash").args(["-n", "-c", script]).output().unwrap();
    output.status.success() && output.stderr.is_empty()
}

#[test]
fn a_block_ends_at_the_first_fence_before_which_bash_has_a_whole_command() {
    let mut inner_fences = 0;
    for seed in seeds(200) {
        let mut random = Random(seed);
        let script = (0..=random.below(3)).map(|_| random.statement(2)).collect::<Vec<_>>().join("\n");
        let rest = format!("{script}\n```\nThat's all.\n```bash\npwd\n```");
        let fences: Vec<_> = rest.match_indices("\n```\n").map(|(at, _)| &rest[..at]).collect();
        let whole = fences.iter().position(|start| bash_takes(start)).unwrap_or_else(|| panic!("{script}"));
        inner_fences += whole;

        let margin = random.pick(&["", "", "   ", "> "]);
        let line_break = random.pick(&["\n", "\r\n"]);
        let reply: String =
            format!("```bash\n{rest}").lines().map(|line| [margin, line, line_break].concat()).collect();
        assert_eq!(command(&reply).as_deref(), Some(fences[whole]), "seed {seed}");

        let cut = reply.floor_char_boundary(random.below(reply.len()));
        let run = super::first_whole(&reply[..cut], true);
        assert!(run.as_ref().is_none_or(|run| run == fences[whole]), "seed {seed}: a part was taken: {run:?}");
    }
    assert!(inner_fences > 100);
}

#[test]
fn any_text_is_read_and_nothing_is_made_up_or_taken_from_open_reasoning() {
    let pieces = [
        "```",
        "```bash",
        "```py",
        "~~~",
        "`",
        "\n",
        "\n",
        "\n",
        "\r\n",
        "\r",
        " ",
        "\t",
        "> ",
        "$ ",
        "'",
        "\"",
        "\\",
        "<<",
        "<<-",
        "EOF",
        "$(",
        "$((",
        "${",
        "$'",
        ")",
        "}",
        "#",
        "a",
        "é",
        "\u{a0}",
        "◁",
        "case ",
        "<think>",
        "[THINK]",
        "</think>",
        "◁/think▷",
    ];
    for seed in seeds(20_000) {
        let mut random = Random(seed);
        let reply: String = (0..random.below(40)).map(|_| random.pick(&pieces)).collect();
        let truncated = random.below(2) == 0;
        let answer = read(&reply, truncated);
        let bare = answer.bare();
        for body in answer.blocks.iter().map(|block| &block.body).chain(&bare) {
            assert!(body.split('\n').all(|line| answer.text.contains(line)), "seed {seed}: {reply:?}");
        }
        assert!(answer.blocks.iter().all(|block| !block.said(&reply).is_empty()), "seed {seed}");
        if !reply.contains("/think") {
            let thought = read(&format!("<think>{reply}"), truncated);
            assert!(thought.blocks.is_empty() && thought.text.is_empty(), "seed {seed}: {reply:?}");
        }
    }
}
