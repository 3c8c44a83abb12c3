//! `context`, `shell`, `check` and `reuse-observation`.

use harnest_plugin::{Host, Node, Settings, Verdict};

use super::{bash, input};
use crate::check::Check;
use crate::context::Context;
use crate::reuse_observation::ReuseObservation;
use crate::shell::Shell;

#[test]
fn context_shows_first_lines_in_byte_order_after_its_input() {
    let host = bash(r"mkdir .git; echo x >.git/HEAD; seq 9 >a; printf '%0150d' 0 >'B c'; printf 'x\0' >bin; : >empty");
    let expected = format!("fed\n\n== B c\n{}\n== a\n1\n2\n3\n== bin (binary)\n== empty", "0".repeat(100));
    assert_eq!(Context::default().run(&host, &input(&["fed"])).unwrap().text, expected);
}

#[test]
fn both_listings_stop_at_forty_files_and_say_so() {
    let names = Context { command: Context::declared()["command"].tune[0].as_str().unwrap().into() };
    for (context, last) in [(Context::default(), "== 49"), (names, "49")] {
        let forty = context.run(&bash("touch $(seq 10 49)"), &input(&[])).unwrap().text;
        assert_eq!((forty.lines().count(), forty.lines().last()), (40, Some(last)));
        let more = context.run(&bash("touch $(seq 10 99)"), &input(&[])).unwrap().text;
        assert_eq!(more, format!("{forty}\n(more files not shown)"));
    }
}

#[test]
fn shell_runs_its_inputs_block_or_all_of_it_and_notes_a_failure() {
    let run = |text| Shell::default().run(&bash(""), &input(&[text])).unwrap();
    let passed = run("Try:\n```sh\necho hi\n```");
    assert_eq!((&*passed.text, passed.quality), ("hi", None));
    let failed = run("echo out; echo err >&2; exit 3");
    assert_eq!((&*failed.text, failed.quality, failed.verdict), ("out\nerr\nExit code 3.", Some(0.0), None));
    assert_eq!(run(" \n").quality, Some(0.0));
    assert_eq!(
        run("```sh\necho a\n```\n```sh\necho b\n```").text,
        "a\n\nNot run: the block that starts with `echo b`."
    );
    assert_eq!(run("```python\necho a\n```").text, "There was no command to run.");
}

#[test]
fn the_input_reaches_a_command_as_text() {
    let text = "it's $(echo no) `echo no` \\ \"$HOME\"\n'; echo no #";
    let shell = Shell { command: Some("printenv HARNEST_INPUT".into()), ..Shell::default() };
    assert_eq!(shell.run(&bash(""), &input(&[text])).unwrap().text, text);
}

#[test]
fn check_prefers_its_own_command_to_the_tasks_and_needs_one() {
    let mut input = input(&[]);
    assert!(Check::default().run(&Host::default(), &input).unwrap_err().contains("set `command`"));

    input.trial.task.check = Some("echo wrong total; false".into());
    let run = |command: Option<&str>| {
        let output = Check { command: command.map(Into::into), ..Check::default() }.run(&bash(""), &input).unwrap();
        (output.text, output.verdict.unwrap())
    };
    assert_eq!(run(None), ("wrong total".into(), Verdict::Failed));
    assert_eq!(run(Some("true")), (String::new(), Verdict::Passed));
    assert_eq!(run(Some("false")), ("Exit code 1.".into(), Verdict::Failed));
}

#[test]
fn a_check_that_could_never_fail_or_never_pass_is_refused() {
    assert!(Check::default().configure().unwrap().gives_verdict);
    assert!(Check { command: Some(" ".into()), timeout_sec: None }.configure().unwrap_err().contains("`command`"));
    assert!(Check { command: None, timeout_sec: Some(0.0) }.configure().unwrap_err().contains("`timeout_sec`"));
}

#[test]
fn reuse_observation_turns_on_the_memo_and_passes_its_input_on() {
    let host = Host::default();
    assert_eq!(ReuseObservation {}.run(&host, &input(&["a\n", "b"])).unwrap().text, "a\n\nb");
    assert!(host.memo_enabled());
}
