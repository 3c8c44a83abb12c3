//! What harnest tells a program while it works.

use crate::progress::Progress;
use crate::spec::Spec;
use crate::trial::Trial;
use harnest_base::text::printable;
use harnest_gateway::{LiveNotice, Spent};
use harnest_stats::Comparison;
use std::sync::Arc;

/// The part of a study that a trial belongs to. Each has seeds of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// One spec is measured, with no search.
    Run,
    /// The search, on the search tasks.
    Search,
    /// The query of the held-out tasks that has this number.
    Gate(u32),
    /// The baseline at the finalist's cost, as a control for that query.
    Control(u32),
}

impl std::fmt::Display for Phase {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Run => write!(f, "run"),
            Self::Search => write!(f, "search"),
            Self::Gate(query) => write!(f, "gate-{query}"),
            Self::Control(query) => write!(f, "control-{query}"),
        }
    }
}

/// Something that has just happened.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Event {
    /// Trials, or checks of tasks, start side by side. One batch ends before the next starts.
    #[non_exhaustive]
    BatchStarted {
        /// What they are for, in words.
        label: String,
        /// How many there are.
        total: usize,
    },
    /// The batch has a new label.
    BatchRelabelled(String),
    /// One of the batch has ended, in whatever way.
    BatchAdvanced,
    /// The batch is over. After a failure, that may be before all of it has ended.
    BatchEnded,
    /// A trial ended, and the study holds it. One that it held already does not run, and is not told again.
    #[non_exhaustive]
    TrialEnded {
        /// The id of its spec.
        spec: String,
        /// The part of the study that it belongs to.
        phase: Phase,
        /// What came of it.
        trial: Box<Trial>,
    },
    /// A spec entered the search, before its first trial. The baseline is the first. A resume goes through the
    /// search again, and so tells these again, unless the study has its finalist already.
    #[non_exhaustive]
    SpecEntered {
        /// Its id.
        id: String,
        /// What sets it apart from the baseline, in a few words.
        name: String,
        /// The spec itself.
        spec: Box<Spec>,
        /// The id of the spec that it is an edit of. None for the user's own.
        parent: Option<String>,
        /// The name of the move that proposed it.
        by_move: Option<String>,
        /// Why it was proposed.
        reason: String,
        /// 0 for the user's own.
        generation: u32,
    },
    /// A round of the search is over.
    #[non_exhaustive]
    RoundEnded {
        /// For each of the study's objectives, the id of the spec that would now be the finalist, or else the baseline's.
        leaders: Vec<String>,
    },
    /// The gate compared a finalist with the baseline on the held-out tasks. It looks up to four times at each.
    #[non_exhaustive]
    GateLooked {
        /// How often these tasks have been asked, this time included.
        query: u32,
        /// How often each side has run each task so far.
        passes: u32,
        /// What it found.
        comparison: Box<Comparison>,
    },
    /// How far a study has come. It is told about once a second.
    Progress(Box<Progress>),
    /// The study has its verdict or has failed, so the last [`Event::Progress`] is out of date.
    ProgressEnded,
    /// What the study has paid for live calls so far, over all resumes. It follows each trial, and ends a study.
    Spent(Spent),
    /// A sentence for a person, which is safe to print on a terminal.
    Note(String),
}

/// Hears [`Event`]s. The default one ignores them.
#[derive(Clone)]
pub struct Listener {
    hear: Arc<dyn Fn(Event) + Send + Sync>,
    allow_download: Arc<dyn Fn(&str) -> bool + Send + Sync>,
}

impl Listener {
    /// `hear` is called by the threads that do the work, so it should return soon. If it panics, the job fails.
    pub fn new(hear: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { hear: Arc::new(hear), allow_download: Arc::new(|_| true) }
    }

    /// Has `allow` decide, given the embedded model's name, whether its weights may be downloaded. It may block.
    /// Without this, they are downloaded at the first call that needs them.
    pub fn asking_before_download(self, allow: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self { allow_download: Arc::new(allow), ..self }
    }

    pub(crate) fn send(&self, event: Event) {
        (self.hear)(event);
    }

    pub(crate) fn note(&self, text: &str) {
        self.send(Event::Note(printable(text)));
    }

    pub(crate) fn batch(&self, label: &str, total: usize) -> Batch<'_> {
        self.send(Event::BatchStarted { label: label.into(), total });
        Batch(self)
    }

    /// What decides whether a model's first live call may go ahead.
    pub(crate) fn on_first_live(&self) -> Box<dyn Fn(LiveNotice) -> bool + Send + Sync> {
        let listener = self.clone();
        Box::new(move |LiveNotice { model, missed_recording, needs_download }| {
            if missed_recording {
                listener.note(&format!(
                    "A call is not in the recording, so it and any like it go to the live model, {model}."
                ));
            }
            !needs_download || (listener.allow_download)(&printable(&model))
        })
    }
}

impl Default for Listener {
    fn default() -> Self {
        Self::new(drop)
    }
}

impl std::fmt::Debug for Listener {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Listener")
    }
}

/// A batch under way, which ends when it is dropped.
pub struct Batch<'a>(&'a Listener);

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        self.0.send(Event::BatchEnded);
    }
}
