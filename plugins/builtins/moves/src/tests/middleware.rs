//! The edits of a node's middleware, and what cannot fire around a wrapped agent.

use harnest_plugin::{Failure, Host, Move, Objective, Retry, Spec, Subject, Value, Workspace, json};
use serde_json::from_value;

use super::{propose, subject};
use crate::add_branch::AddBranch;
use crate::add_cache::AddCache;
use crate::add_middleware::AddMiddleware;
use crate::add_node::AddNode;
use crate::drop_node::DropNode;
use crate::reflect::Reflect;
use crate::swap_model::SwapModel;
use crate::tune::Tune;

/// A spec of the one node `cli` with this middleware, whose trials had such conversations.
fn agent(middleware: Value, conversation: Value) -> Subject {
    let mut subject = subject(&["cli"]);
    subject.spec.nodes[0].middleware = from_value(middleware).unwrap();
    let seen = json!({ "cost": 100, "wraps_agent": true, "conversation": conversation });
    subject.evidence.nodes.insert("cli".into(), from_value(seen).unwrap());
    let settings =
        json!({ "model": { "default": "default" }, "prompt": { "default": "{instruction} {input}" }, "finish": {} });
    let cli = json!({ "uses": "cli", "needs": ["model", "shell"], "settings": settings, "accepts_overrides": true });
    subject.catalog.0.push(from_value(cli).unwrap());
    let mask = json!({ "keep": { "default": 10, "tune": [5, 20] }, "reasoning": { "default": false, "tune": [true] } });
    for (name, cures, settings) in [
        ("prompt-cache", "uncached-input", json!({})),
        ("mask", "long-history", mask),
        ("summarize", "long-history", json!({ "keep": { "default": 10 } })),
        ("clip", "long-results", json!({ "max": { "default": 8000 } })),
        ("hide-tools", "unused-tools", json!({ "tools": { "required": true } })),
        ("brief", "", json!({ "text": { "required": true } })),
        ("unloop", "loops", json!({ "after": { "default": 3 } })),
        ("confirm", "untested-finish", json!({})),
        ("route", "", json!({ "first": { "default": 3, "tune": [1] } })),
    ] {
        let aims_at_cost = !["brief", "unloop", "confirm", "route"].contains(&name);
        let entry = json!({ "uses": name, "name": name, "kind": "middleware", "cures": [cures], "settings": settings, "aims_at_cost": aims_at_cost });
        subject.catalog.0.push(from_value(entry).unwrap());
    }
    subject
}

fn with_models(mut subject: Subject) -> Subject {
    subject.evidence.prices = [("default".into(), 10.0), ("cheap".into(), 1.0), ("dear".into(), 50.0)].into();
    subject.evidence.models = subject.evidence.prices.keys().cloned().collect();
    subject
}

/// The middleware of each spec's first node, in short.
fn lists(specs: Vec<Spec>) -> Vec<String> {
    let list = |spec: Spec| {
        let entries = spec.nodes[0].middleware.iter().map(|it| format!("{}{}", it.uses, json!(it.with)));
        Vec::from_iter(entries).join(" ").replace("{}", "").replace('"', "")
    };
    specs.into_iter().map(list).collect()
}

fn added(conversation: Value) -> Vec<String> {
    lists(propose::<AddMiddleware>(&agent(json!([]), conversation)))
}

#[test]
fn each_built_in_is_proposed_only_where_it_can_fire() {
    let (few, fewest) = ("mask{keep:5,reasoning:true}", "mask{keep:3,reasoning:true}");
    for (conversation, expected) in [
        (json!({ "unmarked": true, "tokens": 90_000, "overflows": 1 }), &[][..]),
        (json!({ "steps": 7, "repeats": 2, "longest_result": 2_040 }), &[]),
        (json!({ "steps": 8 }), &[fewest]),
        (json!({ "steps": 10 }), &[few]),
        (json!({ "steps": 15 }), &[few, "mask"]),
        (json!({ "steps": 15, "tokens": 31_000 }), &[few, "mask", "summarize"]),
        (json!({ "steps": 2, "overflows": 1 }), &[few, "mask", "summarize", fewest]),
        (json!({ "steps": 1, "longest_result": 9_000 }), &["clip", "clip{max:2000}"]),
        (json!({ "steps": 3, "repeats": 3 }), &["unloop"]),
        (json!({ "steps": 1, "done": true }), &["confirm"]),
        (json!({ "steps": 30, "done": true, "unmarked": true, "stored_history": true }), &["prompt-cache"]),
        (json!(null), &[]),
    ] {
        assert_eq!(added(conversation.clone()), expected, "{conversation}");
    }
}

#[test]
fn signals_and_then_the_objective_order_the_proposals() {
    let mut subject = agent(json!([]), json!({ "steps": 4, "repeats": 3, "done": true, "unmarked": true }));
    assert_eq!(lists(propose::<AddMiddleware>(&subject)), ["prompt-cache", "unloop", "confirm"]);
    subject.evidence.signals.insert("untested-finish".into(), 0.5);
    assert_eq!(lists(propose::<AddMiddleware>(&subject)), ["confirm", "prompt-cache", "unloop"]);
    subject.evidence.objective = Objective::Quality;
    assert_eq!(lists(propose::<AddMiddleware>(&subject)), ["confirm", "unloop", "prompt-cache"]);
}

#[test]
fn a_strangers_middleware_and_a_route_take_their_places_in_the_list() {
    let mut subject =
        agent(json!([{ "uses": "mask" }, { "uses": "prompt-cache" }]), json!({ "steps": 3, "reasons": true }));
    for (uses, settings) in [("./mine.wasm", json!({})), ("./needy.wasm", json!({ "key": { "required": true } }))] {
        subject
            .catalog
            .0
            .push(from_value(json!({ "uses": uses, "kind": "middleware", "settings": settings })).unwrap());
    }
    let route = "route{effort:low,failure_effort:high,first_effort:high} mask prompt-cache";
    assert_eq!(lists(propose::<AddMiddleware>(&subject)), ["mask ./mine.wasm prompt-cache", route]);
}

#[test]
fn only_tools_that_no_trial_called_and_that_cannot_end_the_work_are_hidden() {
    let tools = |calls: u32| json!({ "tools": { "bash": { "calls": calls }, "web": {}, "SubmitWork": {} } });
    assert_eq!(added(tools(3)), ["hide-tools{tools:[web]}"]);
    assert!(added(tools(0)).is_empty());
    let mut subject = agent(json!([{ "uses": "hide-tools", "with": { "tools": ["mcp_*"] } }]), tools(3));
    assert_eq!(lists(propose::<AddMiddleware>(&subject)), ["hide-tools{tools:[mcp_*,web]}"]);
    subject.spec.set("cli", "finish", "ALL DONE");
    assert_eq!(propose::<AddMiddleware>(&subject), []);
}

#[test]
fn a_route_gives_the_steps_that_decide_most_to_the_dearer_model() {
    let routes = |conversation| lists(propose::<AddMiddleware>(&with_models(agent(json!([]), conversation))));
    let (down, up) = ("route{failure_model:default,first_model:default,model:cheap}", "route{first_model:dear}");
    assert_eq!(routes(json!({ "steps": 3 })), [down, up]);
    assert_eq!(routes(json!({ "steps": 3, "failed_results": 1 })), [down, up, "route{failure_model:dear}"]);
    assert!(routes(json!({ "steps": 2 })).is_empty());
}

#[test]
fn swap_model_tries_other_models_and_where_the_model_reasons_other_efforts() {
    let mut subject = with_models(agent(json!([]), json!({})));
    let swapped =
        |subject: &Subject| json!(Vec::from_iter(propose::<SwapModel>(subject).iter().map(|it| &it.nodes[0].with)));
    assert_eq!(swapped(&subject), json!([{ "model": "cheap" }, { "model": "dear" }]));
    subject.evidence.objective = Objective::Quality;
    assert_eq!(swapped(&subject), json!([{ "model": "dear" }, { "model": "cheap" }]));
    subject.evidence.identities = subject.evidence.models.iter().map(|name| (name.clone(), "one".into())).collect();
    assert_eq!(swapped(&subject), json!([]));

    let mut subject = agent(json!([]), json!({ "reasons": true, "efforts": ["medium"] }));
    assert_eq!(lists(propose::<SwapModel>(&subject)), ["route{effort:low}", "route{effort:high}"]);
    subject.spec.set("cli", "reasoning", "low");
    assert_eq!(swapped(&subject), json!([{ "reasoning": "medium" }, { "reasoning": "high" }]));
}

#[test]
fn tune_and_drop_node_reach_middleware_but_leave_what_would_change_nothing() {
    let own = json!([{ "uses": "mask", "tune": { "every": [2] } }, { "uses": "route", "with": { "effort": "low" } }]);
    let subject = agent(own.clone(), json!({ "steps": 12, "fired": ["route"] }));
    assert_eq!(lists(propose::<Tune>(&subject)), ["mask{keep:5} route{effort:low}"]);
    assert_eq!(lists(propose::<DropNode>(&subject)), ["mask"]);
    let subject = agent(own, json!({ "steps": 20, "reasons": true, "fired": ["mask"] }));
    let expected = ["keep:5", "reasoning:true", "keep:20"].map(|with| format!("mask{{{with}}} route{{effort:low}}"));
    assert_eq!(lists(propose::<Tune>(&subject)), expected);
    let listed = agent(json!([{ "uses": "clip", "tune": { "max": [500] } }]), json!({ "longest_result": 900 }));
    assert_eq!(lists(propose::<Tune>(&listed)), ["clip{max:500}"]);
}

#[test]
fn around_a_wrapped_agent_add_cache_only_marks_the_prompt_and_no_unread_text_is_added() {
    let mut subject = agent(json!([]), json!({ "steps": 2, "unmarked": true }));
    subject.spec.nodes.push(harnest_plugin::SpecNode::new("ask", "ask"));
    subject.spec.connect("cli", "ask");
    subject.spec.retry = Some(Retry::new(2, "feedback", Workspace::Keep));
    assert_eq!(lists(propose::<AddCache>(&subject)), ["prompt-cache"]);

    let mut subject = agent(json!([]), json!({ "steps": 2 }));
    assert_eq!((propose::<AddCache>(&subject).len(), propose::<AddNode>(&subject).len()), (0, 3));
    subject.spec.set("cli", "prompt", "{instruction}");
    assert!(matches!(&propose::<AddNode>(&subject)[..], [only] if only.nodes[1].uses == "check"));
}

#[test]
fn a_sibling_has_its_nodes_middleware_with_its_digest() {
    let subject = agent(json!([{ "uses": "./mine.wasm", "digest": "abc" }]), json!({}));
    let nodes = json!(propose::<AddBranch>(&subject)[0].nodes);
    assert_eq!(
        [&nodes[0]["middleware"], &nodes[1]["middleware"]],
        [&json!([{ "uses": "./mine.wasm", "digest": "abc" }]); 2]
    );
}

#[test]
fn reflect_writes_a_brief_and_later_rewrites_it() {
    let mut subject = agent(json!([{ "uses": "prompt-cache" }]), json!({ "steps": 2 }));
    subject.evidence.failures.push(Failure { slice: "bash: pip install x [exit 1]".into(), ..Failure::default() });
    for (text, shown) in [("Use uv.", "pip install x"), ("Use uv add.", "Its brief: \"Use uv.\"")] {
        let answer = json!({ "proposals": [{ "edits": [{ "edit": "brief", "node": "cli", "text": text }] }] });
        let host = Host::default().with_replies([&*answer.to_string()]);
        subject.spec = Reflect::default().propose(&host, &subject, &mut Value::Null).unwrap().remove(0).spec;
        assert!(host.chats()[0].messages[0].content.contains(shown));
        assert_eq!(lists(vec![subject.spec.clone()]), [format!("brief{{text:{text}}} prompt-cache")]);
    }
}
