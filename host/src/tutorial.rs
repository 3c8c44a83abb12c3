//! Three examples that go on from the [front page](crate). They run as tests, and call no model.
//!
//! # A branch, a merge and a loop
//!
//! Two drafts run side by side, and the built-in `select` picks the one with the best Φ, which is quality over cost.
//! The cheap draft wins, and fails the check. The loop then gives a hint, which only the careful draft can use.
//!
//! ```
//! use harnest::paths::{bottleneck, compare_paths};
//! use harnest::stats::Cost;
//! use harnest::{Feeder, Format, Harness, Host, Input, Node, NodeError, Output, Plugin};
//!
//! /// A scripted stand-in for a model, which says what its answer cost.
//! struct Draft {
//!     tokens: u64,
//!     answer: fn(&str) -> Output,
//! }
//!
//! impl Node for Draft {
//!     async fn run(&self, input: &Input, _: &[Feeder], host: &Host) -> Result<Output, NodeError> {
//!         host.charge(Cost { tokens: self.tokens, ..Cost::default() })?;
//!         Ok((self.answer)(&input.feedback))
//!     }
//! }
//!
//! #[tokio::main]
//! async fn main() -> harnest::Result<()> {
//!     let cheap = Draft {
//!         tokens: 100,
//!         answer: |hint| Output::new("41").with_quality(if hint.is_empty() { 0.6 } else { 0.1 }),
//!     };
//!     let careful = Draft {
//!         tokens: 300,
//!         answer: |hint| match hint.contains("even") {
//!             true => Output::new("42").with_quality(0.9),
//!             false => Output::new("43").with_quality(0.7),
//!         },
//!     };
//!     let check = |_: &Input, fed: &[Feeder]| Output::new("").with_verdict(fed[0].output.text == "42");
//!     let harness = Harness::builder()
//!         .node("cheap", cheap)
//!         .node("careful", careful)
//!         .plugin("pick", Plugin::new("select"))
//!         .node("check", check)
//!         .edges("cheap -> pick -> check")
//!         .edges("careful -> pick")
//!         .build()
//!         .await?;
//!     assert!(harness.draw(Format::Text).starts_with("cheap -> pick -> check\ncareful -> pick"));
//!
//!     let hint = |run: &harnest::Run, input: Input| (!run.accepted).then(|| input.with_feedback("It is even."));
//!     let runs = harness.run_loop("What is six times seven?", 5, hint).await?;
//!     assert_eq!(runs.iter().map(|run| run.accepted).collect::<Vec<_>>(), [false, true]);
//!
//!     // A path is the way that the result took. Its cost includes the branch that lost.
//!     let scored: Vec<_> = runs.iter().map(|run| run.as_path(f64::from(run.accepted), harness.unit())).collect();
//!     let paths = compare_paths(&scored);
//!     assert_eq!(paths[0].path, ["careful", "pick", "check"]);
//!     assert_eq!(paths[0].phi, Some(1.0 / 400.0));
//!     assert_eq!(paths[1].path, ["cheap", "pick", "check"]);
//!     assert_eq!(bottleneck(&scored).unwrap().id, "cheap");
//!     assert!(harness.draw_run(&runs[1], Format::Text).contains("native, 100 tokens, lost"));
//!     Ok(())
//! }
//! ```
//!
//! # Your own node beside a component
//!
//! A [`Node`](crate::Node) works in the same sandbox as the plugins around it. Here the component is the file of the
//! built-in nodes, loaded as yours would be. A [`Session`](crate::Session) keeps the workspace, so that we can put a
//! file in and take one out.
//!
//! ```
//! use harnest::{Feeder, Harness, Host, Input, Node, NodeError, Output, Plugin};
//! use std::sync::mpsc;
//!
//! struct KeepFirstLine;
//!
//! impl Node for KeepFirstLine {
//!     async fn run(&self, _: &Input, _: &[Feeder], host: &Host) -> Result<Output, NodeError> {
//!         let first = host.exec("head -n 1 sorted.txt").await?.stdout;
//!         host.write_file("first.txt", first.as_bytes()).await?;
//!         Ok(Output::new(first))
//!     }
//!
//!     fn needs_workspace(&self) -> bool {
//!         true
//!     }
//! }
//!
//! #[tokio::main]
//! async fn main() -> harnest::Result<()> {
//!     let component = concat!(env!("CARGO_MANIFEST_DIR"), "/builtins/nodes.wasm");
//!     let (send, ended) = mpsc::channel();
//!     let harness = Harness::builder()
//!         .plugin("sort", Plugin::new(format!("{component}#shell")).with("command", "sort names.txt > sorted.txt"))
//!         .node("first", KeepFirstLine)
//!         .extractor(|run, _| vec![("steps".into(), run.trace.len() as f64)])
//!         .sink(move |run| Ok(send.send(run.signals["steps"])?))
//!         .build()
//!         .await?;
//!
//!     let mut session = harness.session();
//!     session.write_file("names.txt", "pear\napple\n").await?;
//!     let run = session.run("Find the first name.").await?;
//!
//!     assert_eq!(session.read_file("first.txt").await?, b"apple\n");
//!     assert_eq!(run.trace[1].commands[0].command, "head -n 1 sorted.txt");
//!     assert_eq!(ended.try_recv(), Ok(2.0));
//!     Ok(())
//! }
//! ```
//!
//! # A whole study
//!
//! A [`Project`](crate::Project) is a folder, such as [`tools::init`](crate::tools::init) writes. This one has 24 made-up
//! tasks, and a spec whose command is tuned over a wrong and a right one. A [`Listener`](crate::Listener) follows the
//! search.
//!
//! ```
//! use harnest::stats::Verdict;
//! use harnest::{Event, Listener, Options, Project};
//! use std::{fs, sync::mpsc};
//!
//! const CONFIG: &str = r#"
//!     harness = "harness.toml"
//!     tasks = "tasks"
//!     search = { objective = "quality", moves = ["tune"], per_trial = 1, trials = 24 }
//! "#;
//! const SPEC: &str = r#"
//!     [[nodes]]
//!     id = "work"
//!     uses = "shell"
//!     with.command = "true"
//!     tune.command = ["true", "touch done"]
//! "#;
//! const VERIFIER: &str = "#!/bin/sh\n(test -e done && echo 1 || echo 0) > /logs/verifier/reward.txt";
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let folder = tempfile::tempdir()?;
//!     fs::write(folder.path().join("harnest.toml"), CONFIG)?;
//!     fs::write(folder.path().join("harness.toml"), SPEC)?;
//!     for number in 1..=24 {
//!         let task = folder.path().join(format!("tasks/job-{number}"));
//!         fs::create_dir_all(task.join("tests"))?;
//!         fs::write(task.join("task.toml"), "")?;
//!         fs::write(task.join("instruction.md"), format!("Mark job {number} as done."))?;
//!         fs::write(task.join("tests/test.sh"), VERIFIER)?;
//!     }
//!
//!     let (send, heard) = mpsc::channel();
//!     let mut options = Options::default();
//!     options.listener = Listener::new(move |event| drop(send.send(event)));
//!     let report = Project::open(folder.path(), options)?.optimize().await?;
//!
//!     let (mut specs, mut trials, mut looks, mut spent) = (0, 0, Vec::new(), None);
//!     for event in heard.try_iter() {
//!         match event {
//!             Event::SpecEntered { .. } => specs += 1,
//!             Event::TrialEnded { .. } => trials += 1,
//!             Event::GateLooked { comparison, .. } => looks.push(comparison.verdict),
//!             Event::Spent(so_far) => spent = Some(so_far.tokens),
//!             _ => {}
//!         }
//!     }
//!     // The baseline on 8 search tasks, alone and then beside the other spec; last, both on the 16 held-out ones.
//!     assert_eq!((specs, trials, spent), (2, 3 * 8 + 2 * 16, Some(0)));
//!     assert_eq!(looks, [Verdict::Accepted]);
//!
//!     let winner = report.outcome.candidate(&report.outcome.best).unwrap();
//!     assert_eq!(winner.name, "command touch done");
//!     assert!(report.dir.join("best.toml").is_file());
//!     Ok(())
//! }
//! ```
