//! Runs the extractors on a finished run.

use crate::flow::Run;
use crate::plugin::Configured;

/// Fills in the run's signals. An extractor that fails leaves a note, and is returned with its error.
pub async fn extract(extractors: &[Configured], run: &mut Run, previous: Option<&Run>) -> Vec<(String, String)> {
    let (mut signals, mut notes, mut failed) = (Vec::new(), Vec::new(), Vec::new());
    for extractor in extractors {
        let called = extractor.extract(run, previous).await;
        notes.extend(called.log.iter().map(|line| format!("{}: {line}", extractor.plugin.name())));
        match called.result {
            Ok(found) => signals.extend(found),
            Err(error) => {
                notes.push(error.to_string());
                failed.push((extractor.plugin.name().into(), error.to_string()));
            }
        }
    }
    (run.signals, run.notes) = (signals.into_iter().collect(), notes);
    failed
}
