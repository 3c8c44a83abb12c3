//! The trial call of `plugin check`: a small task in the real sandbox, and what each kind of plugin is given.

use super::words::{describe_proposal, labelled};
use crate::flow::{Caps, Context, Input, Run, Scope, Sink, Step};
use crate::plugin::{Configured, Kind, Registry};
use crate::search::{Admission, Novelty, Subject};
use crate::spec::Spec;
use crate::study::Config;
use crate::task::{self, Task};
use crate::trial::{Plan, ReadySpec, Status, TrialRunner};
use async_trait::async_trait;
use harnest_base::error::{Error, Result};
use harnest_base::files::write_whole;
use harnest_base::scratch::Scratch;
use harnest_gateway::Models;
use harnest_sandbox::Sandboxes;
use serde_json::{Value, json};
use std::sync::{Arc, Mutex};

pub const INSTRUCTION: &str = "Write the number of lines in notes.txt to count.txt.";
const TASK: [(&str, &str); 4] = [
    ("instruction.md", INSTRUCTION),
    ("task.toml", "[metadata.harnest]\ncheck = 'test -s count.txt || { echo count.txt is missing; exit 1; }'\n"),
    ("environment/notes.txt", "buy milk\ncall home\nwater the plants\n"),
    ("tests/test.sh", "#!/bin/bash\n(grep -qx 3 count.txt && echo 1 || echo 0) > /logs/verifier/reward.txt\n"),
];
/// Not a fault, since a node may report its own failure and judge nothing, as `cli` does.
const UNDECLARED_VERDICT: &str = "it gave a verdict, and its `configure` does not say `gives_verdict`. If it judges \
    the work, say so: otherwise moves do not take it for a check, and the command memo may answer its commands";

/// What came of a trial call.
#[derive(Default)]
pub struct Answer {
    /// What the plugin gave, or null.
    pub output: Value,
    /// The same, for a terminal.
    pub lines: Vec<String>,
    pub log: Vec<String>,
    pub error: Option<String>,
    /// What works, but may not be what its author wants.
    pub notes: Vec<String>,
    /// It was stopped for one model call too many.
    pub passed_call_limit: bool,
}

pub struct Sample<'a> {
    pub config: &'a Config,
    pub registry: &'a Registry,
    pub models: Arc<Models>,
}

impl Answer {
    fn new(given: Result<Value, String>, log: Vec<String>) -> Self {
        let shown = |(key, value): (&String, &Value)| {
            let is_blank = value.is_null() || value.as_object().is_some_and(|object| object.is_empty());
            (!is_blank).then(|| labelled(key, &value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
        };
        let lines = given.iter().filter_map(Value::as_object).flatten().filter_map(shown).collect();
        Self { lines, log, error: given.as_ref().err().cloned(), output: given.unwrap_or_default(), ..Self::default() }
    }

    pub(super) fn of_step(given: Result<Value, String>, step: Step) -> Self {
        Self { passed_call_limit: step.passed_call_limit, ..Self::new(given, step.log) }
    }
}

impl Sample<'_> {
    /// Fails only for faults that are not the plugin's.
    pub async fn call(&self, plugin: &Configured) -> Result<Answer> {
        match plugin.plugin.description.kind {
            Kind::Node => self.node(plugin).await,
            Kind::Extractor => self.extractor(plugin).await,
            Kind::Move => self.mover(plugin).await,
            Kind::Policy => self.policy(plugin).await,
            Kind::Middleware => self.middleware(plugin).await,
        }
    }

    /// It is fed a listing of the workspace, and a merge a second branch too.
    async fn node(&self, node: &Configured) -> Result<Answer> {
        let mut nodes =
            vec![shell("list", "ls"), json!({ "id": "it", "uses": node.plugin.uses, "with": node.settings })];
        let mut edges = vec!["list -> it"];
        if node.plugin.description.rest.get("merge") == Some(&Value::Bool(true)) {
            nodes.push(shell("count", "wc -l < notes.txt | tee count.txt"));
            edges.push("count -> it");
        }
        let harness = match self.build(json!({ "nodes": nodes, "edges": edges })).await {
            Ok(harness) => harness,
            Err(problem) => return Ok(Answer::new(Err(problem), Vec::new())),
        };
        let (_, runs) = self.run(harness).await?;
        let step = runs.into_iter().flat_map(|run| run.trace).find(|step| step.id == "it");
        let step = step.ok_or_else(|| Error::Failed("the sample task's first command did not run".into()))?;
        let output = step.output.clone();
        let given = match output.errored {
            true => Err(output.text),
            false => Ok(json!({
                "text": output.text, "verdict": output.verdict, "quality": output.quality, "picked": output.picked,
                "data": output.data,
            })),
        };
        let notes =
            Vec::from_iter((output.own_verdict && !node.traits.gives_verdict).then(|| UNDECLARED_VERDICT.into()));
        Ok(Answer { notes, ..Answer::of_step(given, step) })
    }

    async fn extractor(&self, extractor: &Configured) -> Result<Answer> {
        let (_, [first, second]) = self.failed_runs().await?;
        let (first_call, called) =
            (extractor.extract(&first, None).await, extractor.extract(&second, Some(&first)).await);
        let called = if first_call.result.is_err() { first_call } else { called };
        let signals = called.result.map(|signals| json!({ "signals": signals.into_iter().collect::<Value>() }));
        Ok(Answer::new(signals.map_err(|error| error.to_string()), called.log))
    }

    async fn policy(&self, policy: &Configured) -> Result<Answer> {
        let (task, [run, _]) = self.failed_runs().await?;
        let input =
            Input { instruction: INSTRUCTION.into(), check: task.check.clone(), attempt: 1, ..Input::default() };
        let context = Context::new(self.models.clone(), self.config.seed, self.config.unit(), Caps::default());
        let scope = Arc::new(Scope::new(&context, "[retry]", 1));
        let decision = policy.decide(&input, &run, "null".into(), &scope).await;
        let (step, halt) = scope.finish(policy.plugin.name());
        if let Some(halt) = halt {
            return Err(Error::Failed(format!("the policy could not reach its model: {halt}")));
        }
        let given = decision.map_err(|error| error.to_string()).map(|decision| {
            let retries = decision.next.is_some();
            let (feedback, overrides) = decision.next.unzip();
            json!({ "retries": retries, "feedback": feedback, "overrides": overrides, "handoff": decision.handoff })
        });
        Ok(Answer::of_step(given, step))
    }

    async fn mover(&self, mover: &Configured) -> Result<Answer> {
        let nodes = ["context", "agent", "check"].map(|name| json!({ "id": name, "uses": name }));
        let harness = self.build(json!({ "nodes": nodes })).await.map_err(Error::Failed)?;
        let (evidence, tried) = (self.evidence(&harness), [harness.id.clone()].into());
        let subject = Subject { id: harness.id, spec: harness.spec, evidence, tried };
        let admission = Admission::new(self.registry, self.config.model_names(), true, None);
        let preview = subject.preview(mover, self.config, &admission, self.models.clone()).await?;
        let proposed = match preview.proposed {
            Ok(proposed) => proposed,
            Err(error) => return Ok(Answer::of_step(Err(error), preview.step)),
        };
        let invalid = proposed.iter().filter(|candidate| candidate.status == Novelty::Invalid).count();
        let mut lines = vec![format!("  specs proposed for context -> agent -> check: {}", proposed.len())];
        lines.extend(describe_proposal(&subject.spec, &proposed));
        Ok(Answer {
            output: json!({ "candidates": proposed }),
            lines,
            log: preview.step.log,
            passed_call_limit: false,
            notes: Vec::new(),
            error: (invalid > 0)
                .then(|| format!("{invalid} of the {} specs that it proposed cannot be built", proposed.len())),
        })
    }

    /// Made-up figures, in the shape that a search gives: an agent that fails half of its tasks.
    fn evidence(&self, harness: &ReadySpec) -> Value {
        let node = |(node, configured): (&crate::spec::NodeSpec, &Configured)| {
            let mut entry = json!(configured.traits);
            entry["cost"] = json!(if configured.traits.models.is_empty() { 0.0 } else { 500.0 });
            entry["errors"] = json!(0.0);
            entry["failed"] = json!(if configured.traits.gives_verdict { 0.5 } else { 0.0 });
            if !configured.traits.models.is_empty() {
                entry["conversation"] = crate::search::sample_conversations();
            }
            (node.id.clone(), entry)
        };
        json!({
            "objective": "phi", "unit": "tokens", "generation": 1, "models": self.config.model_names(),
            "identities": self.config.models.iter().map(|(name, model)| (name, model.identity())).collect::<Value>(),
            "prices": {}, "has_check": true, "trials": 2, "quality": 0.5, "cost": 500.0, "accepted": 0.5, "attempts": 1.0,
            "nodes": harness.spec.nodes.iter().zip(&harness.nodes).map(node).collect::<Value>(),
            "signals": { "failed-commands": 1.0 },
            "failures": [{
                "task": "sample", "instruction": INSTRUCTION, "reward": 0.0, "accepted": false,
                "output": "count.txt is missing", "slice": "#2 count ran: wc -l note.txt [exit 1]",
                "category": "missing-context", "cause": "a command named something that is not there", "fix": "",
            }],
        })
    }

    /// Two attempts of a harness whose command has a typo, so that its check fails.
    async fn failed_runs(&self) -> Result<(Arc<Task>, [Run; 2])> {
        let nodes = [shell("count", "wc -l note.txt"), json!({ "id": "check", "uses": "check" })];
        let spec = json!({ "nodes": nodes, "retry": { "max_attempts": 2 } });
        let (task, runs) = self.run(self.build(spec).await.map_err(Error::Failed)?).await?;
        let runs = runs.try_into().map_err(|_| Error::Failed("the sample task did not run twice".into()))?;
        Ok((task, runs))
    }

    async fn build(&self, spec: Value) -> Result<ReadySpec, String> {
        let spec: Spec = serde_json::from_value(spec).expect("the sample specs are specs");
        ReadySpec::build(spec, self.registry, None).await
    }

    async fn run(&self, harness: ReadySpec) -> Result<(Arc<Task>, Vec<Run>)> {
        let dir = Scratch::new().map_err(|cause| Error::io(&std::env::temp_dir(), cause))?;
        let folder = dir.path().join("sample");
        TASK.iter().try_for_each(|(file, content)| write_whole(&folder.join(file), content))?;
        let task = task::load(&folder, &Default::default(), &Default::default(), |_| None)?.tasks.remove(0);

        let Config { seed, budget, .. } = self.config;
        let (models, unit) = (self.models.clone(), self.config.unit());
        let sandboxes = Sandboxes::open(&Default::default(), &[&task.container]).await.map_err(Error::Failed)?;
        let (extractors, reward_key, references) = Default::default();
        let runner =
            TrialRunner { models, sandboxes, extractors, unit, trial_usd: budget.trial_usd, reward_key, references };
        let plan = Plan::new(Arc::new(harness), task.clone(), 1, *seed);
        let runs = Runs::default();
        let trial = runner.run(&plan, &runs).await?;
        if trial.status == Status::Missing {
            return Err(Error::Failed(format!("the sample task could not run: {}", trial.note.unwrap_or_default())));
        }
        Ok((task, runs.0.into_inner().expect("no holder panics")))
    }
}

fn shell(id: &str, command: &str) -> Value {
    json!({ "id": id, "uses": "shell", "with": { "command": command } })
}

#[derive(Default)]
struct Runs(Mutex<Vec<Run>>);

#[async_trait]
impl Sink for Runs {
    async fn record(&self, run: &Run) -> Result<()> {
        let mut runs = self.0.lock().expect("no holder panics");
        // A trial that is tried again starts from its first attempt.
        runs.retain(|earlier| earlier.attempt < run.attempt);
        runs.push(run.clone());
        Ok(())
    }
}
