//! A marked secret is planted in each place that one may lie, and must turn up nowhere.

use crate::common::{ASK_THEN_SHELL, Model, Project, right_answer};
use crate::wire::{Provider, Sent, agent};
use serde_json::json;

const MARK: &str = "marked-secret-0123456789";

/// Whether the files in `folder` hold the mark, also where a study has compressed them.
fn holds_mark(project: &Project, folder: &str) -> bool {
    let holds = |bytes: &[u8]| bytes.windows(MARK.len()).any(|it| it == MARK.as_bytes());
    let files = walkdir::WalkDir::new(project.path(folder)).follow_links(true).into_iter().flatten();
    let files = Vec::from_iter(files.filter(|it| it.file_type().is_file()).map(walkdir::DirEntry::into_path));
    assert!(!files.is_empty(), "{folder} holds nothing");
    let traces = |study: &std::path::Path| {
        let study = study.display();
        let keys = project.sh(&format!("python3 -c \"import sqlite3; [print(*row, sep='/') for row in sqlite3.connect('{study}').execute('select candidate, phase, task, repeat from trials')]\""));
        assert!(!keys.is_empty());
        keys.lines().any(|key| project.text(&format!("show {study} {key} --json")).contains(MARK))
    };
    files.iter().any(|file| holds(&std::fs::read(file).unwrap()) || (file.ends_with("study.db") && traces(file)))
}

fn was_sent(model: &Model) -> bool {
    assert!(model.count() > 0);
    json!(model.requests()).to_string().contains(MARK)
}

#[test]
fn nothing_that_git_would_ignore_and_no_token_of_gits_or_the_environments_leaves_a_workspace() {
    let (project, model) = (Project::new(), Model::new(|_, _| "Nothing to do.".into()));
    let look = format!(
        "grep -raso 'marked-secret-[0-9]*' /app /repo /tmp {}; env; cat link; git cat-file --batch-all-objects --batch",
        project.path("").display()
    );
    let nodes = format!(
        "nodes = [{{ id = 'context', uses = 'context' }}, {{ id = 'look', uses = 'shell', with.command = {} }}, {{ id = 'ask', uses = 'ask' }}]",
        json!(look)
    );
    project.config(&model, "").write("harness.toml", nodes).sh(&format!(
        "mkdir -p r/w/inner r/w/sub config/git; cd r; git init -q; git remote add origin https://{MARK}@example.org/r
         echo .env > .gitignore; echo excluded >> .git/info/exclude; echo global > ../config/git/ignore; cd w
         printf '\\xff\\n*.pem\\r\\n' > sub/.gitignore; echo public > tracked; git add ..; git commit -qm One
         echo {MARK} > stashed; git stash -qu; echo {MARK}-loose | git hash-object -w --stdin
         git init -q inner; echo own >> inner/.git/info/exclude; git -C inner config user.token {MARK}
         python3 -m venv --without-pip .venv; ln -s ../beside link
         echo {MARK} | tee -a .env excluded global sub/key.pem inner/own ../beside .venv/pip.conf .venv/bin/activate"
    ));
    project.sh(&format!("KEY={MARK} XDG_CONFIG_HOME=$PWD/config $HARNEST run harness.toml --workspace r/w --instruction Look. --check true --out out"));
    assert!(
        model.prompts()[0].contains("public") && !was_sent(&model) && !holds_mark(&project, "out"),
        "{:?}",
        model.prompts()
    );
}

fn judged_tasks(project: &Project, count: usize) {
    for n in 0..count {
        let settings =
            "[environment.env]\nSHOWN = '${JUDGE}'\nOTHER = '${UNNAMED:-default}'\n[verifier.env]\nKEY = '${JUDGE}'";
        project.tasks(n..n + 1).write(&format!("tasks/task-{n}/task.toml"), settings);
        let test = "#!/bin/bash\necho $KEY; [ ${#KEY}$OTHER = 25default ] && echo 1 > /logs/verifier/reward.txt";
        project.write(&format!("tasks/task-{n}/tests/test.sh"), test);
    }
}

#[test]
fn a_task_gets_only_the_variables_that_the_config_names_and_their_values_go_no_further() {
    let (project, model) = (Project::new(), Model::new(|_, _| "Nothing to do.".into()));
    judged_tasks(&project, 12);
    project.config(&model, "[search]\ngenerations = 0");
    project.write(
        "harness.toml",
        "nodes = [{ id = 'look', uses = 'shell', with.command = 'env; echo $SHOWN' }, { id = 'ask', uses = 'ask' }]",
    );
    let run =
        |command: &str| project.sh(&format!("JUDGE=$'{MARK}\\n' UNNAMED={MARK}-too $HARNEST {command} 2>&1 || true"));
    assert!(run("optimize").contains("task-0: it asks for the host's JUDGE; to allow that, add it to `pass_env`"));

    project.write("harnest.toml", format!("pass_env = ['JUDGE']\n{}", project.read("harnest.toml")));
    let said = ["run harness.toml", "tasks check tasks", "optimize --out study", "export study --out bundle"]
        .map(run)
        .concat();
    assert!(said.contains("Quality 1.000") && said.contains("UNNAMED is not given") && !said.contains(MARK), "{said}");
    assert!(model.prompts()[0].contains("SHOWN=${SHOWN}"));
    assert!(!was_sent(&model) && !holds_mark(&project, "study") && !holds_mark(&project, "bundle"));

    // A bundle cannot give its tasks a variable of whoever replays it.
    project.fails("replay bundle", 2, &["`pass_env`", "--config bundle/harnest.toml"]);
    assert_eq!(project.json("replay bundle --offline")["same"], true);
    assert!(run("replay bundle --config bundle/harnest.toml").contains("to the same rewards"));
}

#[test]
fn a_wrapped_agent_does_not_send_such_a_value_to_its_model() {
    let provider = Provider::keeping(9, |_, _| Sent::says("Fine."));
    let project = provider.project("");
    judged_tasks(&project, 1);
    project.write("harnest.toml", format!("pass_env = ['JUDGE']\n{}", project.read("harnest.toml")));
    project.write(
        "harness.toml",
        agent(r#"post chat/completions "{\"messages\": [{\"role\": \"user\", \"content\": \"It is $SHOWN\"}]}""#, ""),
    );
    project.sh(&format!("JUDGE={MARK} $HARNEST run harness.toml --out out"));
    assert!(provider.requests().last().unwrap().body.contains("It is ${SHOWN}") && !holds_mark(&project, "out"));
}

fn studied(model: &Model, setup: &str) -> Project {
    let project = Project::new();
    project
        .tasks(0..12)
        .config(model, "[search]\ngenerations = 0\ntrials = 12\ncandidates = ['other.toml']")
        .write("harness.toml", ASK_THEN_SHELL);
    project.write(
        "other.toml",
        ASK_THEN_SHELL.replace("uses = 'ask'", "uses = 'ask', with.prompt = 'Now: {instruction}'"),
    );
    project.sh(&format!("{setup}\n$HARNEST optimize --out study"));
    project
}

#[test]
fn a_bundle_holds_no_ignored_file_and_nothing_from_outside_a_task_and_says_what_is_absent() {
    let model = Model::new(|prompt, _| right_answer(prompt));
    let project = studied(&model, &format!(
        "git init -q; printf '*.pem\\njobs/\\n' > .gitignore; echo '*.tmp' >> .git/info/exclude; mkdir private; cd tasks
         mkdir task-1/jobs task-2/environment; echo notes > task-0/.harborignore; ln -s ../../private task-3/raw; ln -s $OLDPWD/private/a task-2/environment/a
         echo {MARK} | tee task-0/notes task-0/.env task-1/jobs/a task-2/environment/key.pem task-4/tests/a.tmp ../private/a
         echo public > task-5/tests/public.pem; git add -f task-5; cd .."
    ));
    let absent = ["0/.env", "0/notes", "1/jobs", "2/environment/a", "2/environment/key.pem", "3/raw", "4/tests/a.tmp"];
    let absent = json!(absent.map(|path| format!("tasks/task-{path}")));
    assert_eq!(project.json("export study --out bundle")["left_out"], absent);
    assert!(!holds_mark(&project, "bundle") && project.path("bundle/tasks/task-5/tests/public.pem").exists());
    let replayed = project.json("replay bundle");
    assert_eq!(json!([replayed["same"], replayed["absent"]]), json!([true, absent]));

    // A bundle's own links lead nowhere either.
    project.sh("ln -s $PWD/private bundle/tasks/task-6/environment");
    project.fails("replay bundle", 1, &["its environment leads out"]);
}

#[test]
fn calls_that_quote_an_ignored_file_stay_out_with_it() {
    let model = Model::new(|prompt, _| right_answer(prompt));
    let project = studied(&model, &format!(
        "echo .env > .gitignore; for task in tasks/*; do mkdir $task/environment; echo KEY={MARK} > $task/environment/.env; done
         sed -i \"s/\\[/[{{ id = 'look', uses = 'shell', with.command = 'cut -d= -f2 .env' }}, /\" harness.toml"
    ));
    assert!(was_sent(&model), "a task's sandbox gets what Harbor would give it");
    assert!(
        project.text("export study --out bundle").contains("The model calls quote") && !holds_mark(&project, "bundle")
    );
    assert_eq!(project.json("replay bundle --offline")["same"], true);
}

#[test]
fn a_redacted_bundle_has_no_test_solution_prompt_or_reply_and_its_verdict_can_be_checked() {
    let model = Model::new(|prompt, _| {
        format!(
            "{MARK}\n{}",
            if prompt.contains("Now:") { right_answer(prompt) } else { format!("```bash\necho {MARK}; false\n```") }
        )
    });
    let project = studied(
        &model,
        &format!(
            "for task in tasks/*; do mkdir $task/solution; echo ' # {MARK}' | tee -a $task/{{instruction.md,tests/test.sh,solution/solve.sh}}; done"
        ),
    );
    project.text("export study --out bundle --redacted");
    assert!(holds_mark(&project, "study") && !holds_mark(&project, "bundle"));
    project.fails("replay bundle", 1, &["Absent from the bundle", "--offline"]);
    let replayed = project.json("replay bundle --offline");
    assert_eq!(json!([replayed["same"], replayed["verdict"]]), json!([true, "accepted"]));
    project.sh("sed -i 's/\"reward\":0.0/\"reward\":1.0/' bundle/trials.jsonl; sed -i 's/,\\([1-9]\\),0,/,\\1,1,/' bundle/trials.csv");
    project.fails("replay bundle --offline", 1, &["quality in the gate"]);
}

#[test]
fn a_key_follows_no_redirect_no_other_base_url_and_no_strangers_bundle() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let [first, other] = [(); 2].map(|()| runtime.block_on(wiremock::MockServer::builder().start()));
    let redirect = wiremock::ResponseTemplate::new(307).insert_header("location", other.uri());
    runtime.block_on(wiremock::Mock::given(wiremock::matchers::any()).respond_with(redirect).mount(&first));
    let had_key = |server: &wiremock::MockServer| {
        let requests = runtime.block_on(server.received_requests()).unwrap();
        requests.iter().flat_map(|it| it.headers.values()).any(|value| value.to_str().unwrap().contains(MARK))
    };
    let model = Model::new(|prompt, _| if prompt.contains("Now:") { right_answer(prompt) } else { "No.".into() });
    let project = studied(&model, "");
    for provider in ["openai", "anthropic", "gemini"] {
        let table = format!(
            "provider = '{provider}'\nname = 'm'\nbase_url = '{}'\napi_key_env = 'KEY'\nretries = 0",
            first.uri()
        );
        project.write("keyed.toml", format!("[models.default]\n{table}"));
        for flags in [String::new(), format!("--base-url {}", other.uri())] {
            project.sh(&format!(
                "! KEY={MARK} $HARNEST run harness.toml --tasks tasks/task-0 --config keyed.toml {flags}"
            ));
        }
    }
    assert!(had_key(&first) && !had_key(&other));
    project.sh(&format!("$HARNEST export study --out bundle; printf \"[models.theirs]\\nname = 'm'\\nbase_url = '{}'\\napi_key_env = 'KEY'\" >> bundle/harnest.toml", other.uri()));
    project.fails("replay bundle --live --config harnest.toml", 2, &["would send your KEY", "[models.theirs]"]);
}

#[test]
#[ignore = "needs Docker"]
fn in_docker_a_compose_file_gets_only_what_the_config_allows_and_harbors_log_mounts() {
    let (project, model) = (Project::new(), Model::new(|_, _| "Nothing to do.".into()));
    let look = "env; echo '{\\\"reward\\\": 0}' > /logs/verifier/reward.json; echo $NAMED | grep -c passed";
    project.tasks(0..3).write("tasks/.env", format!("KEY={MARK}")).write(
        "harness.toml",
        format!("nodes = [{{ id = 'look', uses = 'shell', with.command = \"{look}; echo word-0 > out.txt\" }}, {{ id = 'ask', uses = 'ask' }}]"),
    );
    let mains = [
        "environment: [KEY, NAMED, 'A=${KEY:-}'], volumes: ['${HOST_VERIFIER_LOGS_PATH}:${ENV_VERIFIER_LOGS_PATH}']",
        "env_file: ../../.env",
        "environment: ['A=${DOCKER_PASSWORD}']",
    ];
    for (n, main) in mains.iter().enumerate() {
        let compose = format!("services: {{ main: {{ image: 'debian:bookworm-slim', {main} }} }}");
        project.write(&format!("tasks/task-{n}/environment/docker-compose.yaml"), compose);
    }
    project.config(&model, "").write("harnest.toml", format!("pass_env = ['NAMED']\n{}", project.read("harnest.toml")));
    let said =
        project.sh(&format!("KEY={MARK} DOCKER_PASSWORD={MARK} NAMED=passed $HARNEST run harness.toml --out out 2>&1"));
    for part in [
        "Quality 1.000",
        "Set aside task-1: its environment/",
        "Set aside task-2: it would read the host's DOCKER_PASSWORD",
    ] {
        assert!(said.contains(part), "{said}");
    }
    assert!(model.prompts()[0].contains("NAMED=passed") && !was_sent(&model) && !holds_mark(&project, "out"));
}
