//! Components that misbehave are stopped within their limits and named, and the work around them goes on.
//! `fixtures/misbehaving` does what its setting `does` says.

use crate::common::{ASK_THEN_SHELL, Model, Project, WRONG_ANSWER, right_answer};
use crate::plugins::{FIXTURES, assert_holds, core_plugin};
use serde_json::{Value, json};
use std::fs::File;
use std::sync::LazyLock;

/// Room for the host and one plugin's memory. Unchecked, each flood here would take gigabytes.
const PEAK_MB: i64 = 300;

/// Compiled into the shared cache once, and not by every test at the same time.
static UNRULY: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let bytes = std::fs::read(format!("{FIXTURES}/misbehaving.wasm")).unwrap();
    Project::new().write("bad.wasm", &bytes).text("plugin list bad.wasm");
    bytes
});

/// A project with one task, and the component as bad.wasm.
pub struct Bench {
    pub project: Project,
    pub model: Model,
}

impl Bench {
    pub fn new(config: &str) -> Self {
        Self::with_model(Model::new(|_, _| WRONG_ANSWER.into()), config)
    }

    pub fn with_model(model: Model, config: &str) -> Self {
        let project = Project::new();
        project.tasks(0..1).config(&model, config).write("bad.wasm", &*UNRULY);
        Self { project, model }
    }

    fn limited(limit: &str) -> Self {
        Self::new(&format!("[plugins.limits]\n{limit}"))
    }

    /// The JSON of a command that must succeed, and stay within `PEAK_MB`.
    #[expect(clippy::zombie_processes, reason = "wait4 reaps it, and tells its peak memory")]
    fn within_memory(&self, args: &str) -> Value {
        let [out, err] = ["stdout", "stderr"].map(|name| File::create(self.project.path(name)).unwrap());
        let child = self.project.command(&format!("{args} --json")).stdout(out).stderr(err).spawn().unwrap();
        // SAFETY: rusage is plain numbers, the pointers are to live values, and the child is ours.
        let (status, usage) = unsafe {
            let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
            assert!(libc::wait4(child.id() as i32, &mut status, 0, &mut usage) > 0);
            (status, usage)
        };
        assert_eq!(status, 0, "harnest {args}: {}", self.project.read("stderr"));
        let peak_mb = usage.ru_maxrss / 1024;
        println!("harnest {args}: at most {peak_mb} MB");
        assert!(peak_mb < PEAK_MB, "harnest {args} took {peak_mb} MB");
        serde_json::from_str(&self.project.read("stdout")).unwrap()
    }

    /// What `show` has of the one trial of `spec`.
    fn trial(&self, spec: &str) -> Value {
        let _ = std::fs::remove_dir_all(self.project.path("out"));
        self.project.write("harness.toml", spec);
        self.within_memory("run harness.toml --out out");
        self.project.json("show out task-0")
    }

    /// The step of the node `unruly`, told what to do.
    fn step(&self, does: &str) -> Value {
        self.trial(&node("unruly", does))["runs"][0]["trace"][0].take()
    }

    #[track_caller]
    fn allows(&self, does: &str) -> String {
        let output = &self.step(does)["output"];
        assert_eq!(output["errored"], false, "{does}: {}", output["text"]);
        output["text"].as_str().unwrap().into()
    }

    #[track_caller]
    fn stops(&self, does: &str, cause: &str) -> Value {
        let step = self.step(does);
        assert_eq!(step["output"]["errored"], true, "{does} was allowed");
        assert_holds(&step["output"]["text"], &["plugin `unruly`", "while running", cause]);
        step
    }
}

fn node(plugin: &str, does: &str) -> String {
    format!("nodes = [{{ id = 'it', uses = 'bad.wasm#{plugin}', with = {{ does = '{does}' }} }}]")
}

fn with_policy(does: &str) -> String {
    let retry = format!("{{ policy = 'bad.wasm#chooser', max_attempts = 2, with = {{ does = '{does}' }} }}");
    format!("nodes = [{{ id = 'check', uses = 'check' }}]\nretry = {retry}")
}

#[test]
fn computing_and_sleeping_are_limited_and_waiting_for_the_sandbox_is_not() {
    let bench = Bench::limited("cpu_seconds = 1");
    bench.stops("loop", "1 s of computing or sleeping (plugins.limits.cpu_seconds)");
    bench.stops("sleep-ms 3600000", "plugins.limits.cpu_seconds");
    bench.allows("wait 1.5");
    Bench::new("").allows("sleep-ms 1500");
}

#[test]
fn an_endless_loop_before_any_call_is_stopped_and_its_phase_named() {
    let Bench { project, .. } = &Bench::limited("cpu_seconds = 0.5");
    project.write("start.wasm", core_plugin("(func $spin (loop (br 0))) (start $spin)", ""));
    project.fails("plugin list start.wasm", 2, &["`start.wasm` was stopped while starting", "cpu_seconds"]);
    project.write("describe.wasm", core_plugin("", "(loop (br 0))"));
    project.fails("plugin list describe.wasm", 2, &["was stopped while describing itself", "cpu_seconds"]);
    project.write("harness.toml", node("unruly", "early loop"));
    project.fails("run harness.toml", 2, &["`unruly` was stopped while checking its settings", "cpu_seconds"]);
}

#[test]
fn a_memory_bomb_is_stopped() {
    let bench = Bench::limited("memory_mb = 32");
    bench.allows("allocate-mb 28");
    bench.stops("allocate-mb 32", "32 MB of memory (plugins.limits.memory_mb)");
    bench.stops("allocate-mb 3000", "plugins.limits.memory_mb");
}

#[test]
fn memories_and_tables_are_counted_and_tables_take_memory() {
    let Bench { project, .. } = &Bench::limited("memories = 3\ntables = 5\nmemory_mb = 32");
    let cases = [
        ("(memory 1)".repeat(2), "(memory 1)".repeat(3), "3 memories (plugins.limits.memories)"),
        ("(table 1 funcref)".repeat(5), "(table 1 funcref)".repeat(6), "5 tables (plugins.limits.tables)"),
        ("(table 2000000 funcref)".repeat(2), "(table 2000000 funcref)".repeat(3), "plugins.limits.memory_mb"),
    ];
    for (within, past, cause) in cases {
        project.write("within.wasm", core_plugin(&within, "")).text("plugin list within.wasm");
        project.write("past.wasm", core_plugin(&past, "")).fails(
            "plugin list past.wasm",
            2,
            &["while starting", cause],
        );
    }
}

#[test]
fn deep_recursion_and_hoarded_handles_are_stopped() {
    let bench = Bench::new("");
    assert_eq!(bench.allows("recurse 1000"), "1000");
    bench.stops("recurse 1000000000", "recursed too deeply");
    bench.allows("timers 1000");
    bench.stops("timers 10000000", "handles at once");
}

#[test]
fn huge_values_are_refused_by_their_size_in_the_host() {
    let bench = Bench::limited("value_mb = 1");
    assert_eq!(bench.allows("give-kb 1023").len(), 1023 << 10);
    bench.stops("give-kb 1025", "1 MB for one value (plugins.limits.value_mb)");
    bench.stops("give-kb 100000", "plugins.limits.value_mb");
    bench.allows("state-kb 1000");
    bench.stops("state-kb 1030", "1 MB of state (plugins.limits.value_mb)");
    bench.allows("objects 1000");
    // 14 MB of text, which is within the default limit, and over a gigabyte as a tree.
    Bench::new("").stops("objects 2000000", "too large once read");
}

#[test]
fn a_flood_of_log_or_printed_output_is_stopped_and_its_start_kept() {
    let bench = Bench::limited("log_kb = 8");
    let cause = "8 KB of log and printed output (plugins.limits.log_kb)";
    bench.allows("log-kb 7");
    assert_eq!(bench.stops("log-kb 1000000000", cause)["log"].as_array().unwrap().len(), 7);
    bench.stops("log-blanks 1000000000", cause);
    bench.allows("print-kb 8");
    bench.stops("print-kb 9", cause);
    assert_eq!(bench.stops("print-kb 1000000000", cause)["log"][0].as_str().unwrap().len(), (8 << 10) + 1);
}

#[test]
fn endless_model_calls_end_at_the_limit() {
    let bench = Bench::limited("model_calls = 5");
    bench.allows("chat 5");
    let step = bench.stops("chat 1000000000", "5 model calls (plugins.limits.model_calls)");
    assert_eq!(step["calls"].as_array().unwrap().len(), 5);
    bench.stops("chat-all 6", "plugins.limits.model_calls");
    assert_eq!(bench.model.prompts().len(), 10);
}

#[test]
fn endless_model_calls_end_at_the_trials_budget() {
    // A call is 11 tokens.
    let bench = Bench::new("usd_per_million = { input = 1e6, output = 1e6 }\n[budget]\nusd = 1000\ntrial_usd = 30");
    assert_eq!(bench.trial(&node("unruly", "chat 2"))["trial"]["status"], "done");
    assert_eq!(bench.trial(&node("unruly", "chat 1000000000"))["trial"]["status"], "over-budget");
    assert_eq!(bench.model.prompts().len(), 2 + 3);
}

#[test]
fn a_flood_of_commands_is_stopped_by_their_number_and_by_their_size() {
    let bench = Bench::limited("commands = 3");
    bench.allows("commands 3");
    bench.stops("commands 1000000000", "3 commands and file operations (plugins.limits.commands)");
    let bench = Bench::limited("memory_mb = 2");
    bench.allows("long-commands 20");
    bench.stops("long-commands 1000000000", "2 MB of commands and their output (plugins.limits.memory_mb)");
}

#[test]
fn the_hosts_files_variables_and_network_are_out_of_reach() {
    let bench = Bench::new("");
    let secret = bench.project.write("secret.txt", "hunter2").path("secret.txt");
    assert_eq!(bench.allows("folders"), "");
    bench.stops(&format!("read {}", secret.display()), "No such file");

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    bench.stops(&format!("connect {}", listener.local_addr().unwrap().port()), "access-denied");
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);

    bench.project.write("harness.toml", node("unruly", "environment"));
    assert!(
        bench.project.command("run harness.toml --out env").env("SECRET", "hunter2").output().unwrap().status.success()
    );
    let output = &bench.project.json("show env task-0")["runs"][0]["trace"][0]["output"];
    assert_eq!((&output["text"], &output["errored"]), (&json!(""), &json!(false)));
}

#[test]
fn the_clock_and_random_numbers_repeat_and_follow_the_seed() {
    let bench = Bench::new("");
    let first = bench.allows("chance");
    assert_eq!(bench.allows("chance"), first);
    bench.project.write("harnest.toml", format!("seed = 2\n{}", bench.project.read("harnest.toml")));
    assert_ne!(bench.allows("chance"), first);
}

#[test]
fn a_capability_must_be_declared_and_not_withheld() {
    let bench = Bench::new("[plugins.withhold]\nunruly = ['shell']");
    for (does, need) in [("chat 1", "model"), ("commands 1", "shell"), ("read x", "files"), ("state-kb 1", "state")] {
        let cause = format!("it used `{need}`, which it does not declare");
        assert_holds(&bench.trial(&node("needless", does))["trial"]["note"], &["`needless`", &cause]);
    }
    bench.project.write("harness.toml", node("unruly", "nothing"));
    bench.project.fails("run harness.toml", 2, &["bad.wasm#unruly` needs `shell`", "plugins.withhold"]);
    bench.project.write("harness.toml", node("chooser", "nothing"));
    bench.project.fails("run harness.toml", 2, &["of kind policy, not node"]);

    let early = Bench::new("");
    early.project.write("harness.toml", node("unruly", "early chat"));
    early.project.fails("run harness.toml", 2, &["checking its settings", "it used `model`"]);
    assert_eq!((bench.model.prompts().len(), early.model.prompts().len()), (0, 0));
}

#[test]
fn a_pin_admits_only_the_file_that_it_names() {
    let bench = Bench::new("");
    let digest = bench.project.json("plugin check bad.wasm#needless")["digest"].as_str().unwrap().to_owned();
    let pinned = format!("nodes = [{{ id = 'it', uses = 'bad.wasm#needless', digest = '{digest}' }}]");
    assert_eq!(bench.trial(&pinned)["trial"]["status"], "done");
    let wrong = "0".repeat(64);
    bench.project.write("harness.toml", pinned.replace(&digest, &wrong));
    bench.project.fails("run harness.toml", 2, &["node `it`", &digest, "not the pinned"]);
    let policy = with_policy("nothing").replace("max_attempts = 2", &format!("digest = '{wrong}'"));
    bench.project.write("harness.toml", policy).fails("run harness.toml", 2, &["[retry]", "not the pinned"]);
}

#[test]
fn the_log_the_printed_output_and_the_panic_reach_the_trace() {
    let bench = Bench::new("");
    let step = bench.stops("panic", "out of ideas");
    assert_eq!(step["log"][0], "a logged line");
    assert_holds(&step["log"][1], &["a printed line", "panicked at", "out of ideas"]);
    assert!(bench.project.text("show out task-0").contains("log: a logged line"));
    bench.stops("exit", "was stopped while running: it exited");
    bench.stops("refuse", "failed while running: this is not for me");
}

#[test]
fn a_misbehaving_extractor_leaves_a_note_and_the_other_signals() {
    for (does, cause) in [("loop", "cpu_seconds"), ("infinity", "not a finite number"), ("chat 1", "it used `model`")] {
        let config = "[plugins]\nload = ['bad.wasm']\nlimits = { cpu_seconds = 0.5 }\n[search.with.watcher]";
        let trial = Bench::new(&format!("{config}\ndoes = '{does}'")).trial(ASK_THEN_SHELL);
        let run = &trial["runs"][0];
        assert_holds(&run["notes"][0], &["`watcher`", "while reading a run", cause]);
        assert_eq!((&trial["trial"]["status"], &run["signals"]["failed-commands"]), (&json!("done"), &json!(0.0)));
    }
}

#[test]
fn a_misbehaving_policy_ends_its_trial_which_is_still_graded() {
    let bench = Bench::limited("cpu_seconds = 0.5\nlog_kb = 8");
    // It always asks for another attempt.
    assert_eq!(bench.trial(&with_policy("give-kb 7"))["trial"]["attempts"], 2);
    for (does, cause) in [("loop", "cpu_seconds"), ("give-kb 8", "8 KB of handoff"), ("commands 1", "used `shell`")] {
        let trial = &bench.trial(&with_policy(does))["trial"];
        assert_holds(&trial["note"], &["`chooser` was stopped while deciding on a retry", cause]);
        assert_eq!((&trial["attempts"], &trial["reward"]), (&json!(1), &json!(0.0)));
    }
}

#[test]
fn a_move_may_propose_only_so_many_specs() {
    let Bench { project, .. } = &Bench::limited("candidates = 3");
    let check = |does: &str| project.command("plugin check bad.wasm#mover-1 --with").arg(does).output().unwrap();
    assert!(check("does=copies 3").status.success());
    let past = check("does=copies 4");
    assert_holds(&json!(String::from_utf8_lossy(&past.stderr)), &["3 specs at once (plugins.limits.candidates)"]);
}

#[test]
fn a_study_among_misbehaving_plugins_of_every_kind_reaches_its_verdict() {
    let model = Model::new(|prompt, _| match prompt.contains("out.txt holds no word") {
        true => right_answer(prompt),
        false => WRONG_ANSWER.into(),
    });
    let config = "
        [plugins.limits]
        cpu_seconds = 0.5
        memory_mb = 64
        [search]
        moves = ['bad.wasm#mover-1', 'bad.wasm#mover-2', 'bad.wasm#mover-3', 'add-retry']
        evidence = false
        candidates = ['bomb.toml', 'flood.toml', 'policy.toml']
        generations = 1
        parents = 1
        width = 1
        trials = 30
        [search.with]
        mover-1.does = 'cycle'
        mover-2.does = 'blanks 1000000'
        mover-3.does = 'loop'
        watcher.does = 'panic'";
    let bench = Bench::with_model(model, config);
    bench.project.tasks(0..16).write("harness.toml", ASK_THEN_SHELL).write("policy.toml", with_policy("panic"));
    bench.project.write("bomb.toml", node("unruly", "allocate-mb 3000"));
    bench.project.write("flood.toml", node("unruly", "log-kb 1000000000"));

    let result = bench.within_memory("optimize --out study --jobs 2");
    assert_eq!(result["verdict"], "accepted");
    assert_eq!(result["candidates"].as_array().unwrap().len(), 5);
    let notes = &result["notes"];
    assert_holds(&notes[0], &["`mover-2` was stopped while proposing specs", "plugins.limits.value_mb"]);
    assert_holds(&notes[1], &["`mover-3` was stopped while proposing specs", "plugins.limits.cpu_seconds"]);
    assert_holds(&notes[2], &["`mover-1` proposed a spec that was refused", "cycle"]);
}
