//! Random conversations under random edits, between a scripted agent and a scripted provider that checks each request.

mod agent;
mod provider;

use super::{Draft, Edit, Source, Target, View};
use crate::agent::AgentRequest;
use crate::chat::{Effort, Reply};
use crate::middleware::items::Kind;
use crate::{Api, Key, Memory, ModelConfig, Recent};
use agent::{Agent, Habits};
use proptest::prelude::*;
use proptest::sample::Index;
use provider::{Block, Turn};
use reqwest::header::HeaderMap;
use serde_json::Value;
use std::sync::Arc;

/// An edit before it has a view to point into.
#[derive(Debug, Clone)]
struct Wish(u8, Index, u8);

#[derive(Debug, Clone)]
struct Step {
    wishes: Vec<Wish>,
    /// A reply that is answered, before the one that the agent gets.
    held: Option<Turn>,
    turn: Turn,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let wish = (0..10u8, any::<Index>(), 0..4u8).prop_map(|(kind, place, words)| Wish(kind, place, words));
    let turn = || {
        (any::<bool>(), any::<bool>(), 0..3usize).prop_map(|(reasons, speaks, calls)| Turn { reasons, speaks, calls })
    };
    let wishes = prop_oneof![Just(Vec::new()), prop::collection::vec(wish, 0..4)];
    let step = (wishes, prop::option::weighted(0.15, turn()), turn());
    prop::collection::vec(step.prop_map(|(wishes, held, turn)| Step { wishes, held, turn }), 1..9)
}

impl Wish {
    fn edit(&self, view: &View) -> Option<Edit> {
        let Self(kind, place, words) = self;
        let (item, text) =
            (place.index(view.items.len()), ["é cut", "a note", " ", "Go. And more"][*words as usize].to_owned());
        let step = (view.step > 0).then(|| place.index(view.step as usize) as u32 + 1);
        let said = Some(text.clone()).filter(|text| text != " ");
        Some(match kind {
            0 => Some(Edit::Replace { item, text })
                .filter(|_| matches!(view.items[item].kind, Kind::Message | Kind::Result))?,
            1 => Edit::DropMedia { item },
            2 => Edit::DropReasoning { step: step? },
            3 => Edit::Summary { through: step?, text: said? },
            4 => Edit::Note { text: said? },
            5 => Edit::System { text: said? },
            6 => Edit::HideTool { name: ["bash", "browse"][*words as usize % 2].into() },
            7 => Edit::MarkCache { item },
            8 => Edit::Model { name: "other".into() },
            _ => Edit::Effort { level: Effort::Low },
        })
    }
}

struct Bench {
    api: Api,
    target: Target,
    memory: Arc<dyn Memory>,
}

impl Bench {
    fn new(api: Api) -> Self {
        let provider = if api == Api::Messages { "anthropic" } else { "openai" };
        let model = |name: &str| -> (String, ModelConfig) {
            (name.into(), toml::from_str(&format!("name = '{name}'\nprovider = '{provider}'")).unwrap())
        };
        let target =
            Target { models: Arc::new([model("main"), model("other")].into()), alias: "main".into(), is_pinned: false };
        Self { api, target, memory: Arc::new(Recent::default()) }
    }

    fn open(&self, bytes: &[u8]) -> (AgentRequest, Draft) {
        let request =
            AgentRequest::new(self.api, self.api.path(), "", &HeaderMap::new(), bytes.to_vec().into()).unwrap();
        let draft = Draft::open(Source::of_agent(&request), self.target.clone(), self.memory.clone(), Key::of(""));
        (request, draft)
    }

    /// What the model reads of the draft, and its reply. It panics where a real provider would refuse.
    fn send(&self, request: &AgentRequest, draft: &mut Draft, turn: &Turn, number: usize) -> (Vec<Block>, Reply) {
        draft.keep_edits();
        let edited = draft.rewrite().agent_request(request);
        let sent: Value = serde_json::from_slice(&edited.bytes_for("main", false)).unwrap();
        assert_eq!(edited.body.to_value(), sent, "what is stored is what was sent");
        let blocks = provider::accept(self.api, &sent, draft.alias()).unwrap_or_else(|why| panic!("{why}: {sent:#}"));
        let reply = provider::reply(self.api, &blocks, draft.alias(), turn, number);
        draft.replied(&reply);
        (blocks, reply)
    }
}

fn api() -> impl Strategy<Value = Api> {
    prop::sample::select(&[Api::Chat, Api::Responses, Api::Messages][..])
}

proptest! {
    #![proptest_config(harnest_base::fuzz::settings())]

    #[test]
    fn with_no_edit_no_byte_changes(api in api(), habits in any::<u8>(), steps in steps()) {
        let (bench, mut agent) = (Bench::new(api), Agent::new(api, Habits(habits)));
        for (number, step) in steps.iter().enumerate() {
            let (request, mut draft) = bench.open(&agent.bytes());
            prop_assert!(draft.rewrite().is_unchanged());
            prop_assert_eq!(draft.rewrite().agent_request(&request).bytes_for("main", false), agent.bytes());
            let (_, reply) = bench.send(&request, &mut draft, &step.turn, number);
            draft.deliver(&reply);
            agent.hear(&reply);
        }
    }

    #[test]
    fn every_request_is_valid_and_starts_with_the_one_before_unless_an_edit_says_otherwise(
        api in api(), habits in any::<u8>(), steps in steps(),
    ) {
        let (bench, mut agent) = (Bench::new(api), Agent::new(api, Habits(habits)));
        let mut before: Option<(Vec<Block>, String)> = None;
        for (number, step) in steps.iter().enumerate() {
            let (request, mut draft) = bench.open(&agent.bytes());
            let view = draft.view();
            let mut edits = Vec::from_iter(step.wishes.iter().filter_map(|wish| wish.edit(&view)));
            if matches!(edits[..], [Edit::MarkCache { .. }, ..]) {
                // More than the provider takes.
                edits.extend((0..view.items.len()).map(|item| Edit::MarkCache { item }));
            }
            let adds_only = |edit: &Edit| match edit {
                Edit::Replace { item, .. } | Edit::DropMedia { item } => view.step > 0 && view.items[*item].step == view.step,
                Edit::Note { .. } | Edit::MarkCache { .. } | Edit::Model { .. } => true,
                _ => false,
            };
            let mut keeps_history = edits.iter().all(adds_only);
            draft.apply(&view, edits).unwrap();
            for (round, turn) in step.held.iter().chain([&step.turn]).enumerate() {
                let (blocks, reply) = bench.send(&request, &mut draft, turn, 2 * number + round);
                // Another model has another cache, and reads other reasoning.
                if let Some((earlier, _)) = before.filter(|(_, model)| keeps_history && model == draft.alias()) {
                    prop_assert_eq!(&blocks[..earlier.len().min(blocks.len())], &earlier[..]);
                }
                (before, keeps_history) = (Some((blocks, draft.alias().into())), true);
                if round == 0 && step.held.is_some() {
                    draft.answer(&reply, "Verify it.");
                    draft.begin_request();
                } else {
                    draft.deliver(&reply);
                    agent.hear(&reply);
                }
            }
        }
    }

    #[test]
    fn a_damaged_request_is_edited_without_a_panic_and_stays_json(
        api in api(), habits in any::<u8>(), steps in steps(), places in any::<[Index; 2]>(), other in 0..6usize,
    ) {
        let (bench, mut agent) = (Bench::new(api), Agent::new(api, Habits(habits)));
        for (number, step) in steps.iter().enumerate() {
            agent.hear(&provider::reply(api, &[], "main", &step.turn, number));
        }
        let mut json: Value = serde_json::from_slice(&agent.bytes()).unwrap();
        for place in places {
            let all = pointers(&json, "");
            let others = serde_json::json!([null, 7, "text", [], {}, [7, { "type": "text" }]]);
            *json.pointer_mut(place.get::<String>(&all)).unwrap() = others[other].clone();
        }
        let (request, mut draft) = bench.open(json.to_string().as_bytes());
        for wish in steps.iter().flat_map(|step| &step.wishes) {
            let view = draft.view();
            draft.apply(&view, Vec::from_iter(Some(wish).filter(|_| !view.items.is_empty()).and_then(|it| it.edit(&view)))).unwrap();
        }
        let sent = draft.rewrite().agent_request(&request).bytes_for("main", false);
        prop_assert!(serde_json::from_slice::<Value>(&sent).is_ok());
    }
}

fn pointers(json: &Value, at: &str) -> Vec<String> {
    let fields = json.as_object().into_iter().flatten().map(|(name, value)| (format!("{at}/{name}"), value));
    let items =
        json.as_array().into_iter().flatten().enumerate().map(|(index, value)| (format!("{at}/{index}"), value));
    fields.chain(items).flat_map(|(place, value)| [pointers(value, &place), vec![place]].concat()).collect()
}

#[test]
fn what_an_edit_does_not_touch_keeps_its_bytes() {
    let given = r#"{ "z": 1.50, "messages": [ {"role" : "user", "content": "\ud83d"}, {"role": "assistant", "content": "a"},
        {"role": "user", "content": "long"} ], "model": "main" }"#;
    let (request, mut draft) = Bench::new(Api::Chat).open(given.as_bytes());
    draft.apply(&draft.view(), vec![Edit::Replace { item: 2, text: "short".into() }]).unwrap();
    let expected = r#"{"z":1.50,"messages":[{"role" : "user", "content": "\ud83d"},{"role": "assistant", "content": "a"},{"role":"user","content":"short"}],"model":"main"}"#;
    assert_eq!(draft.rewrite().agent_request(&request).bytes_for("main", false), expected);
}

#[test]
fn one_bad_edit_keeps_all_of_its_list_from_being_applied() {
    let (_, mut draft) = Bench::new(Api::Chat).open(&Agent::new(Api::Chat, Habits(0)).bytes());
    let edits = vec![Edit::Note { text: "Fine.".into() }, Edit::DropReasoning { step: 1 }];
    assert!(draft.apply(&draft.view(), edits).unwrap_err().contains("step 1"));
    assert!(draft.rewrite().is_unchanged());
}

#[test]
fn in_chat_only_claude_gets_a_cache_mark() {
    for (name, marks) in [("anthropic/claude-opus-5-5", 1), ("deepseek/deepseek-v4", 0)] {
        let mut bench = Bench::new(Api::Chat);
        let config = toml::from_str(&format!("name = '{name}'\nprovider = 'openrouter'")).unwrap();
        bench.target.models = Arc::new([("main".into(), config)].into());
        let (request, mut draft) = bench.open(&Agent::new(Api::Chat, Habits(0)).bytes());
        draft.apply(&draft.view(), vec![Edit::MarkCache { item: 0 }]).unwrap();
        let sent = draft.rewrite().agent_request(&request).body.to_value()["messages"].to_string();
        assert_eq!(
            sent.matches(r#"[{"type":"text","text":"Go.","cache_control":{"type":"ephemeral"}}]"#).count(),
            marks
        );
    }
}

#[test]
fn a_summary_leaves_system_messages_and_a_request_that_needs_a_call_keeps_its_last_tool() {
    let turns = [
        ("user", "A"),
        ("assistant", "1"),
        ("user", "B"),
        ("system", "Never push."),
        ("assistant", "2"),
        ("user", "C"),
    ];
    let messages = turns.map(|(role, content)| serde_json::json!({ "role": role, "content": content }));
    let given = serde_json::json!({ "messages": messages, "tools": [{ "function": { "name": "sh" } }], "tool_choice": "required" });
    let (request, mut draft) = Bench::new(Api::Chat).open(given.to_string().as_bytes());
    let edits = vec![Edit::Summary { through: 1, text: "Gist.".into() }, Edit::HideTool { name: "sh".into() }];
    draft.apply(&draft.view(), edits).unwrap();
    let sent = draft.rewrite().agent_request(&request).body.to_value();
    let said = Vec::from_iter(sent["messages"].as_array().unwrap().iter().map(|message| &message["content"]));
    assert_eq!(said, ["A\n\nGist.", "Never push.", "2", "C"]);
    assert_eq!((&sent["tools"], &sent["tool_choice"]), (&given["tools"], &given["tool_choice"]));
}
