//! Whole studies through the real moves, search and gate, with each trial drawn from tables in place of being run.

use crate::events::{Listener, Phase};
use crate::project::LoadedProject;
use crate::search::Split;
use crate::study::{Config, Study, StudySetup};
use crate::trial::{Plan, Trial};
use rand::{RngExt, SeedableRng};
use serde::Deserialize;
use serde_json::json;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Tasks are named by number, and a spec by its first node's `command`.
#[derive(Deserialize)]
struct World {
    costs: Vec<Vec<f64>>,
    chances: HashMap<String, Vec<f64>>,
    factors: HashMap<String, f64>,
}

impl World {
    /// Unlike a real study's, the luck of one spec on a task is independent of another's.
    fn trial(&self, plan: &Plan) -> Trial {
        let spec = plan.harness.nodes[0].settings["command"].as_str().expect("it is text");
        let task: usize = plan.task.name.parse().expect("a task's name is its number");
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(harnest_base::text::seed_of(&(plan.seed, spec)));
        let mut trial = Trial { attempts: 1, work: spec.into(), ..plan.blank_trial() };
        trial.reward = Some(f64::from(random.random_bool(self.chances[spec][task])));
        let cost = self.factors[spec] * self.costs[task][random.random_range(0..self.costs[task].len())];
        trial.cost.tokens = (1000.0 * cost) as u64;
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
                none.insert(LoadedProject::load(config.clone(), &Listener::default()).await.expect("the project loads"))
            }
        };
        (project.split, project.config) = (Split::new(&config, &project.tasks).expect("the tasks split"), config);
        let LoadedProject { config, registry, identity, .. } = &*project;
        let (models, listener) = Default::default();
        let setup = StudySetup { config, registry, identity, tasks: &[], dir: None, models, jobs: 1, listener };
        let (mut study, searched) = (Study::open(setup).await.expect("the study opens"), Arc::new(AtomicUsize::new(0)));
        let (world, count) = (world.clone(), searched.clone());
        study.simulate = Some(Box::new(move |phase, plan| {
            count.fetch_add(usize::from(phase == Phase::Search), Relaxed);
            world.trial(plan)
        }));
        let outcome = project.search(&study).run(&project.split).await.expect("the study ends");
        let (finalist, baseline) = (&outcome.search.finalist, &outcome.search.baseline);
        let node = &outcome.candidate(finalist.as_ref().unwrap_or(baseline)).expect("it raced").spec.nodes[0];
        let chosen: Vec<String> =
            node.tune.iter().map(|(key, values)| node.with.get(key).unwrap_or(&values[0]).to_string()).collect();
        let (has_finalist, trials) = (finalist.is_some(), searched.load(Relaxed));
        println!(
            "{}",
            json!({ "chosen": chosen.join(" "), "has_finalist": has_finalist, "verdict": outcome.verdict, "search_trials": trials })
        );
    }
}
