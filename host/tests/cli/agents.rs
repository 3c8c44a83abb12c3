//! The `cli` node: a program in the sandbox whose model calls the host answers.

use crate::common::{Model, Project, right_answer};
use serde_json::json;

/// An agent in bash alone. It sends its prompt by `$1`'s API, streamed if `$2` says so, and runs the `echo` in the reply.
const AGENT: &str = r#"
base=${ANTHROPIC_BASE_URL##*:}; path=$1
body="{\"model\": \"any\", \"max_tokens\": 50, \"stream\": $2, \"messages\": [{\"role\": \"user\", \"content\": \"$HARNEST_PROMPT\"}]}"
exec 3<>/dev/tcp/127.0.0.1/$base
printf 'POST %s HTTP/1.1\r\nhost: x\r\nconnection: close\r\ncontent-length: %s\r\n\r\n%s' $path ${#body} "$body" >&3
reply=$(cat <&3); echo "$reply"; env
eval "$(grep -o 'echo word-[0-9]* > out.txt' <<<"$reply")"
"#;

pub fn spec(arguments: &str) -> String {
    let install = json!(format!(
        "mkdir bin; cat > bin/agent <<'END'\n#!/bin/bash{AGENT}END\nchmod +x bin/agent; date +%N > stamp"
    ));
    format!(
        "[[nodes]]\nid = 'agent'\nuses = 'cli'\nwith = {{ max_output = 9000, command = 'cat $PREFIX/stamp; agent {arguments}', install = {install} }}"
    )
}

#[test]
fn an_agents_calls_in_either_api_streamed_or_not_are_metered_and_it_never_sees_the_key() {
    let model = Model::new(|prompt, _| right_answer(prompt));
    let project = Project::new();
    project.tasks(0..2).config(&model, "api_key_env = 'SECRET_KEY'");
    let cases = [
        ("/v1/chat/completions false", "\"finish_reason\":\"stop\""),
        ("/v1/chat/completions true", "data: [DONE]"),
        ("/v1/messages false", "\"stop_reason\":\"end_turn\""),
        ("/v1/messages true", "event: message_stop"),
    ];
    let mut stamps = std::collections::BTreeSet::new();
    for (number, (arguments, shape)) in cases.into_iter().enumerate() {
        project.write("harness.toml", spec(arguments));
        let said = project.sh(&format!("SECRET_KEY=sk-very-secret $HARNEST run harness.toml --out {number}"));
        assert!(said.contains("Quality 1.000, at 15.00 tokens a trial") && !said.contains("bypassed"), "{said}");
        let shown = project.json(&format!("show {number} task-1"));
        let output = shown["runs"][0]["trace"][0]["output"]["text"].as_str().unwrap();
        assert!(
            output.contains(shape) && output.contains("HARNEST_MODEL=scripted") && !output.contains("sk-very"),
            "{output}"
        );
        stamps.insert(output.lines().next().unwrap().to_owned());
    }
    assert_eq!(stamps.len(), 1, "the agent was installed once");
}

#[test]
fn an_agent_that_calls_without_end_is_stopped_at_the_trials_budget_and_an_outage_is_no_failure() {
    let model = Model::with_faults(|prompt, _| if prompt.contains("word-1") { Err(503) } else { Ok("Hm.".into()) });
    let project = Project::new();
    project.tasks(0..2).config(
        &model,
        "retries = 0\nusd_per_million = { input = 1e6, output = 1e6 }\n[budget]\nusd = 1e4\ntrial_usd = 20",
    );
    project.write(
        "harness.toml",
        spec("/v1/messages false >said; while grep -q \"200 OK\" said; do agent /v1/messages false >said; done"),
    );
    let trials = project.json("run harness.toml")["trials"].clone();
    assert_eq!(
        json!([trials[0]["status"], trials[0]["cost"], trials[1]["status"]]),
        json!(["over-budget", 21.0, "missing"])
    );
}

#[test]
fn init_writes_a_project_around_an_agent_and_the_users_tasks() {
    let project = Project::new();
    project.tasks(0..14).text("init mini --agent mini-swe-agent --tasks tasks");
    assert_eq!(project.json("optimize mini --dry-run")["search_tasks"], 5);
    project.text("init plain --tasks tasks");
    assert!(project.text("graph plain/harness.toml").contains("agent"));
    assert!(project.text("init own --agent Custom --tasks tasks").contains("fill in the agent's `command`"));
    project.fails("optimize own", 2, &["`command` must start the agent"]);
    project.fails("init other --agent mini-swe", 2, &["did you mean `mini-swe-agent`"]);
}

#[test]
fn tasks_come_from_a_git_url_at_a_revision_and_flags_choose_among_them() {
    let project = Project::new();
    project
        .tasks(0..3)
        .sh("git init -q; git add .; git commit -qm one; git tag first; git rm -qr tasks/task-2; git commit -qm two");
    let count = |rest: &str| {
        project.json(&format!("tasks list file://{}{rest}", project.path("").display()))["tasks"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(["", "#first", "#first:tasks/task-2", "#first --task task-0,*2"].map(count), [2, 3, 1, 2]);
    project.fails("tasks list file:///no/such/repository", 2, &["cannot fetch"]);
}

#[test]
fn two_processes_that_need_one_installation_get_the_same() {
    let project = Project::new();
    let install = format!("sleep 1; date +%N > stamp # {}", project.path("").display());
    let node = format!("id = 'agent', uses = 'cli', with.command = 'cat $PREFIX/stamp', with.install = '{install}'");
    project.tasks(0..1).write("harness.toml", format!("nodes = [{{ {node} }}]"));
    project.sh("for out in a b; do ($HARNEST run harness.toml --tasks tasks --out $out; $HARNEST show $out run | grep output: > $out.seen) & done; wait");
    assert!(project.read("a.seen").contains(|c: char| c.is_ascii_digit()));
    assert_eq!(project.read("a.seen"), project.read("b.seen"));
}
