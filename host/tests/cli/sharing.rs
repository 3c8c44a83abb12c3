//! A retry shares its first attempt with the spec that it wraps, though every trial's output differs.

use crate::common::{Model, Project, WRONG_ANSWER, right_answer};
use crate::optimize::RETRY_ONLY;
use serde_json::{Value, json};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A study whose harness first runs `look`, and how many of the model's calls were first attempts.
fn study(look: &str, dockerfile: Option<&str>, flags: &str) -> (Value, u64) {
    let count = AtomicUsize::new(0);
    // It ignores the seed, as a real provider may.
    let model = Model::new(move |prompt, _| {
        match prompt.contains("holds no word") || count.fetch_add(1, Relaxed).is_multiple_of(7) {
            true => right_answer(prompt),
            false => WRONG_ANSWER.into(),
        }
    });
    let project = Project::new();
    project.tasks(0..11).config(&model, &format!("{RETRY_ONLY}objective = 'quality'\n[holdout]\nrepeats = 1"));
    for (task, dockerfile) in (0..11).filter_map(|task| Some((task, dockerfile?))) {
        project.write(&format!("tasks/task-{task}/environment/Dockerfile"), dockerfile);
    }
    let look = format!("{{ id = 'look', uses = 'shell', with.command = {} }}", json!(look));
    project.write(
        "harness.toml",
        format!("nodes = [{look}, {{ id = 'ask', uses = 'ask' }}, {{ id = 'shell', uses = 'shell' }}]"),
    );
    let result = project.json(&format!("optimize --out study{flags}"));
    // The control's restarts are first attempts too.
    let controls = project.json("show study control-1")["trials"].as_array().unwrap().len() - 7;
    (result, (model.prompts().iter().filter(|prompt| !prompt.contains("holds no word")).count() - controls) as u64)
}

#[track_caller]
fn assert_shared((result, first_attempts): (Value, u64)) {
    // The baseline alone on 4 search tasks, then beside the retry, and on 7 held-out ones beside it and the control.
    assert_eq!(
        json!([first_attempts, result["gate"]["candidate"]["quality"], result["notices"]]),
        json!([4 + 4 + 7, 1.0, null])
    );
}

#[test]
fn each_first_attempt_runs_once_with_any_number_of_jobs() {
    assert_shared(study("date +%N", None, ""));
    assert_shared(study("date +%N", None, " --jobs 1"));
}

#[test]
#[ignore = "needs Docker"]
fn in_docker_too() {
    assert_shared(study("date +%N", Some("FROM debian:bookworm-slim\nWORKDIR /app"), ""));
}

#[test]
fn an_attempt_that_leaves_a_process_running_is_not_shared_since_a_fork_would_lack_it() {
    let (result, first_attempts) = study("sleep 60 >/dev/null 2>&1 & date +%N", None, "");
    assert_eq!(first_attempts, 4 + 2 * 4 + 3 * 7);
    assert!(result["notices"].to_string().contains("left a process running"), "{result}");
}
