//! `harnest review` and `harnest diagnose`, with loopback models and scripts as reviewers.

mod budget;
mod critical;
mod pushes;

use crate::common::{ASK_THEN_SHELL, Model, Project, WRONG_ANSWER};
use serde_json::{Value, json};

fn opinion(verdict: &str) -> String {
    let finding =
        json!({ "code": "bug", "severity": "major", "file": "a.py", "line": 2, "message": "It divides by zero." });
    json!({ "verdict": verdict, "summary": "Seen.", "findings": if verdict == "approve" { json!([]) } else { json!([finding]) } }).to_string()
}

/// A repository with one commit pushed, and a change that is not committed.
fn repository(config: &str) -> Project {
    let project = Project::new();
    project.write("harnest.toml", config).write("a.py", "first = 1\n");
    project.sh("git init -q -b main; git init -q --bare .git/origin; git remote add origin .git/origin; git add .; git commit -qm one; git push -q origin main");
    project.write("a.py", "first = 1\nsecond = 1 / 0\n");
    project
}

fn program(name: &str, command: &str) -> String {
    format!("[review.programs.{name}]\ncommand = {}\n", json!(command))
}

fn saying(name: &str, reply: &str) -> String {
    program(name, &format!("printf '%s\\n' '{reply}'"))
}

fn table(alias: &str, model: &Model) -> String {
    format!("[models.{alias}]\nname = '{alias}-model'\nbase_url = '{}'\n", model.url())
}

/// The exit code and the JSON.
fn review(project: &Project, flags: &str) -> (i32, Value) {
    let output = project.output(format!("review --json {flags}").trim_end());
    (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}")))
}

fn voters(result: &Value, list: &str) -> Value {
    result[list].as_array().unwrap().iter().map(|it| it["reviewer"].clone()).collect()
}

#[test]
fn a_model_and_a_script_review_a_real_diff_and_block_a_push() {
    let model = Model::new(|prompt, _| {
        format!("```json\n{}\n```", opinion(if prompt.contains("+second = 1 / 0") { "reject" } else { "approve" }))
    });
    let script = format!(
        "cmp - \"$HARNEST_PROMPT_FILE\" && if grep -q '2| second = 1 / 0' \"$HARNEST_PROMPT_FILE\"; then echo '{}'; else echo '{}'; fi",
        opinion("request-changes"),
        opinion("approve")
    );
    let project =
        repository(&format!("{}[review]\nmodels = ['judge']\n{}", table("judge", &model), program("script", &script)));
    let (code, result) = review(&project, "");
    assert_eq!((code, voters(&result, "votes")), (1, json!(["judge", "script"])));
    assert_eq!(
        json!([
            result["findings"].as_array().unwrap().len(),
            result["findings"][0]["count"],
            result["findings"][0]["line"]
        ]),
        json!([1, 2, 2])
    );

    let said = project.sh("$HARNEST review --install-hook; git commit -qam two; ! git push origin main 2>&1; git -C .git/origin log --oneline main | wc -l");
    assert!(said.contains("a.py:2: major bug ×2") && said.ends_with("\n1\n"), "{said}");
    project.write("a.py", "first = 1\nsecond = 2\n").sh("git commit -qam three; git push -q origin main");
}

#[test]
fn the_panel_blocks_on_any_rejection_or_when_half_ask_for_changes() {
    for (verdicts, code) in [
        ("approve approve", 0),
        ("approve approve request-changes", 0),
        ("approve request-changes", 1),
        ("approve approve reject", 1),
    ] {
        let config: String =
            verdicts.split(' ').enumerate().map(|(n, verdict)| saying(&format!("p{n}"), &opinion(verdict))).collect();
        assert_eq!(review(&repository(&config), "").0, code, "{verdicts}");
    }
}

#[test]
fn a_reviewer_that_hangs_crashes_or_answers_nonsense_casts_no_vote() {
    let crashes = program("crashes", &format!("echo '{}'; exit 3", opinion("approve")));
    let failing = [program("hangs", "sleep 600"), crashes, saying("rambles", r#"{"verdict": "maybe"}"#)].concat();
    let project = repository(&format!("[review]\ntimeout_sec = 3\n{failing}{}", saying("sound", &opinion("approve"))));
    let (code, result) = review(&project, "");
    assert_eq!(
        (code, voters(&result, "votes"), voters(&result, "failed")),
        (1, json!(["sound"]), json!(["crashes", "hangs", "rambles"]))
    );
    assert_eq!(result["independent"], false);
}

#[test]
fn reviewers_run_side_by_side() {
    let waits = |own: &str, other: &str| {
        program(own, &format!("touch {own}; until [ -e {other} ]; do sleep 0.1; done; echo '{}'", opinion("approve")))
    };
    assert_eq!(review(&repository(&(waits("a", "b") + &waits("b", "a"))), "").0, 0);
}

#[test]
fn a_panel_made_only_of_the_builder_is_flagged_and_an_unknown_builder_is_bad_input() {
    let model = Model::new(|_, _| opinion("approve"));
    let wrapper = saying("wrapper", &opinion("approve")) + "model = 'own-model'\n";
    let project = repository(&format!("{}[review]\nmodels = ['own']\n{wrapper}", table("own", &model)));
    let (code, result) = review(&project, "--builder own");
    assert_eq!(
        (code, &result["independent"], voters(&result, "left_out")),
        (1, &json!(false), json!(["own", "wrapper"]))
    );
    project.fails("review --builder onw", 2, &["`onw`"]);
    project.fails("review --builder", 2, &["--builder"]);
    project.fails("review --builder=", 2, &["--builder"]);
    assert!(model.prompts().is_empty());
}

#[test]
fn no_reviewer_is_paid_if_the_validation_fails_and_the_prompt_keeps_its_budget() {
    let model = Model::new(|_, _| opinion("approve"));
    let project = repository(&format!(
        "{}[review]\nvalidate = 'test -e valid'\nbudget = 4000\nmin_reviewers = 1",
        table("judge", &model)
    ));
    assert_eq!((review(&project, "").0, model.prompts().len()), (1, 0));

    project.write("valid", "").write("large.txt", "a line of the large file\n".repeat(1000)).sh("git add large.txt");
    let ((code, result), prompt) = (review(&project, ""), &model.prompts()[0]);
    assert!(code == 0 && prompt.chars().count() <= 4000 && prompt.contains("+second = 1 / 0"));
    assert!(
        prompt.contains("# Not shown\n- the diff of large.txt")
            && result["omitted"][0].as_str().unwrap().contains("large.txt")
    );
}

pub fn diagnosis(category: &str) -> String {
    json!({ "category": category, "confidence": 0.8, "root_cause": "Because.", "fix": "Mend it." }).to_string()
}

#[test]
fn the_majority_diagnoses_a_tie_goes_to_the_more_structural_and_dissent_is_shown() {
    let project = Project::new();
    project.write("log.jsonl", r#"{"command": "make", "exit_code": 2, "output": "no rule"}"#);
    for (votes, category, dissent) in [
        ("prompt prompt environment", "prompt", json!(["p2"])),
        ("model-limit environment", "environment", json!(["p0"])),
    ] {
        project.write(
            "harnest.toml",
            votes
                .split(' ')
                .enumerate()
                .map(|(n, vote)| saying(&format!("p{n}"), &diagnosis(vote)))
                .collect::<String>(),
        );
        assert!(project.text("diagnose log.jsonl").contains("dissents"));
        let written: Value = serde_json::from_str(&project.read("log.diagnosis.json")).unwrap();
        assert_eq!((&written["category"], &written["dissent"]), (&json!(category), &dissent));
    }
    project.write("harnest.toml", program("fails", "touch asked; false"));
    assert!(
        project.text("diagnose log.jsonl --slice-only").contains("make [exit 2] no rule")
            && !project.path("asked").exists()
    );
    assert_eq!(project.json("diagnose log.jsonl")["category"], "unknown");
    project.fails("diagnose absent.jsonl", 2, &["absent.jsonl"]);
}

#[test]
fn a_studys_failures_are_grouped_by_cause_and_one_is_diagnosed_without_its_builder() {
    let model =
        Model::new(
            |prompt, _| {
                if prompt.contains("word-0") { "```bash\ncat data.csv\n```".into() } else { WRONG_ANSWER.into() }
            },
        );
    let project = Project::new();
    project.tasks(0..3).config(
        &model,
        &format!("[review]\nmodels = ['default']\n{}", saying("script", &diagnosis("missing-context"))),
    );
    project.write("harness.toml", ASK_THEN_SHELL).text("run harness.toml --out out");
    let groups = project.json("show out --failures")["failures"].clone();
    assert_eq!(
        json!([[groups[0]["cause"], groups[0]["count"]], [groups[1]["cause"], groups[1]["count"]]]),
        json!([["unchecked", 2], ["wrong-name", 1]])
    );
    assert!(project.text("show out --failures").contains("data.csv: No such file"));
    let result = project.json("diagnose out task-0");
    assert_eq!((&result["category"], voters(&result, "left_out")), (&json!("missing-context"), json!(["default"])));
    project.sh("$HARNEST show out task-0 --json > trace.json; $HARNEST diagnose trace.json --slice-only | grep 'data.csv: No such file'");
}

#[test]
fn the_hook_validates_each_pushed_commit_with_its_submodules_and_not_the_working_tree() {
    let reviewer = saying("a", &opinion("approve"));
    let project = Project::new();
    project.write("r/harnest.toml", format!("[review]\nmin_reviewers = 1\nvalidate = 'grep -q good a part/b node_modules/m && ! grep -q bad a part/b && ls part/b node_modules/m'\n{reviewer}"));
    project.sh(
        "git init -q --bare origin; git init -q part; echo good > part/b; git -C part add b; git -C part commit -qm one
         cd r; git init -qb main; git remote add origin ../origin; git -c protocol.file.allow=always submodule -q add ../part
         mkdir node_modules; touch node_modules/m; echo node_modules > .gitignore; $HARNEST review --install-hook
         echo good > a; git add .; git commit -qm good; echo bad | tee a part/b; git push -q origin main
         git commit -qm bad a; git branch bad; echo good > a",
    );
    for push in ["git push origin main", "git commit -qm mended a; git push origin main bad"] {
        let said = project.sh(&format!("cd r; exec 2>&1; {push} || echo refused"));
        assert!(said.contains("the validation") && said.ends_with("refused\n"), "{said}");
    }
}

#[test]
fn a_validation_gets_copies_of_the_packages_and_an_editable_install_imports_the_commit() {
    let project = Project::new();
    let validate = "cat node_modules/link/a.py && rm -r node_modules/* && python -c \"import a; exit(a.x)\"";
    project.write(
        "r/harnest.toml",
        format!("[review]\nmin_reviewers = 1\nvalidate = '{validate}'\n{}", saying("a", &opinion("approve"))),
    );
    project.sh(
        "cd r; git init -q; mkdir src node_modules; ln -s ../src node_modules/link; printf 'node_modules\\n.venv\\n' > .gitignore
         for venv in .venv ../outside; do python3 -m venv --without-pip $venv; echo $PWD/src > $(echo $venv/lib/*/site-packages)/a.pth; done
         for x in 2 0 1; do echo x = $x > src/a.py; git add .; git commit -qm $x; done; echo 'x = 0 # mended' > src/a.py",
    );
    for venv in [".venv", "../outside"] {
        let review =
            |range: &str| project.sh(&format!("cd r; . {venv}/bin/activate; $HARNEST review {range} 2>&1 || true"));
        let (good, bad) = (review("HEAD~2..HEAD~"), review("HEAD~..HEAD"));
        assert!(good.contains("Passed") && bad.contains("x = 1") && bad.contains("the validation"), "{good}{bad}");
    }
    assert_eq!(project.sh("ls r/node_modules"), "link\n");
}
