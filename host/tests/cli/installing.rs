//! How an agent is installed and mounted, in both sandboxes. `checks/` does the same with the real agents.

use crate::common::{Model, Project, eventually};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::process::Stdio;

const FROM: &str = "FROM debian:bookworm-slim\n";
const PER_PLATFORM: &str = "# once per platform: Stamper\n";
/// Leaves a file that tells one installation from another.
const STAMP: &str = "umask 077; date +%N > stamp";
const SHOW: &str = "! touch $PREFIX/new $PREFIX/../new 2>/dev/null && ls $PREFIX/.. | grep -q . && cat $PREFIX/stamp";

/// A project whose installations are its own, and go with it.
struct Installer(Project);

impl Installer {
    fn new(tasks: usize, install: &str, command: &str) -> Self {
        let project = Project::new();
        project.tasks(0..tasks).write("install", format!("{install} # {}", project.path("").display()));
        let installer = Self(project);
        installer.0.write("spec.toml", format!("nodes = [{}]", installer.node("agent", command)));
        installer
    }

    fn node(&self, id: &str, command: &str) -> String {
        let (install, command) = (json!(self.0.read("install")), json!(command));
        format!("{{ id = '{id}', uses = 'cli', with.install = {install}, with.command = {command} }}")
    }

    /// What the agent printed on each task, and what harnest did on stderr.
    fn run(&self, flags: &str) -> (Vec<String>, String) {
        let result = self
            .0
            .sh(&format!("rm -rf out; $HARNEST run spec.toml --tasks tasks --out out --json {flags} 2>said || true"));
        let result: Value = serde_json::from_str(&result).unwrap_or_else(|_| panic!("{}", self.0.read("said")));
        let output = |trial: &Value| {
            assert_eq!(trial["status"], "done", "{trial}");
            let shown = self.0.json(&format!("show out {}", trial["task"].as_str().unwrap()));
            shown["runs"][0]["trace"][0]["output"]["text"].as_str().unwrap().to_owned()
        };
        (result["trials"].as_array().unwrap().iter().map(output).collect(), self.0.read("said"))
    }

    fn shelf(&self) -> String {
        self.0.sh("sha256sum install")[..16].to_owned()
    }
}

impl Drop for Installer {
    fn drop(&mut self) {
        let shelf = self.shelf();
        self.0.sh(&format!("rm -rf $HARNEST_CACHE/agents/{shelf}*; docker volume rm harnest-agent-{shelf} || true"));
    }
}

fn distinct_stamps(outputs: &[String]) -> usize {
    assert!(outputs.iter().all(|output| output.parse::<u64>().is_ok()), "{outputs:?}");
    outputs.iter().collect::<BTreeSet<_>>().len()
}

fn a_kill_leaves_nothing_that_counts(flags: &str) {
    // An installation gets the host's NO_PROXY, so that is how only the first is made to hang.
    let installer = Installer::new(
        1,
        &format!("{PER_PLATFORM}echo half > stamp; echo busy; sleep ${{NO_PROXY:-0}}; {STAMP}"),
        SHOW,
    );
    let project = &installer.0;
    let mut command = project.command(&format!("run spec.toml --tasks tasks {flags}"));
    let said = std::fs::File::create(project.path("first")).unwrap();
    let mut process = command.env("NO_PROXY", "600").stdout(Stdio::null()).stderr(said).spawn().unwrap();
    eventually("it showed its progress", || project.read("first").contains("Installing Stamper: busy"));
    process.kill().and_then(|()| process.wait()).unwrap();

    let (outputs, said) = installer.run(flags);
    assert!(distinct_stamps(&outputs) == 1 && said.contains("Installed Stamper in"), "{said}");
    let (again, said) = installer.run(flags);
    assert!(again == outputs && !said.contains("Install"), "{said}");
}

#[test]
fn an_installation_shows_its_progress_is_read_only_and_is_made_anew_after_a_kill() {
    a_kill_leaves_nothing_that_counts("--sandbox embedded");
}

#[test]
#[ignore = "needs Docker"]
fn in_docker_too_an_installation_is_made_anew_after_a_kill() {
    a_kill_leaves_nothing_that_counts("--sandbox docker");
}

#[test]
fn a_failed_installation_and_an_agent_that_cannot_run_here_are_no_score() {
    let failing = Installer::new(1, &format!("{PER_PLATFORM}echo no such package; false; true"), "true");
    failing.0.fails("run spec.toml --tasks tasks", 1, &["task `task-0`", "Stamper exits with 1", "no such package"]);
    let unfit =
        Installer::new(1, &format!("{PER_PLATFORM}echo 'echo too old; false' > self-test; chmod +x self-test"), "true");
    unfit.0.fails(
        "run spec.toml --tasks tasks",
        1,
        &["Stamper cannot run on this machine, which has glibc", "too old"],
    );
}

#[test]
fn a_spec_sees_no_agent_but_its_own() {
    let installer = Installer::new(1, STAMP, "ls /opt/harnest");
    assert_eq!(installer.run("").0, [installer.shelf()]);
    installer
        .0
        .write("spec.toml", "nodes = [{ id = 'it', uses = 'shell', with.command = '[ -e /opt ] || echo none' }]");
    assert_eq!(installer.run("").0, ["none"]);
}

#[test]
#[ignore = "needs Docker"]
fn in_docker_one_installation_serves_every_kind_of_task_and_their_forks() {
    let installer = Installer::new(4, &format!("{PER_PLATFORM}python3 -m venv /tmp/tools; {STAMP}"), SHOW);
    let client = json!({
        "image": "debian:bookworm-slim", "command": ["sleep", "infinity"],
        "container_name": "${T_BENCH_TASK_DOCKER_CLIENT_CONTAINER_NAME}",
    });
    installer
        .0
        .write("tasks/task-1/environment/Dockerfile", format!("{FROM}USER nobody\nWORKDIR /tmp"))
        .write("tasks/task-2/environment/Dockerfile", format!("{FROM}RUN rm /usr/bin/perl"))
        .write("tasks/task-2/task.toml", "[environment]\nnetwork_mode = 'no-network'")
        .write("tasks/task-3/environment/docker-compose.yaml", "services: { main: { image: 'debian:bookworm-slim' } }")
        .write("tasks/older/docker-compose.yaml", json!({ "services": { "own-name": client } }).to_string())
        .write("tasks/older/task.yaml", "instruction: Go.")
        .write("tasks/older/run-tests.sh", "echo == short test summary info ==");
    let (mut outputs, _) = installer.run("--sandbox docker");
    assert_eq!(outputs.len(), 5);

    let edges = "edges = ['a -> pick', 'b -> pick']";
    let nodes = [installer.node("a", SHOW), installer.node("b", SHOW), "{ id = 'pick', uses = 'select' }".into()];
    installer.0.write("spec.toml", format!("{edges}\nnodes = [{}]", nodes.join(", ")));
    outputs.extend(installer.run("--sandbox docker --task task-0,task-3").0);
    assert_eq!(distinct_stamps(&outputs), 1);
}

#[test]
#[ignore = "needs Docker"]
fn in_docker_any_other_installation_is_made_in_each_image_and_two_machines_end_with_the_same() {
    let installer = Installer::new(
        2,
        &format!("sleep 2; {STAMP}; (cat /own || echo 0) >> stamp"),
        &format!("{SHOW} | tr -d '\\n'"),
    );
    installer.0.write("tasks/task-1/environment/Dockerfile", format!("{FROM}RUN echo 1 > /own"));
    // With caches of their own, they share no lock.
    let show = "$HARNEST show $m task-0 | grep output: > $m.seen";
    let one = format!(
        "mkdir $m.cache; cp -r $HARNEST_CACHE/compiled $m.cache || true; HARNEST_CACHE=$m.cache $HARNEST run spec.toml --tasks tasks --task task-0 --sandbox docker --out $m; {show}"
    );
    installer.0.sh(&format!("for m in a b; do ({one}) & done; wait"));
    let (outputs, _) = installer.run("--sandbox docker");
    assert!(outputs[0].ends_with('0') && outputs[1].ends_with('1'), "{outputs:?}");
    assert!(installer.0.read("a.seen").contains(&outputs[0]) && installer.0.read("b.seen").contains(&outputs[0]));
}

/// One connection asks for more than any buffer holds and reads nothing, while four others send 16 MiB each.
const CROWD: &str = r#"
port=${ANTHROPIC_BASE_URL##*:}
exec 3<>/dev/tcp/127.0.0.1/$port
yes $'GET /v1/models HTTP/1.1\r\nhost: x\r\n\r' | head -c 50M >&3 2>/dev/null & flood=$!
sleep 2
body='{"model": "any", "messages": [{"role": "user", "content": "Hi."}]}'
for client in 1 2 3 4; do (
    exec 4<>/dev/tcp/127.0.0.1/$port
    printf 'POST /v1/chat/completions HTTP/1.1\r\nhost: x\r\nconnection: close\r\ncontent-length: %s\r\n\r\n' $((16 << 20)) >&4
    head -c $(((16 << 20) - ${#body})) /dev/zero | tr '\0' ' ' >&4; printf %s "$body" >&4
    tr -cd '~' <&4 | wc -c
) & clients+=" $!"; done
wait $clients; kill $flood
"#;

#[test]
#[ignore = "needs Docker"]
fn dockers_relay_carries_large_bodies_side_by_side_past_a_stalled_connection_even_without_perl() {
    let (model, installer) = (Model::new(|_, _| "~".repeat(1 << 20)), Installer::new(1, "true", CROWD));
    installer.0.config(&model, "").write("tasks/task-0/environment/Dockerfile", format!("{FROM}RUN rm /usr/bin/perl"));
    installer
        .0
        .write("tasks/task-0/task.toml", "[agent]\ntimeout_sec = 120\n[environment]\nnetwork_mode = 'no-network'");
    assert_eq!(installer.run("").0, [["1048576"; 4].join("\n")]);
}

#[test]
#[ignore = "needs Docker"]
fn in_docker_a_tasks_image_gets_no_address_with_a_login_and_no_message_shows_one() {
    let installer = Installer::new(1, "echo $NO_PROXY $PIP_INDEX_URL; false", "true");
    let run = || {
        let variables = "NO_PROXY=plain PIP_INDEX_URL=http://user:password@127.0.0.1";
        installer.0.sh(&format!("! {variables} $HARNEST run spec.toml --tasks tasks 2>&1"))
    };
    assert!(run().ends_with("plain ${PIP_INDEX_URL}\n"));
    installer.0.write("tasks/task-0/environment/Dockerfile", FROM);
    let said = run();
    assert!(said.contains("PIP_INDEX_URL holds a login") && said.ends_with("plain\n"), "{said}");
}
