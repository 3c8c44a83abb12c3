//! `harnest compare`, through the real binary.

use serde_json::{Value, json};
use std::path::Path;
use std::process::{Command, Output};

fn compare(folder: &Path, args: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_harnest")).current_dir(folder).arg("compare").args(args).output().unwrap()
}

/// Compares two tables, saved as a.csv and b.csv.
fn compare_tables(a: &str, b: &str, options: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.csv"), a).unwrap();
    std::fs::write(folder.path().join("b.csv"), b).unwrap();
    compare(folder.path(), &[&["a.csv", "b.csv"], options].concat())
}

/// Forty tasks, each with the same `cells` after its name.
fn table(columns: &str, cells: &str) -> String {
    (0..40).fold(format!("task,{columns}\n"), |table, task| table + &format!("t{task},{cells}\n"))
}

#[track_caller]
fn printed(output: Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn parsed(output: Output) -> Value {
    serde_json::from_str(&printed(output)).unwrap()
}

#[track_caller]
fn assert_refused(output: Output, cause: &str) {
    assert_eq!(output.status.code(), Some(2), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
}

#[test]
fn a_cheaper_candidate_is_accepted_with_its_figures() {
    let (a, b) = (table("reward,tokens", "0.5,200"), table("reward,tokens", "0.5,100"));
    let result = parsed(compare_tables(&a, &b, &["--json"]));
    assert_eq!(result["verdict"], "accepted");
    assert_eq!(result["tasks"], 40);
    assert_eq!(result["p_value"], 0.0001);
    assert_eq!(result["baseline"], json!({"quality": 0.5, "cost": 200.0, "phi": 0.0025}));
    assert_eq!(result["candidate"], json!({"quality": 0.5, "cost": 100.0, "phi": 0.005}));

    let text = printed(compare_tables(&a, &b, &[]));
    assert!(text.contains("mean tokens") && text.contains("0.002500"), "{text}");
    assert!(text.contains(&format!("Verdict: accepted. {}", result["reason"].as_str().unwrap())), "{text}");
}

#[test]
fn the_objective_and_the_margin_decide_and_every_verdict_exits_zero() {
    let (a, b) = (table("reward,usd", "0.9,2"), table("reward,usd", "0.78,1"));
    let verdict =
        |options: &[&str]| parsed(compare_tables(&a, &b, &[options, &["--json"]].concat()))["verdict"].clone();
    assert_eq!(verdict(&[]), "rejected");
    assert_eq!(verdict(&["--margin", "0.3"]), "rejected");
    assert_eq!(verdict(&["--max-loss", "0.2"]), "rejected");
    assert_eq!(verdict(&["--margin", "0.3", "--max-loss", "0.2"]), "accepted");
    assert_eq!(verdict(&["--margin", "0.3", "--max-loss", "0.2", "--objective", "quality"]), "rejected");
    assert_eq!(parsed(compare_tables(&a, &a, &["--json"]))["verdict"], "inconclusive");
    assert_eq!(parsed(compare_tables(&a, &table("reward,usd", "1,"), &["--json"]))["verdict"], "invalid");
    assert_refused(compare_tables(&a, &b, &["--margin", "10"]), "from 0 to 1");
    assert_refused(compare_tables(&a, &b, &["--max-loss", "3"]), "--max-loss is 3");
}

#[test]
fn the_unit_is_dollars_or_tokens_or_the_only_shared_one_or_must_be_chosen() {
    let all = table("reward,tokens,usd,seconds", "1,1,2,3");
    let unit = |other: &str, options: &[&str]| parsed(compare_tables(&all, other, options))["unit"].clone();
    assert_eq!(unit(&all, &["--json"]), "usd");
    assert_eq!(unit(&all, &["--json", "--cost", "tokens"]), "tokens");
    for unpriced in ["1,1,0,3", "1,1,,3"] {
        assert_eq!(unit(&table("reward,tokens,usd,seconds", unpriced), &["--json"]), "tokens");
    }
    assert_eq!(unit(&table("reward,usd,seconds", "1,,3"), &["--json"]), "seconds");
    assert_refused(compare_tables(&all, &table("reward,usd,seconds", "1,0,3"), &[]), "choose one with --cost");
    assert_refused(compare_tables(&all, &table("reward,cost", "1,2"), &[]), "b.csv has none");
    assert_refused(compare_tables(&all, &table("reward,usd", "1,2"), &["--cost", "seconds"]), "b.csv: has no costs");
}

#[test]
fn missing_trials_and_tasks_of_one_side_are_reported() {
    let a = table("reward,tokens", "0.5,200") + "extra,1,200\n";
    let b = table("reward,tokens", "1,100") + "t0,1,\n";
    let result = parsed(compare_tables(&a, &b, &["--json"]));
    assert_eq!(result["tasks"], 40);
    assert_eq!(result["missing"]["baseline"], json!({"trials": 0, "tasks": []}));
    assert_eq!(result["missing"]["candidate"], json!({"trials": 1, "tasks": ["extra"]}));
    let text = printed(compare_tables(&a, &b, &[]));
    assert!(text.contains("candidate (an empty reward or cost): 1") && text.contains("`extra`"), "{text}");
}

#[test]
fn families_named_by_either_side_count_and_must_agree() {
    let (plain, related) = (table("reward,tokens", "0.5,200"), table("family,reward,tokens", "f,1,100"));
    let result = parsed(compare_tables(&plain, &related, &["--json"]));
    assert_eq!((&result["verdict"], &result["families"]), (&json!("inconclusive"), &json!(1)));
    let other = table("family,reward,tokens", "g,1,100");
    assert_refused(compare_tables(&related, &other, &[]), "task `t0` is in family `g` here and `f` in a.csv");
}

#[test]
fn a_folder_of_run_compares_with_a_spreadsheets_file() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("out")).unwrap();
    let saved = table("Reward,Seconds", "0.5,1.5").replace(',', ";").replace('.', ",").replace('\n', "\r\n");
    std::fs::write(folder.path().join("b.csv"), format!("\u{feff}Second try\r\n\r\n{saved}")).unwrap();
    assert_refused(compare(folder.path(), &["out", "b.csv"]), "holds no trials.csv");
    assert_refused(compare(folder.path(), &["nowhere.csv", "b.csv"]), "nowhere.csv: cannot be read");

    let trials = table("family,repeat,reward,tokens,usd,seconds,status", ",0,0.5,900,,3.0,ok");
    std::fs::write(folder.path().join("out/trials.csv"), trials).unwrap();
    let result = parsed(compare(folder.path(), &["out", "b.csv", "--json"]));
    assert_eq!((&result["verdict"], &result["candidate"]["cost"]), (&json!("accepted"), &json!(1.5)));
}

#[test]
#[ignore = "reads Terminal-Bench leaderboard results from the folder named by HARNEST_LEADERBOARD"]
fn four_of_twelve_pairs_of_leaderboard_runs_are_accepted() {
    let folder = std::env::var_os("HARNEST_LEADERBOARD").expect("HARNEST_LEADERBOARD names the folder");
    let harnesses = ["openhands-sonnet", "goose-sonnet", "droid-sonnet", "droid-opus"];
    let mut accepted = Vec::new();
    for a in harnesses {
        for b in harnesses.into_iter().filter(|&b| b != a) {
            let args = [&format!("{a}.csv"), &format!("{b}.csv"), "--cost", "seconds", "--json"];
            if parsed(compare(Path::new(&folder), &args))["verdict"] == "accepted" {
                accepted.push((a, b));
            }
        }
    }
    let expected = [
        ("openhands-sonnet", "droid-sonnet"),
        ("openhands-sonnet", "droid-opus"),
        ("goose-sonnet", "droid-sonnet"),
        ("goose-sonnet", "droid-opus"),
    ];
    assert_eq!(accepted, expected);
}
