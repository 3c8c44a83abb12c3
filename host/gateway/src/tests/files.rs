//! Settings and recordings, as users write and save them.

use super::*;
use crate::recording::{MAX_FILE_BYTES, MAX_LINE_BYTES};

#[test]
fn the_provider_and_the_key_follow_from_what_is_set() {
    for (toml, identity, variable) in [
        ("name = 'org/m'", "embedded:org/m", None),
        ("name = '/models/m'", "embedded:/models/m", None),
        ("name = 'gpt'", "openai:gpt", Some("OPENAI_API_KEY")),
        ("name = 'org/m'\nbase_url = 'http://localhost/v1'", "openai:org/m", None),
        ("name = 'org/m'\napi_key_env = 'MY_KEY'", "openai:org/m", Some("MY_KEY")),
        ("name = 'org/m'\nprovider = 'openai'", "openai:org/m", Some("OPENAI_API_KEY")),
    ] {
        let config = config(toml);
        assert_eq!(
            (config.validate(), config.identity().as_str(), config.key_variable()),
            (Ok(()), identity, variable)
        );
        assert_eq!(toml::from_str(&toml::to_string(&config).unwrap()), Ok(config));
    }
    let default = ModelConfig::default();
    assert_eq!((default.validate(), default.has_price()), (Ok(()), false));
    assert_eq!(default.identity(), format!("embedded:{}", harnest_base::model_name::DEFAULT_MODEL));
}

#[test]
fn a_bad_setting_is_named_and_no_secret_is_repeated() {
    for (setting, named) in [
        ("usd_per_million = { input = -1, output = 1 }", "usd_per_million.input"),
        ("usd_per_million = { input = 1, output = 1, cache_read = nan }", "usd_per_million.cache_read"),
        ("usd_per_million = { input = 1, output = 1, long = { input = 2, output = 2 } }", "above = 200_000"),
        (
            "usd_per_million = { input = 1, output = 1, cache_read = 1, long = { above = 9, input = 2, output = 2 } }",
            "needs it too",
        ),
        ("usd_per_use = { web_search = -1 }", "usd_per_use.web_search"),
        ("provider = 'anthropic'\napi = 'responses'", "`api` chooses"),
        ("base_url = 'http://localhost/v1/responses'", "must end before"),
        ("base_url = 'localhost:8080/v1'", "http://"),
        ("base_url = 'http://me:SECRET@localhost/v1'", "password"),
        ("base_url = 'http://localhost/v1/chat/completions'", "must end before"),
        ("api_key_env = 'sk-SECRET'", "not the key itself"),
        ("api_key_env = 'gsk_SECRETa1b2c3d4e5f6g7h8i9j0k1'", "not the key itself"),
        ("max_in_flight = 0", "max_in_flight"),
        ("timeout_sec = 0", "timeout_sec"),
        ("timeout_sec = inf", "timeout_sec"),
        ("retries = 101", "retries"),
        ("provider = 'embedded'", "Hugging Face"),
        ("provider = 'embedded'\nbase_url = 'http://localhost'", "takes no `base_url`"),
    ] {
        let problem = config(&format!("name = 'm'\n{setting}")).validate().unwrap_err();
        assert_has(&problem, named);
        assert!(!problem.contains("SECRET"), "{problem}");
    }
    assert_has(&config("name = '../m'").validate().unwrap_err(), "Hugging Face");
    assert_has(&config("name = ''").validate().unwrap_err(), "`name`");
    assert!(toml::from_str::<ModelConfig>("name = 'm'\nurl = 'x'").is_err());
}

#[test]
fn the_bytes_behind_a_key_stay_as_recordings_know_them() {
    let bytes = r#"["openai:m",1,{"messages":[{"role":"user","content":"hi"}]}]"#;
    assert_eq!(recorded("hi", "").key, harnest_base::text::digest(bytes));
}

#[test]
fn a_recording_is_read_with_a_byte_order_mark_crlf_and_empty_lines() {
    let [a, b, later] = [recorded("a", "é\n"), recorded("b", ""), recorded("a", "later")];
    let recording = open(format!("\u{feff}{}\r\n\r\n{}\r\n{}", a.to_line(), later.to_line(), b.to_line())).unwrap();
    assert_eq!((recording.get(&a.key).unwrap(), recording.get(&b.key).unwrap()), (Some(a), Some(b)));
}

#[test]
fn a_last_line_that_was_cut_off_anywhere_is_left_out() {
    let [whole, cut] = [recorded("a", "yes"), recorded("b", "é \u{1b} \"no\"")];
    let line = cut.to_line();
    for end in 0..line.len() {
        let recording = open([whole.to_line().as_bytes(), b"\n", &line.as_bytes()[..end]].concat()).unwrap();
        assert_eq!((recording.get(&whole.key).unwrap(), recording.get(&cut.key).unwrap()), (Some(whole.clone()), None));
    }
}

#[test]
fn a_bad_line_of_a_recording_is_refused_by_its_number() {
    let good = recorded("a", "yes").to_line();
    for (line, cause) in [
        ("not json".to_owned(), "is not a recorded call"),
        (good[..40].to_owned(), "ends in the middle"),
        (good.replace("\"seed\":1", "\"seed\":2"), "has a key that does not match"),
        (good.replace("0.25", "-1"), "has a duration"),
        (good.replace("\"input\":7", &format!("\"input\":{}", u64::MAX)), "has a duration or token counts"),
    ] {
        assert_has(&bad_input(open(format!("{good}\n{line}\n{good}\n"))), &format!("line 2 {cause}"));
    }
}

#[test]
fn a_recording_that_is_missing_or_past_a_limit_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("calls.jsonl");
    assert_has(&bad_input(Recording::open(&path)), "calls.jsonl: cannot be read");
    for (bytes, cause) in [(MAX_FILE_BYTES + 1, "is larger than"), (MAX_LINE_BYTES + 1, "line 1 is longer than")] {
        std::fs::File::create(&path).unwrap().set_len(bytes).unwrap();
        assert_has(&bad_input(Recording::open(&path)), cause);
    }
}
