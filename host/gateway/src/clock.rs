//! Knows a request again when only the time of day in it has moved, as in the output of `ls -l` or `date`.

use crate::call::key_text;
use crate::chat::Request;
use regex::Regex;
use std::borrow::Cow;
use std::sync::LazyLock;

/// A date with a time of day, as `ls` and `date` write it, or in ISO 8601.
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    let day = "(Mon |Tue |Wed |Thu |Fri |Sat |Sun )?(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) [ 0-9][0-9]";
    let time = r"[0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?";
    let pattern = format!("{day} {time}( [A-Z]+ [0-9]{{4}})?|[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}[T ]{time}");
    Regex::new(&pattern).expect("it is a valid pattern")
});

/// A key that leaves the times out. None if the request holds none.
pub fn timeless_key(identity: &str, seed: u64, request: &Request) -> Option<String> {
    match TIME.replace_all(&key_text(identity, seed, request), "\0") {
        Cow::Owned(masked) => Some(harnest_base::text::digest(masked)),
        Cow::Borrowed(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chat::{Message, Role};

    #[test]
    fn only_a_date_with_a_time_of_day_may_differ() {
        let key = |text: &str| {
            timeless_key("m", 1, &Request { messages: vec![Message::new(Role::User, text)], ..Request::default() })
        };
        for (a, b) in [
            ("21 Dec 26 10:39 a.txt", "21 Jan  3 09:00 a.txt"),
            ("Sat Dec 26 10:12:02 UTC 2026", "Fri Jan  1 00:00:00 UTC 2027"),
            ("Modify: 2026-12-26 10:39:01.123456789 +0000", "Modify: 2027-01-01 00:00:00.000000001 +0000"),
        ] {
            assert!(key(a).is_some() && key(a) == key(b), "{a}");
        }
        assert_ne!(key("21 Dec 26 10:39 a.txt"), key("22 Dec 26 10:39 a.txt"));
        assert_eq!((key("Jan  1  2024"), key("2024-01-01, at 10:39")), (None, None));
    }
}
