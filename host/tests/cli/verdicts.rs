//! What a verdict rests on: its unit, its two picks, its control, its ledger and its held-out tasks.

use crate::common::{ASK_THEN_SHELL, Model, Project, WRONG_ANSWER, right_answer, task_number};
use crate::optimize::{RETRY_ONLY, after_feedback, project};
use crate::wire::{Provider, Sent};
use serde_json::{Value, json};

const CHECKED: &str =
    "nodes = [{ id = 'ask', uses = 'ask' }, { id = 'shell', uses = 'shell' }, { id = 'check', uses = 'check' }]";

#[test]
fn with_a_price_fewer_tokens_for_more_dollars_do_not_win() {
    let provider = Provider::new(|request, _| {
        let (input, output) = if request.body.contains("TERSE") { (3_000, 3_000) } else { (10_000, 500) };
        let usage = json!({ "prompt_tokens": input, "completion_tokens": output });
        Sent::json(
            200,
            json!({ "choices": [{ "message": { "content": right_answer(&request.body) } }], "usage": usage }),
        )
    });
    let study = |unit: &str| {
        let price = "usd_per_million = { input = 3, output = 15 }\n[budget]\nusd = 200\n[holdout]\nmargin = 0.5";
        let project = provider
            .project(&format!("{price}\n[search]\nmoves = []\ncandidates = ['terse.toml']\ntrials = 12\n{unit}"));
        project.tasks(0..12).write("harness.toml", ASK_THEN_SHELL);
        project.write("terse.toml", ASK_THEN_SHELL.replace("uses = 'ask'", "uses = 'ask', with.system = 'TERSE'"));
        let result = project.json("optimize");
        json!([result["unit"], result["verdict"]])
    };
    assert_eq!([study(""), study("cost = 'tokens'")], [json!(["usd", "inconclusive"]), json!(["tokens", "accepted"])]);
}

#[test]
fn both_gives_two_named_answers_from_one_set_of_the_baselines_trials_and_replays() {
    let model = Model::new(|prompt, _| match task_number(prompt) % 2 {
        0 => right_answer(prompt),
        _ => after_feedback(prompt),
    });
    let search = "[search]\nobjective = 'both'\nmoves = ['tune', 'add-retry']\ngenerations = 1\nwidth = 2\ntrials = 40";
    let project = project(&model, 45, search);
    let tuned = format!("uses = 'ask', with.system = '{{pad}}', tune = {{ pad = ['{}', ''] }}", "Mind it. ".repeat(40));
    project.write("harness.toml", ASK_THEN_SHELL.replace("uses = 'ask'", &tuned));
    let forecast = project.json("optimize --dry-run");
    assert_eq!(json!([forecast["max_gate_trials"], forecast["chances"][3]["query"]]), json!([4 * 30 * 5, 2]));

    let text = project.text("optimize --out study");
    for part in [
        "Verdict for value: accepted; “empty pad”",
        "Verdict for quality: accepted; “retry × 3",
        "study/best-quality.toml",
    ] {
        assert!(text.contains(part), "no `{part}` in: {text}");
    }
    let result = project.json("optimize --out study");
    let Value::Object(picks) = &result["picks"] else { panic!("{result}") };
    assert_eq!(json!([picks["value"]["gate"], picks["value"]["finalist"]]), json!([result["gate"], result["best"]]));
    assert_eq!([&picks["value"]["gate"]["query"], &picks["quality"]["gate"]["query"]], [1, 2]);
    assert_eq!(project.json("graph study/best-quality.toml")["id"], picks["quality"]["finalist"]);
    assert!(picks["quality"]["reason"].as_str().unwrap().contains("The finalist beats the control"));
    let baselines = project.json(&format!("show study {}/gate-1", result["baseline"].as_str().unwrap()));
    assert_eq!(baselines["trials"].as_array().unwrap().len(), 30);
    assert!(["value winner", "quality winner"].iter().all(|role| project.read("study/report.html").contains(role)));
    assert_eq!(project.json("optimize --dry-run")["query"], 3);

    project.text("export study --out bundle");
    assert_eq!(project.json("replay bundle")["picks"], result["picks"]);
}

#[test]
fn the_control_spends_what_the_finalist_does_and_does_as_well_where_only_luck_helps() {
    for baseline in [CHECKED, ASK_THEN_SHELL] {
        let model = Model::new(|prompt, seed| if seed % 5 < 2 { right_answer(prompt) } else { WRONG_ANSWER.into() });
        let search = "[search]\nobjective = 'quality'\nmoves = []\ncandidates = ['retry.toml']\ntrials = 36\n[holdout]\nrepeats = 1";
        let project = project(&model, 48, search);
        let blind = CHECKED.replace("uses = 'ask'", "uses = 'ask', with.prompt = '{instruction}'");
        project.write("harness.toml", baseline.replace("uses = 'ask'", "uses = 'ask', with.prompt = '{instruction}'"));
        let result = project.write("retry.toml", format!("{blind}\n[retry]\nworkspace = 'reset'")).json("optimize");
        let cost = |side: &str| result["gate"]["control"][side]["cost"].as_f64().unwrap();
        assert!((cost("baseline") / cost("candidate") - 1.0).abs() < 0.03, "{}", result["gate"]);
        assert!(
            result["verdict"] == "accepted" && result["reason"].as_str().unwrap().contains("The control did as well"),
            "{result}"
        );
    }
}

#[test]
fn neither_an_edit_of_the_tasks_nor_a_lost_ledger_makes_held_out_tasks_fresh() {
    let model = Model::new(|prompt, _| after_feedback(prompt));
    let project = project(&model, 12, RETRY_ONLY);
    let comment = "for file in tasks/*/tests/test.sh; do echo '# A comment.' >> $file; done";
    assert_eq!(project.json("optimize")["gate"]["query"], 1);
    project.sh(comment);
    assert_eq!(project.json("optimize --out elsewhere")["gate"]["query"], 2);

    project.sh(&format!("{comment}; rm harnest-ledger.json"));
    project.fails("optimize --dry-run", 0, &["harnest-ledger.json was lost"]);
    let third = project.json("optimize");
    assert!(third["gate"]["query"] == 3 && third["notices"].to_string().contains("was lost"), "{third}");
    assert!(!String::from_utf8(project.output("optimize --dry-run").stderr).unwrap().contains("was lost"));
}

#[test]
fn renamed_tasks_keep_their_side_and_a_repeat_with_fresh_calls_says_that_the_first_verdict_stands() {
    let model = Model::new(|prompt, _| after_feedback(prompt));
    let project = project(&model, 12, RETRY_ONLY);
    let first = project.json("optimize --out first");
    assert!(first["notices"].is_null() && project.text("optimize --out again").contains("the first one stands"));
    project.sh("cd tasks; for task in *; do mv $task x-$task; done");
    let renamed = project.json("optimize");
    assert_eq!(renamed["split"].to_string().replace("x-task", "task"), first["split"].to_string());
    assert_eq!(renamed["gate"]["query"], 2);
}

#[test]
fn a_budget_that_a_dear_finalist_outruns_still_gives_a_verdict_and_a_candidate_with_no_trial_is_named() {
    let model =
        Model::new(|prompt, _| if prompt.contains("Think") { right_answer(prompt) } else { WRONG_ANSWER.into() });
    let config = |tokens: u32| {
        format!(
            "[search]\nobjective = 'quality'\nmoves = []\ncandidates = ['dear.toml', 'late.toml']\ntrials = 12\n[budget]\ntokens = {tokens}"
        )
    };
    let project = project(&model, 12, &config(2_000));
    let with_system = |text: &str| CHECKED.replace("uses = 'ask'", &format!("uses = 'ask', with.system = '{text}'"));
    project.write("dear.toml", with_system(&"Think. ".repeat(60))).write("late.toml", with_system("Late."));
    let short = project.json("optimize --out study");
    assert!(
        short["verdict"] == "accepted" && short["reason"].as_str().unwrap().contains("the budget ran out"),
        "{short}"
    );
    assert!(project.read("study/report.md").contains("before these had a trial: “system Late. + check”"));
    project.text("export study --out bundle");
    assert_eq!(project.json("replay bundle")["same"], true);
    let whole = project.config(&model, &config(20_000)).json("optimize --out study");
    assert!(whole["reason"].as_str().unwrap().contains("The finalist beats the control"), "{whole}");
}

#[test]
fn a_search_on_tasks_of_its_own_holds_all_the_others_out_and_reserves_what_they_cost() {
    let model = Model::new(|prompt, _| after_feedback(prompt));
    let project = Project::new();
    project.tasks(0..14).write("harness.toml", ASK_THEN_SHELL);
    project.sh("mkdir cheap; mv tasks/task-1? cheap; cp -r cheap/task-10 tasks/copy");
    project.sh("for file in tasks/task-*/instruction.md; do yes ' And so on.' | head -200 >> $file; done");
    let config = |tokens: u32| format!("{RETRY_ONLY}tasks = 'cheap'\n[budget]\ntokens = {tokens}");
    project.config(&model, &config(20_000)).fails("optimize --out study", 2, &["the budget is too small"]);

    let result = project.config(&model, &config(200_000)).json("optimize --out study");
    assert_eq!(
        json!([result["verdict"], result["gate"]["tasks"], result["split"]["search"][0]]),
        json!(["accepted", 10, "task-10"])
    );
    assert!(result["notices"].to_string().contains("their family or content: copy"), "{result}");
    project.text("export study --out bundle");
    assert_eq!(project.json("replay bundle")["same"], true);

    project.sh("mv tasks/task-1 tasks/task-11");
    project.fails("optimize", 2, &["different tasks named `task-11`"]);
}
