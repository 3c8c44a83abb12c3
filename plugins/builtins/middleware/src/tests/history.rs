//! The built-ins that shorten a conversation.

use harnest_plugin::{Cache, Edit, ItemKind, Middleware, Prices, Reply, Value, json};

use super::{CACHED, Talk};
use crate::clip::Clip;
use crate::mask::Mask;
use crate::summarize::Summarize;

#[test]
fn mask_waits_for_a_block_and_then_for_the_prices() {
    let masked = |talk: Talk| talk.replaced(&talk.edits(&Mask::default())).len();
    assert_eq!([14, 15].map(|steps| masked(Talk::of(steps, 3_000))), [0, 5]);
    assert_eq!([15, 30].map(|steps| masked(Talk::of(steps, 3_000).with(|view| view.prices = CACHED))), [0, 20]);
    let cheap_cache = CACHED.map(|prices| Prices { cache_read: 0.02, ..prices });
    assert_eq!(masked(Talk::of(30, 3_000).with(|view| view.prices = cheap_cache)), 0);
    assert_eq!([15, 30].map(|steps| masked(Talk::of(steps, 3_000).with(|view| view.was_cached = true))), [0, 20]);
    let unused_cache = Talk::of(15, 3_000).with(|view| (view.prices, view.cache) = (cheap_cache, Cache::Unmarked));
    assert_eq!(masked(unused_cache), 5);
}

#[test]
fn mask_with_every_ignores_the_prices_and_goes_on_from_its_last_block() {
    let (mask, mut state) = (Mask { keep: 2, reasoning: true, every: Some(3) }, json!(3));
    let mut edits = |talk: &Talk| mask.before_call(&talk.host(), &talk.view, &mut state).unwrap();
    let [early, due] = [7, 8].map(|steps| Talk::of(steps, 200).with(|view| view.prices = CACHED));
    assert_eq!(edits(&early), []);
    let edits = edits(&due);
    assert_eq!((due.replaced(&edits), state), (vec![4, 5, 6], json!(6)));
    assert!(edits.ends_with(&[4, 5, 6].map(|step| Edit::DropReasoning { step })));
}

#[test]
fn at_an_overflow_mask_keeps_fewer_steps_and_at_last_cuts_the_latest_result() {
    let refused = |steps| Talk::of(steps, 50_000).with(|view| (view.overflows, view.prices) = (1, CACHED));
    for (steps, expected) in [(8, vec![1, 2, 3]), (1, vec![1])] {
        assert_eq!(refused(steps).replaced(&refused(steps).edits(&Mask::default())), expected);
    }
}

#[test]
fn summarize_quotes_the_task_and_the_old_steps_only_and_waits_for_the_size_and_the_prices() {
    let talk = Talk::of(40, 9_000);
    let host = talk.host().with_replies(["The gist."]);
    let edits = Summarize::default().before_call(&host, &talk.view, &mut Value::Null).unwrap();
    assert!(matches!(&edits[..], [Edit::Summary { through: 30, text }] if text.ends_with("The gist.")));
    let asked = &host.chats()[0].messages[0].content;
    assert!(asked.contains("The task.") && asked.contains("command 30") && !asked.contains("command 31"));
    assert_eq!(Talk::of(40, 1_000).edits(&Summarize::default()), []);
    assert_eq!(Talk::of(16, 9_000).with(|view| view.prices = CACHED).edits(&Summarize::default()), []);
}

#[test]
fn clip_keeps_both_ends_and_leaves_its_own_work_alone() {
    let (clip, talk) = (Clip { max: 100 }, Talk::new([("ls".into(), format!("é{}z", "x".repeat(999)))]));
    let [Edit::Replace { text, .. }] = &talk.edits(&clip)[..] else { panic!("it gives one edit") };
    assert!(text.starts_with('é') && text.ends_with('z') && text.contains("901 characters cut"));
    assert_eq!(Talk::new([("ls".into(), text.clone())]).edits(&clip), []);
}

#[test]
fn summarize_keeps_the_users_later_words_and_takes_no_summary_that_is_cut_off() {
    let mut talk = Talk::of(40, 9_000);
    talk.add("user", ItemKind::Message, "Forget that. Do B.");
    talk.view.items.last_mut().unwrap().step = 6;
    let summed_up = |talk: &Talk, reply: Reply| {
        Summarize::default().before_call(&talk.host().with_replies([reply]), &talk.view, &mut Value::Null)
    };
    let [Edit::Summary { text, .. }] = &summed_up(&talk, "First.".into()).unwrap()[..] else { panic!("it sums up") };
    let mut later = Talk::of(40, 9_000);
    later.add("user", ItemKind::Message, text);
    let later =
        later.with(|view| view.items.last_mut().into_iter().for_each(|item| (item.step, item.added) = (0, true)));
    let edits = summed_up(&later, "Second.".into()).unwrap();
    assert!(matches!(&edits[..], [Edit::Summary { text, .. }] if text.ends_with("Do B.") && !text.contains("First.")));
    assert!(summed_up(&talk, Reply { truncated: true, ..Reply::from("It has so f") }).unwrap_err().contains("cut off"));
}
