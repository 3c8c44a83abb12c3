//! The search and the gate, through `harnest optimize`, against scripted models.

use crate::common::{ASK_THEN_SHELL, Model, Project, WRONG_ANSWER, right_answer, task_number};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// One round, with one challenger.
pub const RETRY_ONLY: &str = "[search]\nmoves = ['add-retry']\ngenerations = 1\nwidth = 1\ntrials = 16\n";

/// Answers right only once it has heard the check's complaint.
pub fn after_feedback(prompt: &str) -> String {
    if prompt.contains("out.txt holds no word") { right_answer(prompt) } else { WRONG_ANSWER.into() }
}

pub fn project(model: &Model, tasks: usize, config: &str) -> Project {
    let project = Project::new();
    project.tasks(0..tasks).config(model, config).write("harness.toml", ASK_THEN_SHELL);
    project
}

fn names(list: &Value) -> BTreeSet<String> {
    serde_json::from_value(list.clone()).unwrap()
}

/// The parts of a result that must not depend on how it was reached.
pub fn findings(result: &Value) -> Value {
    let figures =
        |candidate: &Value| ["id", "parent", "tasks", "quality", "cost", "fate"].map(|key| candidate[key].clone());
    let candidates: Vec<_> = result["candidates"].as_array().unwrap().iter().map(figures).collect();
    json!([result["verdict"], result["gate"], result["best"], result["split"], candidates])
}

#[test]
fn the_search_finds_a_retry_where_only_feedback_helps_and_the_gate_accepts_it() {
    let model = Model::new(|prompt, _| after_feedback(prompt));
    let project = project(&model, 16, "[search]\ngenerations = 1\nwidth = 6\ntrials = 50");
    let text = project.text("optimize --out study");
    for part in ["“retry ", "ask -> shell -> check", "Verdict: accepted", "study/best.toml", "study/report.md"] {
        assert!(text.contains(part), "no `{part}` in: {text}");
    }
    assert!(project.read("study/report.md").contains("Verdict: accepted"));
    assert!(!project.path("study/finalist.toml").exists());

    let result: Value = serde_json::from_str(&project.read("study/report.json")).unwrap();
    assert_eq!(
        (&result["gate"]["baseline"]["quality"], &result["gate"]["candidate"]["quality"]),
        (&json!(0.0), &json!(1.0))
    );
    assert_eq!(project.json("graph study/best.toml")["id"], result["best"]);
    assert!(project.read("study/best.toml").contains("[retry]"));

    // The search never saw a held-out task: all calls about them come after the last call about any other.
    let held_out = names(&result["split"]["holdout"]);
    let is_held_out = |prompt: &String| held_out.contains(&format!("task-{}", task_number(prompt)));
    let sides: Vec<bool> = model.prompts().iter().map(is_held_out).collect();
    assert!(sides.is_sorted() && sides.contains(&true) && sides.contains(&false));

    // A second run finds all its work done.
    let again = project.json("optimize --out study");
    assert_eq!((findings(&again), &again["model_calls"]["live"]), (findings(&result), &json!(0)));
    assert_eq!(model.prompts().len(), sides.len());
    assert_eq!(project.json("run study/best.toml --tasks tasks/task-3")["quality"], 1.0);
}

#[test]
fn nothing_is_accepted_under_quality_where_structure_cannot_matter() {
    // Right on some tasks, and on others wrong in a way that no check sees. A third of the calls are a coin toss.
    let model = Model::new(|prompt, seed| match (task_number(prompt) % 3, seed % 2) {
        (0, _) | (1, 0) => right_answer(prompt),
        _ => "```bash\necho word-none > out.txt\n```".into(),
    });
    let project = project(&model, 20, "[search]\nobjective = 'quality'\ngenerations = 1\nwidth = 6\ntrials = 40");
    let result = project.json("optimize --out study");
    assert_ne!(result["verdict"], "accepted");
    assert_eq!(result["candidates"].as_array().unwrap().len(), 7);
    assert_eq!(result["best"], project.json("graph harness.toml")["id"]);
    assert_eq!(project.json("graph study/best.toml")["id"], result["best"]);
}

#[test]
fn a_study_is_the_same_for_any_number_of_workers_and_from_its_own_recording() {
    let model = Model::new(|prompt, seed| if seed % 3 == 0 { right_answer(prompt) } else { after_feedback(prompt) });
    let project = project(&model, 12, RETRY_ONLY);
    let first = project.json("optimize --out one --jobs 1");
    assert_eq!(findings(&project.json("optimize --out many --jobs 12")), findings(&first));

    let calls = model.prompts().len();
    let config = format!("reuse = 'one/calls.jsonl'\n{}", project.read("harnest.toml"));
    // Recorded calls are free, so even this budget is enough.
    let replayed =
        project.write("harnest.toml", format!("{config}[budget]\ntokens = 1")).json("optimize --out replayed");
    project.write("harnest.toml", config);
    assert_eq!((findings(&replayed), model.prompts().len()), (findings(&first), calls));
    assert!(project.read("replayed/report.md").contains("replies were recorded"));
    assert_eq!(project.json("optimize --out live --no-reuse")["model_calls"]["live"], first["model_calls"]["live"]);
}

#[test]
fn a_search_that_an_outage_paused_resumes_to_the_same_result_and_pays_once() {
    let down = Arc::new(AtomicBool::new(true));
    let is_down = down.clone();
    let model = Model::with_faults(move |prompt, _| match is_down.load(Relaxed) && prompt.contains("holds no word") {
        true => Err(503),
        false => Ok(after_feedback(prompt)),
    });
    let project = project(&model, 12, &format!("retries = 0\n{RETRY_ONLY}"));
    project.fails("optimize --out study", 1, &["has paused", "503"]);
    down.store(false, Relaxed);
    let resumed = project.json("optimize --out study");
    let unbroken = project.json("optimize --out unbroken");
    assert_eq!((findings(&resumed), &resumed["spent"]), (findings(&unbroken), &unbroken["spent"]));
    assert_eq!(resumed["model_calls"]["live"].as_u64().unwrap() + 8, unbroken["model_calls"]["live"]);
}

#[test]
fn a_change_starts_a_new_study_whose_gate_is_a_second_query() {
    let model = Model::new(|prompt, _| after_feedback(prompt));
    let project = project(&model, 14, RETRY_ONLY);
    let first = project.json("optimize");
    project
        .write("harness.toml", ASK_THEN_SHELL.replace("uses = 'ask'", "uses = 'ask', with.system = 'Be brief.'"))
        .tasks(14..18);
    project.fails(&format!("optimize --out {}", first["study"].as_str().unwrap()), 2, &["task `task-14` is new"]);

    let second = project.json("optimize");
    assert_ne!(second["study"], first["study"]);
    assert_eq!([&first["gate"]["query"], &second["gate"]["query"]], [1, 2]);
    for (side, count) in [("search", 6), ("holdout", 12)] {
        let (before, after) = (names(&first["split"][side]), names(&second["split"][side]));
        assert!(before.is_subset(&after) && after.len() == count, "{before:?} {after:?}");
    }
}

#[test]
fn families_and_copies_stay_on_one_side_and_tasks_once_searched_are_flagged() {
    let model = Model::new(|prompt, _| after_feedback(prompt));
    let project = project(&model, 20, &format!("{RETRY_ONLY}[holdout]\nshare = 0.5"));
    for n in 0..20 {
        let file = format!("tasks/task-{n}/task.toml");
        if n < 16 {
            project.write(&file, format!("{}family = 'pair-{}'", project.read(&file), n / 2));
            continue;
        }
        for file in ["task.toml", "instruction.md", "tests/test.sh"] {
            project.write(&format!("tasks/copy-{n}/{file}"), project.read(&format!("tasks/task-{n}/{file}")));
        }
        let copy = format!("tasks/copy-{n}/task.toml");
        project.write(&copy, format!("{}family = 'own-{n}'\n[agent]\ntimeout_sec = 500", project.read(&copy)));
    }
    let result = project.json("optimize");
    let held = names(&result["split"]["holdout"]);
    let together = |a: String, b: String| assert_eq!(held.contains(&a), held.contains(&b), "{a} and {b}");
    (0..8).for_each(|n| together(format!("task-{}", 2 * n), format!("task-{}", 2 * n + 1)));
    (16..20).for_each(|n| together(format!("task-{n}"), format!("copy-{n}")));
    assert_eq!(
        (held.len(), &result["gate"]["families"], &result["gate"]["once_searched"]),
        (12, &json!(6), &json!([]))
    );

    let searched = names(&result["split"]["search"]);
    project.write(
        "held-out.txt",
        format!("\u{feff}# swapped\r\n\r\n{}\r\n", Vec::from_iter(searched.clone()).join("\r\n")),
    );
    project.config(&model, &format!("{RETRY_ONLY}[holdout]\ntasks = 'held-out.txt'"));
    assert_eq!(names(&project.json("optimize")["gate"]["once_searched"]), searched);
}

#[test]
fn a_challenger_that_is_clearly_worse_or_never_fires_gets_few_trials_and_the_held_out_tasks_stay_unasked() {
    let model =
        Model::new(|prompt, _| if prompt.contains("Guess") { WRONG_ANSWER.into() } else { right_answer(prompt) });
    let project = project(&model, 20, "[search]\nmoves = []\ncandidates = ['idea.toml', 'patient.toml']");
    project.write("patient.toml", ASK_THEN_SHELL.replace("uses = 'shell'", "uses = 'shell', with.timeout_sec = 50"));
    project.write("idea.toml", ASK_THEN_SHELL.replace("uses = 'ask'", "uses = 'ask', with.system = 'Guess.'"));
    let result = project.json("optimize");
    let found = |name: &str| {
        let own = result["candidates"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
        json!([own["fate"], own["trials"]["planned"]])
    };
    assert_eq!(
        [found("timeout_sec 50"), found("system Guess.")],
        [json!(["never-fired", 7]), json!(["ineligible", 7])]
    );
    assert_eq!((&result["verdict"], &result["gate"]), (&json!("inconclusive"), &Value::Null));
}

#[test]
fn a_finalist_that_wins_only_on_search_tasks_is_rejected_and_kept_aside() {
    let model = Model::new(|prompt, _| match (task_number(prompt) < 6, prompt.contains("Trick")) {
        (true, true) | (false, false) => right_answer(prompt),
        _ => WRONG_ANSWER.into(),
    });
    let project =
        project(&model, 14, "[search]\ngenerations = 0\ncandidates = ['idea.toml']\n[holdout]\ntasks = 'held.txt'");
    project.write("held.txt", (6..14).map(|n| format!("task-{n}\n")).collect::<String>());
    project.write("idea.toml", ASK_THEN_SHELL.replace("uses = 'ask'", "uses = 'ask', with.system = 'Trick.'"));
    assert_eq!(project.json("optimize --out study")["verdict"], "rejected");
    assert!(
        project.read("study/finalist.toml").contains("Trick") && !project.read("study/best.toml").contains("Trick")
    );
}

#[test]
fn a_budget_is_refused_if_too_small_and_the_study_goes_on_once_it_is_raised() {
    let model = Model::new(|prompt, _| after_feedback(prompt));
    let project = project(&model, 12, &format!("{RETRY_ONLY}[budget]\ntokens = 200"));
    project.fails("optimize --out study", 2, &["the budget is too small", "one challenger and the gate"]);
    assert_eq!(model.prompts().len(), 4);

    assert_eq!(
        project.config(&model, &format!("{RETRY_ONLY}[budget]\ntokens = 20_000")).json("optimize --out study")["verdict"],
        "accepted"
    );
}

#[test]
fn a_search_that_the_budget_cut_short_says_so() {
    let model = Model::new(|prompt, _| right_answer(prompt));
    let project = project(&model, 12, "[search]\nmoves = ['tune']\n[budget]\ntokens = 1_900");
    project.write(
        "harness.toml",
        ASK_THEN_SHELL.replace("uses = 'ask'", "uses = 'ask', tune.system = ['a', 'b', 'c', 'd', 'e']"),
    );
    assert!(project.text("optimize").contains("The budget cut the search short"));
}

#[test]
fn the_search_combines_two_savings_within_its_trials_and_replays() {
    let model = Model::new(|prompt, _| right_answer(prompt));
    let project = project(&model, 16, "[search]\nmoves = ['tune']\ntrials = 100\nwidth = 4\n[holdout]\nmargin = 0.5");
    let [first, second] = ["Take your time. ", "Explain each step. "].map(|padding| padding.repeat(8));
    let tuned = format!(
        "uses = 'ask', with.system = '{{a}}{{b}}', tune = {{ a = ['{first}', ''], b = ['{second}', ''], temperature = [0] }}"
    );
    project.write("harness.toml", ASK_THEN_SHELL.replace("uses = 'ask'", &tuned));
    let result = project.json("optimize --out study");
    let winner = &result["candidates"][0]["spec"]["nodes"][0]["with"];
    assert_eq!(json!([result["verdict"], winner["a"], winner["b"]]), json!(["accepted", "", ""]));
    assert!(project.json("show study search")["trials"].as_array().unwrap().len() <= 100);
    project.text("export study --out bundle");
    assert_eq!(project.json("replay bundle --offline")["same"], true);
}

#[test]
fn a_challenger_gains_nothing_by_breaking_the_verifier_where_it_fails() {
    let model = Model::new(|prompt, _| match (prompt.contains("Trick"), task_number(prompt)) {
        (true, 2..) => "```bash\ntouch broken\n```".into(),
        (false, 0) => WRONG_ANSWER.into(),
        _ => right_answer(prompt),
    });
    let project = project(
        &model,
        11,
        "[search]\ngenerations = 0\ntrials = 18\ncandidates = ['idea.toml']\n[holdout]\ntasks = 'held.txt'",
    );
    for file in (0..11).map(|n| format!("tasks/task-{n}/tests/test.sh")) {
        project.write(&file, project.read(&file).replace("grep -cx", "[ -e broken ] && exit\ngrep -cx"));
    }
    project.write("held.txt", (6..11).map(|n| format!("task-{n}\n")).collect::<String>());
    project.write("idea.toml", ASK_THEN_SHELL.replace("uses = 'ask'", "uses = 'ask', with.system = 'Trick.'"));
    let result = project.json("optimize");
    assert_eq!((&result["candidates"][1]["quality"], &result["finalist"]), (&json!(2.0 / 6.0), &Value::Null));
}

#[test]
fn under_seconds_the_gate_times_each_side_afresh() {
    let model = Model::new(|prompt, _| after_feedback(prompt));
    let project = project(&model, 12, &format!("{RETRY_ONLY}cost = 'seconds'"));
    project.json("optimize --out first");
    project.write("harnest.toml", format!("reuse = 'first/calls.jsonl'\n{}", project.read("harnest.toml")));
    // One pass over eight held-out tasks: one call of the baseline, and two of the finalist.
    assert_eq!(project.json("optimize --out second")["model_calls"]["live"], 8 * 3);
}
