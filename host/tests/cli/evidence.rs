//! How failures steer the search, and what never reaches a move or a diagnosis.

use crate::common::{ASK_THEN_SHELL, Model, Project, WRONG_ANSWER, right_answer, task_number};
use crate::optimize::project;
use crate::review::diagnosis;
use serde_json::{Value, json};

fn by_move<'a>(result: &'a Value, name: &str) -> Vec<&'a Value> {
    result["candidates"].as_array().unwrap().iter().filter(|it| it["move"] == name).collect()
}

#[test]
fn the_edit_that_the_failures_call_for_is_tried_first_and_the_report_says_why() {
    let model = Model::new(|prompt, _| {
        if prompt.contains("== real.csv") { right_answer(prompt) } else { "```bash\ncat guess.csv\n```".into() }
    });
    let search = "[search]\nmoves = ['tune', 'add-branch', 'add-node']\ngenerations = 1\nwidth = 1\ntrials = 12\n";
    let project = project(&model, 12, search);
    for n in 0..12 {
        project.write(&format!("tasks/task-{n}/environment/real.csv"), "");
    }
    let result = project.json("optimize --out study");
    assert_eq!((&result["verdict"], &result["candidates"][0]["move"]), (&json!("accepted"), &json!("add-node")));
    assert!(
        project.read("study/report.md").contains("In 4 of 4 search trials a command named something that is not there")
    );
    assert_eq!(
        by_move(&project.config(&model, &format!("{search}evidence = false")).json("optimize"), "tune").len(),
        1
    );
}

#[test]
fn reflect_and_the_panel_see_no_held_out_task_and_a_proposal_that_copies_a_task_is_refused() {
    let builder =
        Model::new(|prompt, _| if prompt.contains("Use echo") { right_answer(prompt) } else { WRONG_ANSWER.into() });
    let thinker = Model::new(|prompt, _| {
        if prompt.starts_with("An AI agent failed") {
            return diagnosis("prompt");
        }
        let set = |value: String| json!({ "reason": "So.", "edits": [{ "edit": "set", "node": "ask", "setting": "system", "value": value }] });
        let n = task_number(prompt);
        json!({ "proposals": [set(format!("Mind task-{n}.")), set(format!("Answer word-{n}.")), set("Use echo.".into())] }).to_string()
    });
    let price = "usd_per_million = { input = 1, output = 1 }";
    let table = |alias: &str| format!("[models.{alias}]\nname = '{alias}'\nbase_url = '{}'\n{price}\n", thinker.url());
    let search = "[search]\nmoves = ['reflect']\ngenerations = 1\nwith.reflect.model = 'one'\n[review]\nmodels = ['one', 'two']\n[budget]\nusd = 1";
    let project = Project::new();
    project
        .tasks(10..24)
        .config(&builder, &format!("{price}\n{}{}{search}", table("one"), table("two")))
        .write("harness.toml", ASK_THEN_SHELL);
    let result = project.json("optimize --out study");
    assert_eq!((&result["verdict"], by_move(&result, "reflect").len()), (&json!("accepted"), 1));
    assert!(result["candidates"][0]["evidence"].as_str().unwrap().starts_with("The panel diagnosed"));
    let notes = result["notes"].to_string();
    assert!(notes.contains("the name of task-") && notes.contains("the answer of task-"), "{notes}");

    let asked = thinker.prompts();
    assert_eq!(asked.len(), 3 * 2 + 1);
    let mentions = |side: &str| {
        let numbers =
            result["split"][side].as_array().unwrap().iter().map(|task| &task.as_str().unwrap()["task".len()..]);
        numbers
            .filter(|number| {
                asked.iter().any(|prompt| ["task", "word"].iter().any(|it| prompt.contains(&format!("{it}{number}"))))
            })
            .count()
    };
    assert!(mentions("search") >= 3 && mentions("holdout") == 0);
    assert_eq!(
        result["calls"]["paid"],
        asked.len() + builder.prompts().len(),
        "the panel's calls count toward the budget"
    );

    project.text("export study --out bundle");
    assert_eq!(project.json("replay bundle")["same"], true);

    // `plugin try` refuses what the search did, and says so where it cannot.
    let baseline = result["baseline"].as_str().unwrap();
    let again = format!("plugin try reflect --study study --spec {baseline} --model one --base-url {}", thinker.url());
    let statuses = |args: &str| {
        Vec::from_iter(project.json(args)["candidates"].as_array().unwrap().iter().map(|it| it["status"].clone()))
    };
    assert_eq!(statuses(&again), ["invalid", "invalid", "duplicate"]);
    project.sh("mv tasks moved");
    project.fails(&again, 0, &["not checked here", "--tasks"]);
    assert_eq!(statuses(&format!("{again} --tasks moved")), ["invalid", "invalid", "duplicate"]);
}

#[test]
fn a_cascade_wins_where_the_cheap_model_solves_most_tasks() {
    let cheap =
        Model::new(
            |prompt, _| if task_number(prompt).is_multiple_of(4) { WRONG_ANSWER.into() } else { right_answer(prompt) },
        );
    let strong = Model::new(|prompt, _| right_answer(prompt));
    let price = |usd: f64| format!("usd_per_million = {{ input = {usd}, output = {usd} }}");
    let config = format!(
        "{}\n[models.cheap]\nname = 'small'\nbase_url = '{}'\n{}\n[budget]\nusd = 5\n[search]\nmoves = ['add-cascade']\ngenerations = 1\ntrials = 32",
        price(50.0),
        cheap.url(),
        price(0.1)
    );
    let project = project(&strong, 45, &config);
    project
        .write("harness.toml", ASK_THEN_SHELL.replace("uses = 'ask'", "uses = 'ask', with.prompt = '{instruction}'"));
    let result = project.json("optimize");
    assert_eq!(
        json!([result["verdict"], result["unit"], result["gate"]["candidate"]["quality"]]),
        json!(["accepted", "usd", 1.0])
    );
}

#[test]
fn on_tasks_with_no_visible_check_a_models_own_test_makes_a_retry_pay() {
    let model = Model::new(|prompt, _| match () {
        _ if prompt.contains("tests whether the task is done") => {
            "```bash\ngrep -q word out.txt || { echo no luck; exit 1; }\n```".into()
        }
        _ if prompt.contains("no luck") => right_answer(prompt),
        _ => WRONG_ANSWER.into(),
    });
    let project = project(&model, 12, crate::optimize::RETRY_ONLY);
    project.sh("for file in tasks/*/task.toml; do : > $file; done");
    assert!(project.text("optimize").contains("self-check") && project.json("optimize")["verdict"] == "accepted");
}
