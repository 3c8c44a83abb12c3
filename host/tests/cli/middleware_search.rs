//! The search for middleware, through `harnest optimize`, on a wrapped agent.
//!
//! The model is scripted, and each test plants one fault in it. So these show that the search finds a cure that is
//! there, and say nothing of how often a real model has such a fault.

use crate::common::{Project, task_number};
use crate::wire::{Provider, Sent, agent};
use serde_json::{Value, json};
use std::collections::HashSet;
use std::sync::Mutex;

/// Speaks Anthropic's API, runs what the model asks for, and gives up after `$steps` calls.
const AGENT: &str = r#"
plain() { text=${1//[^a-zA-Z0-9 .:-]/ }; }
plain "$HARNEST_PROMPT"
talk='{"role": "user", "content": "'$text'"}'
printf -v system 'You work in a shell. %.0s' {1..250}
tools='[{"name": "bash", "input_schema": {"type": "object"}}]'
for ((step = 0; step < steps; step++)); do
    send messages '{"model": "m", "max_tokens": 99, '"$mark"' "system": "'"$system"'", "tools": '"$tools"', "messages": ['"$talk"']}'
    read -rd '' reply <&3
    [[ $reply =~ \"command\":\"([^\"]*)\" ]] || exit 0
    call='{"type": "tool_use", "id": "toolu_'$step'", "name": "bash", "input": {"command": "'${BASH_REMATCH[1]}'"}}'
    output=$(eval "${BASH_REMATCH[1]}" 2>&1)
    plain "Exit code $?. $output"
    talk+=', {"role": "assistant", "content": ['$call']}, {"role": "user", "content": '
    talk+='[{"type": "tool_result", "tool_use_id": "toolu_'$step'", "content": "'$text'"}]}'
done
"#;
const MARKS: &str = r#"mark='"cache_control": {"type": "ephemeral"},'"#;
const PRICED: &str = "usd_per_million = { input = 3, output = 15, cache_read = 0.3, cache_write = 3.75 }\n";

/// What the scripted model knows at one call.
struct Seen {
    model: String,
    /// All that it was sent.
    text: String,
    /// How many replies it has given.
    step: usize,
    /// The word that its task asks for.
    word: String,
}

impl Seen {
    fn solve(&self) -> Option<String> {
        Some(format!("echo {} > out.txt; test -s out.txt", self.word))
    }
}

/// Caches only up to marks, as Anthropic does, and counts a token for each four bytes.
#[derive(Default)]
struct PrefixCache(Mutex<HashSet<String>>);

impl PrefixCache {
    fn bill(&self, body: &Value) -> Value {
        let blocks = |content: &Value| match content {
            Value::String(text) => vec![json!({ "type": "text", "text": text })],
            other => other.as_array().cloned().unwrap_or_default(),
        };
        let contents = body["messages"].as_array().unwrap().iter().map(|message| &message["content"]);
        let (mut whole, mut ends, mut marks) = (body["model"].to_string(), Vec::new(), Vec::new());
        for mut block in [&body["tools"], &body["system"]].into_iter().chain(contents).flat_map(blocks) {
            let is_marked = block.as_object_mut().unwrap().shift_remove("cache_control").is_some();
            whole += &block.to_string();
            ends.push(whole.len());
            marks.extend(is_marked.then_some(whole.len()));
        }
        marks.extend(body.get("cache_control").map(|_| whole.len()));
        marks.retain(|end| end / 4 >= 1_024);
        let (mut cached, last) = (self.0.lock().unwrap(), marks.last().copied().unwrap_or(0));
        let read = ends.into_iter().rfind(|end| *end <= last && cached.contains(&whole[..*end])).unwrap_or(0) / 4;
        cached.extend(marks.iter().map(|end| whole[..*end].to_owned()));
        json!({
            "input_tokens": whole.len() / 4 - last / 4, "output_tokens": 20,
            "cache_read_input_tokens": read, "cache_creation_input_tokens": last / 4 - read,
        })
    }
}

/// `script` gives the model's next command, or None for "done". The model `picky` refuses every request.
fn scripted(script: impl Fn(&Seen) -> Option<String> + Send + Sync + 'static) -> Provider {
    let cache = PrefixCache::default();
    Provider::keeping(0, move |request, _| {
        let body: Value = serde_json::from_str(&request.body).unwrap();
        let (model, text) = (body["model"].as_str().unwrap().to_owned(), request.body.clone());
        if model == "picky" {
            return Sent::refuses("this model takes no tools");
        }
        let step = body["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "assistant").count();
        let (block, stop) = if body["tools"].is_null() {
            (json!({ "type": "text", "text": reflection(&text).to_string() }), "end_turn")
        } else if let Some(command) = script(&Seen { word: format!("word-{}", task_number(&text)), model, text, step })
        {
            let (id, input) = (format!("toolu_{step}"), json!({ "command": command }));
            (json!({ "type": "tool_use", "id": id, "name": "bash", "input": input }), "tool_use")
        } else {
            (json!({ "type": "text", "text": "Done." }), "end_turn")
        };
        let usage = cache.bill(&body);
        Sent::json(
            200,
            json!({ "id": "m", "role": "assistant", "content": [block], "stop_reason": stop, "usage": usage }),
        )
    })
}

/// Its answer to `reflect`: a brief, only if it is shown the step that failed.
fn reflection(prompt: &str) -> Value {
    let brief = json!({ "edits": [{ "edit": "brief", "node": "agent", "text": "There is no scribe. Use echo." }] });
    json!({ "proposals": Vec::from_iter(prompt.contains("scribe: command not found").then_some(brief)) })
}

/// Three search tasks, and one round of `width` challengers from the default moves. The margin is wide enough for
/// the seven held-out tasks to confirm a saving.
///
/// `variables` set up the agent,
/// `model` adds to `[models.default]`, and `search` to `[search]`.
fn project(provider: &Provider, variables: &str, (model, search): (&str, &str), width: usize) -> Project {
    let project = Project::new();
    project.tasks(0..10).write("harness.toml", agent(&format!("{variables}{AGENT}"), ""));
    let holdout = "[holdout]\nshare = 0.7\nrepeats = 1\nmargin = 0.5\n[budget]\nusd = 50";
    let search = format!("width = {width}\ntrials = {}\n{search}", 3 * (2 + width));
    provider
        .configure(&project, &format!("provider = 'anthropic'\n{model}{holdout}\n[search]\ngenerations = 1\n{search}"));
    project
}

struct Study(Value);

impl Study {
    /// `cargo test -- --nocapture` shows its figures.
    fn of(project: &Project) -> Self {
        let study = Self(project.json("optimize --out study"));
        let gate =
            ["baseline", "candidate"].map(|side| ["quality", "cost", "phi"].map(|it| &study.0["gate"][side][it]));
        let held_out = study.0["gate"]["trials"].as_array().into_iter().flatten();
        let counts = study.candidates().map(|it| &it["trials"]).chain(held_out);
        let trials: u64 = counts.filter_map(|count| count["planned"].as_u64()).sum();
        println!("{}: {}, {} after {trials} trials", study.0["verdict"], study.winner(), json!(gate));
        study
    }

    fn candidates(&self) -> impl Iterator<Item = &Value> {
        self.0["candidates"].as_array().unwrap().iter()
    }

    fn candidate(&self, role: &str) -> &Value {
        self.candidates().find(|candidate| candidate["id"] == self.0[role]).unwrap()
    }

    /// The middleware of the spec to use.
    fn winner(&self) -> &Value {
        &self.candidate("best")["spec"]["nodes"][0]["middleware"]
    }

    fn with(&self, uses: &str) -> Vec<&Value> {
        self.candidates().filter(|it| it["spec"]["nodes"][0]["middleware"][0]["uses"] == uses).collect()
    }

    /// The gate accepted this middleware, for which `signal` had called.
    #[track_caller]
    fn accepts(&self, middleware: Value, signal: &str) {
        assert_eq!((&self.0["verdict"], self.winner()), (&json!("accepted"), &json!([middleware])), "{:#}", self.0);
        assert!(self.candidate("best")["evidence"].as_str().unwrap().contains(signal));
        assert_eq!(self.0["gate"]["candidate"]["quality"], 1.0);
    }

    /// The winner's cost over the baseline's, on the held-out tasks.
    fn share(&self) -> f64 {
        self.0["gate"]["candidate"]["cost"].as_f64().unwrap() / self.0["gate"]["baseline"]["cost"].as_f64().unwrap()
    }
}

/// The model reads long results before it answers. The first ends on a key.
fn reading(seen: &Seen, results: usize) -> Option<String> {
    let step = seen.step;
    (step < results).then(|| format!("printf 'part {step} %.0s' {{1..250}}; echo key-$((40 + {step}))"))
}

#[test]
fn a_history_that_grows_is_masked_and_the_estimate_is_close_to_what_the_trials_cost() {
    let provider = scripted(|seen| reading(seen, 45).or_else(|| seen.solve().filter(|_| seen.step == 45)));
    let project = project(&provider, &format!("steps=50 {MARKS}"), (PRICED, ""), 2);
    let study = Study::of(&project);
    study.accepts(json!({ "uses": "mask", "with": { "keep": 5, "reasoning": true } }), "long-history");

    // The winner has `mask` already, so it is priced on another spec.
    let command = "plugin try mask --with keep=5 --study study";
    assert!(project.text(command).contains("This is an estimate of cost alone"));
    let estimated = project.json(command)["bill_share"].as_f64().unwrap();
    println!("mask: estimated {estimated}, measured {}", study.share());
    // This provider also bills each block's JSON, which masking leaves, and the estimate knows only of text.
    assert!(study.share() < 0.9 && (estimated - study.share()).abs() < 0.1, "{estimated} and {}", study.share());
}

#[test]
fn masking_is_not_accepted_where_the_model_needs_what_it_hides() {
    let answer = |seen: &Seen| seen.solve().filter(|_| seen.step == 15 && seen.text.contains("key-40"));
    let provider = scripted(move |seen| reading(seen, 15).or_else(|| answer(seen)));
    let study = Study::of(&project(&provider, "steps=20", ("", ""), 2));
    let (baseline, masked) = (study.candidate("baseline"), study.with("mask")[0]);
    assert!(masked["cost"].as_f64() < baseline["cost"].as_f64());
    assert_eq!(json!([baseline["quality"], masked["quality"], masked["fate"]]), json!([1.0, 0.0, "ineligible"]));
    assert_eq!(study.0["best"], study.0["baseline"]);
}

#[test]
fn masking_is_never_tried_where_the_cache_makes_it_dearer_whether_or_not_the_config_has_prices() {
    for price in [PRICED, ""] {
        let provider = scripted(|seen| reading(seen, 15).or_else(|| seen.solve().filter(|_| seen.step == 15)));
        let study =
            Study::of(&project(&provider, &format!("steps=16 {MARKS}"), (price, "moves = ['add-middleware']"), 12));
        assert!(study.0["notes"].to_string().contains("Settings of `mask` that cannot save"), "{:#}", study.0);
        assert_eq!((study.candidates().count(), provider.requests().len()), (1, 3 * 16));
    }
}

#[test]
fn a_missing_cache_mark_is_added_and_saves_what_was_estimated() {
    let provider = scripted(|seen| match seen.step {
        0..3 => Some(format!("echo look {}", seen.step)),
        step => seen.solve().filter(|_| step == 3),
    });
    let project = project(&provider, "steps=9", (PRICED, ""), 6);
    let study = Study::of(&project);
    study.accepts(json!({ "uses": "prompt-cache" }), "uncached-input");
    let estimated = project.json("plugin try prompt-cache --study study")["bill_share"].as_f64().unwrap();
    println!("prompt-cache: estimated {estimated}, measured {}", study.share());
    assert!(study.share() < 0.5 && (estimated - study.share()).abs() < 0.03, "{estimated} and {}", study.share());
    // The command memo cannot reach a wrapped agent, and took no place in a round.
    assert!(study.candidates().all(|it| !it.to_string().contains("reuse-observation")));
}

#[test]
fn a_loop_is_broken() {
    let provider = scripted(|seen| match seen.text.contains("You are repeating yourself") {
        false => Some("test -e ready.txt || echo not ready".into()),
        true => seen.solve().filter(|_| !seen.text.contains("> out.txt")),
    });
    let study = Study::of(&project(&provider, &format!("steps=5 {MARKS}"), ("", ""), 6));
    study.accepts(json!({ "uses": "unloop" }), "loops");
}

#[test]
fn an_early_done_is_questioned_and_the_study_replays_from_its_bundle() {
    // What it writes first passes the visible check, and not the verifier.
    let provider = scripted(|seen| match seen.step {
        0 => Some("echo word > out.txt".into()),
        _ => seen.solve().filter(|_| seen.text.contains("verify your work") && !seen.text.contains("test -s")),
    });
    let project = project(&provider, &format!("steps=5 {MARKS}"), ("", ""), 6);
    Study::of(&project).accepts(json!({ "uses": "confirm" }), "untested-finish");

    let calls = provider.requests().len();
    project.text("export study --out bundle");
    let replayed = project.json("replay bundle");
    assert_eq!(
        json!([replayed["same"], replayed["verdict"], provider.requests().len()]),
        json!([true, "accepted", calls])
    );
}

#[test]
fn reflect_briefs_a_wrapped_agent_from_its_failed_steps() {
    let provider = scripted(|seen| match seen.text.contains("There is no scribe") {
        false => (seen.step == 0).then(|| "scribe out.txt".into()),
        true => seen.solve().filter(|_| seen.step == 0),
    });
    let study = Study::of(&project(&provider, "steps=3", ("", "moves = ['reflect']"), 2));
    study.accepts(json!({ "uses": "brief", "with": { "text": "There is no scribe. Use echo." } }), "missing-context");
}

#[test]
fn a_model_that_refuses_the_agent_or_cannot_have_its_calls_translated_costs_only_its_candidate() {
    let provider = scripted(|seen| seen.solve().filter(|_| seen.step == 0 && seen.model != "weak"));
    let other = |name: &str, kind: &str, price: f64| {
        let table = provider.table(name, name);
        format!("{table}provider = '{kind}'\nusd_per_million = {{ input = {price}, output = {price} }}\n")
    };
    let others =
        [("picky", "anthropic", 0.1), ("weak", "anthropic", 0.2), ("small", "anthropic", 1.0), ("chat", "openai", 0.1)];
    let models = PRICED.to_owned() + &others.map(|(name, kind, price)| other(name, kind, price)).concat();
    let project = project(&provider, r#"steps=3 mark='"top_k": 5,'"#, (&models, "moves = ['swap-model']"), 4);
    let study = Study::of(&project);
    let mut tried =
        Vec::from_iter(study.candidates().map(|it| json!([it["spec"]["nodes"][0]["with"]["model"], it["quality"]])));
    tried.sort_by_key(Value::to_string);
    assert_eq!(json!(tried), json!([["chat", 0.0], ["picky", 0.0], ["small", 1.0], ["weak", 0.0], [null, 1.0]]));
    assert!(study.0["verdict"] == "accepted" && study.0["notices"].to_string().contains("this model takes no tools"));
    assert!(study.0["notices"].to_string().contains("`top_k` cannot be carried"));
    project.text("export study --out bundle");
    assert_eq!(project.json("replay bundle")["same"], true);
}

#[test]
fn the_failed_steps_of_an_agent_without_tools_reach_reflect_too() {
    let provider = Provider::new(|request, _| Sent::says(&reflection(&request.body).to_string()));
    let project =
        provider.project("[holdout]\nshare = 0.7\n[search]\ngenerations = 1\ntrials = 12\nmoves = ['reflect']");
    let turns =
        [("user", "Go."), ("assistant", "```\nscribe\n```"), ("user", "Exit code 127. scribe: command not found")];
    let body = json!({ "messages": turns.map(|(role, content)| json!({ "role": role, "content": content })) });
    // `reflect` also reads the agent's command, where these quotes keep the words apart.
    let hidden = body.to_string().replace("not found", "not ''found");
    project.tasks(0..7).write("harness.toml", agent(&format!("post chat/completions '{hidden}' > /dev/null"), ""));
    assert_eq!(Study::of(&project).with("brief").len(), 1);
}
