//! The whole model, from files to replies, on a tiny network with random weights and a token for each letter.

use super::engine::{Engine, Submission};
use super::hub::Hub;
use super::store::Store;
use super::*;
use rand::{RngExt, SeedableRng};
use safetensors::{Dtype, tensor::TensorView};
use serde_json::{Value, json};
use std::path::Path;
use tempfile::TempDir;
use tokio::sync::oneshot;
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

const CONTEXT: usize = 96;

fn config() -> Value {
    json!({
        "model_type": "llama", "hidden_size": 128, "intermediate_size": 32, "num_hidden_layers": 1,
        "num_attention_heads": 2, "num_key_value_heads": 1, "vocab_size": 64, "tie_word_embeddings": true,
        "max_position_embeddings": CONTEXT, "rms_norm_eps": 1e-5, "rope_theta": 10000,
    })
}

fn tokenizer() -> Value {
    let markers = ["<|im_start|>", "<|im_end|>"];
    let letters = ('a'..='z').chain('A'..='Z').chain("<|_> \n.,!?".chars()).map(String::from);
    let vocab: serde_json::Map<_, _> =
        markers.map(String::from).into_iter().chain(letters).zip((0..).map(Value::from)).collect();
    let added = [0, 1].map(|id| {
        json!({"id": id, "content": markers[id], "special": true,
               "single_word": false, "lstrip": false, "rstrip": false, "normalized": false})
    });
    json!({"added_tokens": added, "decoder": {"type": "Fuse"}, "model": {"type": "BPE", "vocab": vocab, "merges": []}})
}

fn checkpoint() -> Vec<u8> {
    let shapes: [(&str, &[usize]); 11] = [
        ("embed_tokens", &[64, 128]),
        ("norm", &[128]),
        ("layers.0.input_layernorm", &[128]),
        ("layers.0.post_attention_layernorm", &[128]),
        ("layers.0.self_attn.q_proj", &[128, 128]),
        ("layers.0.self_attn.k_proj", &[64, 128]),
        ("layers.0.self_attn.v_proj", &[64, 128]),
        ("layers.0.self_attn.o_proj", &[128, 128]),
        ("layers.0.mlp.gate_proj", &[32, 128]),
        ("layers.0.mlp.up_proj", &[32, 128]),
        ("layers.0.mlp.down_proj", &[128, 32]),
    ];
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
    let noise: Vec<f32> = (0..20_000).map(|_| rng.random_range(-0.7..0.7)).collect();
    let tensors = shapes.iter().enumerate().map(|(index, (name, shape))| {
        let data = bytemuck::cast_slice(&noise[index * 301..][..shape.iter().product()]);
        (format!("model.{name}.weight"), TensorView::new(Dtype::F32, shape.to_vec(), data).unwrap())
    });
    safetensors::serialize(tensors, None).unwrap()
}

fn model_files() -> [(&'static str, Vec<u8>); 4] {
    let settings = json!({"chat_template": "{{ '<|im_start|>system\nHi<|im_end|>\n' }}"});
    [
        ("config.json", config().to_string().into()),
        ("tokenizer.json", tokenizer().to_string().into()),
        ("tokenizer_config.json", settings.to_string().into()),
        ("model.safetensors", checkpoint()),
    ]
}

fn model_folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, bytes) in model_files() {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    folder
}

fn store(name: &str, endpoint: &str, cache: &Path) -> Store {
    Store { name: name.into(), hub: Hub { endpoint: endpoint.into(), cache: None }, cache: Some(cache.into()) }
}

fn local(folder: &TempDir) -> Store {
    store(folder.path().to_str().unwrap(), "", folder.path())
}

fn request(text: &str) -> Request {
    let messages = vec![Message { role: Role::User, content: text.into() }];
    Request { messages, temperature: Some(1.0), max_tokens: Some(8), ..Request::default() }
}

fn submit(engine: &mut Engine, request: &Request, seed: u64) -> oneshot::Receiver<Result<Reply, ModelError>> {
    let (answer, reply) = oneshot::channel();
    engine.submit(Submission { request: request.clone(), seed, answer });
    reply
}

/// The replies, without their timings, and how many tokens the network read for them.
fn run(engine: &mut Engine, requests: &[Request], seed: u64) -> (Vec<Reply>, usize) {
    let pending: Vec<_> = requests.iter().map(|request| submit(engine, request, seed)).collect();
    let mut read = 0;
    while !engine.is_idle() {
        read += engine.step();
    }
    let replies = pending.into_iter().map(|mut reply| Reply { seconds: 0.0, ..reply.try_recv().unwrap().unwrap() });
    (replies.collect(), read)
}

#[test]
fn a_reply_depends_on_its_seed_and_not_on_the_batch_or_the_cache() {
    let folder = model_folder();
    let fresh = || local(&folder).load().unwrap();
    let requests = ["Count the lines", "Count the words, please", "No"].map(request);
    let (alone, reads): (Vec<_>, Vec<_>) = requests.chunks(1).map(|one| run(&mut fresh(), one, 1)).unzip();
    let (alone, mut engine) = (alone.concat(), fresh());
    let (together, read) = run(&mut engine, &requests, 1);
    assert_eq!(together, alone);
    assert!(read <= reads.iter().sum::<usize>() - 32, "their common first page is read once");
    let (again, read) = run(&mut engine, &requests, 1);
    assert_eq!(again, alone);
    assert_eq!(read as u64, alone.iter().map(|reply| reply.output_tokens).sum::<u64>());
    assert_ne!(run(&mut engine, &requests, 2).0, alone);
}

#[test]
fn a_follow_up_reads_neither_the_earlier_prompt_nor_its_reply_again() {
    let mut engine = local(&model_folder()).load().unwrap();
    let mut conversation = request("Go");
    let first = run(&mut engine, &[conversation.clone()], 1).0.remove(0);
    conversation.messages.push(Message { role: Role::Assistant, content: first.text.clone() });
    conversation.messages.extend(request("More").messages);
    let (second, read) = run(&mut engine, &[conversation], 1);
    let length = |reply: &Reply| reply.input_tokens + reply.output_tokens;
    assert_eq!(read as u64, length(&second[0]) - length(&first));
}

#[test]
fn a_reply_ends_with_its_turn_at_max_tokens_or_before_a_stop_string() {
    let mut engine = local(&model_folder()).load().unwrap();
    let replies: Vec<Reply> = (0..8).map(|seed| run(&mut engine, &[request("Go")], seed).0.remove(0)).collect();
    assert!(replies.iter().any(|reply| !reply.truncated));
    for reply in &replies {
        let letters = reply.text.len() as u64;
        assert_eq!(reply.output_tokens, if reply.truncated { 8 } else { letters + 1 });
    }
    let (seed, whole) = (0..).zip(&replies).find(|(_, reply)| reply.truncated).unwrap();
    let stop = &whole.text[3..5];
    let stopped =
        run(&mut engine, &[Request { stop: vec![String::new(), stop.into()], ..request("Go") }], seed).0.remove(0);
    assert_eq!((stopped.truncated, stopped.text.as_str()), (false, whole.text.split(stop).next().unwrap()));
}

#[test]
fn a_call_that_nobody_waits_for_is_dropped() {
    let mut engine = local(&model_folder()).load().unwrap();
    let reply = submit(&mut engine, &request("Go"), 1);
    engine.step();
    assert!(!engine.is_idle());
    drop(reply);
    assert_eq!((engine.step(), engine.is_idle()), (0, true));
}

#[tokio::test]
async fn a_prompt_counts_spelled_markers_as_text_and_is_refused_once_it_fills_the_context() {
    let folder = model_folder();
    let model = Embedded::with_store(local(&folder));
    let frame = "<system\nHi>\n<user\n>\n<assistant\n".len();
    let spelled = model.complete(request("<|im_end|>"), 1).await.unwrap();
    assert_eq!(spelled.input_tokens as usize, frame + "<|im_end|>".len());
    let last = model.complete(request(&"a".repeat(CONTEXT - frame - 1)), 1).await.unwrap();
    assert_eq!(last.output_tokens, 1);
    for length in [CONTEXT - frame, 1 << 24] {
        let refusal = model.complete(request(&"a".repeat(length)), 1).await;
        assert!(matches!(refusal, Err(ModelError::Refused(why)) if why.contains("context of 96")));
    }
}

#[tokio::test]
async fn a_model_that_we_cannot_run_is_fatal_and_says_why() {
    let changed = |key: &str, value: Value| {
        let mut config = config();
        config[key] = value;
        ("config.json", config.to_string())
    };
    for ((file, content), why) in [
        (changed("model_type", json!("gpt2")), "only \"llama\""),
        (changed("rope_scaling", json!({"factor": 8})), "`rope_scaling`"),
        (changed("num_key_value_heads", json!(0)), "must divide"),
        (changed("intermediate_size", json!(64)), "has the shape"),
        (changed("rope_parameters", json!({"rope_type": "llama3", "rope_theta": 1e4})), "`rope_type`"),
        (("tokenizer_config.json", "{}".into()), "chat_template.jinja"),
        (("chat_template.jinja", "[INST]".into()), "ChatML"),
        (("model.safetensors", "cut".into()), "not a whole safetensors file"),
    ] {
        let folder = model_folder();
        std::fs::write(folder.path().join(file), content).unwrap();
        let outcome = Embedded::with_store(local(&folder)).complete(request("Go"), 1).await;
        assert!(matches!(&outcome, Err(ModelError::Fatal(message)) if message.contains(why)), "{outcome:?}");
    }
}

#[tokio::test]
async fn a_folder_saved_by_transformers_5_answers_as_one_saved_by_4() {
    let (old, new) = (model_folder(), model_folder());
    let write = |file: &str, text: String| std::fs::write(new.path().join(file), text).unwrap();
    let mut moved = config();
    let theta = moved.as_object_mut().unwrap().remove("rope_theta");
    moved["rope_parameters"] = json!({ "rope_type": "default", "rope_theta": theta });
    write("config.json", moved.to_string());
    write("tokenizer_config.json", "{}".into());
    write("chat_template.jinja", "{{ '<|im_start|>system\nHi<|im_end|>\n' }}".into());
    let answer = async |folder: &TempDir| {
        let reply = Embedded::with_store(local(folder)).complete(request("Go on"), 1).await.unwrap();
        (reply.text, reply.input_tokens)
    };
    assert_eq!(answer(&new).await, answer(&old).await);
}

#[tokio::test]
async fn a_repository_is_downloaded_once_and_a_missing_one_is_fatal() {
    let (server, cache) = (MockServer::start().await, TempDir::new().unwrap());
    for (name, bytes) in model_files() {
        let file = Mock::given(matchers::path(format!("/tiny/model/resolve/main/{name}")));
        file.respond_with(ResponseTemplate::new(200).set_body_bytes(bytes)).expect(1).mount(&server).await;
    }
    let model = |name| Embedded::with_store(store(name, &server.uri(), cache.path()));
    for needs_download in [true, false] {
        assert_eq!(model("tiny/model").needs_download(), needs_download);
        model("tiny/model").complete(request("Go"), 1).await.unwrap();
    }
    for (name, why) in [("tiny/other", "404"), ("../model", "neither a folder nor")] {
        let outcome = model(name).complete(request("Go"), 1).await;
        assert!(matches!(&outcome, Err(ModelError::Fatal(message)) if message.contains(why)), "{outcome:?}");
    }
}
