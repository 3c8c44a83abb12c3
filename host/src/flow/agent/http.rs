//! The server that an agent's client talks to, on the sandbox's own loopback.

use bytes::Bytes;
use futures::StreamExt;
use harnest_base::secrets::Secrets;
use harnest_base::text::{clip, printable};
use harnest_gateway::ModelConfig;
use harnest_gateway::agent::{AgentRequest, Outlet, Piece, Route};
use harnest_sandbox::Listener;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, Limited, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::{Method, Request, Response, StatusCode};
use serde_json::{Value, json};
use std::convert::Infallible;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

/// As much as Anthropic takes.
const MAX_BODY_BYTES: usize = 32 << 20;
const MAX_CONNECTIONS: usize = 64;
const ENDED: &str = "the call has ended with no reply";

pub type Answered = Result<Response<UnsyncBoxBody<Bytes, Infallible>>, &'static str>;

/// What an agent wants.
pub enum Asked {
    Call(Box<AgentRequest>),
    Count(Box<AgentRequest>),
    Models,
    /// With the status, and why.
    Unanswerable(u16, String),
    /// The same for another method than POST, by which clients find out what a server has. It is no fault.
    Probe(u16, String),
}

/// In a shape that the clients of all three APIs read.
pub fn error(message: &str) -> Value {
    json!({ "type": "error", "error": { "type": "invalid_request_error", "message": message } })
}

/// The answer to a request for the list of models.
pub fn model_list(name: Option<&str>) -> Value {
    json!({ "object": "list", "data": [{ "id": name, "object": "model" }], "models": [] })
}

pub fn token_count(tokens: u64) -> Value {
    json!({ "object": "response.input_tokens", "input_tokens": tokens })
}

/// What `request` asks for that no bill would show, and the fix.
pub fn unmetered(request: &AgentRequest) -> Option<String> {
    request.in_background.then(|| "`background`, whose cost no reply shows; turn it off in the agent".into())
}

/// The variables that point the usual clients at the gateway at `root`, whose main model is `model`.
pub fn variables(model: &ModelConfig, root: &str, key: &str) -> Vec<(&'static str, String)> {
    vec![
        ("HARNEST_MODEL", model.name.clone()),
        ("HARNEST_API", model.best_api().to_string()),
        ("OPENAI_BASE_URL", format!("{root}/v1")),
        ("OPENAI_API_BASE", format!("{root}/v1")),
        ("OPENAI_API_KEY", key.into()),
        ("ANTHROPIC_BASE_URL", root.into()),
        ("ANTHROPIC_API_KEY", key.into()),
    ]
}

/// Hands each request to `asks`, until it is dropped, which closes the connections.
pub async fn serve(mut listener: Listener, asks: mpsc::UnboundedSender<(Asked, Outlet)>, secrets: Secrets) {
    let mut open = JoinSet::new();
    loop {
        tokio::select! {
            Some(connection) = listener.accept(), if open.len() < MAX_CONNECTIONS => {
                let (asks, secrets) = (asks.clone(), secrets.clone());
                let service = hyper::service::service_fn(move |request| respond(request, asks.clone(), secrets.clone()));
                let io = hyper_util::rt::TokioIo::new(connection);
                open.spawn(hyper::server::conn::http1::Builder::new().serve_connection(io, service));
            }
            Some(_) = open.join_next() => {}
            else => return,
        }
    }
}

async fn respond(
    request: Request<Incoming>,
    asks: mpsc::UnboundedSender<(Asked, Outlet)>,
    secrets: Secrets,
) -> Answered {
    let (outlet, pieces) = Outlet::new();
    asks.send((read(request, &secrets).await, outlet)).map_err(|_| ENDED)?;
    response(pieces).await
}

/// What an outlet sends, as it comes. An error closes the connection.
pub async fn response(mut pieces: mpsc::UnboundedReceiver<Piece>) -> Answered {
    let Some(Piece::Head { status, headers, is_whole }) = pieces.recv().await else { return Err(ENDED) };
    let mut body = futures::stream::poll_fn(move |context| pieces.poll_recv(context)).filter_map(|piece| {
        std::future::ready(if let Piece::Body(text) = piece { Some(Bytes::from(text)) } else { None })
    });
    let mut response = Response::new(match is_whole {
        true => Full::new(body.next().await.unwrap_or_default()).boxed_unsync(),
        false => StreamBody::new(body.map(|bytes| Ok(Frame::data(bytes)))).boxed_unsync(),
    });
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
    *response.headers_mut() = headers;
    Ok(response)
}

pub async fn read(request: Request<Incoming>, secrets: &Secrets) -> Asked {
    let (head, body) = request.into_parts();
    let body = Limited::new(body, MAX_BODY_BYTES).collect().await;
    let asked = format!("{} {}", head.method, printable(&clip(head.uri.path(), 200)));
    let (wrap, api, path): (fn(_) -> Asked, _, _) = match Route::of(head.uri.path()) {
        Some(Route::Models) => return Asked::Models,
        // By this status, a client that tries a WebSocket first knows to fall back.
        Some(_) if head.method != Method::POST => {
            return Asked::Probe(426, format!("{asked}: only POST is answered"));
        }
        Some(Route::Call(api, path)) => (Asked::Call, api, path),
        Some(Route::Count(api, path)) => (Asked::Count, api, path),
        None => {
            let refusal = if head.method == Method::POST { Asked::Unanswerable } else { Asked::Probe };
            return refusal(404, format!("{asked}: harnest answers only {}", Route::KNOWN));
        }
    };
    let Ok(body) = body else {
        return Asked::Unanswerable(
            413,
            format!("{asked}: the request is cut off, or longer than {MAX_BODY_BYTES} bytes"),
        );
    };
    if head.headers.get("content-encoding").is_some_and(|encoding| encoding != "identity") {
        return Asked::Unanswerable(415, format!("{asked}: the request is compressed; turn that off in the agent"));
    }
    let body = secrets.hide_in_bytes(body.to_bytes().into());
    match AgentRequest::new(api, path, head.uri.query().unwrap_or_default(), &head.headers, body.into()) {
        Ok(request) => wrap(Box::new(request)),
        Err(problem) => Asked::Unanswerable(400, format!("{asked}: {problem}")),
    }
}
