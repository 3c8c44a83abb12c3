//! The nodes `agent` and `cli` with replies and tasks like real ones, through the real binary and a real shell.

use crate::common::{Model, Project};
use crate::wire::FUNCTIONS;
use serde_json::{Value, json};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use wiremock::matchers::method;
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

const AGENT: &str = "nodes = [{ id = 'agent', uses = 'agent' }]";
const SOLVE: &str = "echo word-0 > out.txt";

fn block(command: &str) -> String {
    format!("```bash\n{command}\n```")
}

/// Gives these replies in turn, and then DONE.
fn model(replies: Vec<String>) -> Model {
    let next = AtomicUsize::new(0);
    Model::new(move |_, _| replies.get(next.fetch_add(1, Relaxed)).map_or("DONE".into(), String::clone))
}

fn project(model: &Model, spec: &str) -> Project {
    let project = Project::new();
    project.tasks(0..1).config(model, "").write("harness.toml", spec);
    project
}

fn trial(project: &Project) -> Value {
    project.json("run harness.toml")["trials"][0].take()
}

/// The reward of the agent with its default settings, and the text of its last request.
fn outcome(replies: Vec<String>) -> (Value, String) {
    let model = model(replies);
    (trial(&project(&model, AGENT))["reward"].take(), model.prompts().pop().unwrap())
}

#[test]
fn the_spec_that_init_writes_goes_on_after_bad_and_cut_off_tool_calls() {
    let solve = json!({ "command": SOLVE }).to_string();
    let calls = [
        ("bash", r#"{"command": "echo 7"#.to_owned(), "tool_calls"),
        ("bash", r#"{"cmd": "ls"}"#.into(), "tool_calls"),
        ("python", solve.clone(), "tool_calls"),
        ("bash", solve, "tool_calls"),
        ("bash", r#"{"command": "rm out.txt"}"#.into(), "length"),
    ];
    let respond = move |request: &Request| {
        let body: Value = request.body_json().unwrap();
        let answered = body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool").count();
        let choice = match calls.get(answered) {
            Some((name, arguments, why)) => {
                let function = json!({ "name": name, "arguments": arguments });
                let call = json!({ "id": format!("c{answered}"), "type": "function", "function": function });
                json!({ "message": { "role": "assistant", "tool_calls": [call] }, "finish_reason": why })
            }
            None => json!({ "message": { "role": "assistant", "content": "DONE" }, "finish_reason": "stop" }),
        };
        ResponseTemplate::new(200).set_body_json(json!({ "choices": [choice] }))
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let server = runtime.block_on(MockServer::builder().start());
    runtime.block_on(Mock::given(method("POST")).respond_with(respond).mount(&server));

    let project = Project::new();
    let config = format!("tasks = 'tasks'\n[models.default]\nname = 'scripted'\nbase_url = '{}/v1'", server.uri());
    project.tasks(0..1).write("harnest.toml", config);
    project.write("harness.toml", include_str!("../../templates/projects/built-in.toml"));
    assert_eq!(trial(&project)["reward"], 1.0);
    let requests = runtime.block_on(server.received_requests()).unwrap();
    assert_eq!(requests.iter().filter(|request| request.method == "POST").count(), 6);
}

#[test]
fn a_heredoc_with_fences_and_tags_is_written_whole() {
    let page = "# Use\n```sh\nmake\n```\n</think>\nThat's all.";
    let (reward, heard) =
        outcome(vec![block(&format!("cat > README.md <<'EOF'\n{page}\nEOF\n{SOLVE}; cat README.md"))]);
    assert_eq!(reward, 1.0);
    assert!(heard.ends_with(&format!("Exit code 0.\n{page}")), "{heard}");
}

#[test]
fn a_draft_in_reasoning_is_not_run() {
    let draft = format!("Perhaps:\n{}\nNo.\n", block("mkdir out.txt"));
    let answer = block(SOLVE);
    for replies in [
        vec![format!("<think>\n{draft}</think>\n{answer}")],
        vec![format!("{draft}</think>{answer}")],
        vec![format!("<think>\n{draft}"), String::new(), answer],
    ] {
        assert_eq!(outcome(replies).0, 1.0);
    }
}

#[test]
fn a_background_job_may_be_polled_and_the_shell_is_as_the_model_was_told() {
    let job = "mkdir sub; cd sub; export N=7; (until [ -e ../go ]; do sleep 0.05; done; echo word-0 > ../built) &";
    let look = "echo \"<$N> $(ls -d sub) $(cat) $([ -t 1 ] || echo no-terminal)\"";
    let finish = "touch go; until [ -s built ]; do sleep 0.05; done; cp built out.txt";
    let steps = [job, "ls built", "ls built", "ls built", "ls built", look, finish];
    let (reward, heard) = outcome(steps.map(block).into());
    assert_eq!(reward, 1.0);
    assert!(heard.contains("`cd` and `export` do not last") && heard.contains("<> sub  no-terminal"), "{heard}");
}

#[test]
fn by_default_it_may_read_for_longer_than_the_longest_real_run_and_sees_ten_thousand_characters() {
    let reads = (0..230).map(|file| block(&format!("echo {file}")));
    let (reward, heard) = outcome(reads.chain([block(&format!("{SOLVE}; printf '%010007d' 0"))]).collect());
    assert_eq!(reward, 1.0);
    assert!(heard.contains("0\n[7 characters cut]\n0") && !heard.contains("only been reading"));
}

#[test]
fn a_wrapped_agent_that_fails_is_not_accepted_unless_a_check_after_it_passes() {
    let model = model(Vec::new());
    let accepted = |with: &str, more: &str| {
        let spec = format!("nodes = [{{ id = 'agent', uses = 'cli', {with} }}{more}]");
        trial(&project(&model, &spec))["attempts"][0]["accepted"].take()
    };
    let crash =
        format!("with.command = {}", json!(format!("{FUNCTIONS}post chat/completions \"{{$talk}}\"; solve; exit 3")));
    assert_eq!(accepted("with.command = 'true'", ""), true);
    assert_eq!(accepted(&crash, ""), false);
    assert_eq!(accepted("with = { command = 'sleep 60', timeout_sec = 0.2 }", ""), false);
    assert_eq!(accepted(&crash, ", { id = 'check', uses = 'check' }"), true);
}

#[test]
fn a_long_instruction_reaches_a_wrapped_agent_whole() {
    let model = model(Vec::new());
    // Quotes take four bytes each in a command, and Linux allows 128 KiB for a command or a variable.
    for (repeats, reads) in [
        (10, "cat \"$HARNEST_PROMPT_FILE\""),
        (10_000, "bash -c 'printf %s \"$HARNEST_PROMPT\"'"),
        (10_000, "env printf %s \"$HARNEST_PROMPT\""),
        (80_000, "printf %s \"$HARNEST_PROMPT\""),
        (80_000, "cat \"$HARNEST_PROMPT_FILE\""),
    ] {
        let instruction = "'é' $(a)\n\\.".repeat(repeats);
        let command = json!(format!("{reads} | cmp - expected && {SOLVE}"));
        let project = project(&model, &format!("nodes = [{{ id = 'agent', uses = 'cli', with.command = {command} }}]"));
        project.write("tasks/task-0/instruction.md", &instruction);
        project.write("tasks/task-0/environment/expected", &instruction);
        assert_eq!(trial(&project)["reward"], 1.0, "{repeats} times, by {reads}");
    }
}
