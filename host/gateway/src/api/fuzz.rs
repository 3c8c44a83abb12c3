//! Seeded fuzzing of the APIs' readers: any JSON in the place of any part of a sound request, reply or event.

use super::*;
use crate::config::ModelConfig;
use proptest::prelude::*;
use proptest::sample::Index;

const APIS: [Api; 3] = [Api::Chat, Api::Responses, Api::Messages];

fn protocols() -> impl Iterator<Item = Protocol> {
    APIS.map(Protocol::Api).into_iter().chain([Protocol::Gemini, Protocol::Ollama])
}

fn request() -> Request {
    let call = json!({ "id": "c", "name": "sh", "arguments": { "a": 1 } });
    let request = json!({
        "messages": [
            { "role": "system", "content": "Be brief." },
            { "role": "user", "content": "Go.", "images": ["data:image/png;base64,AA=="] },
            { "role": "assistant", "content": "So.", "tool_calls": [call] },
            { "role": "tool", "content": "ok", "tool_call_id": "c" },
        ],
        "tools": [{ "name": "sh", "description": "Runs.", "parameters": { "type": "object" }, "strict": true }],
        "temperature": 0.5, "top_p": 0.9, "max_tokens": 99, "reasoning": "xhigh", "tool_choice": "required",
        "one_tool_call": true, "schema": { "type": "object" },
    });
    serde_json::from_value(request).unwrap()
}

fn write(protocol: Protocol, request: &Request) -> Value {
    let config = ModelConfig::default();
    protocol.write_request(request, &Target { config: &config, style: Style::guess(&config), seed: None })
}

fn reply() -> Reply {
    let usage = crate::Usage { input: 9, output: 4, cache_read: 5, ..Default::default() };
    Reply { text: "So.".into(), tool_calls: request().messages.remove(2).tool_calls, usage, ..Reply::default() }
}

fn events(api: Api, whole: Value) -> Vec<Value> {
    let events = Splitter::default().push(api.stream(whole, true).as_bytes());
    events.iter().filter_map(|event| serde_json::from_str(&event.data()).ok()).collect()
}

fn assemble(api: Api, events: &Value) -> Value {
    let mut assembler = api.assembler();
    json::items(events).for_each(|event| drop(assembler.add(event)));
    assembler.whole()
}

#[test]
fn a_request_and_a_streamed_reply_come_through_each_api_unchanged() {
    for api in APIS {
        let reading = api.read_request(&write(Protocol::Api(api), &request()));
        assert_eq!((reading.request, reading.lost), (request(), BTreeSet::new()), "{api}");
        let whole = assemble(api, &events(api, api.write_reply(&reply(), "1", &json!({}))).into());
        let read = Protocol::Api(api).read_reply(&whole).unwrap().into_plain_reply(0.0, || 0);
        assert_eq!(Reply { stop: None, ..read }, reply(), "{api}");
    }
}

fn pointers(value: &Value, here: String, all: &mut Vec<String>) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(name, inner)| pointers(inner, format!("{here}/{name}"), all)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, inner)| pointers(inner, format!("{here}/{at}"), all))
        }
        _ => {}
    }
    all.push(here);
}

fn damaged(mut value: Value, edits: &[(Index, Index)]) -> Value {
    let strange = json!([null, true, -1, u64::MAX, "", "é", [], [1], [[]], {}, { "type": "text" }, [{ "index": 0 }]]);
    for (place, other) in edits {
        let mut all = Vec::new();
        pointers(&value, String::new(), &mut all);
        *value.pointer_mut(place.get::<String>(&all)).unwrap() = other.get(strange.as_array().unwrap()).clone();
    }
    value
}

proptest! {
    #![proptest_config(harnest_base::fuzz::settings())]

    #[test]
    fn requests_replies_and_streams(edits in prop::collection::vec(any::<(Index, Index)>(), 1..5)) {
        for api in APIS {
            let asked = damaged(write(Protocol::Api(api), &request()), &edits);
            let read = api.read_request(&asked).request;
            prop_assert!(read.tool_choice.is_none() || !read.tools.is_empty());
            protocols().for_each(|protocol| drop(write(protocol, &read)));
            api.provider_tools(&asked.as_object().cloned().unwrap_or_default());

            let whole = api.write_reply(&reply(), "1", &asked);
            let streamed = assemble(api, &damaged(events(api, whole.clone()).into(), &edits));
            for body in [damaged(whole, &edits), streamed] {
                for raw in protocols().filter_map(|protocol| protocol.read_reply(&body)) {
                    let usage = raw.into_reply(String::new(), &read, 1, 0.0).usage;
                    prop_assert!(usage.cache_read + usage.cache_write <= usage.input);
                }
                events(api, body);
            }
        }
    }
}
