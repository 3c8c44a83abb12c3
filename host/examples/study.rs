//! Runs the study of the project in a folder, and follows it with a listener: `cargo run --example study -- DIR`.

use harnest::{Event, Listener, Options, Project};

#[tokio::main]
async fn main() -> harnest::Result<()> {
    let mut options = Options::default();
    options.listener = Listener::new(|event| match event {
        Event::SpecEntered { id, reason, .. } => eprintln!("{id} enters: {}", harnest::printable(&reason)),
        Event::GateLooked { query, .. } => eprintln!("The gate has looked, as query {query}."),
        Event::Note(text) => eprintln!("{text}"),
        _ => {}
    });
    let dir = std::env::args_os().nth(1).unwrap_or(".".into());
    let outcome = Project::open(dir, options)?.optimize().await?.outcome;
    println!("Verdict: {}. {}", outcome.verdict, outcome.reason);
    Ok(())
}
