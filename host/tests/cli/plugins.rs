//! `harnest plugin list`, `check` and `try`; files that are no plugins; and plugins built for the first release.

use crate::common::{ASK_THEN_SHELL, CACHE, Model, Project, WRONG_ANSWER, right_answer, task_number};
use crate::misbehaving::Bench;
use serde_json::{Value, json};
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

pub const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

const BLANK: &str = r#"[{"name": "blank", "kind": "node"}]"#;

#[track_caller]
pub fn assert_holds(text: &Value, parts: &[&str]) {
    for part in parts {
        assert!(text.as_str().is_some_and(|text| text.contains(part)), "no `{part}` in: {text}");
    }
}

/// A component that can only describe itself. `fields` go into its core module, and `code` runs in `describe`.
pub fn core_plugin(fields: &str, code: &str) -> Vec<u8> {
    component("1.0.0", BLANK, fields, code)
}

fn component(version: &str, description: &str, fields: &str, code: &str) -> Vec<u8> {
    let length = description.len();
    let text = format!(
        r#"(component
            (core module $m
                (memory (export "memory") 1)
                {fields}
                (data (i32.const 16) "\00\00\00\00\20\00\00\00\02\00\00\00")
                (data (i32.const 32) "{{}}")
                (data (i32.const 64) {description:?})
                (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 4096))
                (func (export "configure") (param i32 i32 i32 i32) (result i32) (i32.const 16))
                (func (export "describe") (result i32)
                    {code}
                    (i32.store (i32.const 0) (i32.const 64))
                    (i32.store (i32.const 4) (i32.const {length}))
                    (i32.const 0)))
            (core instance $i (instantiate $m))
            (alias core export $i "memory" (core memory $memory))
            (alias core export $i "realloc" (core func $realloc))
            (func $describe (result string) (canon lift (core func $i "describe") (memory $memory)))
            (func $configure (param "plugin" string) (param "settings" string) (result (result string (error string)))
                (canon lift (core func $i "configure") (memory $memory) (realloc $realloc)))
            (instance $about (export "describe" (func $describe)) (export "configure" (func $configure)))
            (export "harnest:plugin/about@{version}" (instance $about))
            (instance $api)
            (export "harnest:plugin/node-api@{version}" (instance $api)))"#
    );
    wat::parse_str(text).unwrap()
}

fn first_release(world: &str) -> Vec<u8> {
    fs::read(format!("{FIXTURES}/plugins-1.0.0/{world}.wasm")).unwrap()
}

fn named<'a>(result: &'a Value, name: &str) -> &'a Value {
    result["plugins"].as_array().unwrap().iter().find(|plugin| plugin["name"] == name).unwrap()
}

/// The values under `key` in a list of objects.
fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[test]
fn list_shows_the_built_ins_the_configs_plugins_and_files() {
    let project = Project::new();
    project.write("conf/hint.wasm", first_release("node")).write("blank", core_plugin("", ""));
    project.write("conf/other.toml", "[plugins]\nload = ['hint.wasm']\nwithhold = { hint = ['shell'] }");
    let listed = project.json("plugin list blank --config conf/other.toml");
    assert_eq!((&named(&listed, "ask")["built_in"], &named(&listed, "blank")["kind"]), (&json!(true), &json!("node")));
    let hint = named(&listed, "hint");
    let digest = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(first_release("node")));
    assert_eq!((&hint["digest"], &hint["withheld"]), (&json!(digest), &json!("shell")));
    assert_eq!(hint["settings"]["hint"]["tune"], json!(["Think.", "Think twice."]));

    let parts = [
        "hint (node 1.0.0): Adds a hint",
        "needs: model, shell, files, state; the config withholds shell",
        r#"hint = "Think.", tuned over "Think.", "Think twice.""#,
        &digest,
    ];
    assert_holds(&json!(project.text("plugin list --config conf/other.toml")), &parts);
}

#[test]
fn a_file_that_is_no_plugin_is_told_what_it_is_and_what_to_do() {
    let describing = |description| component("1.0.0", description, "", "");
    let wat = |text| wat::parse_str(text).unwrap();
    let node = first_release("node");
    let foreign = r#"(component (import "other:pkg/api" (instance (export "f" (func))))
        (instance $about) (export "harnest:plugin/about@1.0.0" (instance $about)))"#;
    let cases = [
        (wat("(module)"), ["is a core WebAssembly module", "wasm32-wasip2"]),
        (node[..node.len() / 2].to_vec(), ["cut-off component", "build or download it again"]),
        (node[..6].to_vec(), ["cut-off component", "build or download it again"]),
        (Vec::new(), ["is empty", "build or download it again"]),
        (b"print('hello')".to_vec(), ["is not WebAssembly", "name the .wasm file"]),
        (
            wat(r#"(component (instance $run) (export "wasi:cli/run@0.2.0" (instance $run)))"#),
            ["not a harnest plugin: it exports [wasi:cli/run@0.2.0]", "build it for one of the worlds"],
        ),
        (component("2.0.0", BLANK, "", ""), ["was built for harnest:plugin@2.0.0", "rebuild it"]),
        (wat(foreign), ["other:pkg/api", "plugins may import only"]),
        (describing(r#"[{"name": "m", "kind": "move"}]"#), ["has the kind `move`", "not built for that world"]),
        (describing(r#"[{"name": "a b", "kind": "node"}]"#), ["the plugin name `a b`", "letters, digits"]),
        (describing(r#"[{"name": "a", "kind": "node", "needs": ["network"]}]"#), ["`network`", "`shell`"]),
        (describing("[]"), ["`describe`", "lists no plugin"]),
    ];
    let project = Project::new();
    for (bytes, [what, fix]) in cases {
        project.write("it.wasm", bytes).fails("plugin check it.wasm", 2, &["it.wasm: ", what, fix]);
    }
    project.fails("plugin check gone.wasm", 2, &["gone.wasm: cannot be read"]);
    project.fails("plugin check agnet", 2, &["neither a file nor a plugin", "did you mean `agent`"]);
}

#[test]
fn the_components_of_the_first_release_load_and_answer() {
    let (project, model) = (Project::new(), Model::new(|_, _| "Hello!".into()));
    let check = |world: &str, more: &str| {
        project.write("it.wasm", first_release(world));
        let mut result = project.json(&format!("plugin check it.wasm --model m --base-url {}{more}", model.url()));
        assert_eq!((&result["interface"], &result["plugins"][0]["call"]), (&json!("1.0.0"), &json!("answered")));
        result["plugins"][0].take()
    };
    let node = check("node", " --with hint=everything");
    assert_holds(&node["output"]["text"], &["notes.txt", "everything"]);
    assert_eq!((&node["output"]["quality"], &node["output"]["data"]), (&json!(0.5), &json!({ "hints": 1 })));
    let logged = ["Hello!", "Hello!", "default", "copied", "Write the number of lines", "copy.txt", "kept"];
    logged.iter().enumerate().for_each(|(line, part)| assert_holds(&node["log"][line], &[part]));

    assert_eq!(check("extractor", "")["output"]["signals"], json!({ "has-previous": 1.0 }));
    let proposed = &check("move", "")["output"]["candidates"];
    assert_eq!((column(proposed, "status"), column(proposed, "reason")), (json!(["new"]), json!(["Start over."])));
    let decision =
        json!({ "retries": true, "feedback": "Why?", "overrides": { "temperature": 1 }, "handoff": { "asked": true } });
    assert_eq!(check("policy", "")["output"], decision);
    assert_eq!(model.prompts().len(), 6);
}

#[test]
fn every_built_in_passes_its_check() {
    let project = Project::new();
    for plugin in project.json("plugin list")["plugins"].as_array().unwrap() {
        let name = plugin["name"].as_str().unwrap();
        let needed = [
            ("panel", " --with models=[\"default\"] --with min_reviewers=1"),
            ("cli", " --with command=ls"),
            ("hide-tools", " --with tools=[\"browse\"]"),
            ("brief", " --with text=Test."),
            ("route", " --with effort=low"),
        ];
        let settings = needed.iter().find(|(needs, _)| *needs == name).map_or("", |(_, settings)| settings);
        let result = project.json(&format!("plugin check {name}{settings}"));
        let calls_model = plugin["needs"].as_array().unwrap().contains(&json!("model"));
        assert!(result["plugins"][0]["call"] == "answered" || calls_model, "{result}");
    }
}

#[test]
fn check_pays_for_no_model_and_says_where_it_stopped() {
    let Bench { project, model } = &Bench::new("");
    project.write("policy.wasm", first_release("policy"));
    assert_eq!(project.json("plugin check policy.wasm")["plugins"][0]["call"], "needs-model");
    assert_holds(&json!(project.text("plugin check ask")), &["stopped at its first model call", "--model"]);
    assert!(model.prompts().is_empty());
    assert_eq!(project.json("plugin check ask --model scripted")["plugins"][0]["output"]["text"], WRONG_ANSWER);
}

#[test]
fn check_tells_a_files_faults_from_what_is_only_worth_a_note() {
    let Bench { project, .. } = &Bench::new("");
    let whole = project.json("plugin check bad.wasm");
    assert_eq!((&whole["ok"], column(&whole["plugins"], "call")), (&json!(true), json!(vec!["answered"; 7])));
    // The same node, with `model` blanked out of its needs.
    let (mut bytes, need) = (first_release("node"), br#""model", "shell""#);
    let at = bytes.windows(need.len()).position(|window| window == need).unwrap();
    bytes[at..at + need.len()].copy_from_slice(br#"         "shell""#);
    let noted = project.write("hint.wasm", bytes).json("plugin check hint.wasm");
    assert_holds(&noted["notes"][0], &["imports model with no such need declared"]);
    project.fails("plugin check hint.wasm --with hint=everything", 2, &["it used `model`, which it does not declare"]);

    project.write("greedy.wasm", component("1.0.0", r#"[{"name": "g", "kind": "node", "needs": ["shell"]}]"#, "", ""));
    project.fails("plugin check greedy.wasm", 2, &["needs `shell`, but never imports it", "exports do not match"]);
    project.fails("plugin check bad.wasm#mover-1 --with does=cycle", 2, &["1 of the 1 specs", "cannot be built"]);
    project.fails("plugin check bad.wasm#watcher --with does=infinity", 2, &["not a finite number"]);
    project.fails("plugin check bad.wasm --with dose=panic", 2, &["did you mean `does`"]);
    let crashed = project.output("plugin check bad.wasm#chooser --with does=panic");
    assert_eq!(crashed.status.code(), Some(2));
    assert_holds(&json!(String::from_utf8_lossy(&crashed.stdout)), &["FAILED", "log: a logged line", "out of ideas"]);

    let required = r#"[{"name": "r", "kind": "node", "settings": {"url": {"required": true}}}]"#;
    let skipped = project.write("r.wasm", component("1.0.0", required, "", "")).json("plugin check r.wasm");
    assert_eq!(skipped["plugins"][0]["call"], "needs-setting");
}

#[test]
fn a_users_node_is_placed_by_add_node_and_tuned_by_tune() {
    // The model solves a quarter of the tasks alone, most with the default hint, and all with the other.
    let model = Model::new(|prompt, _| {
        let quarters = if prompt.contains("Think twice.") { 4 } else { 1 + 2 * usize::from(prompt.contains("Think.")) };
        if task_number(prompt) % 4 < quarters { right_answer(prompt) } else { WRONG_ANSWER.into() }
    });
    let config =
        "[plugins]\nload = ['hint.wasm']\n[search]\nmoves = ['add-node', 'tune']\ngenerations = 2\nparents = 1";
    let project = Project::new();
    project.tasks(0..20).config(&model, config).write("harness.toml", ASK_THEN_SHELL);
    let result = project.write("hint.wasm", first_release("node")).json("optimize --out study");

    let candidate = |id: &Value| result["candidates"].as_array().unwrap().iter().find(|it| &it["id"] == id).unwrap();
    let finalist = candidate(&result["finalist"]);
    assert_eq!((&finalist["move"], &candidate(&finalist["parent"])["move"]), (&json!("tune"), &json!("add-node")));
    assert_holds(&json!(finalist["spec"].to_string()), &["hint.wasm", "Think twice.", "hint -> ask"]);
}

#[test]
fn try_proposes_from_stored_search_evidence_and_changes_nothing() {
    let model = Model::new(|prompt, _| match prompt.contains("out.txt holds no word") {
        true => right_answer(prompt),
        false => WRONG_ANSWER.into(),
    });
    let Bench { project, model } =
        &Bench::with_model(model, "[search]\nmoves = ['add-retry']\ngenerations = 1\nwidth = 1\ntrials = 16");
    let study = project.tasks(0..16).write("harness.toml", ASK_THEN_SHELL).json("optimize --out study");
    project.text("run harness.toml --tasks tasks/task-0 --out plain");
    fs::remove_dir_all(project.path("tasks")).unwrap();
    let stored = || fs::read(project.path("study/study.db")).unwrap();
    let (before, calls) = (stored(), model.prompts().len());
    let baseline = &study["baseline"].as_str().unwrap()[..6];

    // The search tried this move's first proposal, and had no room for the others.
    let again = project.json(&format!("plugin try add-retry --study study --spec {baseline}"));
    assert_eq!(
        (&again["candidates"][0]["status"], &again["candidates"][0]["id"]),
        (&json!("duplicate"), &study["best"])
    );
    let (evidence, search) = (&again["evidence"], study["split"]["search"].as_array().unwrap());
    assert_eq!((&evidence["trials"], &evidence["quality"]), (&json!(search.len()), &json!(0.0)));
    assert!(column(&evidence["failures"], "task").as_array().unwrap().iter().all(|task| search.contains(task)));

    let tuned = project.json("plugin try tune --study study");
    assert_eq!((&tuned["spec"], &tuned["candidates"][0]["status"]), (&study["best"], &json!("new")));
    assert_holds(&json!(project.text("plugin try tune --study study")), &["0 invalid", "(new, ", "+ max_attempts"]);
    let cycle = &project.json("plugin try bad.wasm#mover-1 --study study --with does=cycle")["candidates"][0];
    assert_eq!(cycle["status"], "invalid");
    assert_holds(&cycle["problem"], &["cycle"]);

    // What `check` makes up has the fields of the real thing.
    let told = &project.json("plugin check bad.wasm#mover-1 --with does=tell")["plugins"][0]["log"][0];
    let sample: Value = serde_json::from_str(told.as_str().unwrap()).unwrap();
    let keys = |object: &Value| object.as_object().unwrap().keys().cloned().collect::<std::collections::BTreeSet<_>>();
    let shape =
        |evidence: &Value, node| [keys(evidence), keys(&evidence["nodes"][node]), keys(&evidence["failures"][0])];
    assert_eq!(shape(&sample, "agent"), shape(evidence, "ask"));

    project.write("asks.wasm", first_release("move"));
    project.fails("plugin try asks.wasm --study study", 2, &["stopped at its first model call"]);
    project.fails("plugin try ask --study study", 2, &["of kind node, not move"]);
    project.fails(
        "plugin try tune --study study --spec zzz",
        2,
        &["study: `zzz` is not one of the study's best specs"],
    );
    project.fails("plugin try tune --study plain", 2, &["plain: holds no evidence"]);
    assert!(stored() == before && model.prompts().len() == calls);
}

#[test]
fn compiled_code_is_reused_unless_it_is_damaged_or_others_could_have_written_it() {
    let project = Project::new();
    // No other test has this component, or an earlier run of this one.
    let description = format!(r#"[{{"name": "c", "kind": "node", "summary": "{}"}}]"#, project.path("").display());
    project.write("it.wasm", component("1.0.0", &description, "", ""));
    let digest = named(&project.json("plugin list it.wasm"), "c")["digest"].as_str().unwrap().to_owned();
    let mut files = fs::read_dir(CACHE.join("compiled")).unwrap().map(|entry| entry.unwrap().path());
    let cached = files.find(|path| path.to_string_lossy().contains(&digest)).unwrap();
    let is_compiled_again = || {
        // Held open, so that its inode cannot be used again.
        let before = fs::File::open(&cached).unwrap();
        project.text("plugin list it.wasm");
        before.metadata().unwrap().ino() != cached.metadata().unwrap().ino()
    };
    assert!(!is_compiled_again());
    fs::write(&cached, &fs::read(&cached).unwrap()[..100]).unwrap();
    assert!(is_compiled_again());
    fs::set_permissions(&cached, fs::Permissions::from_mode(0o666)).unwrap();
    assert!(is_compiled_again());
    assert!(!is_compiled_again());
    fs::remove_file(cached).unwrap();
}
