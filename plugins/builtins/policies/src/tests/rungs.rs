//! What each rung does, and when it counts as tried.

use harnest_plugin::{Host, json};

use super::walk::{DIAGNOSIS, Walk};

#[test]
fn the_rungs_come_in_order_and_each_counts_only_after_the_next_check() {
    let mut walk = Walk::new();
    assert_eq!((walk.checks("ab ab ab"), walk.rungs().len()), ("- - diagnose".into(), 0));
    assert!(walk.trial.feedback.contains(DIAGNOSIS) && walk.host.chats()[0].tools.is_empty());

    assert_eq!((walk.checks("ab"), walk.rungs()), ("perturb".into(), vec!["diagnose"]));
    assert_eq!(walk.trial.overrides["first_call"], json!({ "temperature": 1.0, "reasoning": "high" }));

    assert_eq!(walk.run("ab", json!({ "first_call": ["temperature"] })), "narrow");
    assert_eq!(json!(walk.trial.overrides), json!({ "conversation": "fresh" }));
    assert!(walk.trial.feedback.contains("Ea") && !walk.trial.feedback.contains("Eb"));
    assert!(walk.outcome(1).contains("another temperature"));

    assert_eq!((walk.checks("ab"), &walk.trial.overrides["model"]), ("expert".into(), &json!("expert")));
    assert_eq!(walk.checks("ab"), "hand-off");
    assert_eq!((walk.block().1, walk.rungs()), ("a.rs:Ea | b.rs:Eb", vec!["diagnose", "perturb", "narrow", "expert"]));
    assert!(walk.handoff["question"].as_str().unwrap().contains("Ea"));
    assert_eq!((walk.host.chats().len(), walk.host.chats()[0].temperature), (1, None));
}

#[test]
fn a_diagnosis_that_is_short_or_only_restates_the_errors_goes_straight_to_the_next_rung() {
    for (diagnosis, fault) in
        [("Try harder.".to_owned(), "too short"), ("a.rs error Ea: it is wrong. ".repeat(5), "restated")]
    {
        let mut walk = Walk::on(Host::default().with_replies([&*diagnosis]));
        assert_eq!(walk.checks("a a a"), "- - perturb");
        assert!(walk.outcome(0).contains(fault));
    }
}

#[test]
fn the_reasoning_before_a_diagnosis_is_not_passed_on() {
    let mut walk = Walk::on(Host::default().with_replies([&*format!("<think>Perhaps rm a.</think>{DIAGNOSIS}")]));
    assert_eq!(walk.checks("a a a"), "- - diagnose");
    assert!(walk.trial.feedback.contains(&format!("stuck: {DIAGNOSIS}")));
}

#[test]
fn a_perturbation_that_no_model_took_says_so_and_no_expert_means_no_fourth_rung() {
    let mut walk = Walk::on(Host::default().with_replies([DIAGNOSIS]));
    assert_eq!(walk.checks("a a a a a a"), "- - diagnose perturb narrow hand-off");
    assert!(walk.outcome(1).contains("it did nothing"));
}

#[test]
fn each_new_block_gets_the_expert_once_and_then_the_usual_model() {
    let mut walk = Walk::new();
    walk.ladder.plateau = 50;
    assert!(walk.checks("a a a a a a").ends_with("expert"));
    assert!(walk.checks("b") == "-" && !walk.trial.overrides.contains_key("model"));
    assert_eq!(walk.checks("b b b b b"), "- diagnose perturb narrow expert");
    assert_eq!(walk.host.chats()[1].model, "default");
}

#[test]
fn a_playbook_is_a_first_try_and_replaces_no_rung() {
    let mut walk = Walk::new();
    walk.ladder.playbook.insert("Ea".into(), "Import it.".into());
    assert!(walk.checks("a a a").ends_with("playbook") && walk.trial.feedback.contains("Import it."));
    assert_eq!(walk.checks("a a a a a"), "diagnose perturb narrow expert hand-off");
}

#[test]
fn after_a_handoff_the_work_gets_new_tries_and_repeats_no_rung() {
    let mut walk = Walk::new();
    walk.checks("a a a a a a a");
    assert!(walk.handoff["resume"]["feedback"].as_str().unwrap().contains("Ea"));
    assert_eq!(walk.checks("a a a"), "- - hand-off");
}
