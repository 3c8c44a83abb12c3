//! What a node's output does beyond its text: overrides for the nodes after it, and a verdict that is never reused.

use crate::common::{Model, Project};
use crate::plugins::assert_holds;
use harnest::{Builder, Feeder, Harness, Input, Node, Output, Run};
use serde_json::{Value, json};

/// A node whose `configure` gives `traits`, and whose output has `data` and, if it `fails`, that verdict.
fn fixed_node(traits: Value, data: Value, fails: bool) -> Vec<u8> {
    let (about, traits, data) = (r#"[{"name": "fixed", "kind": "node"}]"#, traits.to_string(), data.to_string());
    let text_at = |place: u32, start: u32, text: &str| {
        let length = text.len();
        let store = |at, value| format!("(i32.store (i32.const {at}) (i32.const {value}))");
        store(place, start as usize) + &store(place + 4, length)
    };
    let (give_about, give_traits, give_data) =
        (text_at(0, 256, about), text_at(20, 512, &traits), text_at(80, 768, &data));
    let (verdict, arguments) = (if fails { 0x0101 } else { 0 }, "i32 ".repeat(15));
    let text = format!(
        r#"(component
            (core module $m
                (memory (export "memory") 1)
                (data (i32.const 256) {about:?})
                (data (i32.const 512) {traits:?})
                (data (i32.const 768) {data:?})
                (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 4096))
                (func (export "describe") (result i32) {give_about} (i32.const 0))
                (func (export "configure") (param i32 i32 i32 i32) (result i32) {give_traits} (i32.const 16))
                (func (export "run") (param {arguments}) (result i32)
                    (i32.store (i32.const 48) (i32.const {verdict})) {give_data} (i32.const 32)))
            (core instance $i (instantiate $m))
            (alias core export $i "memory" (core memory $memory))
            (alias core export $i "realloc" (core func $realloc))
            (type $verdict (enum "passed" "failed"))
            (type $input (record (field "instruction" string) (field "attempt" u32) (field "feedback" string)
                (field "overrides" string) (field "task" string)))
            (type $feeder (record (field "id" string) (field "text" string) (field "verdict" (option $verdict))
                (field "quality" (option f64)) (field "cost" f64) (field "errored" bool) (field "data" string)))
            (type $output (record (field "text" string) (field "verdict" (option $verdict))
                (field "quality" (option f64)) (field "picked" (option u32)) (field "data" string)))
            (func $describe (result string) (canon lift (core func $i "describe") (memory $memory)))
            (func $configure (param "plugin" string) (param "settings" string) (result (result string (error string)))
                (canon lift (core func $i "configure") (memory $memory) (realloc $realloc)))
            (func $run (param "plugin" string) (param "settings" string) (param "input" $input)
                (param "feeders" (list $feeder)) (result (result $output (error string)))
                (canon lift (core func $i "run") (memory $memory) (realloc $realloc)))
            (instance $about (export "describe" (func $describe)) (export "configure" (func $configure)))
            (export "harnest:plugin/about@1.1.0" (instance $about))
            (instance $api (export "verdict" (type $verdict)) (export "trial-input" (type $input))
                (export "feeder" (type $feeder)) (export "output" (type $output)) (export "run" (func $run)))
            (export "harnest:plugin/node-api@1.1.0" (instance $api)))"#
    );
    wat::parse_str(text).unwrap()
}

/// The runs of one trial of `spec`, in which `./it.wasm` is `node`. The config has the models `default` and `big`.
fn runs(model: &Model, node: Vec<u8>, spec: &str) -> Value {
    let project = Project::new();
    let price = "usd_per_million = { input = 1, output = 1 }";
    let big = format!("[models.big]\nname = 'large'\nbase_url = '{}'", model.url());
    project.config(model, &format!("{price}\n{big}\n{price}\n[budget]\nusd = 1"));
    project.tasks(0..1).write("it.wasm", node).write("harness.toml", spec);
    project.text("run harness.toml --tasks tasks --out out");
    project.json("show out task-0")["runs"].take()
}

fn router(overrides: Value) -> Vec<u8> {
    fixed_node(json!({ "models": ["big"] }), json!({ "overrides": overrides }), false)
}

#[test]
fn a_node_chooses_the_model_of_all_after_it_even_from_the_cache() {
    let model = Model::new(|_, _| "Hello.".into());
    let spec = r#"retry.max_attempts = 2
        nodes = [
            { id = 'before', uses = 'ask' },
            { id = 'route', uses = './it.wasm', cache = true },
            { id = 'look', uses = 'context' },
            { id = 'ask', uses = 'ask' },
            { id = 'cli', uses = 'cli', with.command = 'echo $HARNEST_MODEL' },
            { id = 'check', uses = 'check' },
        ]"#;
    let runs = runs(&model, router(json!({ "model": "big" })), spec);
    let asked = Value::from_iter(model.requests().iter().map(|request| request["model"].clone()));
    assert_eq!(asked, json!(["scripted", "large", "scripted", "large"]));
    let trace = &runs[1]["trace"];
    assert_eq!((&trace[1]["cached"], &trace[2]["log"]), (&json!(true), &json!([])));
    assert_eq!(trace[3]["log"], json!([r#"overrides: model = "big" from `route`"#]));
    assert_holds(&trace[4]["output"]["text"], &["large"]);
}

#[test]
fn bad_overrides_are_an_error_that_leads_to_the_node_that_gave_them() {
    let model = Model::new(|_, _| "Hello.".into());
    let undeclared = fixed_node(json!({}), json!({ "overrides": { "model": "big" } }), false);
    let cases = [
        (router(json!("big")), "route", "must be an object of settings"),
        (router(json!({ "model": 5 })), "route", "must name a model"),
        (router(json!({ "model": "bigg" })), "route", "the config has no [models.bigg]"),
        (undeclared, "route", "add it to `models` in `configure`"),
        (router(json!({ "temperature": "hot" })), "ask", r#"temperature = "hot" from `route`"#),
    ];
    for (node, id, problem) in cases {
        let runs = runs(&model, node, "nodes = [{ id = 'route', uses = './it.wasm' }, { id = 'ask', uses = 'ask' }]");
        let last = runs[0]["trace"].as_array().unwrap().last().unwrap();
        assert_eq!((&last["id"], &last["output"]["errored"]), (&json!(id), &json!(true)));
        assert_holds(&last["output"]["text"], &[problem]);
    }
    assert_eq!(model.count(), 0);
}

fn gives(settings: &'static str, value: &'static str) -> impl Node {
    move |_: &Input, _: &[Feeder]| settings.split(' ').fold(Output::new(""), |it, key| it.with_override(key, value))
}

/// Gives the overrides that it got as its text.
fn shows(pick: Option<usize>) -> impl Node {
    move |input: &Input, _: &[Feeder]| {
        pick.into_iter().fold(Output::new(json!(input.overrides).to_string()), Output::picking)
    }
}

fn shown(builder: Builder, input: Input) -> Value {
    let work = async { builder.build().await?.run(input).await };
    let run: Run = tokio::runtime::Runtime::new().unwrap().block_on(work).unwrap();
    serde_json::from_str(&run.output().unwrap().text).unwrap()
}

#[test]
fn the_nearest_node_decides_each_setting_and_the_policy_comes_before_all() {
    let builder = Harness::builder().node("far", gives("a b c", "far")).node("near", gives("b c", "near"));
    let builder = builder.node("end", shows(None)).edges("far -> end").edges("far -> near -> end");
    let mut input = Input::new("Go.");
    input.overrides.insert("c".into(), json!("policy"));
    assert_eq!(shown(builder, input), json!({ "a": "far", "b": "near", "c": "policy" }));
}

#[test]
fn after_a_merge_the_picked_branch_decides_or_else_the_first() {
    let after = |pick| {
        let builder = Harness::builder().node("left", gives("a b", "left")).node("right", gives("b c", "right"));
        let builder = builder.node("merge", shows(pick)).node("end", shows(None));
        shown(builder.edges("left -> merge -> end").edges("right -> merge"), Input::new("Go."))
    };
    assert_eq!(after(None), json!({ "a": "left", "b": "left", "c": "right" }));
    assert_eq!(after(Some(1)), json!({ "b": "right", "c": "right" }));
}

#[test]
fn an_undeclared_verdict_is_not_cached_and_plugin_check_points_it_out() {
    let judge = |traits| fixed_node(traits, json!({}), true);
    let spec = "retry.max_attempts = 2\nnodes = [{ id = 'judge', uses = './it.wasm', cache = true }]";
    let again = &runs(&Model::new(|_, _| String::new()), judge(json!({})), spec)[1]["trace"][0];
    assert_eq!((&again["output"]["verdict"], &again["cached"]), (&json!("failed"), &json!(false)));

    let checked = |traits| Project::new().write("it.wasm", judge(traits)).text("plugin check it.wasm");
    assert!(checked(json!({})).contains("does not say `gives_verdict`"));
    assert!(!checked(json!({ "gives_verdict": true })).contains("gives_verdict"));
}
