//! Bad input ends with exit code 2 and a message that names the cause, before any model is called.

use crate::common::{ASK_THEN_SHELL, Model, Project, right_answer};

fn project() -> (Project, Model) {
    let (project, model) = (Project::new(), Model::new(|prompt, _| right_answer(prompt)));
    project.tasks(0..12).config(&model, "").write("harness.toml", ASK_THEN_SHELL);
    (project, model)
}

#[test]
fn a_bad_spec_is_named_with_its_file() {
    let (project, model) = project();
    let ask = |more: &str| format!("[[nodes]]\nid = 'a'\nuses = 'ask'\n{more}");
    let cases = [
        (format!("edges = ['ask -> shell -> ask']\n{ASK_THEN_SHELL}"), "a cycle, ask -> shell -> ask"),
        (ASK_THEN_SHELL.replace("uses = 'shell'", "uses = 'shel'"), "no node `shel`; did you mean `shell`?"),
        (ASK_THEN_SHELL.replace("uses = 'shell'", "uses = 'feedback'"), "of kind policy, not node"),
        (ASK_THEN_SHELL.replace("uses = 'shell'", "uses = './gone.wasm'"), "gone.wasm: cannot be read"),
        (ask("cahce = true"), "did you mean `cache`?"),
        (ask("with.promt = 'x'"), "no setting `promt`; did you mean `prompt`?"),
        (ask("with.max_tokens = 'many'"), "max_tokens"),
        (ask("with.model = 'cheap'"), "the config has no [models.cheap]"),
        (ask("tune.tone = ['kind']"), "no setting holds the placeholder {tone}"),
        (ask("tune.model = ['default', 'typo']"), "from `tune.model`: the config has no [models.typo]"),
        (ask("cache = true"), "it reads feedback"),
        (ask("[retry]\nmax_attempts = 0"), "must be from 1 to 10000"),
        (ask("[retry]\nmax_attempts = 10001"), "must be from 1 to 10000"),
        (ask("[retry]\npolicy = 'feedbak'"), "did you mean `feedback`?"),
        (ask("with = {"), "line 4"),
        ("nodes = [{ id = 'c', uses = 'check', cache = true }]".into(), "it gives a verdict"),
        (String::new(), "nodes"),
    ];
    for (spec, cause) in cases {
        project.write("harness.toml", spec).fails("optimize", 2, &["harness.toml", cause]);
    }
    assert_eq!(model.prompts().len(), 0);
    assert!(!project.path("studies").exists());
}

#[test]
fn a_bad_config_is_named_with_its_fix() {
    let (project, model) = project();
    let second = format!("[models.cheap]\nname = 'other'\nbase_url = '{}'", model.url());
    let cases = [
        ("[search]\ngenerashuns = 2", "did you mean `generations`?"),
        ("[search]\nobjective = 'qualty'", "did you mean `quality`?"),
        ("[search]\nmoves = ['add-retri']", "did you mean `add-retry`?"),
        ("[search.with.add-retri]\nmax_attempts = 2", "did you mean `add-retry`?"),
        ("[search]\ncost = 'usd'", "[models.default] has no price"),
        ("usd_per_million = { input = 1.0, output = 2.0 }", "add `usd = ...` under [budget]"),
        (&second, "tokens of different models are not comparable"),
        ("[holdout]\nshare = 50", "holdout.share must lie between 0 and 1"),
        ("[holdout]\nmax_loss = 3", "holdout.max_loss must be from 0 to 1"),
        ("[search]\nstrategy = 'guided'", "remove `strategy`"),
        ("[search]\ntasks = 'tasks'\n[holdout]\nshare = 0.5", "all of `tasks` are held out"),
        ("[holdout]\nshare = 0.2", "too few tasks to split"),
    ];
    for (config, cause) in cases {
        project.config(&model, config).fails("optimize", 2, &["harnest.toml", cause]);
    }
    project.config(&model, "api_key_env = 'HARNEST_TEST_UNSET'").fails("optimize", 2, &["HARNEST_TEST_UNSET"]);
    project.write("held.txt", "task-1\ntask-twelve\n").config(&model, "[holdout]\ntasks = 'held.txt'");
    project.fails("optimize", 2, &["held.txt: line 2: there is no task `task-twelve`"]);
    project.fails("optimize tasks", 2, &["harnest init"]);
    assert_eq!(model.prompts().len(), 0);
}

#[test]
fn a_lone_task_with_no_verifier_is_refused() {
    let (project, model) = project();
    std::fs::remove_file(project.path("tasks/task-7/tests/test.sh")).unwrap();
    project.fails("run harness.toml --task task-7", 2, &["task-7", "test.sh"]);
    assert_eq!(model.prompts().len(), 0);
}

#[test]
fn an_unreachable_model_is_named_by_optimize_run_and_doctor() {
    let (project, _) = project();
    // Bound and never listening, so that no other test can take the port.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/v1", closed.local_addr().unwrap());
    project.fails(&format!("optimize --base-url {url}"), 2, &[&url]);
    project.fails(&format!("run harness.toml --base-url {url}"), 2, &[&url]);
    project.write("harnest.toml", format!("[models.default]\nname = 'm'\nbase_url = '{url}'"));
    let doctor = project.output("doctor");
    let report = String::from_utf8_lossy(&doctor.stdout);
    assert!(doctor.status.code() == Some(1) && report.contains("ok      sandbox") && report.contains(&url), "{report}");
}

#[test]
fn a_spec_saved_on_windows_is_the_same_spec() {
    let project = Project::new();
    let spec = "[[nodes]]\nid = 'a'\nuses = 'ask'\nwith.prompt = '''\none\ntwo'''\n";
    project.write("clean.toml", spec).write("windows.toml", format!("\u{feff}{}", spec.replace('\n', "\r\n")));
    assert_eq!(project.json("graph windows.toml"), project.json("graph clean.toml"));
}

#[test]
fn a_study_of_a_newer_format_is_refused_and_left_untouched() {
    let (project, _) = project();
    std::fs::create_dir(project.path("study")).unwrap();
    rusqlite::Connection::open(project.path("study/study.db"))
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    let before = std::fs::read(project.path("study/study.db")).unwrap();
    project.fails("show study", 2, &["study format 99"]);
    project.fails("optimize --out study", 2, &["study format 99"]);
    assert_eq!(std::fs::read(project.path("study/study.db")).unwrap(), before);
}

#[test]
fn init_writes_the_starter_and_overwrites_nothing() {
    let project = Project::new();
    project.text("init new");
    let starter = concat!(env!("CARGO_MANIFEST_DIR"), "/starter/tasks");
    let listed = |dir: &str| project.command("tasks list --json").arg(dir).output().unwrap().stdout;
    assert_eq!(String::from_utf8(listed("new/tasks")).unwrap(), String::from_utf8(listed(starter)).unwrap());
    project.write("new/harness.toml", "mine").fails("init new", 2, &["overwrites nothing"]);
    assert_eq!(project.read("new/harness.toml"), "mine");
}
