//! Asks the moves for edits of the best specs, and keeps those that are valid and new. The edits that the
//! evidence calls for come first.

use super::admission::Admission;
use super::causes::Causes;
use super::inputs::Search;
use super::pricing::Pricer;
use super::split::SearchTasks;
use super::{evidence, facts, graded, panel};
use crate::flow::{Caps, Context, Scope, Step};
use crate::plugin::{Configured, Need, Plugin, Proposal, Registry};
use crate::spec::Spec;
use crate::study::Config;
use crate::trial::{CHECK, ReadySpec};
use harnest_base::error::{Error, Result};
use harnest_base::text::{clip, seed_of};
use harnest_gateway::Models;
use harnest_stats::Objective;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

/// The most that are taken of one parent. They cost nothing until they are measured.
const PROPOSALS: usize = 256;
/// One in this many of a round's places may go to the edits that the evidence calls for most.
const CALLED_FOR_SHARE: usize = 4;
/// An edit is called for while its weight is at least this part of the greatest.
const LEAST_WEIGHT: f64 = 0.2;

/// A spec that the search may try, and where it came from.
pub struct Challenger {
    pub harness: Arc<ReadySpec>,
    pub parent: Option<String>,
    pub by_move: Option<String>,
    pub reason: String,
    pub evidence: Option<String>,
}

pub struct Proposer<'a> {
    search: &'a Search<'a>,
    admission: Admission<'a>,
    pricer: Pricer,
    /// Each move's own, as JSON.
    states: Vec<String>,
    /// The ids of all specs that are known to the search.
    pub seen: BTreeSet<String>,
    /// Moves that failed, and proposals that were refused.
    pub notes: Vec<String>,
}

/// The edits of one parent.
pub struct Proposals {
    /// Those that its trials call for.
    pub called_for: Vec<Challenger>,
    /// One from each move in turn.
    pub others: Vec<Challenger>,
}

/// All that a move is told.
pub(super) struct Question<'a> {
    pub parent_id: &'a str,
    pub parent: &'a Spec,
    pub generation: u32,
    pub evidence: &'a Value,
    pub catalog: &'a Value,
    /// What it left at its last call, as JSON.
    pub state: String,
}

/// What one move proposed for one parent, in the move's own order.
struct Queue {
    parent: Arc<ReadySpec>,
    /// Of the parent's failures.
    causes: Arc<Causes>,
    by_move: String,
    edits: VecDeque<Edit>,
}

struct Edit {
    spec: Result<Spec, String>,
    reason: String,
    /// What its move, and the plugins that it brings into the spec, say that they cure.
    cures: BTreeSet<String>,
}

impl<'a> Proposer<'a> {
    pub fn new(search: &'a Search<'a>, tasks: &SearchTasks) -> Self {
        let states = vec!["null".to_owned(); search.moves.len()];
        let Search { config, registry, .. } = search;
        let admission = Admission::new(registry, config.model_names(), config.placement.can_fork(), Some(tasks));
        Self { search, admission, pricer: Pricer::default(), states, seen: BTreeSet::new(), notes: Vec::new() }
    }

    /// Asks each move for edits of `parent` that serve `objective`.
    ///
    /// Only a parent that `leads` has edits called for, and is worth the calls of a move that needs a model.
    pub async fn propose(
        &mut self,
        parent: &Arc<ReadySpec>,
        tasks: &SearchTasks,
        (objective, generation): (Objective, u32),
        leads: bool,
    ) -> Result<Proposals> {
        let (search, mut queues) = (self.search, VecDeque::new());
        let follows_evidence = leads && search.config.search.evidence;
        let (evidence, causes) = self.tell(parent, tasks, (objective, generation), follows_evidence).await?;
        let causes = Arc::new(causes);
        for (index, mover) in search.moves.iter().enumerate().filter(|(_, it)| leads || !it.plugin.needs(Need::Model)) {
            let edit =
                |(spec, reason)| Edit { cures: cures(&mover.plugin, &spec, parent, search.registry), spec, reason };
            let edits = self.ask(index, parent, &evidence, generation).await?.into_iter().map(edit).collect();
            let by_move = mover.plugin.description.name.clone();
            queues.push_back(Queue { parent: parent.clone(), causes: causes.clone(), by_move, edits });
        }
        let places = if follows_evidence { search.config.search.width.div_ceil(CALLED_FOR_SHARE) } else { 0 };
        let called_for = self.called_for(&mut queues, (*causes).clone(), places).await?;
        let mut others = Vec::new();
        while called_for.len() + others.len() < PROPOSALS.max(search.config.search.width)
            && let Some(mut queue) = queues.pop_front()
        {
            while let Some(edit) = queue.edits.pop_front() {
                if let Some(challenger) = self.admit(edit, &queue).await? {
                    others.push(challenger);
                    queues.push_back(queue);
                    break;
                }
            }
        }
        Ok(Proposals { called_for, others })
    }

    /// What the moves learn of `parent`, and what its trials call for. Both are stored, since a replay has no traces
    /// and a resume has more.
    async fn tell(
        &self,
        parent: &Arc<ReadySpec>,
        tasks: &SearchTasks,
        (objective, generation): (Objective, u32),
        leads: bool,
    ) -> Result<(Value, Causes)> {
        let (search, fact) = (self.search, || facts::told(generation, &parent.id));
        if let Some(told) = search.study.db.fact(fact()).await? {
            return Ok(told);
        } else if search.config.replay.is_some() {
            return Err(Error::Failed(format!("it did not ask the moves about the spec {}", parent.id)));
        }
        let trials = graded::trials(search, parent, tasks).await?;
        let diagnoses = if leads { panel::diagnose(search, parent, &trials).await? } else { BTreeMap::new() };
        let causes = if search.config.search.evidence { Causes::new(&trials, &diagnoses) } else { Causes::default() };
        let told = (evidence::describe(search, parent, tasks, (objective, generation), &trials, &diagnoses), causes);
        search.study.db.set_fact(fact(), &told).await?;
        Ok(told)
    }

    /// Takes the weightiest edits out of `queues`. Among equals, each move's first comes before any move's second.
    async fn called_for(
        &mut self,
        queues: &mut VecDeque<Queue>,
        mut causes: Causes,
        most: usize,
    ) -> Result<Vec<Challenger>> {
        let (mut chosen, mut least, mut taken) = (Vec::new(), 0.0, vec![0; queues.len()]);
        while chosen.len() < most {
            let edits =
                queues.iter().enumerate().flat_map(|(queue, it)| (0..it.edits.len()).map(move |at| (queue, at)));
            let weighed = edits.map(|(queue, at)| (causes.weight(&queues[queue].edits[at].cures), queue, at));
            let turn = |&(_, queue, at): &(f64, usize, usize)| (taken[queue], at);
            let best = weighed.min_by(|a, b| b.0.total_cmp(&a.0).then(turn(a).cmp(&turn(b))));
            let Some((weight, queue, at)) = best.filter(|(weight, ..)| *weight > least) else { break };
            let edit = queues[queue].edits.remove(at).expect("it was just weighed");
            let cures = edit.cures.clone();
            if let Some(challenger) = self.admit(edit, &queues[queue]).await? {
                chosen.push(challenger);
                causes.answer(&cures);
                least = f64::max(least, LEAST_WEIGHT * weight);
                taken[queue] += 1;
            }
        }
        Ok(chosen)
    }

    async fn ask(
        &mut self,
        index: usize,
        parent: &ReadySpec,
        evidence: &Value,
        generation: u32,
    ) -> Result<Vec<(Result<Spec, String>, String)>> {
        let Search { config, study, moves, .. } = self.search;
        let name = &moves[index].plugin.description.name;
        let (catalog, state) = (&self.admission.catalog, self.states[index].clone());
        let asked = Question { parent_id: &parent.id, parent: &parent.spec, generation, evidence, catalog, state };
        let (proposal, step) = call_move(&moves[index], asked, config, study.models().clone()).await?;
        if !step.log.is_empty() {
            study.db.set_fact(facts::move_log(name, generation, &parent.id), &step.log).await?;
        }
        Ok(match proposal {
            Ok(proposal) => {
                self.states[index] = proposal.state;
                proposal.candidates
            }
            Err(error) => {
                self.note(error);
                Vec::new()
            }
        })
    }

    /// None for a spec that is not valid, gives a task away, is known already, ends in an idle check, or
    /// aims at cost and cannot save.
    async fn admit(&mut self, Edit { spec, reason, cures }: Edit, queue: &Queue) -> Result<Option<Challenger>> {
        let harness = match self.admission.check(spec, &queue.parent.spec).await {
            Ok(harness) if self.seen.contains(&harness.id) || self.ends_in_idle_check(&harness) => return Ok(None),
            #[cfg(feature = "bench")]
            Ok(harness) if self.search.study.simulation.as_ref().is_some_and(|it| !it.allows(&harness)) => {
                return Ok(None);
            }
            Ok(harness) => harness,
            Err(problem) => {
                let name = &queue.by_move;
                self.note(format!("the move `{name}` proposed a spec that was refused: {problem}"));
                return Ok(None);
            }
        };
        let priced = self.pricer.price(self.search, &queue.parent, &harness).await?;
        if let Some(priced) = priced.as_ref().filter(|priced| !priced.saves()) {
            self.note(priced.note());
            return Ok(None);
        }
        self.seen.insert(harness.id.clone());
        let evidence = Vec::from_iter(queue.causes.sentence(&cures).into_iter().chain(priced.map(|it| it.sentence())));
        Ok(Some(Challenger {
            harness: Arc::new(harness),
            parent: Some(queue.parent.id.clone()),
            by_move: Some(queue.by_move.clone()),
            reason: clip(&reason, 500),
            evidence: (!evidence.is_empty()).then(|| evidence.join(" ")),
        }))
    }

    /// With no retry to act on it, a new check at the end changes no reward. It could win only by luck, as clutter.
    fn ends_in_idle_check(&self, harness: &ReadySpec) -> bool {
        let last = harness.last_node();
        let is_new = self.search.baseline.spec.nodes.iter().all(|node| node.id != last.id);
        is_new && last.uses == CHECK && !last.with.contains_key("command") && harness.spec.retry.is_none()
    }

    fn note(&mut self, note: String) {
        const MOST: usize = 50;
        if self.notes.len() < MOST && !self.notes.contains(&note) {
            self.search.study.listener.note(&note);
            self.notes.push(note);
        }
    }
}

fn cures(mover: &Plugin, spec: &Result<Spec, String>, parent: &ReadySpec, registry: &Registry) -> BTreeSet<String> {
    let uses = |spec: &Spec, plugin: &Plugin| {
        spec.nodes
            .iter()
            .map(|node| &node.uses)
            .chain(spec.retry.iter().map(|it| &it.policy))
            .any(|it| *it == plugin.uses)
    };
    // Middleware helps only its own node, so it is new on each.
    let entries = |spec: &Spec, plugin: &Plugin| {
        spec.nodes.iter().flat_map(|node| &node.middleware).filter(|it| it.uses == plugin.uses).count()
    };
    let brings = |spec: &Spec, plugin: &Plugin| {
        (uses(spec, plugin) && !uses(&parent.spec, plugin)) || entries(spec, plugin) > entries(&parent.spec, plugin)
    };
    let is_new = |plugin: &&Plugin| spec.as_ref().is_ok_and(|spec| brings(spec, plugin));
    let brought = registry.all().iter().map(Arc::as_ref).filter(is_new);
    let lists = brought.chain([mover]).filter_map(|plugin| plugin.description.rest.get("cures")?.as_array());
    lists.flatten().filter_map(|name| Some(name.as_str()?.to_owned())).collect()
}

/// Calls a move. Gives its proposal or its own error, and what the call did.
pub(super) async fn call_move(
    mover: &Configured,
    asked: Question<'_>,
    config: &Config,
    models: Arc<Models>,
) -> Result<(Result<Proposal, String>, Step)> {
    let name = mover.plugin.name();
    let seed = seed_of(&(config.seed, "move", asked.parent_id));
    let context = Context::new(models, seed, config.unit(), Caps::default());
    let scope = Arc::new(Scope::new(&context, name, asked.generation));
    let proposal = mover.propose(asked.parent, asked.evidence, asked.catalog, asked.state, &scope).await;
    match scope.finish(name) {
        (_, Some(halt)) => Err(Error::Failed(format!("the move `{name}` could not reach its model: {halt}"))),
        (step, None) => Ok((proposal.map_err(|error| error.to_string()), step)),
    }
}
