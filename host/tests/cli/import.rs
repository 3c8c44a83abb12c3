//! `tasks import`, with rows that are cut from a repository by real git.

use crate::common::Project;
use crate::from_git::REPOSITORY;
use serde_json::json;

/// rows.jsonl has a sound row, and one with no test to mend.
fn project() -> Project {
    let project = Project::new();
    project.sh(&format!("{REPOSITORY}feature second; commit Second; feature third; commit Third"));
    let git = |words: &str| project.sh(&format!("git -C repo {words}"));
    let row = |id: &str, mended: &str| {
        json!({
            "instance_id": id, "repo": "owner/name", "base_commit": git("rev-parse HEAD~2").trim(),
            "problem_statement": "Add `second`.\r\n", "patch": git("diff HEAD~2 HEAD~ lib"),
            "test_patch": git("diff HEAD~2 HEAD~ tests").trim_end(), "FAIL_TO_PASS": mended,
            "PASS_TO_PASS": ["tests/first.sh"], "test_cmds": ["bash run.sh"],
        })
    };
    project.write(
        "rows.jsonl",
        format!("\u{feff}{}\r\n\r\n{}\r\n", row("Owner__name-1", r#"["tests/second.sh"]"#), row("b", "[]")),
    );
    project
}

#[test]
fn a_row_becomes_a_task_on_its_published_image_and_a_bad_file_writes_nothing() {
    let project = project();
    let imported = project.json("tasks import rows.jsonl");
    assert_eq!(imported["tasks"], json!(["Owner__name-1"]));
    assert!(imported["left_out"]["b"].as_str().unwrap().contains("FAIL_TO_PASS"));
    let dockerfile = project.read("tasks/Owner__name-1/environment/Dockerfile");
    assert!(dockerfile.starts_with("FROM swebench/sweb.eval.x86_64.owner_1776_name-1:latest\n"));
    assert!(project.text("tasks list tasks").contains("Add `second`."));
    assert_eq!(project.json("tasks import rows.jsonl")["existing"], imported["tasks"]);

    project.sh("sed '1s|owner/name|https://user:a-token@example.org/name|' rows.jsonl > private.jsonl");
    project.text("tasks import private.jsonl --out private");
    assert!(!project.read("private/Owner__name-1/task.toml").contains("a-token"));

    project.sh(r#"echo '{"instance_id": "c"}' >> rows.jsonl"#);
    project.fails("tasks import rows.jsonl --out other", 2, &["rows.jsonl: line 4", "base_commit"]);
    assert!(!project.path("other").exists());
}

#[test]
#[ignore = "needs Docker"]
fn docker_imported_tasks_are_sound_from_a_clone_or_from_an_image_and_hold_no_later_commit() {
    let project = project();
    project.text("tasks import rows.jsonl --repo repo --out shared");
    // The image that the first import built has git. Like SWE-bench's, this one has a whole clone as its workdir.
    let image = format!("harnest-test-clone-{}", std::process::id());
    project.sh(&format!(
        "base=$(docker build -q shared/*/environment/); docker tag $base {image}
         printf 'FROM {image}\\nWORKDIR /testbed\\nCOPY repo .\\n' > Dockerfile; docker build -q -t {image} ."
    ));
    project.text(&format!("tasks import rows.jsonl --image {image} --out cloned"));
    project.shell("git log --all --oneline | wc -l; git cat-file --batch-all-objects --batch | grep -ac LATER-second");
    for tasks in ["shared", "cloned"] {
        assert!(project.text(&format!("tasks check {tasks}")).contains("Sound tasks: 1 of 1."));
        project.text(&format!("run harness.toml --tasks {tasks} --out {tasks}-run"));
        let shown = project.json(&format!("show {tasks}-run run"));
        assert!(shown["runs"][0]["trace"][0]["output"]["text"].as_str().unwrap().starts_with("1\n0\n"), "{shown}");
    }
    project.sh(&format!("docker rmi {image}"));
}
