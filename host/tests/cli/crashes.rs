//! Kills, interrupts, a full disk and a second process.

use crate::common::{ASK_THEN_SHELL, CACHE, Model, Project, eventually, right_answer};
use crate::optimize::{after_feedback, findings, project};
use rand::{RngExt, SeedableRng};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

fn start(project: &Project, mut command: Command) -> Child {
    std::fs::create_dir_all(project.path("tmp")).unwrap();
    command.env("TMPDIR", project.path("tmp")).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

fn is_running(project: &Project, command: &str) -> bool {
    !project.sh(&format!("grep -als '^{}' /proc/[0-9]*/cmdline || true", command.replace(' ', "."))).is_empty()
}

/// `HARNEST_KILLS=100` gives the long form.
#[test]
fn after_kills_at_random_moments_a_study_ends_as_an_unbroken_one_and_pays_again_only_for_calls_in_flight() {
    const JOBS: usize = 2;
    let kills: usize = std::env::var("HARNEST_KILLS").map_or(8, |count| count.parse().unwrap());
    let model = Model::new(|prompt, seed| if seed % 3 == 0 { right_answer(prompt) } else { after_feedback(prompt) });
    let project =
        project(&model, 12 + kills, "[search]\nmoves = ['add-retry', 'tune']\ngenerations = 2\nwidth = 2\ntrials = 60");
    let unbroken = project.json("optimize --out unbroken");
    let calls = model.prompts().len();

    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    for kill in 0..kills {
        let mut study = start(&project, project.command(&format!("optimize --out study --jobs {JOBS}")));
        // Every fourth falls at any time from the start. The others fall soon after a call, all through the study.
        if kill % 4 > 0 {
            eventually("the study got further", || {
                model.count() >= calls + calls * kill / kills || study.try_wait().unwrap().is_some()
            });
        }
        std::thread::sleep(Duration::from_millis(random.random_range(0..if kill % 4 > 0 { 30 } else { 400 })));
        study.kill().unwrap();
        assert_eq!(study.wait().unwrap().code(), None, "it ended before kill {kill}");
    }
    let resumed = project.json("optimize --out study");
    assert_eq!((findings(&resumed), &resumed["spent"]), (findings(&unbroken), &unbroken["spent"]));
    let repaid = model.count() - 2 * calls;
    println!("{kills} kills over {calls} calls; {repaid} calls were paid for again");
    assert!(repaid <= kills * JOBS);
    assert_eq!(project.sh("ls -A tmp"), "");
}

#[test]
fn ctrl_c_ends_a_study_and_its_sandboxes_and_says_how_to_go_on_and_a_second_process_is_refused() {
    let mark = format!("sleep 600.{}", std::process::id());
    let reply = format!("```bash\n{mark}\n```");
    let model = Model::new(move |_, _| reply.clone());
    let project = project(&model, 12, "");
    let is_sleeping = || is_running(&project, &mark);
    let study = start(&project, project.command("optimize --out study"));
    eventually("a command ran", is_sleeping);
    project.fails("optimize --out study", 2, &["another harnest is working on this study"]);

    project.sh(&format!("kill -INT {}", study.id()));
    let output = study.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert!(String::from_utf8_lossy(&output.stderr).contains("run the same command again"));
    eventually("the sandboxes ended", || !is_sleeping());
    assert!(project.text("show study").contains("No trial has finished"), "an interrupted trial is not scored");
    assert_eq!(project.sh("ls -A tmp"), "");
}

#[test]
fn nothing_that_a_reviewer_or_the_validation_started_outlives_ctrl_c_or_a_kill() {
    let mark = format!("sleep 300.{}", std::process::id());
    let (project, model) = (Project::new(), Model::new(|_, _| String::new()));
    project.sh("echo 1 >a; git init -q; git add a; git commit -qm one; echo 2 >a");
    for key in ["[review.programs.slow]\ncommand", "[review]\nvalidate"] {
        project.config(&model, &format!("{key} = '{mark} & wait'"));
        for signal in ["INT", "KILL"] {
            let mut harnest = start(&project, project.command("review"));
            eventually("the command ran", || is_running(&project, &mark));
            project.sh(&format!("kill -{signal} {}", harnest.id()));
            harnest.wait().unwrap();
            eventually(&format!("`{key}` ended after SIG{signal}"), || !is_running(&project, &mark));
        }
    }
}

/// Each stand-in stalls at the moment when harnest has files in a temporary folder.
#[test]
fn no_temporary_folder_outlives_ctrl_c_or_a_kill() {
    const STALL: &str = "touch $BUSY; while kill -0 $PPID; do sleep 0.1; done; exit 1";
    let project = Project::new();
    let (busy, stalls) = (project.path("busy"), project.path("model-stalls"));
    let model = Model::new(move |prompt, _| {
        if stalls.exists() {
            std::fs::write(&busy, "").unwrap();
            eventually("the test went on", || !busy.exists());
        }
        format!("```bash\necho {} > out.txt\n```", prompt.len())
    });
    project.tasks(0..1).write("harness.toml", ASK_THEN_SHELL).write("tasks/task-0/solution/solve.sh", "true");
    project.write("tasks/task-0/environment/Dockerfile", "FROM debian:bookworm-slim");
    project.config(&model, &format!("[review.programs.slow]\ncommand = '{STALL}'"));
    let git = format!(r#"case "$*" in *fetch*|*"-- a b") {STALL};; esac; PATH=${{PATH#*:}} exec git "$@""#);
    let harbor = format!(
        r#"while read -r line; do case $line in *'"upload"'*) {STALL};; esac; sed 's/^{{/{{"exit_code":0,/' <<<$line; done"#
    );
    project
        .write("bin/git", format!("#!/bin/bash\n{git}"))
        .write("bin/harnest-harbor", format!("#!/bin/bash\n{harbor}"));
    project.sh(
        "chmod +x bin/*; mkdir work tmp; echo 1 >work/a; git init -q; git add work; git commit -qm one; echo 2 >work/a",
    );

    let cache = project.path("cache");
    project.sh(&format!("mkdir -p cache/tasks; ln -s '{}' cache", CACHE.join("compiled").display()));
    let path = format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap());
    let left = || project.sh("ls -A tmp; ls -A cache/tasks");
    for args in [
        "review",
        "tasks list file:///tasks.git",
        "run harness.toml --workspace work --instruction Write.",
        "tasks check tasks --runner harbor",
        "plugin check ask --model scripted",
    ] {
        if args.starts_with("plugin") {
            project.write("model-stalls", "");
        }
        for signal in ["INT", "KILL"] {
            let mut command = project.command(args);
            command.env("PATH", &path).env("BUSY", project.path("busy")).env("HARNEST_CACHE", &cache);
            let mut harnest = start(&project, command);
            eventually("a stand-in stalled", || project.path("busy").exists() || harnest.try_wait().unwrap().is_some());
            assert!(harnest.try_wait().unwrap().is_none(), "{args}: {:?}", harnest.wait_with_output());
            assert_ne!(left(), "", "{args} had no temporary files to leave");
            project.sh(&format!("kill -{signal} {}", harnest.id()));
            harnest.wait().unwrap();
            eventually(&format!("`{args}` left nothing after SIG{signal}"), || left().is_empty());
            project.sh("rm busy");
        }
    }
}

#[test]
fn a_full_disk_gives_a_clear_error_and_a_study_that_opens_and_resumes() {
    let model = Model::new(|prompt, _| after_feedback(prompt));
    let project = project(&model, 12, crate::optimize::RETRY_ONLY);
    let script = "mount -t tmpfs -o size=400k none disk; ! $HARNEST optimize --out disk/study --sandbox embedded 2>said; cp -r disk/study .";
    project.sh(&format!(
        "mkdir disk; unshare --mount $([ $(id -u) = 0 ] || echo --map-current-user --keep-caps) bash -ec '{script}'"
    ));
    let said = project.read("said");
    assert!(
        said.contains("study.db") && said.contains("disk is full") && said.contains("same command again"),
        "{said}"
    );
    project.text("show study");
    assert_eq!(findings(&project.json("optimize --out study")), findings(&project.json("optimize --out unbroken")));
}

#[test]
fn a_resume_after_a_change_says_what_changed() {
    let model = Model::new(|prompt, _| after_feedback(prompt));
    let project = project(&model, 12, crate::optimize::RETRY_ONLY);
    project.sh(concat!(
        "cp ",
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/plugins-1.0.0/*.wasm .; printf '[plugins]\nload = [\"node.wasm\"]' >> harnest.toml"
    ));
    project.sh("$HARNEST optimize --out study; git init -q; git add harnes* tasks *.wasm");
    for (change, said) in [
        ("sed -i '1i seed = 2' harnest.toml", "the seed changed"),
        ("sed -i s/scripted/other/ harnest.toml", "model `default` changed"),
        ("sed -i \"s/uses = 'ask'/&, with.system = 'Hi'/\" harness.toml", "the harness changed"),
        ("echo >> tasks/task-1/tests/test.sh", "task `task-1` changed"),
        ("printf '\\0\\2\\1x' >> node.wasm", "plugin `"),
    ] {
        project.sh(&format!("git checkout -q .; {change}"));
        project.fails("optimize --out study", 2, &[said, "undo the change"]);
    }
}

#[test]
fn out_never_replaces_a_file_that_is_no_studys() {
    let model = Model::new(|prompt, _| after_feedback(prompt));
    let project = project(&model, 12, crate::optimize::RETRY_ONLY);
    project.sh("$HARNEST optimize --out study; $HARNEST export study --out bundle");
    project.write("mine/calls.jsonl", "paid for");
    for command in ["optimize", "run harness.toml", "report study", "replay bundle"] {
        project.fails(&format!("{command} --out mine"), 2, &["mine/calls.jsonl", "would be overwritten"]);
    }
    project.fails("report study --out bundle", 2, &["would be overwritten"]);
    assert_eq!(project.sh("ls mine; cat mine/*"), "calls.jsonl\npaid for");
    project.write("pages/notes.txt", "").sh("$HARNEST report study --out pages; $HARNEST report study --out pages");

    project.sh(
        "mkdir theirs versioned text tar; echo mine | tee text/study.db tar/handoff.tar mine.json study/trials.csv
         make() { python3 -c \"import sqlite3; sqlite3.connect('$1/study.db').executescript('create table t (a); $2')\"; }
         make theirs; make versioned 'pragma user_version = 2'; echo '{\"type\": \"error\"}' > log.jsonl; cp -r study other",
    );
    let stored = || project.sh("cat theirs/* versioned/* text/* tar/* mine.json study/trials.csv | cksum");
    let before = stored();
    for out in ["theirs", "versioned", "text", "tar"] {
        for command in ["optimize", "run harness.toml", "report study", "replay bundle"] {
            project.fails(&format!("{command} --out {out}"), 2, &[&format!("{out}/"), "choose another --out"]);
        }
    }
    project.fails("run harness.toml --out study", 2, &["trials.csv: would be overwritten"]);
    project.fails("report study --out other", 2, &["holds another study"]);
    for out in ["mine.json", "theirs/study.db"] {
        project.fails(&format!("diagnose log.jsonl --out {out}"), 2, &["would be overwritten"]);
    }
    assert_eq!(stored(), before);
}

#[test]
fn sandboxes_that_the_machine_kills_cost_no_reward_and_no_call() {
    let (release, released) = std::sync::mpsc::channel::<()>();
    let released = std::sync::Mutex::new(released);
    let model = Model::new(move |prompt, _| {
        let _ = released.lock().unwrap().recv();
        right_answer(prompt)
    });
    let project = project(&model, 3, "");
    let run = project.command("run harness.toml --jobs 1 --json").stdout(Stdio::piped()).spawn().unwrap();
    eventually("the first trial asked the model", || model.count() == 1);
    let dying = project.sh(&format!(
        "children() {{ cat /proc/$1/task/*/children; }}; launcher=$(children {}); supervisors=$(children $launcher)
         for pid in $launcher $supervisors $(for supervisor in $supervisors; do children $supervisor; done); do
             printf '/proc/%s/task/*/status ' $pid
         done
         kill -KILL $supervisors $launcher",
        run.id()
    ));
    // A signal takes effect some time after `kill` returns.
    eventually("they ended", || project.sh(&format!("grep -hs '^State:.[^ZX]' {dying} || true")).is_empty());
    drop(release);
    let result: serde_json::Value = serde_json::from_slice(&run.wait_with_output().unwrap().stdout).unwrap();
    let rewards: Vec<_> = result["trials"].as_array().unwrap().iter().map(|trial| trial["reward"].as_f64()).collect();
    assert_eq!((rewards, model.count()), (vec![Some(1.0); 3], 3));
    assert_eq!(result["model_calls"]["reused"], 1, "the first trial started over");
}
