//! Reuse, the budget, and callers that go away.

use super::*;
use futures::future::join_all;
use std::sync::mpsc;
use tokio::sync::Notify;

const PRICE: &str = "usd_per_million = { input = 10_000, output = 100_000, cache_read = 1_000, cache_write = 20_000 }";

#[tokio::test]
async fn a_call_is_made_once_for_all_who_ask_together_or_later() {
    let server = serve(says("yes")).await;
    let store = Arc::new(MemoryStore::default());
    let models = start(Setup { store: store.clone(), ..setup(&server.uri(), PRICE) });
    let request = ask("hi");
    let answers = join_all((0..5).map(|_| models.call("default", &request, 1))).await;
    assert_eq!(answers.iter().filter(|answer| !answer.as_ref().unwrap().reused).count(), 1);
    let later = models.call("default", &request, 1).await.unwrap();
    assert_eq!((later.reused, later.reply.text.as_str()), (true, "yes"));

    let paid = Spent { usd: 2.0, tokens: 110 };
    assert_eq!((requests(&server).await.len(), models.counts()), (1, CallCounts { live: 1, reused: 5 }));
    assert_eq!((models.spent(), lock(&store.calls)[0].1), (paid, Some(paid)));
    assert!(!models.call("default", &request, 2).await.unwrap().reused, "another seed is another call");
}

#[tokio::test]
async fn a_recorded_call_is_free_needs_no_key_and_is_copied_to_the_store() {
    let server = serve(says("live")).await;
    let (call, store) = (recorded("hi", "recorded"), Arc::new(MemoryStore::default()));
    let keyless = || setup(&server.uri(), "api_key_env = 'HARNEST_TEST_UNSET_KEY'");
    assert_has(&bad_input(Models::new(keyless())), "HARNEST_TEST_UNSET_KEY is not set");

    let models = start(Setup { store: store.clone(), recording: open(call.to_line()).ok(), ..keyless() });
    let answer = models.call("default", &ask("hi"), 1).await.unwrap();
    assert_eq!(answer, Answer { key: call.key.clone(), reply: call.reply.clone(), reused: true });
    assert_eq!((lock(&store.calls).clone(), models.spent()), (vec![(call, None)], Spent::default()));
    assert_has(&fatal(models.call("default", &ask("new"), 1).await), "HARNEST_TEST_UNSET_KEY is not set");
    assert!(requests(&server).await.is_empty());
}

#[tokio::test]
async fn a_spent_budget_stops_queued_calls_but_not_reused_ones() {
    for (budget, key) in [
        (Budget { usd: Some(4.5), tokens: None }, "raise `usd`"),
        (Budget { usd: None, tokens: Some(270) }, "raise `tokens`"),
    ] {
        let server = serve(says("yes")).await;
        let already_spent = Spent { usd: 1.0, tokens: 50 };
        let models =
            start(Setup { budget, already_spent, ..setup(&server.uri(), &format!("{PRICE}\nmax_in_flight = 1")) });
        let request = ask("hi");
        let mut results = join_all((0..6).map(|seed| models.call("default", &request, seed))).await;
        assert_has(&fatal(results.pop().unwrap()), key);
        assert_eq!((requests(&server).await.len(), models.spent()), (2, Spent { usd: 5.0, tokens: 270 }));
        assert!(models.call("default", &request, 0).await.unwrap().reused);
    }
}

#[tokio::test]
async fn when_callers_go_a_sent_call_is_stored_and_a_queued_one_is_not_sent() {
    let arrived = Arc::new(Notify::new());
    let (release, released) = mpsc::channel::<()>();
    let (on_arrival, released) = (arrived.clone(), Mutex::new(released));
    let server = serve(move |_: &wiremock::Request| {
        on_arrival.notify_one();
        lock(&released).recv().unwrap_err();
        says("yes")
    })
    .await;
    let store = Arc::new(MemoryStore::default());
    let models = start(Setup { store: store.clone(), ..setup(&server.uri(), "max_in_flight = 1") });
    let request = ask("hi");
    let mut stays = Box::pin(models.call("default", &request, 2));
    tokio::select! {
        biased;
        _ = join_all((0..3).map(|seed| models.call("default", &request, seed))) => panic!("the server has not replied"),
        _ = &mut stays => panic!("the server has not replied"),
        () = arrived.notified() => drop(release),
    }
    assert!(!stays.await.unwrap().reused, "the caller who is left takes over the call");
    models.settle().await;
    assert_eq!(lock(&store.calls).iter().map(|(call, _)| call.seed).collect::<Vec<_>>(), [0, 2]);
    assert_eq!((requests(&server).await.len(), models.spent().tokens), (2, 220));
}

#[tokio::test]
async fn each_model_is_announced_once_and_a_no_sends_nothing() {
    for allow in [true, false] {
        let server = serve(says("yes")).await;
        let (notice, notices) = mpsc::channel();
        let mut setup = Setup { recording: Some(Recording::default()), ..setup(&server.uri(), "") };
        setup.on_first_live = Box::new(move |live| notice.send(live).is_ok() && allow);
        setup.configs.insert("twin".into(), setup.configs["default"].clone());
        let (models, request) = (start(setup), ask("hi"));
        let (first, second) = tokio::join!(models.call("default", &request, 1), models.call("twin", &request, 2));
        let expected = LiveNotice { model: "m".into(), missed_recording: true, needs_download: false };
        assert_eq!(notices.try_iter().collect::<Vec<_>>(), [expected]);
        assert_eq!((first.is_ok(), requests(&server).await.len()), (allow, if allow { 2 } else { 0 }));
        if !allow {
            assert_has(&fatal(second), "to go on");
        }
    }
}

#[tokio::test]
async fn a_store_that_cannot_save_stops_all_spending() {
    let server = serve(says("yes")).await;
    let store = Arc::new(MemoryStore { full: true, ..MemoryStore::default() });
    let models = start(Setup { store, ..setup(&server.uri(), "") });
    for seed in 0..2 {
        assert_has(&fatal(models.call("default", &ask("hi"), seed).await), "the disk is full");
    }
    assert_eq!((requests(&server).await.len(), models.spent().tokens), (1, 110));
}

#[tokio::test]
async fn an_unknown_alias_or_a_senseless_request_is_refused_unsent() {
    let server = serve(says("yes")).await;
    let models = start(setup(&server.uri(), ""));
    assert_eq!(models.aliases(), ["default"]);
    for (alias, request, cause) in [
        ("defualt", ask("hi"), "did you mean `default`?"),
        ("default", Request { temperature: Some(f64::NAN), ..ask("hi") }, "temperature"),
        ("default", Request { max_tokens: Some(0), ..ask("hi") }, "max_tokens"),
        ("default", Request { messages: Vec::new(), ..ask("hi") }, "message"),
    ] {
        let result = models.call(alias, &request, 1).await;
        assert!(matches!(&result, Err(ModelError::Refused(why)) if why.contains(cause)), "{result:?}");
    }
    assert!(requests(&server).await.is_empty());
}

#[tokio::test]
async fn one_name_on_two_servers_is_refused_since_their_replies_would_mix() {
    let (one, other) = (serve(says("one")).await, serve(says("other")).await);
    let mut both = setup(&one.uri(), "");
    both.configs.insert("expert".into(), setup(&other.uri(), "").configs["default"].clone());
    assert_has(&bad_input(Models::new(both)), "[models.expert]: it has the same `name` as [models.default]");
}

#[tokio::test]
async fn the_budget_gets_the_whole_cache_discount_and_a_trial_only_what_it_warmed() {
    let details = json!({"cached_tokens": 600, "cache_write_tokens": 100});
    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 10, "prompt_tokens_details": details});
    let server = serve(json_reply(200, json!({"choices": [{"message": {"content": "x"}}], "usage": usage}))).await;
    let models = start(setup(&server.uri(), PRICE));
    let reply = Reply { seconds: 1.5, ..models.call("default", &ask("hi"), 1).await.unwrap().reply };
    assert_eq!(models.spent(), Spent { usd: 6.6, tokens: 1010 });
    for (warm_tokens, usd) in [(0, 12.0), (200, 10.2), (5000, 6.6)] {
        let cost = models.cost("default", &reply, warm_tokens);
        assert_eq!((cost.usd, cost.tokens, cost.seconds), (usd, 1010, 1.5));
    }
}
