//! Both ends of the gateway at the level of TCP: a scripted provider that can stream and break off, and an agent in bash.

use crate::common::Project;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

#[derive(Debug, Clone)]
pub struct Received {
    /// The request line and the headers.
    pub head: String,
    pub body: String,
}

/// A reply, in the order that it is written.
pub struct Sent(Vec<Box<dyn FnOnce() -> String + Send>>);

impl Sent {
    fn head(status: u16, headers: &str) -> Self {
        Self(Vec::new()).then(format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n\r\n"))
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::head(status, "content-type: application/json").then(body.to_string())
    }

    pub fn retry_after(seconds: u32) -> Self {
        Self::head(429, &format!("retry-after: {seconds}"))
    }

    /// A completion that costs 100 tokens.
    pub fn says(text: &str) -> Self {
        let choices = json!([{ "message": { "role": "assistant", "content": text }, "finish_reason": "stop" }]);
        Self::json(
            200,
            json!({ "id": "c", "choices": choices, "usage": { "prompt_tokens": 80, "completion_tokens": 20 } }),
        )
    }

    pub fn refuses(message: &str) -> Self {
        Self::json(400, json!({ "error": { "message": message } }))
    }

    pub fn stream() -> Self {
        Self::head(200, "content-type: text/event-stream")
    }

    pub fn event(self, data: Value) -> Self {
        self.then(format!("data: {data}\n\n"))
    }

    pub fn then(mut self, text: String) -> Self {
        self.0.push(Box::new(|| text));
        self
    }

    pub fn wait(mut self, wait: impl FnOnce() + Send + 'static) -> Self {
        self.0.push(Box::new(|| (wait(), String::new()).1));
        self
    }
}

pub struct Provider {
    url: String,
    requests: Arc<Mutex<Vec<Received>>>,
}

impl Provider {
    /// `script` gets each POST with its number, from 1.
    pub fn new(script: impl Fn(&Received, usize) -> Sent + Send + Sync + 'static) -> Self {
        Self::keeping(usize::MAX, script)
    }

    /// As `new`, but only the last `bodies` requests keep their bodies. The tests of peak memory would count the
    /// rest, since a process starts with its parent's peak.
    pub fn keeping(bodies: usize, script: impl Fn(&Received, usize) -> Sent + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let provider = Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), requests: Arc::default() };
        let shared = Arc::new((provider.requests.clone(), script));
        let answer = move |mut stream: TcpStream| -> std::io::Result<()> {
            let request = read(&stream)?;
            if request.head.starts_with("GET") {
                return stream.write_all(b"HTTP/1.1 404 X\r\nconnection: close\r\n\r\n");
            }
            let number = {
                let mut requests = shared.0.lock().unwrap();
                requests.push(request.clone());
                requests.iter_mut().rev().skip(bodies).take(1).for_each(|earlier| earlier.body = String::new());
                requests.len()
            };
            shared.1(&request, number).0.into_iter().try_for_each(|piece| stream.write_all(piece().as_bytes()))
        };
        std::thread::spawn(move || {
            for (stream, answer) in listener.incoming().flatten().map(|stream| (stream, answer.clone())) {
                std::thread::spawn(move || answer(stream));
            }
        });
        provider
    }

    pub fn requests(&self) -> Vec<Received> {
        self.requests.lock().unwrap().clone()
    }

    /// A table for the model `name` here.
    pub fn table(&self, alias: &str, name: &str) -> String {
        format!("[models.{alias}]\nname = '{name}'\nbase_url = '{}'\n", self.url)
    }

    /// With one task. `more` may add keys to `[models.default]`, and then other tables.
    pub fn project(&self, more: &str) -> Project {
        let project = Project::new();
        self.configure(project.tasks(0..1), more);
        project
    }

    pub fn configure(&self, project: &Project, more: &str) {
        project.write(
            "harnest.toml",
            format!("harness = 'harness.toml'\ntasks = 'tasks'\n{}{more}", self.table("default", "m")),
        );
    }
}

fn read(stream: &TcpStream) -> std::io::Result<Received> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut body)?;
    Ok(Received { head: head.join("\n"), body })
}

/// `send PATH BODY [HEADERS]` leaves the reply on descriptor 3, `post` prints it, and `solve` does the task.
pub const FUNCTIONS: &str = r#"
send() {
    exec 3<>/dev/tcp/127.0.0.1/${ANTHROPIC_BASE_URL##*:}
    printf "POST /v1/$1 HTTP/1.0\r\n$3content-length: %s\r\n\r\n%s" ${#2} "$2" >&3
}
post() { send "$@"; cat <&3; }
solve() { grep -o 'word-[0-9]*' <<<"$HARNEST_PROMPT" > out.txt; }
talk='"messages": [{"role": "user", "content": "Go."}]'
"#;

/// A spec whose one node runs `script` as an agent. `more` adds to its settings.
pub fn agent(script: &str, more: &str) -> String {
    format!(
        "[[nodes]]\nid = 'agent'\nuses = 'cli'\n[nodes.with]\nmax_output = 9000\ncommand = {}\n{more}",
        json!(format!("{FUNCTIONS}{script}"))
    )
}
