//! The graph runner, through `harnest run`.

use crate::common::{ASK_THEN_SHELL, Model, Project, WRONG_ANSWER, right_answer};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};

/// The runs of the one trial of `spec`, as `show` gives them, and its summary, as `run` does.
fn trial(spec: &str, model: &Model) -> (Vec<Value>, Value) {
    let project = Project::new();
    project.tasks(0..1).config(model, "").write("harness.toml", spec);
    let summary = project.json("run harness.toml --out out")["trials"][0].clone();
    (project.json("show out task-0")["runs"].as_array().unwrap().clone(), summary)
}

fn step<'a>(run: &'a Value, id: &str) -> &'a Value {
    run["trace"].as_array().unwrap().iter().find(|step| step["id"] == id).unwrap()
}

fn unused_model() -> Model {
    Model::with_faults(|_, _| Err(500))
}

const CHEAP_OR_CAREFUL: &str = r#"
edges = ["context -> cheap -> select -> verify", "context -> careful -> select"]

[[nodes]]
id = "context"
uses = "context"
cache = true

[[nodes]]
id = "cheap"
uses = "ask"
with = { prompt = "{instruction}\n{input}\n{feedback}" }

[[nodes]]
id = "careful"
uses = "ask"
with = { prompt = "Think it through, step by step.\n{instruction}\n{input}\n{feedback}" }

[[nodes]]
id = "select"
uses = "select"
with = { by = "phi" }

[[nodes]]
id = "verify"
uses = "check"
with = { command = 'echo "$HARNEST_INPUT" > out.txt; grep -q word out.txt || { echo a guess will not do; exit 1; }' }
"#;

/// The cheap draft is sure of itself until it hears that it was wrong.
fn drafts() -> Model {
    Model::new(|prompt, _| match (prompt.contains("step by step"), prompt.contains("a guess will not do")) {
        (true, _) => "word-0\nConfidence: 0.9".into(),
        (false, false) => "guess\nConfidence: 0.9".into(),
        (false, true) => "guess\nConfidence: 0.1".into(),
    })
}

#[test]
fn a_failed_check_turns_select_from_the_cheap_draft_to_the_careful_one() {
    let model = drafts();
    let retry = "[retry]\nmax_attempts = 3\npolicy = 'feedback'\nworkspace = 'keep'";
    let (runs, summary) = trial(&format!("{CHEAP_OR_CAREFUL}{retry}"), &model);

    let each = |field: &dyn Fn(&Value) -> Value| Value::from_iter(runs.iter().map(field));
    assert_eq!(each(&|run| step(run, "select")["output"]["picked"].clone()), json!([0, 1]));
    assert_eq!(each(&|run| run["accepted"].clone()), json!([false, true]));
    assert_eq!(each(&|run| step(run, "context")["cached"].clone()), json!([false, true]));
    assert_eq!(summary["attempts"][1]["path"], json!(["context", "cheap", "careful", "select", "verify"]));
    assert_eq!(summary["attempts"][0]["signals"]["unused-branches"], 1.0);
    assert_eq!(summary["reward"], 1.0);

    let prompts = model.prompts();
    let told: Vec<bool> = prompts.iter().map(|prompt| prompt.contains("a guess will not do")).collect();
    assert_eq!(told, [false, false, true, true]);
    // Losing drafts and the failed attempt count: four prompts, and replies of 21, 22, 21 and 22 bytes.
    assert_eq!(summary["cost"], (prompts.iter().map(|prompt| prompt.len().div_ceil(4)).sum::<usize>() + 4 * 6) as f64);
}

#[test]
fn without_retry_the_same_spec_stops_at_the_failure() {
    let (runs, summary) = trial(CHEAP_OR_CAREFUL, &drafts());
    assert_eq!((runs.len(), &runs[0]["accepted"], &summary["reward"]), (1, &json!(false), &json!(0.0)));
}

#[test]
fn a_merge_gets_its_inputs_in_the_order_of_the_edges_whichever_finished_first() {
    let spec = "edges = ['slow -> both', 'fast -> both']
        nodes = [
            { id = 'fast', uses = 'shell', with.command = 'echo FAST' },
            { id = 'slow', uses = 'shell', with.command = 'sleep 0.5; echo SLOW' },
            { id = 'both', uses = 'combine' },
        ]";
    let (runs, _) = trial(spec, &unused_model());
    let text = step(&runs[0], "both")["output"]["text"].as_str().unwrap();
    assert!(text.find("SLOW").unwrap() < text.find("FAST").unwrap(), "{text}");
    assert_eq!(runs[0]["path"], json!(["fast", "slow", "both"]));
}

#[test]
fn equal_branches_make_their_own_calls_at_the_same_time() {
    // The server answers no call, so a second connection can only be a second call made beside the first.
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let project = Project::new();
    let config =
        format!("[models.default]\nname = 'm'\nbase_url = 'http://{}'\nretries = 0", server.local_addr().unwrap());
    project.tasks(0..1).write("harnest.toml", config);
    project.write(
        "spec.toml",
        "edges = ['a -> m', 'b -> m']\nnodes = [{id='a',uses='ask'}, {id='b',uses='ask'}, {id='m',uses='combine'}]",
    );
    let mut run = project.command("run spec.toml --tasks tasks").stderr(std::process::Stdio::null()).spawn().unwrap();
    let (send, receive) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        // The first connection only checks that the server is there.
        let (mut probe, _) = server.accept().unwrap();
        BufReader::new(&probe).lines().find(|line| line.as_ref().unwrap().is_empty());
        probe.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 0\r\n\r\n").unwrap();
        send.send([server.accept().unwrap(), server.accept().unwrap()])
    });
    let both = receive.recv_timeout(std::time::Duration::from_secs(120));
    run.kill().unwrap();
    run.wait().unwrap();
    assert!(both.is_ok(), "the second call was not sent while the first was open");
}

fn forked(merge: &str) -> String {
    format!(
        "edges = ['start -> bad -> bad-check -> merge -> look', 'start -> good -> good-check -> merge']
        nodes = [
            {{ id = 'start', uses = 'shell', with.command = 'touch start' }},
            {{ id = 'bad', uses = 'shell', with.command = 'touch bad; echo nothing > out.txt' }},
            {{ id = 'good', uses = 'shell', with.command = 'touch good; echo word-0 > out.txt' }},
            {{ id = 'bad-check', uses = 'check' }},
            {{ id = 'good-check', uses = 'check' }},
            {{ id = 'merge', {merge} }},
            {{ id = 'look', uses = 'shell', with.command = 'echo *' }},
        ]"
    )
}

#[test]
fn a_merge_goes_on_in_its_winners_workspace_or_else_in_the_one_from_before_the_split() {
    let outcome = |merge: &str| {
        let (runs, summary) = trial(&forked(merge), &unused_model());
        json!([
            step(&runs[0], "look")["output"]["text"].as_str().unwrap().trim(),
            runs[0]["accepted"],
            summary["reward"]
        ])
    };
    assert_eq!(outcome("uses = 'select', with.by = 'passed'"), json!(["good out.txt start", true, 1.0]));
    assert_eq!(outcome("uses = 'combine'"), json!(["start", false, 0.0]));
}

#[test]
fn an_error_skips_to_the_next_merge_and_with_none_ahead_ends_the_run() {
    let model =
        Model::with_faults(|prompt, _| if prompt.contains("too long") { Err(413) } else { Ok(right_answer(prompt)) });
    let long = "{ id = 'long', uses = 'ask', with.prompt = 'too long' }, { id = 'after', uses = 'shell' }";
    let rest = "{ id = 'ask', uses = 'ask' }, { id = 'pick', uses = 'select' }, { id = 'shell', uses = 'shell' }";

    let (runs, summary) =
        trial(&format!("edges = ['long -> after -> pick -> shell', 'ask -> pick']\nnodes = [{long}, {rest}]"), &model);
    assert_eq!(runs[0]["path"], json!(["long", "ask", "pick", "shell"]));
    assert_eq!((&summary["reward"], &summary["status"]), (&json!(1.0), &json!("done")));

    let (runs, summary) = trial(&format!("nodes = [{long}]"), &model);
    assert_eq!((&runs[0]["path"], &runs[0]["accepted"]), (&json!(["long"]), &json!(false)));
    assert_eq!((&summary["reward"], &summary["status"]), (&json!(0.0), &json!("error")));
}

#[test]
fn retry_is_bounded_keeps_or_resets_the_workspace_and_never_caches_a_change() {
    let lines_at_the_end = |workspace: &str| {
        let spec = format!(
            "nodes = [{{ id = 'add', uses = 'shell', cache = true, with.command = 'echo >> n; wc -l < n' }}, {{ id = 'check', uses = 'check' }}]
            retry = {{ max_attempts = 3, workspace = '{workspace}' }}"
        );
        let (runs, summary) = trial(&spec, &unused_model());
        assert_eq!((runs.len(), &summary["handoff"]["attempts"]), (3, &json!(3)));
        step(&runs[2], "add")["output"]["text"].as_str().unwrap().trim().to_owned()
    };
    assert_eq!([lines_at_the_end("keep"), lines_at_the_end("reset")], ["3", "1"]);
}

#[test]
fn the_memo_answers_a_repeated_command_until_the_workspace_changes_but_never_for_a_check() {
    let look = |id: &str, uses: &str| format!("{{ id = '{id}', uses = '{uses}', with.command = 'ls' }}");
    let nodes = [
        look("before", "shell"),
        "{ id = 'memo', uses = 'reuse-observation' }".into(),
        look("first", "shell"),
        look("again", "shell"),
        look("checked", "check"),
        "{ id = 'change', uses = 'shell', with.command = 'touch new' }".into(),
        look("changed", "shell"),
        "{ id = 'wait', uses = 'shell', with.command = 'sleep 0' }".into(),
        look("waited", "shell"),
    ];
    let (runs, _) = trial(&format!("nodes = [{}]", nodes.join(", ")), &unused_model());
    let reused = ["before", "first", "again", "checked", "changed", "waited"]
        .map(|id| step(&runs[0], id)["commands"][0]["reused"] == true);
    assert_eq!(reused, [false, false, true, false, false, false]);
}

#[test]
fn values_under_tune_fill_placeholders() {
    let spec = |with: &str| {
        format!(
            "nodes = [{{ id = 'a', uses = 'shell', with = {{ command = 'echo {{word}}'{with} }}, tune.word = ['one', 'two'] }}]"
        )
    };
    let said = |with| step(&trial(&spec(with), &unused_model()).0[0], "a")["commands"][0]["command"].clone();
    assert_eq!([said(""), said(", word = 'two'")], ["echo one", "echo two"]);
}

#[test]
fn a_trial_that_runs_out_of_time_is_scored_as_it_stands_and_makes_no_further_call() {
    let (project, model) = (Project::new(), Model::new(|_, _| WRONG_ANSWER.into()));
    project.tasks(0..1).config(&model, "").write("tasks/task-0/task.toml", "[agent]\ntimeout_sec = 3");
    let work = "{ id = 'work', uses = 'shell', with.command = 'echo word-0 > out.txt; sleep 600' }";
    project.write("harness.toml", format!("nodes = [{work}, {{ id = 'ask', uses = 'ask' }}]\n[retry]"));
    let trial = &project.json("run harness.toml")["trials"][0];
    assert_eq!((&trial["status"], &trial["reward"]), (&json!("timeout"), &json!(1.0)));
    assert_eq!(model.prompts().len(), 0);
}

#[test]
fn an_outage_is_a_missing_trial_and_not_a_failure() {
    let model =
        Model::with_faults(|prompt, _| if prompt.contains("word-1") { Err(503) } else { Ok(right_answer(prompt)) });
    let project = Project::new();
    project.tasks(0..2).config(&model, "retries = 0").write("harness.toml", ASK_THEN_SHELL);
    let result = project.json("run harness.toml");
    assert_eq!((&result["trials"][1]["status"], &result["trials"][1]["reward"]), (&json!("missing"), &Value::Null));
    assert_eq!(result["quality"], 1.0);
}

#[test]
fn output_folders_of_run_can_be_compared_and_shown() {
    let model =
        Model::new(|prompt, _| if prompt.contains("Please") { right_answer(prompt) } else { WRONG_ANSWER.into() });
    let project = Project::new();
    project.tasks(0..8).config(&model, "").write("a.toml", ASK_THEN_SHELL);
    project.write("b.toml", ASK_THEN_SHELL.replace("uses = 'ask'", "uses = 'ask', with.system = 'Please.'"));
    project.text("run a.toml --out a");
    project.text("run b.toml --out b --repeats 2");
    assert_eq!(model.prompts().len(), 8 + 16);
    assert_eq!(project.json("compare a b")["verdict"], "accepted");
    assert_eq!(project.json("show b")["specs"][0]["bottleneck"]["id"], "ask");
    assert!(project.text("show b task-3/2").contains("ran: echo word-3 > out.txt"));
    project.fails("run b.toml --out a", 2, &["the harness changed"]);
}

#[test]
fn a_models_terminal_escapes_are_shown_and_not_obeyed() {
    let (project, model) = (Project::new(), Model::new(|_, _| "\x1b[2J\u{9b}31m".into()));
    project.tasks(0..1).config(&model, "").write("harness.toml", "nodes = [{ id = 'a', uses = 'ask' }]");
    project.text("run harness.toml --out out");
    assert!(project.text("show out task-0").contains(r"reply: \u{1b}[2J\u{9b}31m"));
    assert!(!project.text("show out task-0 --json").contains(['\x1b', '\u{9b}']));
    assert_eq!(project.json("show out task-0")["runs"][0]["trace"][0]["output"]["text"], "\x1b[2J\u{9b}31m");
}

#[test]
fn a_graph_is_drawn_as_text_mermaid_and_dot() {
    let project = Project::new();
    project.write("spec.toml", CHEAP_OR_CAREFUL);
    assert!(
        project
            .text("graph spec.toml")
            .starts_with("context -> cheap -> select -> verify\ncontext -> careful -> select\n")
    );
    assert!(project.text("graph spec.toml --format mermaid").contains("n2 --> n3"));
    assert!(project.text("graph spec.toml --format dot").contains("\"careful\" -> \"select\";"));
}

#[test]
fn a_refused_call_is_recorded_and_replays() {
    let (project, model) = (Project::new(), Model::with_faults(|_, _| Err(413)));
    project.tasks(0..1).config(&model, "").write("harness.toml", ASK_THEN_SHELL);
    let first = project.json("run harness.toml --out out");
    project.write("harnest.toml", format!("reuse = 'out/calls.jsonl'\n{}", project.read("harnest.toml")));
    assert_eq!((&project.json("run harness.toml")["trials"], model.prompts().len()), (&first["trials"], 1));
}

#[test]
fn a_trials_budget_counts_what_came_before_a_node_and_not_its_siblings() {
    let (project, model) = (Project::new(), Model::new(|prompt, _| right_answer(prompt)));
    let prices = "usd_per_million = { input = 1e6, output = 1e6 }\n[search]\ncost = 'usd'\nper_trial = 100";
    project.tasks(0..1).config(&model, &format!("{prices}\n[budget]\nusd = 1000\ntrial_usd = 1"));
    let nodes = "{id='wait',uses='shell',with.command='sleep 1'}, {id='a',uses='ask'}, {id='b',uses='ask'}, {id='last',uses='ask'}";
    project.write("harness.toml", format!("edges = ['a -> last', 'wait -> b -> last']\nnodes = [{nodes}]"));
    let result = project.json("run harness.toml --out out");
    assert_eq!((&result["trials"][0]["status"], model.prompts().len()), (&json!("over-budget"), 2));

    let compared = project.json("compare out out");
    assert_eq!((&compared["unit"], &compared["baseline"]["cost"]), (&json!("usd"), &result["cost"]));
}
