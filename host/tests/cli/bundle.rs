//! `report`, `export` and `replay`.

use crate::common::{Model, Project};
use crate::optimize::{RETRY_ONLY, after_feedback, project};
use serde_json::json;

fn exported(model: &Model, config: &str) -> Project {
    let project = project(model, 12, &format!("{RETRY_ONLY}{config}"));
    project.sh("$HARNEST optimize --out study; $HARNEST export study --out bundle");
    project
}

#[test]
fn a_bundle_replays_from_a_git_clone_with_no_model_and_fails_once_anything_is_changed() {
    let model = Model::new(|prompt, _| after_feedback(prompt));
    let (project, calls) = (exported(&model, "objective = 'quality'"), model.prompts().len());
    project.sh(
        "cd bundle; git init -q; git add .; git commit -qm study; cd ..; rm -r tasks study; git clone -q bundle clone",
    );
    let replayed = project.json("replay clone");
    assert_eq!(json!([replayed["same"], replayed["verdict"], model.prompts().len()]), json!([true, "accepted", calls]));
    assert_eq!(replayed["trials"], project.read("clone/trials.csv").lines().count() - 1);
    assert_eq!(project.json("replay clone --offline")["trials"], 0);
    assert_eq!(project.sh("git -C clone status --short"), "");

    for (change, flags, difference) in [
        ("sed -i 's/\"text\":\"```bash/&\\\\nexit/' calls.jsonl", "", "the trial"),
        ("sed -i '1s/\"reward\":1.0/\"reward\":0.0/' trials.jsonl", "", "reward"),
        (
            "sed -i '1s/\"reward\":1.0/\"reward\":0.0/' trials.jsonl; sed -i '2s/,1,1,/,1,0,/' trials.csv",
            " --offline",
            "quality",
        ),
        ("echo '# eased' >> tasks/task-3/tests/test.sh", "", "the task `task-3` has changed"),
        ("sed -i 's/\"seconds\":0/\"seconds\":1/' calls.jsonl", "", "calls.jsonl has changed"),
    ] {
        project.sh(&format!("cd clone; git checkout -q .; {change}"));
        project.fails(&format!("replay clone{flags}"), 1, &["does not replay", difference]);
    }
}

#[test]
fn a_prompt_may_hold_another_time_of_day_in_a_replay_and_nothing_else_that_varies() {
    let model = Model::new(|prompt, _| after_feedback(prompt));
    let replay = |format: &str| {
        let project = project(&model, 12, "[search]\nmoves = []");
        let look = format!("{{ id = 'look', uses = 'shell', with.command = 'date \"+{format}\"' }}");
        project.write("harness.toml", format!("nodes = [{look}, {{ id = 'ask', uses = 'ask' }}]"));
        project.sh("$HARNEST optimize --out study; $HARNEST export study --out bundle");
        serde_json::from_slice::<serde_json::Value>(&project.output("replay bundle --json").stdout).unwrap()
    };
    let timed = replay("%F %T.%N");
    assert_eq!(json!([timed["same"], timed["retimed_calls"]]), json!([true, 4]));
    assert!(replay("%F %T and %N")["difference"].as_str().unwrap().contains("was not recorded"));
}

#[test]
fn a_live_replay_repeats_only_the_gate_and_a_timed_study_replays_too() {
    let model = Model::new(|prompt, _| after_feedback(prompt));
    let project = exported(&model, "cost = 'seconds'");
    assert_eq!(project.json("replay bundle")["same"], true);
    assert_eq!(project.json("replay bundle --live")["model_calls"]["live"], 8 * 3);
    let useless = Model::new(|_, _| "No.".into());
    project.fails(&format!("replay bundle --live --base-url {}", useless.url()), 1, &["the verdict is"]);
    project.fails("export study --out bundle", 2, &["overwrites nothing"]);
}

#[test]
fn markup_escapes_and_formulas_in_names_and_replies_stay_text_everywhere() {
    const NASTY: &str = "=SUM(1)<img src=x onerror=alert(1)></template>\x1b[2J";
    let model = Model::new(|prompt, _| format!("{NASTY}\n{}", after_feedback(prompt)));
    let project = project(&model, 12, RETRY_ONLY);
    for n in 0..12 {
        let file = format!("tasks/task-{n}/task.toml");
        project.write(&file, format!("{}[task]\nname = {}", project.read(&file), json!(format!("{NASTY}{n}"))));
    }
    let printed = project.sh(
        "exec 2>&1; $HARNEST optimize --out study; $HARNEST export study --out bundle; $HARNEST replay bundle; $HARNEST tasks list tasks
         $HARNEST run harness.toml --out out; $HARNEST show study search; $HARNEST show study --failures; $HARNEST show out '[2J3' || true",
    );
    let [html, markdown, bundled, own] =
        ["study/report.html", "study/report.md", "bundle/trials.csv", "out/trials.csv"].map(|file| project.read(file));
    for text in [&printed, &html, &markdown, &bundled, &own] {
        assert!(text.contains("=SUM(1)") && !text.contains('\x1b'));
    }
    assert!(!html.contains("<img") && !markdown.replace("\\<", "").contains("<img"));
    assert!(
        [bundled, own].iter().all(|table| !table.contains(",=") && !table.contains("\n=") && !table.contains("\"="))
    );
}

#[test]
fn a_bundle_replays_where_a_spec_of_the_users_has_a_component_of_its_own() {
    let model = Model::new(|prompt, _| after_feedback(prompt));
    let project = project(&model, 12, &format!("{RETRY_ONLY}candidates = ['mine.toml']"));
    project.write("mine.toml", "nodes = [{ id = 'hint', uses = './node.wasm' }]");
    project.sh(concat!("cp ", env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/plugins-1.0.0/node.wasm ."));
    project.sh("$HARNEST optimize --out study; $HARNEST export study --out bundle; rm node.wasm");
    assert_eq!(project.json("replay bundle --offline")["same"], true);
}
