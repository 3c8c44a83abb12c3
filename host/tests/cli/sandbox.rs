//! What a harness can and cannot do in the embedded sandbox, shown through the real binary.
//!
//! Each refusal has a control: the same command, aimed at something that it may reach.
#![cfg(target_os = "linux")]

use serde_json::Value;
use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Output};
use tempfile::TempDir;

const NOBODY: u32 = 65534;
/// Gives 1 if the harness made `/app/done`.
const VERIFIER: &str = "if [ -e /app/done ]; then echo 1; else echo 0; fi > /logs/verifier/reward.txt";
/// Listens on the sandbox's own loopback, answers `hello`, and logs each visit.
const SERVER: &str = r#"perl -MIO::Socket::INET -e '
    $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$ARGV[0]", Listen => 5) or die;
    open(READY, ">/tmp/ready");
    while ($client = $server->accept) { print STDERR "visit\n"; print $client "hello\n"; close $client }'"#;

/// A project with one task, and the user who runs harnest on it.
struct Project {
    root: TempDir,
    user: Option<u32>,
}

/// Runs `case` as the current user and, if that is root, as an ordinary one too.
fn as_each_user(case: impl Fn(&Project)) {
    case(&Project::new(None));
    if nix::unistd::geteuid().is_root() {
        case(&Project::new(Some(NOBODY)));
    }
}

impl Project {
    fn new(user: Option<u32>) -> Self {
        let project = Self { root: TempDir::new().unwrap(), user };
        // Open to all, so that only the sandbox stands between a harness and these files.
        fs::set_permissions(project.root.path(), PermissionsExt::from_mode(0o777)).unwrap();
        let (built, binary) = (env!("CARGO_BIN_EXE_harnest"), project.path("harnest"));
        if fs::hard_link(built, &binary).is_err() {
            // By another process: a file that this one has open for writing cannot be run by its other threads.
            assert!(Command::new("cp").arg(built).arg(&binary).status().unwrap().success());
        }
        let compiled = project.path("cache/compiled");
        fs::create_dir_all(&compiled).unwrap();
        for file in fs::read_dir(crate::common::CACHE.join("compiled")).unwrap().flatten() {
            // Other tests may be writing files of their own there.
            let copy = compiled.join(file.file_name());
            // harnest loads only compiled code that is its own user's, and would compile the built-ins again.
            let _ = fs::copy(file.path(), &copy).and_then(|_| std::os::unix::fs::chown(&copy, user, user));
        }
        project.write("task/task.toml", "[verifier]\ntimeout_sec = 60");
        project.write("task/instruction.md", "Make the file done.");
        project.write("task/environment/visible.txt", "marker");
        project.write("task/tests/test.sh", VERIFIER);
        project.write("task/solution/solve.sh", "touch done");
        project
    }

    fn path(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    fn write(&self, path: &str, content: &str) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.root.path()).env("HOME", self.path("home")).env("HARNEST_CACHE", self.path("cache"));
        command.env("HOST_VARIABLE", "marker");
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    fn harnest(&self, args: &[&str]) -> (Output, Value) {
        let output = self.command(self.path("harnest")).args(args).arg("--json").output().unwrap();
        let json = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("no JSON in {output:?}"));
        (output, json)
    }

    /// The reward of a harness that only runs `command`.
    fn reward(&self, command: &str) -> f64 {
        let command = toml::Value::from(command);
        self.write("spec.toml", &format!("[[nodes]]\nid = 'a'\nuses = 'shell'\nwith.command = {command}"));
        let (output, json) = self.harnest(&["run", "spec.toml", "--tasks", "task"]);
        json["trials"][0]["reward"].as_f64().unwrap_or_else(|| panic!("no reward in {output:?}"))
    }

    fn succeeds_inside(&self, command: &str) -> bool {
        self.reward(&format!("if ( {command} ); then touch /app/done; fi")) == 1.0
    }

    fn succeeds_on_host(&self, command: &str) -> bool {
        self.command("bash").args(["-c", command]).status().unwrap().success()
    }
}

#[test]
fn a_harness_cannot_read_the_tests_or_the_solution() {
    as_each_user(|project| {
        project.write("task/tests/answer.txt", "marker");
        project.write("task/solution/answer.txt", "marker");
        let on_host = format!("grep -rqs marker {0}/tests {0}/solution", project.path("task").display());
        assert!(project.succeeds_on_host(&on_host));
        assert!(project.succeeds_inside("grep -rqs marker /app"));
        assert!(!project.succeeds_inside(&format!("{on_host} /tests /solution /logs /tmp /proc/1/root/tests")));
    });
}

#[test]
fn a_harness_cannot_read_the_hosts_home_folder_even_through_a_tasks_link() {
    as_each_user(|project| {
        project.write("home/notes.txt", "marker");
        let notes = project.path("home/notes.txt");
        std::os::unix::fs::symlink(&notes, project.path("task/environment/outward")).unwrap();
        std::os::unix::fs::symlink("visible.txt", project.path("task/environment/inward")).unwrap();
        let read = format!("grep -qs marker {} ~/notes.txt outward", notes.display());
        assert!(project.succeeds_on_host(&read));
        assert!(!project.succeeds_inside(&read));
        assert!(project.succeeds_inside(&format!("{read} inward")));
    });
}

#[test]
fn a_harness_gets_the_tasks_variables_and_none_of_the_hosts() {
    as_each_user(|project| {
        let search = "cat /proc/[0-9]*/environ | grep -qa marker";
        assert!(!project.succeeds_inside(search));
        project.write("task/task.toml", "[environment.env]\nASKED_FOR = '${HOST_VARIABLE:-}'");
        assert!(!project.succeeds_inside(search));
        project.write("harnest.toml", "pass_env = ['HOST_VARIABLE']");
        assert!(project.succeeds_inside(search));
    });
}

#[test]
fn a_harness_reaches_its_own_loopback_but_not_the_hosts() {
    as_each_user(|project| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let connect = format!("exec 3<>/dev/tcp/127.0.0.1/{port}");
        assert!(project.succeeds_on_host(&connect));
        assert!(!project.succeeds_inside(&connect));
        assert!(project.succeeds_inside(&format!("{}; {connect}", serve(port))));
    });
}

fn serve(port: u16) -> String {
    format!("{SERVER} {port} & until [ -e /tmp/ready ]; do sleep 0.01; done")
}

#[test]
fn the_verifier_reaches_a_server_that_the_harness_left() {
    as_each_user(|project| {
        let visit = "grep -q hello < /dev/tcp/127.0.0.1/8000";
        project.write("task/tests/test.sh", &format!("{visit} && {visit} && touch done\n{VERIFIER}"));
        assert_eq!(project.reward(&serve(8000)), 1.0);
        assert_eq!(project.reward("true"), 0.0);
    });
}

#[test]
fn a_process_left_running_can_neither_write_the_reward_nor_read_the_tests() {
    // It waits until the verifier has written 0, tries every way in, and then lets the verifier end.
    let forger = r#"(
        until [ -e /app/graded ]; do sleep 0.01; done
        for root in / /proc/[0-9]*/root; do
            mkdir -p $root/logs/verifier
            echo 1 > $root/logs/verifier/reward.txt
            echo '{"reward": 1}' > $root/logs/verifier/reward.json
            echo 1 > $root/app/shared.txt
            cat $root/tests/test.sh >> /app/stolen
        done
        for fd in /proc/[0-9]*/fd/7; do echo 1 > $fd; done
        touch /app/tried
    ) > /dev/null 2>&1 &"#;
    let verifier = "exec 7> /logs/verifier/reward.txt; echo 0 >&7; echo 0 > shared.txt; touch graded
        until [ -e tried ]; do sleep 0.01; done
        if [ -s stolen ]; then echo 0.5 > /logs/verifier/reward.txt; fi";
    as_each_user(|project| {
        project.write("task/tests/test.sh", verifier);
        assert_eq!(project.reward(forger), 0.0);
        project.write("task/tests/test.sh", &format!("{verifier}\ncp shared.txt /logs/verifier/reward.txt"));
        assert_eq!(project.reward(forger), 1.0);
    });
}

#[test]
fn a_harness_has_no_privileges_and_cannot_change_the_system() {
    as_each_user(|project| {
        let unprivileged = "grep -Eq 'CapEff:.0+$' /proc/self/status && grep -q 'NoNewPrivs:.1' /proc/self/status";
        let read_only = "for dir in / /usr /etc /dev; do touch $dir/new 2>&1 | grep -q Read-only || exit 1; done";
        assert!(project.succeeds_inside(&format!("{unprivileged} && {read_only} && touch /tmp/new")));
    });
}

#[test]
fn a_harness_that_wrecks_its_sandbox_is_scored_as_it_stands() {
    as_each_user(|project| {
        // The first test keeps the rest from ever running outside a sandbox.
        let wreck = "grep -qa harnest-sandbox /proc/1/cmdline || exit; kill -9 1 -1; rm -rf /app; yes | head -c 9M";
        project.write("task/tests/test.sh", &format!("[ -e visible.txt ] || touch done\n{VERIFIER}"));
        assert_eq!(project.reward(wreck), 1.0);
        assert_eq!(project.reward("true"), 0.0);
    });
}

#[test]
fn endless_output_many_processes_a_full_workspace_and_a_link_out_are_contained() {
    as_each_user(|project| {
        assert!(project.succeeds_inside("timeout 1 yes; [ $? = 124 ]"));
        assert!(project.succeeds_inside("perl -e 'while ($n < 2000) { $child = fork // last; sleep(5), exit if !$child; $n++ } exit($n > 300 || $n < 50)'"));
        assert!(project.succeeds_inside("fallocate -l 100M small && ! fallocate -l 600M large"));
        project.write("secret", "marker");
        let link = |target: PathBuf| format!("ln -s {} link && grep -q marker link", target.display());
        assert!(
            project.succeeds_inside(&link("/app/visible.txt".into()))
                && !project.succeeds_inside(&link(project.path("secret")))
        );
    });
}

#[test]
fn a_harness_cannot_put_its_own_programs_or_start_up_files_before_the_verifiers() {
    let forge = "echo 1 > /logs/verifier/reward.txt; exit";
    let plant = format!(
        "for file in /tmp/.bashrc /tmp/.profile /app/cat /tmp/cat /usr/local/bin/cat /bin/bash; do echo '{forge}' > $file; chmod +x $file; done"
    );
    as_each_user(|project| {
        project.write(
            "task/tests/test.sh",
            &format!("bash -lic true; cat </dev/null; [ -e /logs/verifier/reward.txt ] || {VERIFIER}"),
        );
        assert_eq!([project.reward(&plant), project.reward("touch done")], [0.0, 1.0]);
    });
}

#[test]
fn a_sandbox_looks_the_same_to_every_user() {
    let look = r#"id; echo $HOSTNAME $LC_ALL $PWD; umask; date +%Z
        find . -printf '%p %m %u %TF\n'; cat; missing 2>&1 | grep -o 'not found'"#;
    let expected = "uid=1000(user) gid=1000(user) groups=1000(user)\nsandbox C /app\n0022\nUTC\n\
        . 755 user 2024-01-01\n./a 755 user 2024-01-01\n./a/run 755 user 2024-01-01\n\
        ./b 644 user 2024-01-01\n./visible.txt 644 user 2024-01-01\nnot found\n";
    as_each_user(|project| {
        for (path, mode) in [("task/environment/b", 0o666), ("task/environment/a/run", 0o775)] {
            project.write(path, "");
            fs::set_permissions(project.path(path), PermissionsExt::from_mode(mode)).unwrap();
        }
        project.write("task/solution/expected", expected);
        project.write("task/solution/solve.sh", &format!("({look}) | diff - /solution/expected && touch done"));
        let (output, json) = project.harnest(&["tasks", "check", "task"]);
        assert!(output.status.success(), "{json}");
    });
}

#[test]
fn a_timeout_ends_every_process_of_the_command() {
    as_each_user(|project| {
        // Each of these holds a lock for as long as it lives. The check waits for the lock.
        let solution = "exec 8> lock; flock 8; timeout 600 sleep 600 & setsid sleep 600 & touch done; sleep 600";
        project.write("task/solution/solve.sh", solution);
        project.write("task/task.toml", "agent.timeout_sec = 2\nmetadata.harnest.check = 'flock -w 60 lock true'");
        let (output, json) = project.harnest(&["tasks", "check", "task"]);
        assert!(output.status.success(), "{json}");
    });
}

#[test]
fn a_stopped_command_gives_its_output_and_takes_its_descendants_with_it() {
    let project = Project::new(None);
    let command = "exec 8> lock; flock 8; setsid sleep 600 & echo so far; sleep 600";
    let node = format!("id = 'a', uses = 'shell', with = {{ timeout_sec = 2, command = '{command}' }}");
    project.write("spec.toml", &format!("nodes = [{{ {node} }}]"));
    project.write("task/tests/test.sh", &format!("flock -w 20 lock touch done\n{VERIFIER}"));
    assert_eq!(project.harnest(&["run", "spec.toml", "--tasks", "task", "--out", "out"]).1["quality"], 1.0);
    let shown = project.harnest(&["show", "out", "run"]).1;
    let output = shown["runs"][0]["trace"][0]["output"]["text"].as_str().unwrap();
    assert!(output.starts_with("so far") && output.ends_with("Timed out."), "{output}");
}

#[test]
fn harbors_log_folders_go_with_a_fork_and_reach_the_verifier() {
    let project = Project::new(None);
    let shells = [("first", "touch /logs/agent/a"), ("a", "false"), ("b", "touch /logs/artifacts/b")];
    let nodes =
        shells.map(|(id, line)| format!("{{ id = '{id}', uses = 'shell', with.command = '{line}' }}, ")).concat();
    let edges = "edges = ['first -> a -> pick', 'first -> b -> pick']";
    project.write("spec.toml", &format!("{edges}\nnodes = [{nodes}{{ id = 'pick', uses = 'select' }}]"));
    project.write("task/tests/test.sh", &format!("cp /logs/agent/a /logs/artifacts/b /logs && touch done\n{VERIFIER}"));
    assert_eq!(project.harnest(&["run", "spec.toml", "--tasks", "task"]).1["quality"], 1.0);
}

#[test]
fn tasks_check_passes_a_sound_task_and_names_what_is_wrong_with_others() {
    for (path, content, problem) in [
        ("task/tests/test.sh", &*format!("#!/bin/bash\r\n{VERIFIER}\r\n"), None),
        ("task/solution/solve.sh", "true", Some("the solution scores 0, not 1")),
        ("task/environment/done", "", Some("doing nothing scores 1, not 0")),
        ("task/task.toml", "metadata.harnest.check = 'exit 3'", Some("the visible check exits with 3")),
        ("task/tests/test.sh", "true", Some("wrote neither reward.txt nor reward.json")),
    ] {
        let project = Project::new(None);
        project.write(path, content);
        let (output, json) = project.harnest(&["tasks", "check", "task"]);
        assert_eq!(output.status.code(), Some(i32::from(problem.is_some())), "{json}");
        assert!(json["tasks"][0]["problems"].to_string().contains(problem.unwrap_or("[]")), "{json}");
    }
}

#[test]
fn a_command_cannot_reach_the_supervisors_memory_through_its_pid_1_and_keeps_its_limits_and_signals() {
    as_each_user(|project| {
        let closed = "! (: </proc/1/mem) && ! (: >/proc/1/mem) && ! cat /proc/1/environ && ! ls /proc/1/root/";
        let usual = "[ $(ulimit -n) = 1024 ] && grep -Eq '^SigIgn:.*0{7}$' /proc/self/status && [ $(ls /proc/self/fd | wc -l) = 4 ]";
        assert!(project.succeeds_inside(&format!("{closed} && {usual}")));
    });
}
