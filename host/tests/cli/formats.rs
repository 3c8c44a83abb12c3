//! What users stored keeps opening, and a study holds all that it needs, in room that grows with what was said.

use crate::common::{Model, Project};
use crate::optimize::{RETRY_ONLY, after_feedback, project};
use crate::plugins::{FIXTURES, core_plugin};
use crate::wire::{Provider, Sent, agent};
use serde_json::{Value, json};

fn unpacked(fixture: &str) -> Project {
    let project = Project::new();
    project.sh(&format!("tar -xzf {FIXTURES}/{fixture}.tar.gz"));
    project
}

#[test]
fn the_study_bundle_and_handoff_of_format_1_open_unchanged_and_newer_ones_are_refused_untouched() {
    let project = unpacked("formats-1");
    let stored = || project.sh("sha256sum study/study.db bundle/*.json*");
    let before = stored();
    assert_eq!(project.json("show study")["outcome"]["verdict"], "accepted");
    assert!(project.text("show study search/task-0 --failures").contains("nothing checked the work"));
    assert_eq!(project.json("report study --out pages")["verdict"], "accepted");
    assert!(project.read("pages/report.html").contains("out.txt holds no word"));
    assert_eq!(project.json("replay bundle")["same"], true);
    project.text("export study --tasks bundle/tasks --out anew");
    assert_eq!((&project.json("replay anew")["same"], stored()), (&json!(true), before));

    let model = Model::new(|_, _| "```bash\ntest -e notes && echo word > out.txt\n```".into());
    project.sh("sed -i \"s|/project|$PWD|\" work/handoff.json");
    let resumed = project.json(&format!("run --resume work/handoff.json --model scripted --base-url {}", model.url()));
    assert_eq!(resumed["accepted"], true);

    for (file, command) in
        [("bundle/bundle.json", "replay bundle"), ("work/handoff.json", "run --resume work/handoff.json")]
    {
        let newer = project.read(file).replace("\"format\": 1", "\"format\": 99");
        project.write(file, &newer).fails(command, 2, &["format 99", "upgrade harnest"]);
        assert_eq!(project.read(file), newer);
    }
}

#[test]
fn the_study_and_bundle_of_format_2_open() {
    let project = unpacked("formats-2");
    let shown = project.json("show study");
    assert_eq!(shown["outcome"]["verdict"], "accepted");
    let [spec, task] = [&shown["outcome"]["baseline"], &shown["outcome"]["split"]["search"][0]].map(Value::as_str);
    let trace = project.text(&format!("show study {}/search/{}/1", spec.unwrap(), task.unwrap()));
    let label = |line: &str| Some(line.strip_prefix("    ")?.split_once(':')?.0.to_owned());
    let step = ["to default", "reply", "ran", "exit 0"];
    assert_eq!(Vec::from_iter(trace.lines().filter_map(label).take(12)), step.repeat(3), "{trace}");
    project.text("export study --tasks bundle/tasks --out anew");
    for bundle in ["bundle", "anew"] {
        assert_eq!(project.json(&format!("replay {bundle}"))["same"], true);
    }
}

#[test]
fn an_unfinished_study_of_format_1_goes_on_with_its_own_built_ins_and_pays_for_nothing_twice() {
    let (project, model) = (unpacked("formats-1-under-way"), Model::new(|prompt, _| after_feedback(prompt)));
    let study = format!("unfinished/studies/{}", project.sh("ls unfinished/studies").trim());
    let resumed = project.json(&format!("optimize unfinished --base-url {}", model.url()));
    assert_eq!((&resumed["study"], &resumed["verdict"]), (&json!(study), &json!("accepted")));
    // It had paid for 20 of these.
    assert_eq!((&resumed["calls"]["paid"], model.count()), (&json!(24), 4));
    assert!(
        model
            .prompts()
            .iter()
            .all(|prompt| prompt.starts_with("You work in a Linux shell. In each turn, reply with one"))
    );
    assert_eq!(project.json(&format!("show {study}/study-format-1.db gate-1"))["trials"].as_array().unwrap().len(), 7);
    project.text(&format!("export {study} --out bundle"));
    assert_eq!(project.json("replay bundle")["same"], true);
}

#[test]
fn a_finished_study_of_an_earlier_gate_keeps_its_verdict_its_unit_and_its_control() {
    let (project, model) = (unpacked("formats-1-control"), Model::new(|prompt, _| after_feedback(prompt)));
    let again = project.json(&format!("optimize project --base-url {}", model.url()));
    assert_eq!(
        json!([again["verdict"], again["unit"], again["gate"]["passes"], model.count()]),
        json!(["accepted", "tokens", null, 0])
    );
    assert_eq!(again["picks"]["quality"]["gate"], again["gate"]);
    assert_eq!(again["candidates"][0]["name"], "retry × 3, fresh workspace");
    assert!(
        project.read(&format!("{}/report.html", again["study"].as_str().unwrap())).contains("An earlier gate gave")
    );

    let replayed = project.json("replay bundle");
    assert_eq!(json!([replayed["same"], replayed["gate_today"]["verdict"]]), json!([true, "accepted"]));
    assert_eq!(replayed["trials"], project.read("bundle/trials.csv").lines().count() - 1);

    let anew = project.json(&format!("optimize project --out anew --base-url {}", model.url()));
    assert_eq!(json!([anew["split"], anew["unit"], anew["gate"]["query"]]), json!([again["split"], "usd", 2]));
}

#[test]
fn an_agents_trials_of_format_1_replay_offline_only_and_say_so() {
    let project = unpacked("formats-1-under-way");
    project.text("export agent/study --tasks agent/tasks --out anew");
    for bundle in ["agent/bundle", "anew"] {
        project.fails(&format!("replay {bundle}"), 0, &["5 trials of a `cli` agent replay offline only"]);
        let replayed = project.json(&format!("replay {bundle}"));
        assert_eq!(json!([replayed["same"], replayed["trials"], replayed["offline_trials"]]), json!([true, 0, 5]));
    }
}

#[test]
fn a_study_and_its_bundle_hold_their_components_and_a_verdict_of_another_method_stands_beside_todays() {
    let model = Model::new(|prompt, _| after_feedback(prompt));
    let project = project(&model, 12, &format!("[plugins]\nload = ['own.wasm']\n{RETRY_ONLY}"));
    project.write("own.wasm", core_plugin("", "")).text("optimize --out study");
    project.write("own.wasm", core_plugin("", "nop")).text("export study --out bundle");
    assert_eq!(std::fs::read(project.path("bundle/plugins/own.wasm")).unwrap(), core_plugin("", ""));
    project.sh(concat!("cmp bundle/built-ins/nodes.wasm ", env!("CARGO_MANIFEST_DIR"), "/builtins/nodes.wasm"));
    assert_eq!(project.json("replay bundle")["gate_today"], Value::Null);

    project.sh("sed -i 's/\"method\": 2/\"method\": 1/' bundle/bundle.json");
    let replayed = project.json("replay bundle");
    assert_eq!(
        json!([replayed["same"], replayed["gate_today"]["p_value"]]),
        json!([true, replayed["gate"]["p_value"]])
    );
    assert!(project.text("replay bundle --offline").contains("Today's gate, on the same trials: accepted"));
    project.sh("cp bundle/built-ins/moves.wasm bundle/built-ins/policies.wasm");
    project.fails("replay bundle", 1, &["built-ins/policies.wasm has changed"]);
}

/// The bytes that a further trial adds to study.db and to calls.jsonl.
fn growth(project: &Project) -> [u64; 2] {
    let sizes = |repeats: u32| {
        project.sh(&format!("rm -rf out; $HARNEST run harness.toml --out out --repeats {repeats}"));
        ["out/study.db", "out/calls.jsonl"].map(|file| project.path(file).metadata().unwrap().len())
    };
    let (one, three) = (sizes(1), sizes(3));
    [0, 1].map(|file| (three[file] - one[file]) / 2)
}

#[track_caller]
fn assert_linear(measure: impl Fn(usize) -> ([u64; 2], usize)) {
    let (([few_db, few_calls], _), ([db, calls], last_request)) = (measure(20), measure(200));
    println!("20 steps: {few_db} bytes; 200 steps: {db}, with a last request of {last_request}");
    assert!(db <= 2 * last_request as u64, "a trial adds {db} bytes, and its last request has {last_request}");
    assert!(db <= 12 * few_db && calls <= 12 * few_calls, "{few_db} to {db}, and {few_calls} to {calls}");
}

#[test]
fn a_trial_of_the_built_in_agent_takes_room_for_its_conversation_once() {
    assert_linear(|steps| {
        let provider = Provider::keeping(1, |_, _| Sent::says("```bash\nod -An -N 500 -tx8 /dev/urandom\n```"));
        let spec = format!("nodes = [{{ id = 'agent', uses = 'agent', with.max_steps = {steps} }}]");
        (growth(provider.project("").write("harness.toml", spec)), provider.requests().last().unwrap().body.len())
    });
}

#[test]
fn a_trial_of_a_wrapped_agent_that_moves_its_cache_mark_takes_room_for_its_conversation_once() {
    assert_linear(|steps| {
        let provider = Provider::keeping(1, |request, number| {
            let step = request.body.matches("tool_result").count();
            let call = json!({ "type": "tool_use", "id": format!("t{step}"), "name": "Bash", "input": { "command": format!("cat part-{number}") } });
            Sent::json(
                200,
                json!({ "id": "m", "content": [call], "stop_reason": "tool_use", "usage": { "input_tokens": 9, "output_tokens": 9 } }),
            )
        });
        let project = provider.project("provider = 'anthropic'");
        let steps = format!(
            r#"talk='{{"role": "user", "content": [{{"type": "text", "text": "Go."'
            for step in $(seq 0 {steps}); do
                call=$(post messages "{{\"messages\": [$talk, \"cache_control\": {{}}}}]}}]}}" | grep -o '\[{{"type":"tool_use[^]]*]')
                talk+="}}]}}, {{\"role\": \"assistant\", \"content\": $call}}, {{\"role\": \"user\", \"content\": [{{\"type\": \"tool_result\","
                talk+=" \"tool_use_id\": \"t$step\", \"content\": \"$(od -An -N 500 -tx8 /dev/urandom | tr -d ' \n')\""
            done"#
        );
        (growth(project.write("harness.toml", agent(&steps, ""))), provider.requests().last().unwrap().body.len())
    });
}
