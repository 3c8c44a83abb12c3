//! The slicer's rules, on events and on each format that it reads.

use super::event::{Event, Status};
use super::read::slice;
use super::slicer::{BUDGETS, DEFAULT_BUDGET, Slice, Slicer};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use unicode_segmentation::UnicodeSegmentation;

fn of_events(events: impl IntoIterator<Item = Event>, budget: usize) -> Slice {
    let mut slicer = Slicer::new(budget);
    events.into_iter().for_each(|event| slicer.push(event));
    slicer.finish()
}

fn of_log(records: &[Value]) -> Slice {
    slice(records.iter().map(|record| format!("{record}\n")).collect::<String>().as_bytes(), DEFAULT_BUDGET).unwrap()
}

fn ran(command: &str, exit_code: i32, output: &str) -> Value {
    json!({ "type": "exec", "command": command, "exit_code": exit_code, "output": output })
}

#[test]
fn signal_goes_first_and_the_output_of_what_passed_is_elided() {
    let text = of_log(&[ran("ls", 0, "a.txt"), ran("make", 2, "no rule")]).text;
    assert_eq!(
        text,
        "Signal:\n#2 exec: make [exit 2] no rule\nOther events:\n#1 exec: ls\n[events: 2, of which signal: 1; dropped: 0]"
    );
}

#[test]
fn repeats_are_matched_on_their_full_text_and_are_signal_if_any_was() {
    let long = |end: &str| ran(&("x".repeat(200) + end), 0, "");
    assert!(!of_log(&[long("a"), long("b")]).text.contains('×'));
    assert!(
        of_log(&[ran("make", 1, ""), ran("make", 0, ""), ran("make", 0, "")])
            .text
            .starts_with("Signal:\n#3 ×3 exec: make [exit 1]")
    );
}

#[test]
fn a_message_keeps_its_start_and_diagnostics_keep_both_ends() {
    let text = of_log(&[ran(&"q".repeat(500), 1, &("y".repeat(500) + &"z".repeat(500)))]).text;
    assert_eq!(['q', 'y', 'z'].map(|letter| text.matches(letter).count()), [160, 150, 150]);
}

#[test]
fn what_is_dropped_is_counted_in_events_and_the_last_error_stays() {
    let repeats = std::iter::repeat_n(Event::new("old", "again"), 500);
    let errors =
        (0..100).map(|n| Event { status: Status::Failed("exit 1".into()), ..Event::new("run", format!("step {n}")) });
    let Slice { text, dropped, .. } = of_events(repeats.chain(errors), 800);
    assert!(dropped > 500 && text.contains("step 99") && text.ends_with(&format!("dropped: {dropped}]")), "{text}");
}

#[test]
fn flat_nested_and_atif_transcripts_give_the_same_failure() {
    let flat = ran("make", 2, "no rule");
    let call = json!({ "tool_call_id": "1", "function_name": "exec", "arguments": { "command": "make" } });
    let result = json!({ "source_call_id": "1", "content": "no rule", "extra": { "exit_code": 2 } });
    let atif = json!({ "steps": [{ "source": "agent", "message": "", "tool_calls": [call], "observation": { "results": [result] } }] });
    let windows = format!("\u{feff}\r\n{flat}\r\n\r\n");
    for file in [json!({ "time": 1, "payload": flat }).to_string(), format!("{atif:#}"), windows] {
        assert_eq!(
            slice(file.as_bytes(), DEFAULT_BUDGET).unwrap().text,
            of_log(std::slice::from_ref(&flat)).text,
            "{file}"
        );
    }
    assert!(slice(&b"plain words"[..], DEFAULT_BUDGET).unwrap_err().contains("holds no events"));
}

#[test]
fn the_reason_for_parking_is_the_last_stall_and_no_earlier_one() {
    let stall = |reason: &str| json!({ "type": "stall", "reason": reason });
    assert_eq!(of_log(&[stall("early"), ran("ls", 0, ""), stall("late")]).parked.unwrap(), "stall: late");
    assert_eq!(of_log(&[stall("early"), ran("ls", 0, "")]).parked, None);
}

#[test]
fn broken_json_is_refused_in_a_document_and_named_in_a_log() {
    let slice = |text: &str| super::read::slice(text.as_bytes(), DEFAULT_BUDGET);
    let refusal = slice(r#"{"steps": [{"message": "a"}, {"message" "b"}, {"error": "c"}]}"#).unwrap_err();
    assert!(refusal.contains("is not valid JSON") && refusal.contains("column 41"), "{refusal}");
    let text = slice("starting\n{\"message\": \"a\"}\n{\"message\" \"b\"}").unwrap().text;
    assert!(text.contains("#1 text: starting") && text.contains("#3 broken JSON: {"), "{text}");
}

/// Each is one grapheme of several characters, and shares none of them with another.
const GRAPHEMES: [&str; 4] = ["👩\u{200d}🔬", "🇳🇿", "é\u{323}\u{308}", "한"];

fn text() -> impl Strategy<Value = String> {
    let runs = prop::collection::vec((0..GRAPHEMES.len(), prop_oneof![1..3usize, 1..200usize]), 0..4);
    runs.prop_map(|runs| runs.into_iter().map(|(which, count)| GRAPHEMES[which].repeat(count) + " ").collect())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_slice_keeps_its_budget_splits_no_grapheme_and_accounts_for_every_event(
        events in prop::collection::vec((text(), text(), any::<bool>(), 1..4usize), 0..30),
        budget in *BUDGETS.start()..6_000,
    ) {
        let all: Vec<Event> = events.into_iter().flat_map(|(message, output, failed, repeats)| {
            let status = if failed { Status::Failed("exit 1".into()) } else { Status::Passed };
            vec![Event { output, status, ..Event::new("run", message) }; repeats]
        }).collect();
        let Slice { text, dropped, events, .. } = of_events(all.clone(), budget);
        prop_assert!(text.chars().count() <= budget);
        prop_assert!(text.graphemes(true).all(|it| it.is_ascii() || it == "…" || it == "×" || GRAPHEMES.contains(&it)), "{text}");
        let count = |line: &str| line.split(' ').nth(1).and_then(|word| word.strip_prefix('×')).map_or(1, |n| n.parse().unwrap());
        let shown: usize = text.lines().filter(|line| line.starts_with('#')).map(count).sum();
        prop_assert_eq!((shown + dropped, events), (all.len(), all.len()));
    }
}
