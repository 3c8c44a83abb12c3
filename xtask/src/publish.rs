//! `cargo xtask publish`: tops up the starter's recording, and makes results/starter and results/ladder again.
//!
//! It ends by printing the figures that README.md and results/README.md quote. Those pages are edited by hand.

use crate::repository::root;
use crate::starter::{RECORDING, Starter};
use anyhow::Result;
use std::collections::BTreeMap;
use std::path::Path;

/// The name of the bundle in results/starter.
const STUDY: &str = "both";
/// The specs in results/ladder. They share their first attempts, so each may reuse the calls of those before it.
const RETRIES: [&str; 3] = ["none", "three", "ladder"];

pub fn run(harnest: Option<&Path>) -> Result<()> {
    let starter = Starter::open("publish", harnest)?;
    let mut figures = vec![starter.record(STUDY)?];
    export(&starter, STUDY)?;
    figures.extend(publish_ladder(&starter)?);
    println!("{}", figures.join("\n\n"));
    starter.remove()
}

/// The bundle is published without its copy of the tasks, since harnest has those built in. Its manifest keeps their
/// digests, so a replay notices a change.
fn export(starter: &Starter, study: &str) -> Result<()> {
    let bundle = root().join("results/starter").join(study);
    starter.sh.remove_path(&bundle)?;
    starter.harnest().args(["export", study, "--out"]).arg(&bundle).run()?;
    starter.sh.remove_path(bundle.join("tasks"))?;
    let manifest = bundle.join("bundle.json");
    let marked = starter.sh.read_file(&manifest)?.replacen("{\n", "{\n  \"starter_tasks\": true,\n", 1);
    Ok(starter.sh.write_file(manifest, marked)?)
}

fn publish_ladder(starter: &Starter) -> Result<Vec<String>> {
    let sh = &starter.sh;
    let results = root().join("results/ladder");
    let mut figures = Vec::new();
    let mut all_calls = String::new();
    for retry in RETRIES {
        let spec = results.join(format!("{retry}.toml"));
        let summary = starter.harnest().arg("run").arg(spec).args(["--out", retry]).read()?;
        figures.extend(summary.lines().filter(|line| line.starts_with("Quality")).map(|it| format!("{retry}: {it}")));
        let calls = sh.read_file(Path::new(retry).join(RECORDING))?;
        sh.write_file(RECORDING, sh.read_file(RECORDING)? + &calls)?;
        all_calls += &calls;
        sh.copy_file(format!("{retry}/trials.csv"), results.join(format!("{retry}.csv")))?;
    }
    sh.write_file(results.join(RECORDING), each_call_once(&all_calls))?;
    for other in ["none/trials.csv", "three/trials.csv"] {
        let compare = starter.harnest().args(["compare", other, "ladder/trials.csv", "--objective", "quality"]);
        figures.push(compare.read()?);
    }
    Ok(figures)
}

/// Sorted by key, which is the first field of a line.
fn each_call_once(recording: &str) -> String {
    let mut calls = BTreeMap::new();
    for line in recording.lines() {
        calls.entry(line.split(',').next()).or_insert(line);
    }
    calls.into_values().flat_map(|line| [line, "\n"]).collect()
}
