//! Progress on stderr: on a terminal a bar, with a view of the study below it; elsewhere plain lines.

use harnest::{Event, Listener, Progress, printable};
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
struct Batch {
    bar: ProgressBar,
    last_line: Instant,
}

impl Batch {
    fn new(label: String, total: usize) -> Self {
        let style =
            ProgressStyle::with_template("[{bar:20}] {pos}/{len}, {eta} left: {wide_msg}").expect("a valid template");
        let bar = BARS.insert(0, ProgressBar::new(total as u64));
        let bar = bar.with_style(style.progress_chars("=> ")).with_message(printable(&label));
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

impl Drop for Batch {
    fn drop(&mut self) {
        self.line();
        self.bar.finish_and_clear();
        BARS.remove(&self.bar);
    }
}

/// A study's leaders, spend, trials, faults and time. It goes when it is dropped.
struct View(ProgressBar);

impl View {
    fn new() -> Self {
        let style = ProgressStyle::with_template("{msg}").expect("a valid template");
        Self(BARS.add(ProgressBar::no_length()).with_style(style))
    }

    fn show(&self, progress: &Progress) {
        let width = usize::from(console::Term::stderr().size().1).max(2);
        let text = progress.to_string();
        self.0.set_message(
            Vec::from_iter(text.lines().map(|line| console::truncate_str(line, width - 1, "…"))).join("\n"),
        );
    }
}

impl Drop for View {
    fn drop(&mut self) {
        self.0.finish_and_clear();
        BARS.remove(&self.0);
    }
}

/// Tells the person at the terminal how the work goes.
pub fn listener() -> Listener {
    let shown = Mutex::new((None, None));
    let hear = move |event| {
        let (batch, view) = &mut *shown.lock().expect("no holder panics");
        match event {
            Event::BatchStarted { label, total, .. } => *batch = Some(Batch::new(label, total)),
            Event::BatchAdvanced => batch.iter_mut().for_each(Batch::tick),
            Event::BatchRelabelled(label) => batch.iter().for_each(|batch| batch.bar.set_message(label.clone())),
            Event::BatchEnded => *batch = None,
            Event::Progress(progress) => view.get_or_insert_with(View::new).show(&progress),
            Event::ProgressEnded => *view = None,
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
