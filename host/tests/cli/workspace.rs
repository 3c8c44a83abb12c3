//! `run --workspace` and `apply` never damage the user's folder.

use crate::common::{ASK_THEN_SHELL, Model, Project, eventually};
use serde_json::{Value, json};
use std::process::Stdio;

/// A project whose model answers with `command`, and a folder `w` that `setup` fills.
fn project(command: &str, setup: &str) -> (Project, Model) {
    let reply = format!("```bash\n{command}\n```");
    let (project, model) = (Project::new(), Model::new(move |_, _| reply.clone()));
    project.config(&model, "").write("harness.toml", ASK_THEN_SHELL).sh(&format!("umask 022; mkdir w; cd w; {setup}"));
    (project, model)
}

const RUN: &str = "$HARNEST run harness.toml --instruction Go.";

/// The exit code, and all that was printed.
fn run(project: &Project, flags: &str) -> (i32, String) {
    let said = project.sh(&format!("umask 022; {RUN} {flags} 2>&1 && echo 0 || echo $?"));
    let (said, code) = said.trim_end().rsplit_once('\n').unwrap();
    (code.parse().unwrap(), said.into())
}

#[track_caller]
fn ends(project: &Project, flags: &str, code: i32, parts: &[&str]) {
    let (ended, said) = run(project, flags);
    assert!(ended == code && parts.iter().all(|part| said.contains(part)), "{ended}: {said}");
}

fn state(project: &Project) -> String {
    project.sh("cd w; find . -name .git -prune -o -printf '%p %y %m %U %l\\n' | sort; find . -name .git -prune -o -type f -print | sort | xargs -r cat")
}

#[test]
fn applying_keeps_modes_owners_and_links_names_what_is_ignored_and_can_be_undone() {
    let (project, _model) = project(
        "sed -i s/1/2/ private link-target; cat shared > new; mv new shared; echo more >> one; mv key moved; rm -r old; \
         chmod +x run; mkdir -p a/b; echo > a/b/c; echo > report.csv; mkdir build; truncate -s 400M build/a; ln build/a build/b",
        "printf '*.csv\\nbuild/\\n' > .gitignore; for f in private shared one key run link-target; do echo 1 > $f; done
         chmod 600 private key; chmod 664 shared; chmod 640 run; ln one two; ln -s link-target link
         mkdir old; touch old/a old/mine.csv; [ $UID != 0 ] || chown -hR 4321 .",
    );
    let before = state(&project);
    ends(
        &project,
        "--workspace w --apply --out out",
        0,
        &["ignore them: build, report.csv", "harnest apply out --undo"],
    );
    assert_eq!(
        project.sh("cd w; stat -c %a private shared moved run a/b/c; cat private link two; ls old"),
        "600\n664\n600\n751\n644\n2\n2\n1\nmore\nmine.csv\n"
    );
    assert_eq!(
        project.sh("cd w; [ one -ef two -a -L link ]; find . -printf '%U\\n' | sort -u | wc -l; stat -c %a ../out"),
        "1\n700\n"
    );
    let applied = state(&project);
    project.text("apply out --undo");
    assert_eq!(state(&project), before);
    assert_eq!(
        json!([project.json("apply out")["changed"], project.json("apply out")["changed"]]),
        json!([true, false])
    );
    assert_eq!(state(&project), applied);
}

#[test]
fn an_apply_that_meets_the_users_own_files_changes_nothing_and_can_be_finished_later() {
    let (project, _model) = project(
        "echo new | tee a z; mkdir vendor; mv utils vendor; ln -s vendor/utils utils",
        "echo cache > .gitignore; mkdir utils; touch a z utils/a utils/cache",
    );
    let before = state(&project);
    ends(
        &project,
        "--workspace w --apply --out out",
        1,
        &["is unchanged: utils/cache is in the way", "harnest apply out"],
    );
    assert_eq!(state(&project), before);
    project.sh("rm w/utils/cache; echo mine > w/a");
    project.fails("apply out", 1, &["a was edited meanwhile"]);
    assert_eq!(
        project.sh("cat w/a w/z; : > w/a; $HARNEST apply out >/dev/null; cat w/a; ls w/utils/"),
        "mine\nnew\na\n"
    );
}

#[test]
fn an_apply_that_is_killed_is_undone_by_its_guard_or_else_by_the_next_command() {
    let (project, _model) = project("seq 999 | xargs touch; echo new | tee 0 z", "echo old | tee 0 z");
    let before = state(&project);
    ends(&project, "--workspace w --out out", 0, &["To apply: harnest apply out"]);
    let kill = |kills_guard: bool| loop {
        let mut apply = project.command("apply out").stdout(Stdio::null()).spawn().unwrap();
        let process = nix::unistd::Pid::from_raw(apply.id() as i32);
        while !project.path("w/1").exists() {
            std::thread::yield_now();
        }
        nix::sys::signal::kill(process, nix::sys::signal::SIGSTOP).unwrap();
        let is_halfway = project.sh("sleep 0.1; cat w/z; ls w/999 || true") == "new\n";
        if is_halfway && kills_guard {
            project.sh(&format!("kill -KILL $(cat /proc/{process}/task/*/children)"));
        }
        apply.kill().and_then(|()| apply.wait()).unwrap();
        if is_halfway {
            return;
        }
        project.text("apply out --undo");
    };
    kill(false);
    eventually("the guard undid it", || !project.path("w/.harnest-apply").exists());
    assert_eq!(state(&project), before);

    kill(true);
    project.write("w/1", "edited since").fails("apply out --undo", 0, &["had been cut off, and is now undone"]);
    project.sh("grep -rq 'edited since' w/.harnest-apply-undone-*; rm -r w/.harnest-apply-undone-*");
    assert_eq!(state(&project), before);
}

#[test]
fn the_check_decides_whatever_the_spec_and_one_that_cannot_start_costs_nothing() {
    let (project, model) = project("echo changed > a; false", "echo first > a");
    for check in ["no-such-tool", "'python3 -m no_such_module'"] {
        ends(&project, &format!("--workspace w --check {check}"), 2, &["--check cannot start"]);
    }
    assert_eq!(model.count(), 0);
    project.write(
        "harness.toml",
        ASK_THEN_SHELL
            .replace("]", ", { id = 'check', uses = 'check', with.command = 'true' }]\n[retry]\nmax_attempts = 2"),
    );
    ends(&project, "--workspace w --check 'grep first a' --apply --out out", 1, &["not accepted at attempt 2"]);
    project.fails("apply out", 2, &["not accepted"]);
    project.fails("apply out --undo", 2, &["nothing to undo"]);
    assert_eq!(project.read("w/a"), "first\n");
    project.write("harness.toml", ASK_THEN_SHELL);
    ends(&project, "--workspace w --check 'grep changed a' --apply", 0, &["Applied"]);
}

#[test]
fn work_that_cannot_be_read_back_is_an_error_and_no_earlier_attempt_takes_its_place() {
    // The ladder leaves a checkpoint at the twentieth attempt, which fails the check.
    let (project, _model) =
        project("echo >> steps; [ $(wc -l < steps) -lt 22 ] || { truncate -s 300M big; ln big twice; }", "touch steps");
    project.write("harness.toml", format!("{ASK_THEN_SHELL}\n[retry]\npolicy = 'ladder'"));
    let check = "--check 'seq -f \"error %g\" $(wc -l < steps) 99; test -e big'";
    ends(&project, &format!("--workspace w --apply --out out {check}"), 1, &["could not be read back", "is unchanged"]);
    assert!(project.path("out/handoff.tar").exists());
    assert_eq!(project.sh("ls w; cat w/steps"), "steps\n");
    project.fails("apply out", 2, &["no finished work"]);
}

const REPOSITORY: &str =
    "git init -q; mkdir api web; echo 1 | tee api/a web/b api/tracked.log; git add .; git commit -qm 'The first'";

#[test]
fn the_work_sees_the_history_in_a_subfolder_too_and_its_patch_applies_there() {
    let (project, _model) = project(
        "echo 2 > a; (git log --format=%s -- .; git status --short) > /tmp/seen; mv /tmp/seen /app; git add .; git commit -qm Mine",
        REPOSITORY,
    );
    let objects = || project.sh("cd w; find .git -type f | sort | xargs cat | cksum");
    let before = objects();
    ends(&project, "--workspace w --apply", 0, &[]);
    assert_eq!((project.sh("cat w/seen; rm w/a w/seen"), objects()), ("The first\n?? a\n".into(), before));
    ends(&project, "--workspace w/api --out out", 0, &[]);
    assert_eq!(project.sh("cd w/api; git apply ../../out/changes.patch; cat a seen"), "2\nThe first\n M a\n");
}

#[test]
fn the_projects_environment_is_there_read_only_in_forks_too_and_imports_the_copy() {
    let (project, _model) = project(
        "true",
        "python3 -m venv --without-pip .venv; mkdir src node_modules; echo node_modules > .gitignore; echo module > node_modules/m
         site=$(echo .venv/lib/*/site-packages); echo $PWD/src > $site/editable.pth; echo 'import app; exit(app.x)' > $site/tester.py
         echo 'x = 1' > src/app.py",
    );
    let shell =
        |id: &str, command: &str| format!("{{ id = '{id}', uses = 'shell', with.command = {} }}", json!(command));
    let nodes = [
        shell("a", "false"),
        shell(
            "b",
            "! touch .venv/bin/x && ! touch node_modules/x && grep module node_modules/m && echo 'x = 0' > src/app.py",
        ),
    ]
    .join(", ");
    project.write(
        "harness.toml",
        format!("edges = ['a -> pick', 'b -> pick']\nnodes = [{nodes}, {{ id = 'pick', uses = 'select' }}]"),
    );
    let result: Value = serde_json::from_str(
        &project
            .sh(&format!("{RUN} --workspace w --check 'source .venv/bin/activate && python -m tester' --apply --json")),
    )
    .unwrap();
    assert_eq!(
        json!([result["applied"], result["ignored"], project.read("w/src/app.py")]),
        json!([true, [], "x = 0\n"])
    );
}

#[test]
fn a_file_that_the_work_moves_to_an_ignored_place_is_not_lost() {
    let (project, _model) = project(
        "git mv d e; mkdir -p build/x cache; mv a build/x; gzip b; echo other | tee build/a cache/c; echo '*' > cache/.gitignore",
        "git init -q; printf '*.log\\n*.gz\\nbuild\\n' > .gitignore; mkdir d; echo k > d/k.log; echo a > a; echo b > b; git add -f .",
    );
    ends(&project, "--workspace w --apply", 0, &["ignore them: build/a, cache/"]);
    assert_eq!(
        project.sh("cd w; cat e/k.log build/x/a; zcat b.gz; ls . build"),
        "k\na\nb\n.:\nb.gz\nbuild\ne\n\nbuild:\nx\n"
    );
}

#[test]
fn the_copy_has_the_folders_times_and_index_and_nothing_above_it_can_be_written() {
    let (project, _model) = project(
        "[ a -nt staged ] && ! touch ../above && git clean -fdq && git status --short > /tmp/seen; mv /tmp/seen .",
        &format!(
            "{REPOSITORY}; cd api; echo new > staged; git add staged; touch -d 2020-01-01 staged; git update-index --skip-worktree tracked.log; rm tracked.log"
        ),
    );
    ends(
        &project,
        "--workspace w/api --apply --check 'git diff --cached | grep +new'",
        0,
        &["0 changed, 1 added, 0 deleted"],
    );
    assert_eq!(project.read("w/api/seen"), "A  staged\n");
}

#[test]
fn a_runs_own_files_are_no_part_of_the_folder_that_they_lie_in() {
    let (project, _model) = project("ls -A > /tmp/seen; mv /tmp/seen .", "true");
    ends(&project, "--workspace w --out w --apply", 0, &["Applied"]);
    ends(&project, "--workspace w --apply", 0, &["Applied"]);
    assert_eq!(project.sh("cat w/seen; stat -c %a w/study.db"), "seen\n600\n");
}

#[test]
#[ignore = "needs Docker"]
fn in_docker_an_image_needs_no_tar_and_no_root_and_its_own_files_stay_its_own() {
    let (project, _model) = project(
        "echo 2 >> a; echo > sub/new; mkdir sub/build; truncate -s 30G sub/build/a; test -s /repo/.git/HEAD",
        &format!(
            "{REPOSITORY}; echo build > .gitignore; cd api; mkdir -m 750 sub; echo kept > sub/$'odd\\n name'; chmod 600 a; ln a sub/twin"
        ),
    );
    for (own, step) in [("plain", "true"), ("with-app", "mkdir /app && touch /app/tool")] {
        let image = format!("harnest-test-no-tar-{own}");
        project.write(
            "Dockerfile",
            format!("FROM debian:bookworm-slim\nENTRYPOINT [\"false\"]\nRUN rm /usr/bin/tar /usr/bin/find && {step}\nUSER 1234"),
        );
        project.sh(&format!("docker build -q -t {image} - < Dockerfile"));
        ends(
            &project,
            &format!("--workspace w/api --image {image} --apply --out {own}"),
            0,
            &["2 changed, 1 added, 0 deleted", "ignore them: sub/build"],
        );
        assert_eq!(
            project.sh("cd w/api; stat -c %a a sub; cat sub/twin sub/odd*; ls"),
            "600\n750\n1\n2\nkept\na\nsub\ntracked.log\n"
        );
        project.sh(&format!("docker rmi {image}; $HARNEST apply {own} --undo"));
    }
    ends(&project, "--workspace w/api --sandbox docker --check 'grep 2 a' --apply", 0, &["Applied"]);
}
