//! Harbor's formats: its job folders as input, and ATIF as output. checks/ runs Harbor itself.

use crate::common::{Model, Project, right_answer};
use serde_json::{Value, json};

/// A trial's result.json, with the fields that we read.
fn result(task: &str, reward: Option<f64>, exception: Option<&str>) -> Value {
    json!({
        "task_name": task,
        "agent_info": { "name": "some-agent", "version": "1", "model_info": null },
        "agent_result": { "n_input_tokens": 90, "n_cache_tokens": 50, "n_output_tokens": 10, "cost_usd": null },
        "verifier_result": reward.map(|reward| json!({ "rewards": { "reward": reward, "style": 7 } })),
        "exception_info": exception.map(|name| json!({ "exception_type": name, "exception_message": "" })),
        "agent_execution": { "started_at": "2026-01-01T00:00:00Z", "finished_at": "2026-01-01T00:00:02.5Z" },
        "step_results": null,
    })
}

fn job(project: &Project, name: &str, results: &[Value]) {
    project.write(&format!("{name}/result.json"), "{}");
    for (number, result) in results.iter().enumerate() {
        project.write(&format!("{name}/trial-{number}/result.json"), result.to_string());
    }
}

#[test]
fn errored_trials_are_missing_and_harbors_own_mean_is_shown_beside() {
    let project = Project::new();
    let results = [
        result("a", Some(1.0), None),
        result("b", Some(0.5), Some("AgentTimeoutError")),
        result("c", None, Some("EnvironmentStartTimeoutError")),
        result("d", Some(0.25), Some("ApiRateLimitError")),
    ];
    job(&project, "job", &results);
    project.write("ours.csv", "task,reward,tokens\na,1,50\nb,1,50\nc,1,50\nd,1,50\n");
    let compared = project.json("compare job ours.csv");
    assert_eq!(compared["baseline"], json!({ "quality": 0.75, "cost": 100.0, "phi": 0.0075 }));
    assert_eq!(compared["missing"]["baseline"]["trials"], 2);
    assert_eq!(compared["harbor"]["baseline"]["harbor_mean"], 0.4375);
    assert_eq!(compared["harbor"]["candidate"], Value::Null);
    let text = project.text("compare job ours.csv");
    for part in ["is 0.438", "1 ApiRateLimitError", "counts 1 of them as 0", "the mean is 0.750"] {
        assert!(text.contains(part), "{text}");
    }
    assert_eq!(project.json("compare job job --cost seconds")["baseline"]["cost"], 2.5);
    project.fails("compare job job --cost usd", 2, &["no trial reports its usd"]);
}

#[test]
fn the_cost_and_exceptions_of_steps_are_the_trials() {
    let project = Project::new();
    let stepped = |task, exception| {
        let steps = [result(task, None, None), result(task, None, exception)];
        json!({ "task_name": task, "verifier_result": { "rewards": { "score": 1 } }, "step_results": steps })
    };
    job(&project, "job", &[stepped("a", None), stepped("b", Some("ApiError"))]);
    let compared = project.json("compare job job");
    assert_eq!((&compared["baseline"]["cost"], &compared["missing"]["baseline"]["trials"]), (&json!(200.0), &json!(1)));
}

#[test]
fn a_folder_that_is_not_one_sound_job_is_refused_with_the_cause() {
    let project = Project::new();
    let mut other = result("a", Some(1.0), None);
    other["agent_info"]["model_info"] = json!({ "name": "large" });
    job(&project, "jobs/mixed", &[result("a", Some(1.0), None), other]);
    job(&project, "percent", &[result("a", Some(85.0), None)]);
    project.write("cut/trial/result.json", "{\"task_name\": \"a\"");
    project.fails("compare jobs jobs", 2, &["name one, such as jobs/mixed"]);
    project.fails("compare jobs/mixed percent", 2, &["several agents", "some-agent with large"]);
    project.fails("compare percent percent", 2, &["trial-0/result.json", "from 0 to 1"]);
    project.fails("compare cut cut", 2, &["cut/trial/result.json", "line 1"]);
}

#[test]
fn a_trajectory_has_each_message_once_and_each_command_with_its_reply() {
    let model = Model::new(|prompt, _| if prompt.contains("> out.txt") { "DONE".into() } else { right_answer(prompt) });
    let project = Project::new();
    let spec = "nodes = [{ id = 'agent', uses = 'agent' }, { id = 'check', uses = 'check' }]";
    project.tasks(0..2).config(&model, "").write("harness.toml", spec);
    let run = project.json("run harness.toml --out out");
    project.fails("show out run --atif", 2, &["2 trials", "name one"]);

    let trajectory: Value = serde_json::from_str(&project.text("show out task-1 --atif")).unwrap();
    let steps = trajectory["steps"].as_array().unwrap();
    let sources: Vec<&str> = steps.iter().map(|step| step["source"].as_str().unwrap()).collect();
    assert_eq!(sources, ["system", "user", "agent", "user", "agent", "agent"]);
    let (call, result) = (&steps[2]["tool_calls"][0], &steps[2]["observation"]["results"][0]);
    assert_eq!(call["arguments"]["command"].as_str().unwrap().trim(), "echo word-1 > out.txt");
    assert_eq!(result["source_call_id"], call["tool_call_id"]);
    assert_eq!(steps[5]["extra"], json!({ "attempt": 1, "node": "check", "uses": "check", "verdict": "passed" }));
    let total = |key: &str| trajectory["final_metrics"][key].as_f64().unwrap();
    assert_eq!(total("total_prompt_tokens") + total("total_completion_tokens"), run["trials"][1]["cost"]);
}
