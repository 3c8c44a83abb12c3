//! `panel` and `self-check`.

use harnest_plugin::{Chat, Host, Node, Verdict};

use super::{bash, input};
use crate::panel::Panel;
use crate::self_check::SelfCheck;

fn panel(models: &[&str]) -> Panel {
    Panel { models: models.iter().map(ToString::to_string).collect(), ..Panel::default() }
}

fn vote(verdict: &str) -> String {
    format!("My view:\n```json\n{{\"verdict\": \"{verdict}\", \"summary\": \"So.\"}}\n```")
}

#[test]
fn the_panel_blocks_on_a_rejection_on_half_asking_for_changes_and_on_too_few_votes() {
    let passes = |verdicts: &str| {
        let votes: Vec<String> = verdicts.split(' ').map(vote).collect();
        let host = Host::default().with_replies(votes.iter().map(String::as_str));
        panel(&["a", "b", "c"][..votes.len()]).run(&host, &input(&[])).unwrap().verdict == Some(Verdict::Passed)
    };
    assert!(
        passes("approve approve") && passes("approve approve request-changes") && passes("approve approve nonsense")
    );
    assert!(!passes("approve approve reject") && !passes("approve request-changes") && !passes("approve nonsense"));
}

#[test]
fn the_builder_is_left_out_and_a_reviewer_never_becomes_one() {
    let host = Host::default().with_diff("+new line").with_replies([&*vote("approve"); 5]);
    host.chat(&Chat::new("a", "", "Build it.")).unwrap();
    for _attempt in 0..2 {
        let output = panel(&["a", "b", "c"]).run(&host, &input(&[])).unwrap();
        assert!(output.text.contains("a is left out") && output.data["votes"] == 2, "{output:?}");
    }
    assert!(host.chats()[1].messages[0].content.contains("+new line"));
}

#[test]
fn a_models_own_test_decides_and_is_written_once() {
    let host = bash("").with_replies(["```bash\necho no out.txt; test -f out.txt\n```"]);
    for _attempt in 0..2 {
        let output = SelfCheck::default().run(&host, &input(&[])).unwrap();
        assert_eq!((output.verdict, &*output.text), (Some(Verdict::Failed), "no out.txt\nExit code 1."));
    }
    let silent = Host::default().with_replies(["It looks fine."]);
    assert_eq!(SelfCheck::default().run(&silent, &input(&[])).unwrap().verdict, Some(Verdict::Failed));
}

#[test]
fn a_test_in_several_blocks_passes_only_if_each_does() {
    let verdict = |second: &str| {
        let reply = format!("```bash\ntest 'a' = a; exit\n```\nAnd:\n```bash\n{second}\n```");
        SelfCheck::default().run(&bash("").with_replies([&*reply]), &input(&[])).unwrap().verdict
    };
    assert_eq!([verdict("true"), verdict("false")], [Some(Verdict::Passed), Some(Verdict::Failed)]);
}
