//! Whole studies through the real moves, search and gate, with each trial taken from tables in place of being run.

use crate::events::{Event, Listener, Phase};
use crate::project::LoadedProject;
use crate::search::{Split, Tasks};
use crate::study::{Config, Simulation, Study, StudySetup};
use crate::trial::{Plan, ReadySpec, Trial};
use rand::{RngExt, SeedableRng};
use serde::Deserialize;
use serde_json::json;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex};

/// Tasks are named by number. It has either `results`, or the three tables from which trials are drawn.
#[derive(Default, Deserialize)]
#[serde(default)]
struct World {
    /// By spec and task, a reward and its dollars. No other spec may be tried.
    results: HashMap<String, Vec<(f64, f64)>>,
    costs: Vec<Vec<f64>>,
    chances: HashMap<String, Vec<f64>>,
    factors: HashMap<String, f64>,
}

/// A spec's name in the world: its first node's model, if it has one, and command; then the model of its retry.
fn name(harness: &ReadySpec) -> String {
    let text = |key: &str| harness.nodes[0].settings.get(key).and_then(|value| value.as_str()).map(String::from);
    let retry = harness.spec.retry.as_ref().map(|retry| match (retry.max_attempts, retry.with.len()) {
        (Some(2), 1) => format!("then {}", retry.with.get("model").and_then(|it| it.as_str()).unwrap_or_default()),
        _ => "and a retry that is no cascade".into(),
    });
    Vec::from_iter([text("model"), text("command"), retry].into_iter().flatten()).join(" ")
}

/// What one study has done so far.
#[derive(Default)]
struct Tally {
    search_trials: usize,
    gate_trials: usize,
    /// Each spec pays once for each search task.
    paid: HashSet<(String, usize)>,
    dollars: f64,
    /// By id.
    names: HashMap<String, String>,
    /// After each round, the dollars and the leader.
    leaders: Vec<(f64, String)>,
}

struct Simulated {
    world: Arc<World>,
    tally: Mutex<Tally>,
}

impl Simulation for Simulated {
    fn allows(&self, harness: &ReadySpec) -> bool {
        self.world.results.is_empty() || self.world.results.contains_key(&name(harness))
    }

    /// Unlike a real study's, the luck of one spec on a task is independent of another's.
    fn trial(&self, phase: Phase, plan: &Plan) -> Trial {
        let (World { results, costs, chances, factors }, spec) = (&*self.world, name(&plan.harness));
        let task: usize = plan.task.name.parse().expect("a task's name is its number");
        let mut trial = Trial { attempts: 1, ..plan.blank_trial() };
        if let Some(results) = results.get(&spec) {
            (trial.reward, trial.cost.usd) = (Some(results[task].0), results[task].1);
            // A cap that does not bind changes no work.
            trial.work = format!("{:?} {}", results[task], plan.harness.nodes.len());
        } else {
            let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(harnest_base::text::seed_of(&(plan.seed, &spec)));
            (trial.reward, trial.work) = (Some(f64::from(random.random_bool(chances[&spec][task]))), spec.clone());
            trial.cost.tokens =
                (1000.0 * factors[&spec] * costs[task][random.random_range(0..costs[task].len())]) as u64;
        }
        let tally = &mut *self.tally.lock().expect("no holder panics");
        *(if phase == Phase::Search { &mut tally.search_trials } else { &mut tally.gate_trials }) += 1;
        if phase == Phase::Search && tally.paid.insert((spec.clone(), task)) {
            tally.dollars += trial.cost.usd;
        }
        tally.names.insert(plan.harness.id.clone(), spec);
        trial
    }
}

/// Runs the study of each config that stdin names, and prints how it ended. All must share their spec and tasks.
pub async fn simulate(world: &Path) {
    let world: Arc<World> =
        serde_json::from_slice(&std::fs::read(world).expect("the world is there")).expect("it is a world");
    let mut loaded: Option<LoadedProject> = None;
    for file in std::io::stdin().lines() {
        let config = Config::read(Path::new(&file.expect("a path"))).expect("it is a config");
        let project = match &mut loaded {
            Some(project) => project,
            none => {
                none.insert(LoadedProject::load(config.clone(), None, &Listener::default()).await.expect("it loads"))
            }
        };
        let tasks = Tasks { all: project.tasks.clone(), for_search: None };
        (project.split, project.config) = (Split::new(&config, &tasks, None).await.expect("the tasks split"), config);

        let simulated = Arc::new(Simulated { world: world.clone(), tally: Mutex::default() });
        let hearer = simulated.clone();
        let listener = Listener::new(move |event| {
            if let Event::RoundEnded { leaders } = event {
                let tally = &mut *hearer.tally.lock().expect("no holder panics");
                tally.leaders.push((tally.dollars, tally.names[&leaders[0]].clone()));
            }
        });
        let LoadedProject { config, registry, identity, .. } = &*project;
        let models = Default::default();
        let setup = StudySetup { config, registry, identity, tasks: &[], dir: None, models, jobs: 1, listener };
        let mut study = Study::open(setup).await.expect("the study opens");
        study.simulation = Some(simulated.clone());
        let outcome = project.search(&study).run(&project.split).await.expect("the study ends");

        let Tally { search_trials, gate_trials, names, leaders, .. } =
            &*simulated.tally.lock().expect("no holder panics");
        let ended = json!({
            "chosen": names[outcome.finalist().unwrap_or(outcome.baseline())],
            "has_finalist": outcome.finalist().is_some(),
            "verdict": outcome.verdict,
            "search_trials": search_trials,
            "gate_trials": gate_trials,
            "leaders": leaders,
        });
        println!("{ended}");
    }
}
