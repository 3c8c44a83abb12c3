//! Providers that fail, budgets that run out, and the key: none may change a result, cost twice, or leak.

use crate::common::{ASK_THEN_SHELL, Model, Project, right_answer, task_number};
use crate::optimize::{RETRY_ONLY, after_feedback, findings};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

const KEY: &str = "sk-Zq7Lw2Xv9Rt4Bn6M";
/// What each reply of a [`Server`] costs.
const TOKENS: u64 = 100;

#[derive(Debug, Clone, PartialEq)]
enum Act {
    Say(String),
    SayWithoutUsage(String),
    Refuse(u16, String),
    Reset,
    Hang,
    CutOff,
}

/// A provider at the level of TCP, which can fail in ways that an HTTP library would not let it.
struct Server {
    url: String,
    acts: Arc<Mutex<Vec<Act>>>,
}

impl Server {
    /// `script` gets the last message, and a number that is new for each try of a request but the same in each run.
    fn new(script: impl Fn(&str, u64) -> Act + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), acts: Arc::default() };
        let (acts, tries) = (server.acts.clone(), Mutex::new(HashMap::<String, u32>::new()));
        let decide = Arc::new(move |body: Value| {
            let mut hasher = DefaultHasher::new();
            let tried = *tries.lock().unwrap().entry(body.to_string()).and_modify(|tried| *tried += 1).or_default();
            (body.to_string(), tried).hash(&mut hasher);
            let last = body["messages"].as_array().unwrap().last().unwrap();
            let act = script(last["content"].as_str().unwrap(), hasher.finish());
            acts.lock().unwrap().push(act.clone());
            act
        });
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let decide = decide.clone();
                std::thread::spawn(move || answer(stream, &*decide));
            }
        });
        server
    }

    fn count(&self, which: impl Fn(&Act) -> bool) -> u64 {
        self.acts.lock().unwrap().iter().filter(|act| which(act)).count() as u64
    }

    fn replies(&self) -> u64 {
        self.count(|act| matches!(act, Act::Say(_)))
    }

    fn configure(&self, project: &Project, more: &str) {
        let head = "harness = 'harness.toml'\ntasks = 'tasks'\n[models.default]\nname = 'scripted'";
        project.write("harnest.toml", format!("{head}\nbase_url = '{}'\n{more}", self.url));
    }

    fn project(&self, tasks: usize, more: &str) -> Project {
        let project = Project::new();
        self.configure(project.tasks(0..tasks).write("harness.toml", ASK_THEN_SHELL), more);
        project
    }
}

fn answer(mut stream: TcpStream, decide: &dyn Fn(Value) -> Act) -> std::io::Result<()> {
    let mut reader = BufReader::new(stream.try_clone()?);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let choices = |text| json!([{ "message": { "content": text }, "finish_reason": "stop" }]);
    let usage = json!({ "prompt_tokens": TOKENS - 10, "completion_tokens": 10 });
    let (status, body) = match serde_json::from_slice(&body).map_or(Act::Refuse(404, String::new()), decide) {
        Act::Say(text) => (200, json!({ "choices": choices(text), "usage": usage }).to_string()),
        Act::SayWithoutUsage(text) => (200, json!({ "choices": choices(text) }).to_string()),
        Act::Refuse(status, why) => (status, json!({ "error": { "message": why } }).to_string()),
        Act::CutOff => (200, r#"{"choices": [{"message": {"content": "```bash\nec"#.into()),
        Act::Hang => return reader.read(&mut [0]).map(drop),
        Act::Reset => {
            let at_once = libc::linger { l_onoff: 1, l_linger: 0 };
            return Ok(nix::sys::socket::setsockopt(&stream, nix::sys::socket::sockopt::Linger, &at_once)?);
        }
    };
    let headers = format!("content-type: application/json\r\ncontent-length: {}\r\nconnection: close", body.len());
    stream.write_all(format!("HTTP/1.1 {status} X\r\n{headers}\r\n\r\n{body}").as_bytes())
}

#[test]
fn with_a_fifth_of_all_requests_failing_a_study_is_that_of_a_clean_run() {
    let faults =
        [Act::Refuse(429, "slow down".into()), Act::Refuse(500, "oops".into()), Act::Reset, Act::Hang, Act::CutOff];
    let drawn = faults.clone();
    let flaky = Server::new(move |prompt, draw| {
        drawn.get(draw as usize % 25).cloned().unwrap_or_else(|| Act::Say(after_feedback(prompt)))
    });
    let study = |server: &Server, more: &str| server.project(60, &format!("{more}\n{RETRY_ONLY}")).json("optimize");
    let clean = study(&Server::new(|prompt, _| Act::Say(after_feedback(prompt))), "");
    let troubled = study(&flaky, "timeout_sec = 1");
    assert_eq!(clean["verdict"], "accepted");
    assert_eq!((findings(&troubled), &troubled["spent"]), (findings(&clean), &clean["spent"]));
    for fault in faults {
        assert!(flaky.count(|act| *act == fault) > 0, "{fault:?} was never drawn");
    }
}

#[test]
fn a_revoked_key_or_a_spent_quota_stops_a_study_at_once_and_it_resumes() {
    let clean = Server::new(|prompt, _| Act::Say(after_feedback(prompt)));
    let expected = findings(&clean.project(12, RETRY_ONLY).json("optimize"));
    for (status, words, said, sent) in [
        (401, "Incorrect API key provided", "key", 1),
        (429, "insufficient_quota", "quota is spent", 1),
        // The request, the same again, and a plain one twice.
        (400, "Account is on hold", "Account is on hold", 4),
    ] {
        let allowed = Arc::new(AtomicUsize::new(9));
        let (limit, seen) = (allowed.clone(), AtomicUsize::new(0));
        let server = Server::new(move |prompt, _| match seen.fetch_add(1, Relaxed) < limit.load(Relaxed) {
            true => Act::Say(after_feedback(prompt)),
            false => Act::Refuse(status, words.into()),
        });
        let project = server.project(12, &format!("max_in_flight = 1\n{RETRY_ONLY}"));
        project.fails("optimize", 1, &[said]);
        assert_eq!(server.count(|_| true), 9 + sent);
        allowed.store(usize::MAX, Relaxed);
        assert_eq!((findings(&project.json("optimize")), server.replies()), (expected.clone(), clean.replies()));
    }
}

#[test]
fn the_budget_holds_across_resumes_and_parallel_trials() {
    const IN_FLIGHT: u64 = 3;
    let server = Server::new(|prompt, _| {
        std::thread::sleep(std::time::Duration::from_millis(30));
        Act::Say(right_answer(prompt))
    });
    let project = server.project(20, "");
    let allow = |calls: u64| {
        server.configure(&project, &format!("max_in_flight = {IN_FLIGHT}\n[budget]\ntokens = {}", calls * TOKENS));
    };
    for calls in [5, 12] {
        allow(calls);
        project.fails("run harness.toml --out out --jobs 16", 1, &["the budget is spent"]);
        let made = server.replies();
        assert!((calls..calls + IN_FLIGHT).contains(&made), "{made} calls under a budget for {calls}");
        project.fails("run harness.toml --out out --jobs 16", 1, &[&format!("({} of", made * TOKENS)]);
        assert_eq!(server.replies(), made);
    }
    allow(20);
    assert_eq!((&project.json("run harness.toml --out out")["quality"], server.replies()), (&json!(1.0), 20));
}

#[test]
fn branches_share_a_trials_budget_and_hand_on_what_they_leave() {
    let server = Server::new(|_, draw| Act::Say(format!("```bash\necho {draw}\n```")));
    let prices = "usd_per_million = { input = 1e4, output = 1e4 }\n[budget]\nusd = 1000\ntrial_usd = 12";
    let project = server.project(1, prices);
    for steps in [20, 1] {
        let branch = |id| format!("{{ id = '{id}', uses = 'agent', with.max_steps = {steps} }}");
        let nodes = format!("{}, {{ id = 'last', uses = 'agent' }}", ["a", "b", "c"].map(branch).join(", "));
        project.write("harness.toml", format!("edges = ['a -> last', 'b -> last', 'c -> last']\nnodes = [{nodes}]"));
        let before = server.replies();
        assert_eq!(project.json("run harness.toml")["trials"][0]["status"], "over-budget");
        assert_eq!(server.replies() - before, 12, "at a dollar a call");
    }
}

#[test]
fn a_reply_without_usage_counts_toward_cost_and_budget() {
    let server = Server::new(|prompt, _| Act::SayWithoutUsage(right_answer(prompt)));
    let result = server.project(1, "").json("run harness.toml");
    assert!(result["quality"] == 1.0 && result["cost"].as_f64().unwrap() >= 12.0, "{result}");
    server.project(3, "[budget]\ntokens = 5").fails("run harness.toml --jobs 1", 1, &["the budget is spent"]);
}

#[test]
fn a_resume_redoes_the_trials_lost_to_an_outage_and_no_others() {
    let down = Arc::new(AtomicBool::new(true));
    let is_down = down.clone();
    let model = Model::with_faults(move |prompt, _| match task_number(prompt) {
        1 | 4 if is_down.load(Relaxed) => Err(503),
        2 => Ok("```bash\nexit 1\n```".into()),
        _ => Ok(right_answer(prompt)),
    });
    let project = Project::new();
    project.tasks(0..6).config(&model, "retries = 0").write("harness.toml", ASK_THEN_SHELL);
    let rewards = |result: &Value| {
        Value::from_iter(result["trials"].as_array().unwrap().iter().map(|trial| trial["reward"].clone()))
    };
    assert_eq!(rewards(&project.json("run harness.toml --out out")), json!([1.0, null, 0.0, 1.0, null, 1.0]));
    down.store(false, Relaxed);
    let resumed = project.json("run harness.toml --out out");
    assert_eq!(rewards(&resumed), json!([1.0, 1.0, 0.0, 1.0, 1.0, 1.0]));
    // A trial that ran again would show as a reused call.
    assert_eq!(resumed["model_calls"], json!({ "live": 2, "reused": 0 }));
}

#[test]
fn the_keys_value_is_in_no_file_and_no_output_even_if_the_server_echoes_it() {
    let server = Server::new(|prompt, draw| match (prompt.contains("Write word-3 "), draw % 8) {
        (true, _) => Act::Refuse(400, format!("context length exceeded for {KEY}")),
        (_, 0) => Act::Refuse(500, format!("no route for {KEY}")),
        _ => Act::Say(after_feedback(prompt).replace("bash\n", &format!("bash\nenv; echo '{KEY}'\n"))),
    });
    let project = server.project(12, &format!("api_key_env = 'MY_KEY'\n{RETRY_ONLY}"));
    let run = |args: &str, code: i32| {
        let output = project.command(args).env("MY_KEY", KEY).output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{args}: {output:?}");
        let name = args.split(" --base-url").next().unwrap();
        project.write(&format!("logs/{name}"), [output.stdout, output.stderr].concat());
    };
    for args in ["optimize --out study", "show study", "run harness.toml --out out --json", "doctor"] {
        run(args, 0);
    }
    run(&format!("optimize --out in-url --base-url {}?key={KEY}", server.url), 0);
    let refusing = Server::new(|_, _| Act::Refuse(401, format!("Incorrect API key provided: {KEY}")));
    project.write("harnest.toml", project.read("harnest.toml").replace(&server.url, &refusing.url));
    run("run harness.toml --out refused", 1);

    let holders = |text: &str| -> Vec<_> {
        let files = walkdir::WalkDir::new(project.path("")).into_iter().map(|entry| entry.unwrap().into_path());
        files
            .filter(|file| file.is_file() && String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains(text))
            .collect()
    };
    assert_eq!(holders(&KEY[3..11]), Vec::<std::path::PathBuf>::new());
    assert!(holders("[API key]").contains(&project.path("study/study.db")), "the echo was never stored");
}
