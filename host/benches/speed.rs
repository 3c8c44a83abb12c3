//! The parts of the benchmarks that need Rust: simulated studies and gates, a bare loop of trials, and a scripted model.

use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::{Request, Response};
use serde_json::json;
use std::path::Path;
use std::time::Duration;

const COMMAND: &str = "echo word > out.txt";

/// An OpenAI-compatible server that answers every call alike, after `delay`.
async fn model(delay: Duration) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let listener = socket.listen(4096).unwrap();
    println!("http://{}/v1", listener.local_addr().unwrap());
    let answer = move |request: Request<Incoming>| async move {
        if !request.into_body().collect().await?.to_bytes().is_empty() && !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        let choice = json!({ "message": { "role": "assistant", "content": COMMAND }, "finish_reason": "stop" });
        let reply = json!({ "choices": [choice], "usage": { "prompt_tokens": 20, "completion_tokens": 5 } });
        let response = Response::builder().header("content-type", "application/json");
        hyper::Result::Ok(response.body(Full::<Bytes>::from(reply.to_string())).unwrap())
    };
    loop {
        let connection = hyper_util::rt::TokioIo::new(listener.accept().await.unwrap().0);
        tokio::spawn(
            hyper::server::conn::http1::Builder::new().serve_connection(connection, hyper::service::service_fn(answer)),
        );
    }
}

fn main() {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["simulate", world] => runtime.block_on(harnest::bench::simulate(Path::new(world))),
        ["gate", question] => harnest::bench::gates(question),
        ["model", seconds] => runtime.block_on(model(Duration::from_secs_f64(seconds.parse().unwrap()))),
        ["bare", tasks, repeats, jobs] => {
            let trials =
                harnest::bench::bare(Path::new(tasks), COMMAND, repeats.parse().unwrap(), jobs.parse().unwrap());
            println!("{}", runtime.block_on(trials));
        }
        _ => eprintln!("usage: speed simulate WORLD | gate QUESTION | model SECONDS | bare TASKS REPEATS JOBS"),
    }
}
