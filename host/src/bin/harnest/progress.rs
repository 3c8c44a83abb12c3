//! Progress on stderr: a bar on a terminal, and plain lines elsewhere.

use harnest::{Event, Listener, printable};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use std::io::{IsTerminal, Write};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

/// The least time between two plain lines.
const LINE_EVERY: Duration = Duration::from_secs(15);

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Prints a line without tearing a bar.
pub fn note(text: &str) {
    BARS.suspend(|| drop(writeln!(std::io::stderr(), "{}", printable(text))));
}

/// Ends when it is dropped.
struct Progress {
    bar: ProgressBar,
    last_line: Instant,
}

impl Progress {
    fn new(label: String, total: usize) -> Self {
        let style = ProgressStyle::with_template("{msg} [{bar:30}] {pos}/{len}, {eta} left").expect("a valid template");
        let bar = BARS.add(ProgressBar::new(total as u64)).with_style(style.progress_chars("=> ")).with_message(label);
        bar.tick();
        Self { bar, last_line: Instant::now() }
    }

    fn tick(&mut self) {
        self.bar.inc(1);
        if self.bar.is_hidden()
            && self.last_line.elapsed() >= LINE_EVERY
            && Some(self.bar.position()) < self.bar.length()
        {
            self.last_line = Instant::now();
            self.line();
        }
    }

    fn line(&self) {
        let bar = &self.bar;
        note(&format!("{}: {}/{} in {:.1?}", bar.message(), bar.position(), bar.length().unwrap_or(0), bar.elapsed()));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        self.line();
    }
}

/// Tells the person at the terminal how the work goes.
pub fn listener() -> Listener {
    let batch = Mutex::new(None);
    let hear = move |event| {
        let mut batch = batch.lock().expect("no holder panics");
        match event {
            Event::BatchStarted { label, total, .. } => *batch = Some(Progress::new(label, total)),
            Event::BatchAdvanced => batch.iter_mut().for_each(Progress::tick),
            Event::BatchEnded => *batch = None,
            Event::Note(text) => note(&text),
            _ => {}
        }
    };
    Listener::new(hear).asking_before_download(may_download)
}

fn may_download(model: &str) -> bool {
    if !(std::io::stdin().is_terminal() && std::io::stderr().is_terminal()) {
        return true;
    }
    BARS.suspend(|| {
        let _ = write!(std::io::stderr(), "Download the weights of {model} from Hugging Face? [Y/n] ");
        let mut answer = String::new();
        let answered = std::io::stdin().read_line(&mut answer).is_ok_and(|bytes| bytes > 0);
        answered && matches!(answer.trim().to_lowercase().as_str(), "" | "y" | "yes")
    })
}
