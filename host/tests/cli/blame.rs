//! What a harness did scores as it stands. What happened to it is missing, and is run again.

use crate::common::{ASK_THEN_SHELL, Model, Project, eventually, right_answer, task_number};
use serde_json::{Value, json};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

fn outcomes(result: &Value) -> Vec<(&str, Option<f64>)> {
    let trials = result["trials"].as_array().unwrap();
    trials.iter().map(|trial| (trial["status"].as_str().unwrap(), trial["reward"].as_f64())).collect()
}

#[test]
fn work_that_hangs_the_verifier_scores_0_and_a_verifier_that_always_hangs_gives_no_score() {
    let (project, config) = (Project::new(), "[verifier]\ntimeout_sec = 3");
    project.task("tasks/a-hung", config, "bash work.sh").write("tasks/a-hung/solution/solve.sh", "echo true > work.sh");
    project.task("tasks/b-solved", config, "true").task("tasks/c-faulty", config, "sleep 600");
    let result = project.shell("echo sleep 600 > work.sh").json("run harness.toml --tasks tasks");
    assert_eq!(outcomes(&result), [("broken", Some(0.0)), ("done", Some(1.0)), ("ungraded", None)]);
    assert_eq!([&result["quality"], &result["planned"], &result["missing"]], [&json!(0.5), &json!(3), &json!(1)]);
}

#[test]
fn work_that_gets_a_reward_of_another_name_or_below_0_scores_0() {
    let project = Project::new();
    let given = [r#"{"error": 1}"#, r#"{"error": 1, "more": 0}"#, r#"{"right": -0.2}"#, r#"{"right": 0.5}"#];
    for (number, rewards) in given.iter().enumerate() {
        let file = |name: &str| format!("tasks/{number}/{name}");
        project.task(&file(""), "", "").write(&file("tests/test.sh"), "cp reward.json /logs/verifier");
        project.write(&file("environment/reward.json"), rewards);
        project.write(&file("solution/solve.sh"), r#"echo '{"right": 1}' > reward.json"#);
    }
    project.write("tasks/0/solution/solve.sh", r#"echo '{"reward": 1, "error": 0}' > reward.json"#);
    let (result, broken) = (project.shell("true").json("run harness.toml --tasks tasks"), ("broken", Some(0.0)));
    assert_eq!(outcomes(&result), [broken, broken, broken, ("done", Some(0.5))]);
}

#[test]
fn in_a_search_a_challenger_gains_nothing_from_trials_that_cannot_be_graded() {
    let (model, project) = (Model::new(|_, _| "{}".into()), Project::new());
    for n in 0..12 {
        project.task(&format!("tasks/{n}"), "", "").write(&format!("tasks/{n}/environment/n"), n.to_string());
        project.write(&format!("tasks/{n}/tests/test.sh"), "cp reward.txt /logs/verifier");
    }
    project.shell("echo 85 > reward.txt").sh("mv harness.toml other.toml");
    project.shell("echo 0.5 > reward.txt");
    project
        .config(&model, "[search]\ngenerations = 0\ntrials = 12\nobjective = 'quality'\ncandidates = ['other.toml']");
    let result = project.json("optimize");
    let other = result["candidates"].as_array().unwrap().iter().find(|it| it["id"] != result["baseline"]).unwrap();
    assert_eq!([&other["quality"], &other["trials"]["missing"]], [&json!(0.0), &json!(0)], "{result}");
}

#[test]
fn a_mean_names_the_trials_that_it_lacks_and_a_resume_runs_only_those() {
    let is_down = Arc::new(AtomicBool::new(true));
    let down = is_down.clone();
    let model = Model::with_faults(move |prompt, _| {
        if task_number(prompt) == 0 && down.load(SeqCst) { Err(503) } else { Ok(right_answer(prompt)) }
    });
    let project = Project::new();
    project.tasks(0..4).config(&model, "retries = 0").write("harness.toml", ASK_THEN_SHELL);
    let said = project.text("run harness.toml --out out --jobs 1");
    assert!(said.lines().any(|line| line.contains("1.000") && line.contains("3 of 4 planned")), "{said}");
    is_down.store(false, SeqCst);
    let result = project.json("run harness.toml --out out");
    assert_eq!([&result["missing"], &result["model_calls"]["live"]], [&json!(0), &json!(1)]);
}

#[test]
fn the_time_for_which_harnest_is_stopped_is_not_the_harnesss() {
    let (process, project) = (Arc::new(Mutex::new(None::<u32>)), Project::new());
    let stopped = process.clone();
    let model = Model::new(move |prompt, _| {
        if let Some(id) = stopped.lock().unwrap().take() {
            Project::new().sh(&format!("kill -STOP {id}; sleep 9; kill -CONT {id}"));
        }
        right_answer(prompt)
    });
    project.tasks(0..1).config(&model, "").write("harness.toml", ASK_THEN_SHELL);
    project.write("tasks/task-0/task.toml", "[agent]\ntimeout_sec = 8");
    let mut id = process.lock().unwrap();
    let running = project.command("run harness.toml --json").stdout(Stdio::piped()).spawn().unwrap();
    *id = Some(running.id());
    drop(id);
    let result = serde_json::from_slice(&running.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(outcomes(&result), [("done", Some(1.0))]);
}

#[test]
fn parked_trials_count_toward_jobs() {
    let (model, project) = (Model::new(|_, _| "true".into()), Project::new());
    let spec = "retry.policy = 'ladder'\nnodes = [{ id = 'ask', uses = 'ask' }, { id = 'check', uses = 'check' }]";
    project.tasks(0..6).config(&model, "").write("harness.toml", spec).text("run harness.toml --jobs 2");
    let order = Vec::from_iter(model.prompts().iter().map(|prompt| task_number(prompt)));
    let is_alive = |task, at: usize| order[..=at].contains(&task) && order[at..].contains(&task);
    let most = (0..order.len()).map(|at| (0..6).filter(|task| is_alive(*task, at)).count()).max();
    assert!(order.len() > 12 && most <= Some(2), "{order:?}");
}

#[test]
#[ignore = "needs Docker"]
fn in_docker_a_container_that_is_ended_from_outside_is_run_again() {
    for (verb, waits) in [("kill", "harness"), ("stop -t 0", "verifier"), ("rm -f", "harness")] {
        let pause = |who| if who == waits { "sleep 6.5" } else { "true" };
        let project = crate::docker::project("", "", &format!("{}; test -e /done", pause("verifier")));
        project.shell(&format!("{}; touch /done", pause("harness")));
        let running = project.command("run harness.toml --tasks task --json").stdout(Stdio::piped()).spawn().unwrap();
        let ours =
            format!("docker ps --format '{{{{.ID}}}} {{{{.Labels}}}}' | grep -e -{}- | cut -d' ' -f1", running.id());
        let end =
            format!("for id in $({ours}); do docker top $id | grep -q 'sleep 6.5' && docker {verb} $id; done; true");
        eventually("it was ended", || {
            std::thread::sleep(Duration::from_millis(100));
            !project.sh(&end).is_empty()
        });
        let result = serde_json::from_slice(&running.wait_with_output().unwrap().stdout).unwrap();
        assert_eq!(outcomes(&result), [("done", Some(1.0))], "{verb}: {result}");
    }
}
