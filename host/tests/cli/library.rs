//! The library in this process, through its public API alone. Its tutorial has the plain cases.

use crate::common::{ASK_THEN_SHELL, Model, Project, WRONG_ANSWER, right_answer};
use harnest::model::Request;
use harnest::stats::Cost;
use harnest::tools;
use harnest::{
    Builder, Error, Event, Feeder, Harness, Host, Input, Listener, Node, NodeError, Options, Output, Plugin,
};
use std::sync::mpsc;

/// Spawned, so that the future must be `Send`.
fn block_on<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(runtime.spawn(work)).unwrap()
}

/// The test is that this compiles.
#[expect(dead_code)]
fn every_job_can_be_spawned(project: &harnest::Project, options: &Options, with: &harnest::Settings) {
    fn send(_: impl Future + Send) {}
    send(project.forecast());
    send(project.pilot());
    send(project.experiment(2, None));
    send(tools::run("", 1, options));
    send(tools::run_in_folder("", tools::FolderWork::new("", ""), options));
    send(tools::resume("", None, None, false, options));
    send(tools::compare("", "", &Default::default()));
    send(tools::show("", None));
    send(async { tools::Server::open("", &Default::default(), options).await.unwrap().run(async {}).await });
    send(tools::report("", options));
    send(tools::export("", "", false, options));
    send(tools::replay("", Default::default(), options));
    send(tools::check_tasks("", options));
    send(tools::check_plugin("", with, options));
    send(tools::try_move("", "", None, with, options));
    send(tools::doctor(options));
    send(tools::review(None, None, options));
    send(tools::review_push("", None, options));
    send(tools::diagnose("", None, 1, None, options));
}

fn with_model(model: &Model, more: &str) -> Builder {
    Harness::builder().config(format!("[models.default]\nname = 'scripted'\nbase_url = '{}'\n{more}", model.url()))
}

fn say(text: &'static str) -> impl Node {
    move |_: &Input, _: &[Feeder]| Output::new(text)
}

struct Ask;

impl Node for Ask {
    async fn run(&self, input: &Input, _: &[Feeder], host: &Host) -> Result<Output, NodeError> {
        let request = Request::prompt(&input.instruction);
        Ok(Output::new(host.chat("default", request).await?.text))
    }
}

#[test]
fn a_plugins_calls_pass_its_middleware() {
    let model = Model::new(|_, _| "Hello.".into());
    let ask = Plugin::new("ask").through(Plugin::new("brief").with("text", "Be brief."));
    let builder = with_model(&model, "").plugin("ask", ask);
    let run = block_on(async { builder.build().await?.run("Greet me.").await }).unwrap();
    assert!(model.prompts()[0].contains("Be brief.") && run.trace[0].edits[0].middleware == "brief");
}

#[test]
fn a_merge_goes_on_in_the_workspace_of_the_draft_that_wins_and_a_hint_changes_which() {
    let model = Model::new(|prompt, _| match (prompt.contains("Think"), prompt.contains("word-7")) {
        (true, true) => "```bash\necho word-7 > out.txt\n```\nConfidence: 0.9".into(),
        (false, true) => format!("{WRONG_ANSWER}\nConfidence: 0.01"),
        (_, false) => format!("{WRONG_ANSWER}\nConfidence: 0.5"),
    });
    let builder = with_model(&model, "")
        .plugin("cheap", Plugin::new("ask"))
        .plugin("careful", Plugin::new("ask").with("system", "Think it over. ".repeat(40)))
        .plugin("run-cheap", Plugin::new("shell"))
        .plugin("run-careful", Plugin::new("shell"))
        .plugin("pick", Plugin::new("select"))
        .plugin("check", Plugin::new("check"))
        .edges("cheap -> run-cheap -> pick -> check")
        .edges("careful -> run-careful -> pick");
    let (runs, left, spent) = block_on(async {
        let harness = builder.build().await.unwrap();
        let (mut session, input) = (harness.session(), Input::new("Fill out.txt.").with_check("grep word out.txt"));
        let runs =
            session.run_loop(input, 9, |run, input| (!run.accepted).then(|| input.with_feedback("word-7"))).await;
        (runs.unwrap(), session.read_file("out.txt").await.unwrap(), harness.spent())
    });
    let picked = |run: &harnest::Run| run.trace.iter().find_map(|step| step.output.picked);
    assert_eq!(
        Vec::from_iter(runs.iter().map(|run| (run.attempt, picked(run), run.accepted))),
        [(1, Some(0), false), (2, Some(1), true)]
    );
    assert_eq!(left, b"word-7\n");
    assert_eq!((spent.tokens, model.count()), (runs.iter().map(|run| run.cost.tokens).sum(), 4));
}

#[test]
fn a_native_nodes_calls_are_metered_and_each_run_asks_anew() {
    let model = Model::new(|_, seed| seed.to_string());
    let builder = with_model(&model, "").node("ask", Ask);
    let [first, second] = block_on(async {
        let harness = builder.build().await.unwrap();
        [harness.run("Hello.").await.unwrap(), harness.run("Hello.").await.unwrap()]
    });
    assert_ne!(first.output(), second.output());
    let usage = first.trace[0].calls[0].usage;
    assert!(first.cost.tokens > 0 && first.cost.tokens == usage.input + usage.output);
}

#[test]
fn a_providers_fault_is_an_error_and_a_nodes_is_a_run_that_is_not_accepted() {
    let model = Model::with_faults(|_, _| Err(503));
    let builder = with_model(&model, "retries = 0").node("ask", Ask);
    assert!(matches!(block_on(async { builder.build().await?.run("Hello.").await }), Err(Error::Failed(_))));

    let boastful = |_: &Input, _: &[Feeder]| Output::new("").with_quality(7.0);
    let builder = Harness::builder().node("a", boastful).node("b", say("never"));
    let run = block_on(async { builder.build().await?.run("Hello.").await }).unwrap();
    assert_eq!((run.accepted, &run.path[..]), (false, &["a".to_owned()][..]));
    assert!(run.output().unwrap().text.contains("not between 0 and 1"));
}

struct Pay(f64);

impl Node for Pay {
    async fn run(&self, _: &Input, _: &[Feeder], host: &Host) -> Result<Output, NodeError> {
        host.charge(Cost { usd: self.0, ..Cost::default() })?;
        Ok(Output::new(""))
    }
}

#[test]
fn a_loop_ends_at_its_bound_and_when_its_budget_is_spent() {
    let runs = |config: &str, bound| {
        let harness = Harness::builder().config(format!("search.cost = 'usd'\n{config}")).node("pay", Pay(1.0)).build();
        block_on(async move { Ok(harness.await?.run_loop("Go.", bound, |_, input| Some(input)).await?.len()) })
    };
    assert_eq!(runs("", 7).unwrap(), 7);
    assert_eq!(runs("budget.trial_usd = 2.5", 7).unwrap(), 3);
    assert!(matches!(runs("", 0), Err(Error::Input(_))));
}

#[test]
fn an_own_node_can_neither_pass_the_budget_by_nor_spoil_the_figures() {
    let run = |builder: Builder| block_on(async { builder.build().await?.run("Go.").await }).unwrap();
    let twice = run(Harness::builder().config("budget.trial_usd = 1").node("a", Pay(2.0)).node("b", Pay(2.0)));
    assert_eq!((twice.accepted, twice.cost.usd), (false, 2.0));
    for nonsense in [f64::NAN, f64::INFINITY, -1.0] {
        let run = run(Harness::builder().node("a", Pay(nonsense)).extractor(|_, _| vec![("odd".into(), f64::NAN)]));
        assert_eq!((run.accepted, run.cost.usd, run.signals.get("odd"), run.notes.len()), (false, 0.0, None, 1));
    }
    let slow = |_: &Input, _: &[Feeder]| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        Output::new("")
    };
    assert!(run(Harness::builder().node("a", slow)).cost.seconds >= 0.02);
}

#[test]
fn the_unit_is_checked_for_the_models_that_an_own_node_calls_and_a_spent_budget_keeps_the_runs() {
    let model = Model::new(|_, _| "Hello.".into());
    let builder = with_model(&model, "[search]\ncost = 'usd'").node("ask", Ask);
    let error = block_on(async { builder.build().await.unwrap().run("Hello.").await }).unwrap_err();
    assert!(error.to_string().contains("has no price") && model.count() == 0, "{error}");

    let builder = with_model(&model, "[budget]\ntokens = 5").node("ask", Ask);
    let (error, kept) = block_on(async {
        let mut session = builder.build().await.unwrap().session();
        (session.run_loop("Hello.", 9, |_, input| Some(input)).await.unwrap_err(), session.runs().len())
    });
    assert!(error.to_string().ends_with("under [budget] in the config") && kept == 2, "{error}, {kept}");
}

#[test]
fn an_own_node_may_hand_on_a_merges_output_whichever_branch_won() {
    let builder = Harness::builder()
        .node("a", say("a"))
        .node("b", |_: &Input, _: &[Feeder]| Output::new("b").with_quality(0.9))
        .plugin("pick", Plugin::new("select"))
        .node("check", |_: &Input, fed: &[Feeder]| fed[0].output.clone().with_verdict(true))
        .edges("a -> pick -> check")
        .edges("b -> pick");
    let run = block_on(async { builder.build().await?.run("Go.").await }).unwrap();
    assert_eq!((run.accepted, &*run.output().unwrap().text), (true, "b"));
}

#[test]
fn a_cached_node_runs_again_for_another_instruction_or_a_file_that_was_put_in() {
    let builder = Harness::builder().plugin("read", Plugin::new("shell").with("command", "cat f").cached());
    let cached = block_on(async {
        let mut session = builder.build().await.unwrap().session();
        for (file, instruction) in [(Some("1"), "A"), (None, "A"), (None, "B"), (Some("2"), "B")] {
            if let Some(contents) = file {
                session.write_file("f", contents).await.unwrap();
            }
            session.run(instruction).await.unwrap();
        }
        Vec::from_iter(session.runs().iter().map(|run| run.trace[0].cached))
    });
    assert_eq!(cached, [false, true, false, false]);
}

#[test]
fn a_spec_runs_with_its_policy_until_that_hands_off() {
    let project = Project::new();
    let nodes = "nodes = [{ id = 'work', uses = 'shell', with.command = 'true' }, { id = 'check', uses = 'check' }]";
    let attempts = |retry: &str| {
        let spec = harnest::Spec::read(project.write("spec.toml", format!("{nodes}\n{retry}")).path("spec.toml"));
        let model = Model::new(|_, _| "No idea.".into());
        let builder = with_model(&model, "").spec(spec.unwrap());
        block_on(async {
            let mut session = builder.build().await.unwrap().session();
            let runs = session.run_attempts(Input::new("Go.").with_check("echo wrong; false")).await.unwrap();
            (runs.len(), session.handoff().is_some_and(|handoff| handoff["question"].is_string()))
        })
    };
    assert_eq!(attempts(""), (1, false));
    assert_eq!(attempts("retry.max_attempts = 4"), (4, false));
    assert!(matches!(attempts("retry.policy = 'ladder'"), (4..60, true)));
}

#[test]
fn select_and_the_paths_give_an_output_with_no_estimate_the_same_quality() {
    let believed = Output::new("").believed_quality();
    for (other, winner) in [(believed - 0.01, "silent"), (believed + 0.01, "other")] {
        let builder = Harness::builder()
            .node("silent", say("silent"))
            .node("other", move |_: &Input, _: &[Feeder]| Output::new("other").with_quality(other))
            .plugin("pick", Plugin::new("select"))
            .edges("silent -> pick")
            .edges("other -> pick");
        let run = block_on(async { builder.build().await?.run("Go.").await }).unwrap();
        assert_eq!(run.output().unwrap().text, winner);
    }
}

#[test]
fn a_bad_harness_is_refused_with_the_place_and_the_cause() {
    let line = || Harness::builder().node("a", say(""));
    let nodes = include_bytes!("../../builtins/nodes.wasm");
    for (builder, cause) in [
        (line().node("a", say("")), "two nodes have the id `a`"),
        (line().node("b", say("")).edges("a -> b -> a"), "cycle"),
        (line().plugin("b", Plugin::new("shel")), "node `b`: there is no node `shel`; did you mean `shell`?"),
        (line().plugin("b", Plugin::new("shell").with("comand", "")), "node `b`: `shell` has no setting `comand`"),
        (line().plugin("b", Plugin::new("ask").with("model", "big")), "node `b`: the config has no [models.big]"),
        (line().plugin("b", Plugin::new("./gone.wasm")), "node `b`: ./gone.wasm: cannot be read"),
        (line().component("it.wasm", "text"), "it.wasm: is not WebAssembly"),
        (line().component("it", nodes), "`it` cannot name a component"),
        (line().config("sead = 1"), "did you mean `seed`?"),
    ] {
        let error = block_on(builder.build()).unwrap_err();
        assert!(matches!(&error, Error::Input(message) if message.contains(cause)), "{error:?}");
    }
    let from_memory = line().component("it.wasm", nodes).plugin("b", Plugin::new("it.wasm#combine"));
    assert!(block_on(from_memory.build()).is_ok());
}

#[test]
fn a_study_is_the_commands_own_and_its_events_add_up_to_it() {
    let model = Model::new(
        |prompt, _| if prompt.contains("holds no word") { right_answer(prompt) } else { WRONG_ANSWER.into() },
    );
    let project = Project::new();
    let search = "[search]\nmoves = ['add-retry']\ngenerations = 1\nwidth = 1\ntrials = 16";
    project.tasks(0..16).write("harness.toml", ASK_THEN_SHELL).config(&model, search);
    let (send, heard) = mpsc::channel();
    let mut options = Options::default();
    options.listener = Listener::new(move |event| send.send(event).unwrap());
    let opened = harnest::Project::open(project.path(""), options).unwrap();
    let report = block_on(async move { opened.optimize().await }).unwrap();

    let (mut open, mut announced, mut entered, mut tokens, mut spent, mut gate) =
        (0, 0, Vec::new(), Vec::new(), 0, None);
    for event in heard.try_iter() {
        match event {
            Event::BatchStarted { total, .. } => (open, announced) = (open + 1, announced + total),
            Event::BatchEnded => open -= 1,
            Event::SpecEntered { id, .. } => entered.push(id),
            Event::TrialEnded { spec, trial, .. } => {
                assert!(open == 1 && entered.contains(&spec));
                tokens.push(trial.cost.tokens);
            }
            Event::Spent(so_far) => spent = so_far.tokens,
            Event::GateLooked { query, comparison, .. } => gate = Some((query, comparison.verdict)),
            _ => {}
        }
    }
    let outcome = &report.outcome;
    assert_eq!((open, announced), (0, tokens.len()));
    assert_eq!(entered, [outcome.baseline(), outcome.finalist().unwrap()]);
    assert_eq!((spent as f64, gate), (outcome.spent, Some((1, outcome.verdict))));

    let winner = with_model(&model, "").spec(harnest::Spec::read(report.dir.join("best.toml")).unwrap());
    let input =
        Input::new("Write word-99 to out.txt.").with_check("grep -q word out.txt || { echo holds no word; false; }");
    let runs = block_on(async { winner.build().await?.run_attempts(input).await }).unwrap();
    assert_eq!(Vec::from_iter(runs.iter().map(|run| run.accepted)), [false, true]);

    let (calls, resumed) = (model.count(), project.json("optimize"));
    assert_eq!(model.count(), calls);
    assert_eq!(resumed["gate"], serde_json::json!(report)["gate"]);
}

#[test]
fn the_log_is_silent_unless_asked_for_and_holds_no_key_or_prompt() {
    let model = Model::new(|prompt, _| right_answer(prompt));
    let project = Project::new();
    project.tasks(0..1).write("harness.toml", ASK_THEN_SHELL).config(&model, "api_key_env = 'THE_KEY'");
    let log = |args: &str| {
        let output = project.command(args).env("THE_KEY", "sk-not-for-logs").output().unwrap();
        assert!(serde_json::from_slice::<serde_json::Value>(&output.stdout).is_ok(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    };
    let [quiet, some, all] =
        ["run harness.toml --json", "-v run harness.toml --json", "run harness.toml --json -vv"].map(log);
    assert!(!quiet.contains("INFO") && some.contains("task-0") && !some.contains("DEBUG"), "{quiet}{some}");
    assert!(all.contains("ran a command") && !all.contains("sk-not") && !all.contains("word-0"), "{all}");
}
