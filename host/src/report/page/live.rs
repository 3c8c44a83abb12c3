//! The top of the page of a study under way.

use super::percent;
use crate::report::unfinished::{NO_EVIDENCE, headline};
use crate::search::Unfinished;
use serde_json::{Value, json};

const FLIGHTS_SHOWN: usize = 8;

pub fn header(study: &Unfinished, follows: bool) -> Value {
    let progress = &study.progress;
    json!({
        "headline": headline(study).replace('`', ""),
        "meaning": NO_EVIDENCE,
        "leaders": progress.leaders_table().map(|table| table.into_rows()),
        "spent": progress.spent(),
        "share": progress.share_spent().map(|share| percent(share, 1.0)),
        "in_flight": progress.in_flight.len(),
        "ended": progress.ended,
        "flights": Vec::from_iter(progress.flights().take(FLIGHTS_SHOWN)),
        "faults": progress.faults(),
        "last_fault": progress.last_fault,
        "time": progress.time(),
        "follows": follows,
        "written": jiff::Timestamp::now().as_second(),
    })
}
