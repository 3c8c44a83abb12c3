//! The built-ins that leave history alone.

use harnest_plugin::{Cache, Edit, HeldReply, Middleware, OfferedTool, Reasoning, Value};

use super::Talk;
use crate::confirm::Confirm;
use crate::hide_tools::HideTools;
use crate::prompt_cache::PromptCache;
use crate::route::Route;
use crate::unloop::Unloop;

#[test]
fn prompt_cache_marks_only_what_has_no_mark_and_goes_on() {
    let marks = |cache| Talk::of(2, 9).with(|view| view.cache = cache).edits(&PromptCache {});
    assert_eq!(marks(Cache::Unmarked), [7, 0, 4].map(|item| Edit::MarkCache { item }));
    assert_eq!([marks(Cache::Marked), marks(Cache::Automatic)], [[], []]);
    let question = Talk::of(0, 0).with(|view| (view.cache, view.tools) = (Cache::Unmarked, Vec::new()));
    assert_eq!(question.edits(&PromptCache {}), []);
}

#[test]
fn hide_tools_takes_names_and_starts_of_names() {
    let offered = ["Read", "Reader", "mcp__a", "Bash"].map(|name| OfferedTool { name: name.into(), size: 1 });
    let edits = Talk::of(0, 0)
        .with(|view| view.tools = offered.into())
        .edits(&HideTools { tools: vec!["Read".into(), "mcp_*".into()] });
    assert_eq!(edits, ["Read", "mcp__a"].map(|name| Edit::HideTool { name: name.into() }));
}

#[test]
fn unloop_finds_short_cycles_and_lets_progress_and_waiting_be() {
    let talk = |commands: &str, result: fn(usize) -> String| {
        Talk::new(commands.split(',').enumerate().map(|(step, command)| (command.into(), result(step))))
    };
    let speaks = |commands, result| !talk(commands, result).edits(&Unloop::default()).is_empty();
    let timed = |step| format!("Wall time {step} seconds\nno");
    assert_eq!(["a,a", "b,a,a,a", "a,b,a,b,a,b", "a,a,a,b"].map(|it| speaks(it, timed)), [false, true, true, false]);
    assert!(!speaks("a,a,a", |step| format!("{step} tests fail")) && !speaks("sleep 9,sleep 9,sleep 9", timed));
    let again = talk("a,a,a,a", timed);
    assert_eq!(Unloop::default().before_call(&again.host(), &again.view, &mut 3.into()), Ok(Vec::new()));
}

#[test]
fn confirm_asks_once_and_only_in_the_main_conversation() {
    let mut state = Value::Null;
    let mut asks = |main, done| {
        let (talk, reply) = (Talk::of(1, 9).with(|view| view.main = main), HeldReply { done, ..HeldReply::default() });
        Confirm::default().after_reply(&talk.host(), &talk.view, &reply, &mut state).unwrap().is_some()
    };
    assert_eq!([asks(false, true), asks(true, false), asks(true, true), asks(true, true)], [false, false, true, false]);
}

#[test]
fn route_tells_the_first_steps_from_those_after_a_failure_and_the_rest() {
    let (first_model, failure_effort, model) = (Some("big".into()), Some(Reasoning::High), Some("small".into()));
    let route = Route { first_model, failure_effort, model, ..Route::default() };
    let edits =
        |steps, failed| Talk::of(steps, 9).with(|view| view.items.last_mut().unwrap().failed = failed).edits(&route);
    let model = |name: &str| Edit::Model { name: name.into() };
    assert_eq!([edits(2, true), edits(3, false)], [[model("big")], [model("small")]]);
    assert_eq!(edits(3, true), [model("small"), Edit::Effort { level: Reasoning::High }]);
}
