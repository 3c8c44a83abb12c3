//! `cli`.

use harnest_plugin::{Executed, Host, Node, Settings, Value, Verdict, json};

use super::{bash, input};
use crate::cli::Cli;

fn cli(command: &str) -> Cli {
    Cli { command: command.into(), ..Cli::default() }
}

fn traits(models: Value) -> Result<Value, String> {
    let settings = serde_json::from_value(json!({ "command": "agent", "models": models })).unwrap();
    Ok(json!(Cli::from_object(&settings)?.configure()?))
}

#[test]
fn an_agents_prompt_stays_text() {
    let mut input = input(&[]);
    input.trial.instruction = "It's $(exit 1) `here`".into();
    let output = Cli { command: "echo \"$HARNEST_PROMPT\"".into(), ..Cli::default() }.run(&bash(""), &input).unwrap();
    assert_eq!(output.text, input.trial.instruction);
}

#[test]
fn an_error_or_a_timeout_fails_the_run_and_a_clean_exit_decides_nothing() {
    let run = |executed: Executed| cli("agent").run(&Host::default().on_exec(move |_| executed.clone()), &input(&[]));
    assert_eq!(run(Executed::new(0, "")).unwrap().verdict, None);
    assert_eq!(run(Executed::new(1, "")).unwrap().verdict, Some(Verdict::Failed));
    let late = run(Executed { timed_out: true, ..Executed::new(124, "") }).unwrap();
    assert_eq!((late.verdict, &late.data["stall"]["kind"]), (Some(Verdict::Failed), &json!("timeout")));
    assert!(!cli("agent").configure().unwrap().gives_verdict && Cli::default().timeout_sec.is_none());
}

#[test]
fn a_single_name_must_be_defined_and_those_in_a_list_need_not() {
    let mapped = traits(json!({ "a-*": "cheap", "b-*": ["small", "cheap"], "c": "cheap" })).unwrap();
    assert_eq!(mapped["model_map"], json!({ "a-*": ["cheap"], "b-*": ["small", "cheap"], "c": ["cheap"] }));
    assert_eq!(json!([mapped["models"], mapped["optional_models"]]), json!([["default", "cheap"], ["small", "cheap"]]));
    assert_eq!(traits(json!({})).unwrap().get("model_map"), None);
    for wrong in [json!({ "a": 1 }), json!({ "a": [] }), json!({ "a": ["b", ""] }), json!({ "": "b" }), json!("b")] {
        assert!(traits(wrong).unwrap_err().contains("`models`"));
    }
}
