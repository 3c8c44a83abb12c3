//! Where a command starts and ends.

use super::{command, first_whole};
use crate::read;

#[test]
fn a_command_is_found_wherever_its_fence_is() {
    for reply in [
        "```bash\nls -a\n```",
        "```\nls -a\n```",
        "```Bash  \nls -a\n```  ",
        "``` sh\nls -a\n```",
        "```bash title=\"look.sh\"\nls -a\n```",
        "```{.bash}\nls -a\n```",
        "Let me look: ```bash\nls -a\n```",
        "Let me look:```\nls -a\n```",
        "I'll use a ```bash block.\n```bash\nls -a\n```",
        "1. Look:\n   ```bash\n   ls -a\n   ```",
        "- ```bash\n  ls -a\n  ```",
        "\t```bash\n\tls -a\n\t```",
        "> ```bash\n>\n> ls -a\n> ```",
        "~~~bash\nls -a\n~~~",
        "~~~\nls -a\n~~~",
        "`````bash\nls -a\n`````",
        "```bash\nls -a\n`````",
        "Look:\r\n```sh\r\nls -a\r\n```\r\n",
        "```bash\nls -a```",
        "```bash\nls -a\n```DONE",
        "```bash\nls -a\n``` and then we see.",
        "```bash ls -a\n```",
        "Run ```bash ls -a``` now.",
        "```ls -a```",
        "```console\n$ ls -a\n```",
        "```bash\nls -a",
        "```\n```bash\nls -a\n```",
        "```bash\nls -a\n```bash\npwd\n```",
        "```bash\nls -a\n``````bash\npwd\n```",
        "```python\nprint(\"it's\")\n```\n```bash\nls -a\n```",
        "```\nerror: can't open 'x'\n```\nLet's see:\n```bash\nls -a\n```",
        "```\nexpected \" here\n```\nSo:\n```bash\nls -a\n```",
        "```markdown\nBuild it:\n```bash\nmake\n```\nDone.\n```\n```bash\nls -a\n```",
        "x = y;\n^~~~~\n~~~~~~~\n```bash\nls -a\n```",
    ] {
        assert_eq!(command(reply).as_deref(), Some("ls -a"), "{reply:?}");
    }
}

#[test]
fn prose_and_other_languages_are_no_command() {
    for reply in [
        "```python\nprint()",
        "```bash\n```\nDONE",
        "```ls``` is all",
        "Reply with a ```bash block, you said.\nrm is risky.",
        "You asked for ```bash.\nrm is risky.",
        "ls```\nrm is risky.",
        "Title\n~~~~~\nrm is risky.",
        "````markdown\n```bash\nmake\n```\n````",
    ] {
        assert_eq!(command(reply), None, "{reply:?}");
    }
}

#[test]
fn a_fence_in_a_string_or_a_heredoc_is_part_of_the_command() {
    for script in [
        "cat > README.md <<'EOF'\n# Use\n```sh\nmake\n```\nThat's all.\nEOF\nls",
        "cat <<A <<-\"B\"\n```\nA\n```\n\tB",
        "git commit -m \"$(cat <<'EOF'\nIt's \"so\":\n```\nx\n```\nEOF\n)\"",
        "echo '```sh\nmake\n```\n' > f",
        "python3 -c \"\ns = '''\n```\nx\n```\n'''\n\"",
        "cat > HOWTO.md <<'EOF'\n```sh\nmake\n```\n```sh\n  cat <<EOF\n  x\n  EOF\n```\nEOF",
        "cat <<E\n$ 5\nE",
        "ls # not this: ```",
        "echo $((1<<2)) # it's four\necho <<<'```'",
    ] {
        for reply in [format!("```bash\n{script}\n```\nThat's it.\n```bash\npwd\n```"), format!("```bash\n{script}")] {
            assert_eq!(command(&reply).as_deref(), Some(script), "{reply:?}");
        }
    }
}

#[test]
fn a_margin_and_prompts_are_dropped_but_a_heredoc_keeps_its_own() {
    for (reply, script) in [
        ("1. Run:\n   ```\n   cat <<E\n    x\n   ```\n   E\n   ```", "cat <<E\n x\n```\nE"),
        ("1. Run: ```bash\n   cat <<E\n    x\n   E\n   ```", "cat <<E\n x\nE"),
        ("  ```bash\ncat <<E\n    x\nE\n  ```", "cat <<E\n    x\nE"),
        ("  ```bash\n  cat <<E\nif x:\n    y\nE\n  ```", "cat <<E\nif x:\n    y\nE"),
        ("```console\n$ cat <<E\n$ 5\nE\n$ pwd\n```", "cat <<E\n$ 5\nE\npwd"),
        ("```bash cd src\nls\n```", "cd src\nls"),
    ] {
        assert_eq!(command(reply).as_deref(), Some(script), "{reply:?}");
    }
}

#[test]
fn a_quote_left_open_by_mistake_does_not_take_in_the_prose() {
    for script in ["echo it's", "echo 'a", "echo \"a", "echo `a", "echo $(a"] {
        for after in ["", "\nThat's \"all.", "\nThat's \"all.\n```bash\nls\n```"] {
            let reply = format!("```bash\n{script}\n```{after}");
            assert_eq!(command(&reply).as_deref(), Some(script), "{reply:?}");
        }
    }
    assert_eq!(command("```bash\ncat <<E\nx\n```\nThere.").unwrap(), "cat <<E\nx");
}

#[test]
fn a_command_whose_end_is_missing_is_not_whole() {
    assert_eq!(first_whole("```bash\nrm -r build/ca", true), None);
    assert_eq!(first_whole("```bash\ncat > f <<E\n```sh\nmake\n```\nand th", true), None);
    assert_eq!(first_whole("```bash\nls\n```\nThis wi", true).unwrap(), "ls");
    for reply in [
        "```bash\ncat > f <<E\n```sh\nmake",
        "```bash\nrm f\necho '```sh\nmake",
        "```bash\ncat > f <<E\n```sh\nmake\n```\n```",
        "```bash\ncat > f <<E\n...\n```\nOr:\n```bash\ncat > f <<E\nx\nE\n```",
    ] {
        assert_eq!(command(reply), None, "{reply:?}");
    }
}

#[test]
fn every_block_that_may_have_been_meant_to_run_is_listed() {
    let answer = read("```python\na\n```\n```\nb\n```\n```sh\nc\n```\n```text\nd\n```\n```bash\ne\n```", false);
    assert_eq!(answer.commands().map(|block| &*block.body).collect::<Vec<_>>(), ["c", "e"]);
    assert_eq!(answer.others().map(|block| &*block.body).collect::<Vec<_>>(), ["a", "b", "e"]);
}

#[test]
fn what_was_said_ends_with_the_block_and_its_fence() {
    for (reply, said) in [
        ("Look:\n```bash\nls\n\n```\nIt prints a.", "Look:\n```bash\nls\n```"),
        ("- Look:\n  ~~~sh\n  ls", "- Look:\n  ~~~sh\n  ls\n  ~~~"),
        ("Run ```sh ls``` now.", "Run ```sh ls```"),
    ] {
        assert_eq!(read(reply, false).blocks[0].said(reply), said);
    }
}

#[test]
fn a_reply_with_no_fence_can_be_taken_whole() {
    let heredoc = "cat > f <<'EOF'\n```sh\nmake\n```\nEOF";
    for (reply, script) in [
        ("`ls`", "ls"),
        ("echo '```sh ls```'", "echo '```sh ls```'"),
        ("echo `date`", "echo `date`"),
        ("$ ls\n$ pwd", "ls\npwd"),
        (heredoc, heredoc),
    ] {
        assert_eq!(read(reply, false).bare().as_deref(), Some(script));
    }
    assert_eq!([read("ls\n```", false).bare(), read(" \n", false).bare()], [None, None]);
    assert_eq!(command("With cat <<EOF then:\n```bash\ncat <<EOF\nx\nEOF\n```").unwrap(), "cat <<EOF\nx\nEOF");
}
