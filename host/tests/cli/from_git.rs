//! `tasks from-git`, on repositories that real git makes. Their tests are shell scripts, so that no image needs more
//! than git. Most of these need Docker: `cargo test --test cli from_git -- --ignored`.

use crate::common::{Model, Project, eventually};
use serde_json::{Value, json};
use std::process::Stdio;

/// A repository whose `run.sh` sources `lib/` and runs each file in `tests/`, and functions for its history.
/// `feature NAME` stages a function and its test.
pub const REPOSITORY: &str = r#"
git init -q repo; cd repo; mkdir lib tests
cat > run.sh <<'END'
for file in lib/*.sh; do . "$file"; done
for file in tests/*.sh; do (. "$file") && echo "PASS $file" || { echo "FAIL $file"; code=1; }; done
exit ${code:-0}
END
commit() { git add -A; git commit -q --allow-empty-message -m "$1"; }
feature() { printf '%s() {\n  echo LATER-%s\n}\n' $1 $1 > lib/$1.sh; echo "[ \$($1) = LATER-$1 ]" > tests/$1.sh; }
feature first; commit First
"#;

fn repository(history: &str) -> Project {
    let project = Project::new();
    project.sh(&format!("{REPOSITORY}{history}"));
    project
}

fn make(project: &Project, flags: &str) -> Value {
    let printed = project.sh(&format!("$HARNEST tasks from-git repo --test 'bash run.sh' --out tasks --json {flags}"));
    serde_json::from_str(&printed).unwrap()
}

/// Without the commit's id.
fn names(made: &Value) -> Vec<&str> {
    let names = made["tasks"].as_array().unwrap().iter().map(|task| task["name"].as_str().unwrap());
    names.map(|name| name.rsplit_once('-').map_or("", |(words, _)| words)).collect()
}

fn task<'a>(made: &'a Value, start: &str) -> &'a Value {
    made["tasks"].as_array().unwrap().iter().find(|task| task["name"].as_str().unwrap().starts_with(start)).unwrap()
}

/// The reward of a harness that runs `command` on a task, and what that printed.
fn attempt(project: &Project, task: &Value, command: &str) -> (f64, String) {
    project.shell(command).sh("rm -rf out");
    project.text(&format!("run harness.toml --tasks tasks/{} --out out", task["name"].as_str().unwrap()));
    let shown = project.json("show out run");
    (shown["trial"]["reward"].as_f64().unwrap(), shown["runs"][0]["trace"][0]["output"]["text"].to_string())
}

#[test]
#[ignore = "needs Docker"]
fn docker_each_kind_of_commit_gives_a_sound_task_or_a_counted_reason() {
    let project = repository(
        r#"
        echo false > tests/broken.sh; commit "An old failure"
        head -c 3000000 /dev/urandom > blob.bin; commit "No test"
        git checkout -qb side; feature merged; commit "On a branch"; git checkout -q -
        git merge -q --no-ff side -m Merge
        git mv lib/first.sh 'lib/re named.sh'; git mv tests/first.sh tests/moved.sh; feature renames; commit Renames
        printf '\0\1\r\n' | tee lib/data.bin > tests/data.bin; echo 'cmp lib/data.bin tests/data.bin' > tests/binary.sh
        commit Binary
        feature submodule; git add -A; git update-index --add --cacheinfo "160000,$(git rev-parse HEAD),other"
        mkdir other; git commit -qm Submodule
        feature silent; commit ""
        echo '# words' >> lib/merged.sh; echo true > tests/idle.sh; commit "Passes before"
        echo '# more' >> lib/merged.sh; echo false > tests/never.sh; commit "Fails after"
        feature coin; echo 'coin && if [ -e /tmp/ran ]; then rm /tmp/ran; false; else touch /tmp/ran; fi' > tests/coin.sh
        commit Flaky
        sed -i s/LATER/AGAIN/ lib/merged.sh tests/merged.sh
        commit $'Again, as test@example.org asked\n\nSigned-off-by: Given Family <a@example.org>'
        "#,
    );
    let state = "cd repo; find . -type f -exec sha256sum {} + | sort";
    let (before, made) = (project.sh(state), make(&project, ""));
    assert_eq!(project.sh(state), before, "the repository is never changed");
    assert_eq!(names(&made), ["again-as-someone-asked", "binary", "renames", "on-a-branch"], "{made:#}");
    let reasons = json!({
        "no_test_changed": 1, "no_code_changed": 1, "merge": 1, "first_commit": 1, "submodule": 1, "no_message": 1,
        "pass_before": 1, "fail_after": 1, "flaky": 1,
    });
    assert_eq!((&made["left_out"], &made["flaky"]), (&reasons, &json!(["tests/coin.sh"])));
    assert_eq!(task(&made, "again")["family"], task(&made, "on-a-branch")["family"]);
    assert_ne!(task(&made, "again")["family"], task(&made, "binary")["family"]);
    assert_eq!(project.sh("cat tasks/again*/instruction.md"), "Again, as someone asked\n");
    assert!(project.text("tasks check tasks").contains("Sound tasks: 4 of 4."));
    let megabytes: u32 = project.sh("du -sm tasks | cut -f 1").trim().parse().unwrap();
    assert!(megabytes < 6, "the large file is kept once, and the folder has {megabytes} MB");

    // Nothing later is in the container, in a file or among git's objects.
    let (branch, look) = (
        task(&made, "on-a-branch"),
        "git log --all --oneline | wc -l; git status --short; \
        git cat-file --batch-all-objects --batch | grep -ac LATER-merged; find / -xdev -name '*.pack' -o -name merged.sh \
        | grep -vc -e ^/app/.git -e start.git; grep -c eth /proc/net/dev",
    );
    let (reward, printed) = attempt(&project, branch, look);
    assert!(reward == 0.0 && printed.starts_with(r#""1\n0\n0\n0\n"#), "{printed}");

    // Another solution counts, whatever it does to the tests or to .git. One that breaks a passing test does not.
    let own = "echo 'merged() { printf LATER-merged; }' > lib/own.sh";
    assert_eq!(
        attempt(&project, branch, &format!("{own}; rm -rf .git tests/first.sh; echo 'kill $$' > tests/a.sh")).0,
        1.0
    );
    assert_eq!(attempt(&project, branch, &format!("{own}; rm lib/first.sh; echo true > tests/first.sh")).0, 0.0);
    assert_eq!(attempt(&project, branch, "echo 'printf \"PASS tests/%s.sh\\n\" first merged' > run.sh").0, 0.0);
    let check = branch["check"].as_str().unwrap();
    let printed = attempt(&project, branch, &format!("{check} >/dev/null && echo fine; rm lib/first.sh; {check}")).1;
    assert!(printed.starts_with("\"fine") && printed.contains(r"must pass, and do not:\ntests/first.sh"), "{printed}");
}

#[test]
#[ignore = "needs Docker"]
fn docker_a_run_that_is_killed_goes_on_and_leaves_the_users_edits_alone() {
    let project = repository("for name in a b c d; do feature $name; commit \"Add $name\"; done");
    project.sh("mv repo full; git clone -q --depth 4 file://$PWD/full repo");
    let mut first = project.command("tasks from-git repo --out tasks --jobs 1 --test");
    let mut first = first.arg("bash run.sh").stderr(Stdio::null()).spawn().unwrap();
    eventually("a task is made", || !project.sh("ls tasks 2>/dev/null || true").is_empty());
    first.kill().and_then(|()| first.wait()).unwrap();

    project.sh("echo Mine | tee tasks/add-d-*/instruction.md");
    assert_eq!(names(&make(&project, "--max 2")), ["add-d", "add-c"]);
    project.sh("rm -r tasks/add-c-*");
    let made = make(&project, "");
    assert_eq!((names(&made), &made["left_out"]), (vec!["add-d", "add-b"], &json!({ "shallow": 1, "removed": 1 })));
    assert_eq!(project.sh("cat tasks/add-d-*/instruction.md; ls -A tasks | wc -l"), "Mine\n3\n");
    assert_eq!(project.sh("readlink tasks/*/environment | uniq | wc -l"), "1\n");
    project.fails("tasks from-git repo --out tasks --test true", 2, &["made with another --test"]);
    project.sh("git init -q other; git -C other commit -q --allow-empty -m First");
    let other = project.command("tasks from-git other --out tasks --test").arg("bash run.sh").output().unwrap();
    assert!(String::from_utf8_lossy(&other.stderr).contains("another repository"), "{other:?}");
    project.sh("cp -r tasks/add-d-* alone");
    project.fails("tasks list alone", 2, &["environment: links to", "not there"]);
}

#[test]
#[ignore = "needs Docker"]
fn docker_a_model_rewrites_messages_without_seeing_or_quoting_the_solution() {
    let project = repository(
        "feature quoted; echo 'secret=of-the-solution' >> lib/quoted.sh; commit Quoted; feature mute; commit ''",
    );
    let model = Model::new(|prompt, _| {
        if prompt.contains("Quoted") { "Write secret=of-the-solution" } else { "Add `mute`." }.into()
    });
    let made = make(&project, &format!("--model scripted --base-url {}", model.url()));
    assert_eq!(
        project.sh("cat tasks/quoted-*/instruction.md; grep -h '^instruction' tasks/quoted-*/task.toml"),
        "Quoted\ninstruction = \"the commit's message\"\n"
    );
    let name = made["tasks"][0]["name"].as_str().unwrap();
    assert_eq!(project.read(&format!("tasks/{name}/instruction.md")), "Add `mute`.\n");
    assert!(project.read(&format!("tasks/{name}/task.toml")).contains("model-written, by scripted"));
    assert!(model.count() == 2 && !model.prompts().concat().contains("of-the-solution"));
}

#[test]
#[ignore = "needs Docker"]
fn docker_a_set_up_keeps_its_dependencies_and_gives_no_solution_away() {
    let project = repository(
        "feature copied; echo '# long enough to be known by its content' >> lib/copied.sh; commit Copied
         feature other; echo '. node_modules/needed && other' > tests/other.sh; commit Other",
    );
    project.fails(
        "tasks from-git repo --out tasks --test no-such-runner",
        2,
        &["no test passes", "not found", "--setup"],
    );
    project.fails("tasks from-git repo --out tasks --test true --setup no-such-tool", 2, &["no-such-tool", "--setup"]);
    let setup =
        "mkdir node_modules built; touch node_modules/needed; cat lib/* > built/all; cp lib/copied.sh /usr/local";
    let made = make(&project, &format!("--setup '{setup}'"));
    assert_eq!((names(&made), &made["left_out"]["solution_in_image"]), (vec!["other"], &json!(1)));
    let printed = attempt(&project, &made["tasks"][0], "ls; git status --short").1;
    assert!(printed.starts_with(r#""lib\nnode_modules\nrun.sh\ntests"#) && !printed.contains("??"), "{printed}");
    assert_eq!(project.sh("ls -d tasks/.repository/image-* | wc -l"), "1\n");
}

#[test]
fn what_is_no_whole_repository_is_refused_and_init_names_the_ways_to_make_tasks() {
    let project = repository("cd ..; git init -q empty; mkdir plain");
    let from = |source: &str| format!("tasks from-git {source} --test true --out tasks");
    project.fails(&from("nowhere"), 2, &["nowhere", "not a folder"]);
    project.fails(&from("plain"), 2, &["plain", "not a git repository"]);
    project.fails(&from("empty"), 2, &["no commits"]);
    project.fails(&from("repo/lib"), 2, &["inside a repository"]);
    project.fails("tasks from-git repo --test true --out repo/.", 2, &["the repository itself"]);
    project.fails(&from("repo --max 0"), 2, &["--max"]);
    project.fails(&from("repo"), 1, &["no commit gave a task"]);
    project.fails("init study --tasks repo", 2, &["tasks from-git repo", "tasks new", "tasks import"]);
}

#[test]
fn a_new_task_is_sound_and_overwrites_nothing() {
    let project = Project::new();
    project.text("tasks new tasks/mine");
    assert!(project.text("tasks check tasks").contains("Sound tasks: 1 of 1."));
    project.fails("tasks new tasks/mine", 2, &["exists"]);
}
