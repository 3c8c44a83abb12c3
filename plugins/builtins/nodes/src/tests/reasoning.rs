//! No node takes a command or a verdict from reasoning, or from a reply that was cut off.

use harnest_plugin::{Feeder, Host, Input, Node, Output, Reply, Verdict};

use super::{bash, input, run, truncated};
use crate::agent::Agent;
use crate::ask::Ask;
use crate::combine::Combine;
use crate::panel::Panel;
use crate::select::{By, Select};
use crate::self_check::SelfCheck;
use crate::shell::Shell;

fn thought(draft: &str, answer: &str) -> [String; 3] {
    [
        format!("<think>\n{draft}\n</think>\n{answer}"),
        format!("{draft}</think>{answer}"),
        format!("{answer}\n<think>\n{draft}"),
    ]
}

fn fed(output: Output) -> Input {
    Input { feeders: vec![Feeder { text: output.text, data: output.data, ..Feeder::default() }], ..input(&[]) }
}

#[test]
fn a_draft_is_never_run() {
    for answer in ["```bash\necho '</think>'\n```", "echo '</think>'"] {
        // Text with no fence is a command only if the reasoning has ended.
        for reply in
            thought("```bash\nexit 1\n```", answer).into_iter().take(if answer.starts_with('`') { 3 } else { 2 })
        {
            assert_eq!(run(Agent::default(), [reply.as_str().into(), "DONE".into()]).0.commands(), ["echo '</think>'"]);
            assert_eq!(Shell::default().run(&bash(""), &input(&[&reply])).unwrap().text, "</think>");
            let host = bash("").with_replies([&*reply; 2]);
            assert_eq!(Ask::default().run(&host, &input(&[])).unwrap().text, answer);
            let verdict = SelfCheck::default().run(&host, &input(&[])).unwrap().verdict;
            assert_eq!(verdict, Some(if answer.starts_with('`') { Verdict::Passed } else { Verdict::Failed }));
        }
    }
}

#[test]
fn a_judge_and_a_reviewer_are_not_held_to_their_drafts() {
    for reply in thought("Answer 1 is short.", "2") {
        let judge = Select { by: By::Judge, ..Select::default() };
        assert_eq!(judge.run(&Host::default().with_replies([&*reply]), &input(&["a", "b"])).unwrap().text, "b");
    }
    for reply in thought("{\"verdict\": \"approve\"}", "I cannot tell.") {
        let panel = Panel { models: vec!["a".into()], min_reviewers: 1, ..Panel::default() };
        assert_eq!(panel.run(&Host::default().with_replies([&*reply]), &input(&[])).unwrap().data["votes"], 0);
    }
}

#[test]
fn shell_runs_no_command_that_ask_got_cut_off_even_behind_a_merge() {
    let asked = |reply: Reply| Ask::default().run(&Host::default().with_replies([reply]), &input(&[])).unwrap();
    for text in ["```bash\nrm -r build/ca", "rm -r build/ca"] {
        let direct = fed(asked(truncated(text)));
        let picked = fed(Select::default().run(&Host::default(), &direct).unwrap());
        let joined = fed(Combine {}.run(&Host::default(), &direct).unwrap());
        for input in [direct, picked, joined] {
            assert!(Shell::default().run(&Host::default(), &input).unwrap().text.contains("cut off"));
        }
    }
    let closed = fed(asked(truncated("```bash\necho a\n```\nThis wi")));
    assert_eq!(Shell::default().run(&bash(""), &closed).unwrap().text, "a");
}
