//! What a study leaves of the user's plugins: their names if they fail, and specs that move with their project.

use crate::common::Model;
use crate::misbehaving::Bench;
use crate::optimize::{RETRY_ONLY, after_feedback};

/// A finished study in `project/studies`, of a spec that starts with a node of bad.wasm.
fn studied(config: &str) -> Bench {
    let bench = Bench::with_model(Model::new(|prompt, _| after_feedback(prompt)), &format!("{RETRY_ONLY}{config}"));
    let own = "{ id = 'own', uses = 'bad.wasm#unruly', with.does = 'nothing' }";
    let spec = format!("nodes = [{own}, {{ id = 'ask', uses = 'ask' }}, {{ id = 'shell', uses = 'shell' }}]");
    bench.project.tasks(1..12).write("harness.toml", spec);
    bench.project.sh(
        "mkdir project; mv *.toml bad.wasm tasks project; $HARNEST optimize project --out project/studies/one > said",
    );
    bench
}

#[test]
fn best_toml_moves_with_its_project_runs_only_as_it_was_measured_and_keeps_the_users_edits() {
    let Bench { project, model: _model } = studied("");
    assert!(project.read("project/studies/one/best.toml").contains("uses = \"../../bad.wasm#unruly\"\ndigest = "));
    project.sh("mv project moved");
    let (best, run) = ("moved/studies/one/best.toml", "run moved/studies/one/best.toml --task task-1");
    assert_eq!(project.json(run)["quality"], 1.0);

    // The study itself goes on in the new place too.
    project.sh(&format!("sed -i 's/max_attempts = .*/max_attempts = 9/' {best}"));
    assert_eq!(project.json("optimize moved --out moved/studies/one")["verdict"], "accepted");
    assert!(project.read("moved/studies/one/best.edited-1.toml").contains("max_attempts = 9"));
    project.text("export moved/studies/one --out bundle");
    let root = project.path("").display().to_string();
    assert!(["best.toml", "report.html"].iter().all(|file| !project.read(&format!("bundle/{file}")).contains(&root)));

    // A custom section makes it another file. The study still has the one that it ran.
    project.sh(r"printf '\0\2\1a' >> moved/bad.wasm");
    project.fails(run, 2, &["not the pinned"]);
    project.text("report moved/studies/one");
    assert!(
        project.read(best).contains("uses = \"plugins/")
            && !project.path("moved/studies/one/best.edited-2.toml").exists()
    );
    assert_eq!(project.json(run)["quality"], 1.0);
}

#[test]
fn a_plugin_that_keeps_failing_is_named_in_the_result() {
    let Bench { project, model: _model } =
        studied("[plugins]\nload = ['bad.wasm']\n[search.with.watcher]\ndoes = 'refuse'");
    for file in ["said", "project/studies/one/report.md", "project/studies/one/report.html"] {
        let text = project.read(file);
        assert!(text.contains("The plugin watcher failed in") && text.contains("this is not for me"), "{file}");
        assert!(!text.contains("The plugin unruly"), "{file}");
    }
    project.sh("sed -i s/nothing/refuse/ project/harness.toml");
    let said = project.text("run project/harness.toml --config project/harnest.toml --task task-1");
    assert!(said.contains("The plugin unruly failed in 1 of 1 trials"), "{said}");
}
