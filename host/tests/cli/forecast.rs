//! `optimize --dry-run`, `--pilot`, and `--seeds` with `--ablate`.

use crate::common::Model;
use crate::optimize::{RETRY_ONLY, after_feedback, project};
use serde_json::{Value, json};

#[test]
fn a_dry_run_calls_no_model_writes_nothing_and_bounds_the_study() {
    let model = Model::new(|prompt, _| after_feedback(prompt));
    let price = "usd_per_million = { input = 1, output = 1 }";
    let project = project(&model, 16, &format!("{price}\n{RETRY_ONLY}[budget]\nusd = 100\ntrial_usd = 0.5"));
    let forecast = project.json("optimize --dry-run");
    assert!(model.prompts().is_empty() && !project.path("studies").exists());
    assert!(!project.path("harnest-ledger.json").exists());
    let figures = ["max_search_trials", "max_gate_trials", "max_usd", "query"].map(|key| forecast[key].clone());
    assert_eq!(figures, [json!(16), json!(2 * 11 * 5), json!(63.0), json!(1)]);
    let chances: Vec<f64> = (0..3).map(|row| forecast["chances"][row]["chance"].as_f64().unwrap()).collect();
    assert!(chances.iter().all(|chance| *chance < 0.25), "{chances:?}");

    project.json("optimize");
    let text = project.text("optimize --dry-run");
    assert!(
        text.contains("at most 126 trials")
            && text.contains("query 2 (α = 0.025)")
            && text.contains("can seldom confirm"),
        "{text}"
    );
}

#[test]
fn a_pilot_measures_five_tasks_that_the_study_does_not_pay_for_again() {
    let model = Model::new(|prompt, _| after_feedback(prompt));
    let project = project(&model, 16, &format!("{RETRY_ONLY}[budget]\ntokens = 20_000"));
    let pilot = &project.json("optimize --pilot")["pilot"];
    assert_eq!(model.prompts().len(), 5);
    // The baseline twice on 5 tasks and a gate of up to 110 trials come first, and a challenger takes 5 more.
    let trials = 20_000.0 / pilot["tokens_per_trial"].as_f64().unwrap();
    assert_eq!(pilot["affordable_candidates"], ((trials - 120.0) / 5.0) as u64);
    assert!(pilot["hours"].as_f64().unwrap() > 0.0);

    let live = |args| project.json(args)["model_calls"]["live"].as_u64().unwrap();
    assert_eq!(live("optimize") + 5, live("optimize --out without-pilot"));
}

#[test]
fn an_ablation_shows_what_a_move_adds_and_is_one_query_on_one_split() {
    let model = Model::new(|prompt, _| after_feedback(prompt));
    let project =
        project(&model, 12, "[search]\nmoves = ['add-retry', 'tune']\ngenerations = 1\nwidth = 1\ntrials = 12");
    project.fails("optimize --seeds 2 --ablate add-retyr", 2, &["not among this search's moves", "add-retry"]);

    let result = project.json("optimize --seeds 2 --ablate add-retry");
    let arm = |arm: &Value| json!([arm["seed"], arm["with_move"], arm["gain"]]);
    let arms: Vec<Value> = result["searches"].as_array().unwrap().iter().map(arm).collect();
    assert_eq!(json!(arms), json!([[1, true, 1.0], [1, false, 0.0], [2, true, 1.0], [2, false, 0.0]]));
    assert_eq!(result["difference"], json!({ "mean": 1.0, "interval": [1.0, 1.0] }));

    let ledger: Value = serde_json::from_str(&project.read("harnest-ledger.json")).unwrap();
    assert_eq!((ledger["splits"].as_object().unwrap().len(), ledger["queries"].as_array().unwrap().len()), (1, 1));
    let calls = model.prompts().len();
    assert!(project.text("optimize --seeds 2 --ablate add-retry").contains("What the move adds: +1.000"));
    assert_eq!(model.prompts().len(), calls);
}
