//! What can be seen of a study before its verdict. The terminal and the browser are in checks/test_watching.py.

use crate::common::{Model, Project, eventually, task_number};
use crate::optimize::{RETRY_ONLY, after_feedback, project};
use serde_json::{Value, json};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const HELD_OUT: std::ops::Range<usize> = 14..22;

/// Its model refuses the last held-out task while `is_stuck`, which keeps the gate from ending.
fn stuck_in_the_gate(is_stuck: &Arc<AtomicBool>) -> (Project, Model) {
    let is_stuck = is_stuck.clone();
    let model = Model::with_faults(move |prompt, _| match task_number(prompt) {
        21 if is_stuck.load(Relaxed) => Err(503),
        _ => Ok(after_feedback(prompt)),
    });
    let config = format!("retries = 20\n{RETRY_ONLY}[holdout]\ntasks = 'held.txt'\n[budget]\ntokens = 900_000");
    let project = project(&model, 0, &config);
    project.tasks(10..22).write("held.txt", HELD_OUT.map(|number| format!("task-{number}\n")).collect::<String>());
    (project, model)
}

fn unfinished(project: &Project) -> Value {
    serde_json::from_slice(&project.output("report study --json").stdout).unwrap_or_default()
}

#[test]
fn a_study_under_way_has_a_report_with_nothing_of_the_held_out_tasks_and_a_watcher_sees_it_end() {
    let is_stuck = Arc::new(AtomicBool::new(true));
    let (project, _model) = stuck_in_the_gate(&is_stuck);
    let log = std::fs::File::create(project.path("log")).unwrap();
    let mut study = project.command("optimize --out study").stdout(Stdio::null()).stderr(log).spawn().unwrap();
    eventually("only the stuck trial is left", || {
        std::thread::sleep(std::time::Duration::from_millis(500));
        let progress = &unfinished(&project)["progress"];
        let flights = progress["in_flight"].as_array().map(Vec::len);
        progress["stage"].as_str().is_some_and(|stage| stage.contains("gate")) && flights == Some(1)
    });

    let report = unfinished(&project);
    assert_eq!(json!([report["unfinished"], report["running"], report["verdict"]]), json!([true, true, null]));
    let (leader, progress) = (&report["progress"]["leaders"][0], &report["progress"]);
    assert!(leader["name"].as_str().unwrap().contains("retry") && progress["seconds_left"].is_number(), "{report}");
    let page = project.read("study/report.html");
    assert!(page.contains("unfinished") && page.contains("task-10") && page.contains("of 900,000 tokens"));
    assert!(!project.path("study/best.toml").exists());
    let shown = [
        page,
        project.read("study/report.md"),
        report.to_string(),
        project.read("log"),
        project.text("show study --failures"),
    ];
    for name in HELD_OUT.map(|number| format!("-{number}")) {
        assert!(
            shown.iter().all(|text| !text.contains(&format!("task{name}")) && !text.contains(&format!("word{name}")))
        );
    }
    project.fails("show study task-14", 2, &["has no trial"]);
    project.fails("export study --out bundle", 2, &["no verdict yet"]);

    let watcher = project.command("report study --watch --out watched --json").stdout(Stdio::piped()).spawn().unwrap();
    eventually("the page follows", || {
        std::fs::read_to_string(project.path("watched/report.html")).is_ok_and(|page| page.contains("location.reload"))
    });
    is_stuck.store(false, Relaxed);
    assert!(study.wait().unwrap().success());
    let watched: Value = serde_json::from_slice(&watcher.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(json!([watched["verdict"], watched["unfinished"]]), json!(["accepted", false]));
    assert!(!project.read("watched/report.html").contains("location.reload"));
    project.text("show study task-14");
}

#[test]
fn a_study_that_has_stopped_says_so_and_a_bundle_has_its_page() {
    let model = Model::new(|prompt, _| after_feedback(prompt));
    let project = project(&model, 12, RETRY_ONLY);
    project.text("optimize --pilot --out study");
    assert!(project.text("report study").starts_with("Unfinished. The study has stopped"));

    project.sh(
        "$HARNEST optimize --out study; $HARNEST export study --out whole; $HARNEST export study --out bare --redacted",
    );
    let [whole, bare] = ["whole", "bare"].map(|bundle| project.read(&format!("{bundle}/report.html")));
    assert!(whole.contains("holds on tasks") && whole.contains("Write word-"));
    assert!(
        bare.contains("holds on tasks") && !bare.contains("Write word-") && !bare.contains("holds no word"),
        "no prompt, reply or output"
    );
}
