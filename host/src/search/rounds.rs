//! The search: rounds in which a few specs and the baseline run the same tasks, and all trials so far choose the next.

use super::budget::Reserve;
use super::facts;
use super::forecast::{OPENING_TASKS, max_trials};
use super::inputs::Search;
use super::outcome::Searched;
use super::population::{BASELINE, Population};
use super::split::Split;
use crate::events::Event;
use crate::study::MAX_MEASURED;
use harnest_base::error::Result;
use harnest_base::text::{beginning, seed_of};
use harnest_stats::{Beliefs, Objective, Round};
use std::collections::BTreeSet;

/// A round has at least this many tasks and this many trials, so that many run at once.
const ROUND_TASKS: usize = 4;
const ROUND_TRIALS: usize = 32;
/// It also adds at least one part in this many to the trials so far, so that a long search has few rounds.
const GROWTH: usize = 16;
/// More passes over the search tasks than this teach little about a spec.
const MOST_PASSES: usize = 5;
/// The characters of a leader's name that a line of progress has room for.
const NAME_WIDTH: usize = 40;

struct Rounds<'a> {
    population: Population<'a>,
    reserve: Reserve,
    /// The entries that the moves have been asked about.
    expanded: BTreeSet<usize>,
    /// The next turn, and the trials so far.
    turn: usize,
    spent: usize,
    cut_short: bool,
}

pub(super) async fn search(search: &Search<'_>, split: &Split) -> Result<Searched> {
    let mut population = Population::new(search, &split.search);
    let all = population.task_count();
    let turn = OPENING_TASKS.min(all).min(search.config.search.most_trials(all) / 3);
    let (search_trials, gate_trials) = max_trials(search.config, split);
    search.study.tracker.expect_at_most(search_trials + gate_trials);
    population.measure("baseline", &[BASELINE], 0..turn).await?;
    population.keep_evidence(&[BASELINE]).await?;

    let reserve = Reserve::new(search, split).await?;
    let mut beliefs = population.fit().await;
    let mut rounds = Rounds { population, reserve, expanded: BTreeSet::new(), turn, spent: turn, cut_short: false };
    for number in 1.. {
        let Some(known) = &beliefs else { break };
        let leaders = Vec::from_iter(rounds.leaders(known).into_iter().map(|(_, entry)| entry));
        rounds.population.publish(known, &leaders).await?;
        search.study.tracker.expect_at_most(search_trials.saturating_sub(rounds.spent) + gate_trials);
        if !rounds.run(number, known).await? {
            break;
        }
        beliefs = rounds.population.fit().await;
        let leaders = beliefs.iter().flat_map(|beliefs| rounds.leaders(beliefs));
        let leaders = leaders.map(|(_, entry)| rounds.population.harness(entry).id.clone()).collect();
        search.study.listener.send(Event::RoundEnded { leaders });
    }
    rounds.population.conclude(beliefs.as_ref(), rounds.cut_short).await
}

impl Rounds<'_> {
    /// For each objective, the spec that would be its finalist, or else the baseline.
    fn leaders(&self, beliefs: &Beliefs) -> Vec<(Objective, usize)> {
        let objectives = self.population.search.config.search.objective.objectives().iter();
        objectives.map(|&it| (it, self.population.leader(beliefs, it).unwrap_or(BASELINE))).collect()
    }

    /// False if the search is over: the trials or the budget are used up, or there is nothing left to learn.
    async fn run(&mut self, number: usize, beliefs: &Beliefs) -> Result<bool> {
        let all = self.population.task_count();
        let left = self.population.search.config.search.most_trials(all).saturating_sub(self.spent);
        let room = left / ROUND_TASKS.min(all);
        if room < 2 {
            return Ok(false);
        }
        let leaders = self.leaders(beliefs);
        let first_in_line = self.expand(beliefs, &leaders).await?;
        let mut specs = self.choose(number, beliefs, &leaders, &first_in_line);
        specs.truncate(room);
        let wanted = ROUND_TRIALS.max(self.spent / GROWTH).div_ceil(specs.len()).max(ROUND_TASKS);
        let tasks = wanted.min(all).min(left / specs.len());
        if specs.len() > 1 {
            let afforded = self.afforded(number, beliefs, &specs, tasks).await?;
            self.cut_short |= afforded < specs.len();
            specs.truncate(afforded);
        }
        if specs.len() < 2 {
            return Ok(false);
        }

        let name = |(_, entry): &(Objective, usize)| beginning(&self.population.entries[*entry].name, NAME_WIDTH);
        let names = Vec::from_iter(BTreeSet::from_iter(leaders.iter().map(name)));
        let label = format!("round {number}, led by {}", names.join(" and by "));
        self.population.measure(&label, &specs, self.turn..self.turn + tasks).await?;
        (self.turn, self.spent) = (self.turn + tasks, self.spent + tasks * specs.len());
        Ok(true)
    }

    /// Asks the moves about the best specs that they have not seen. Gives the new entries that are to run at once.
    async fn expand(&mut self, beliefs: &Beliefs, leaders: &[(Objective, usize)]) -> Result<Vec<usize>> {
        let config = self.population.search.config;
        let (mut called_for, mut others) = (Vec::new(), Vec::new());
        let rankings = Vec::from_iter(leaders.iter().map(|(objective, _)| beliefs.ranking(&config.rules(*objective))));
        let parents = config.search.parents.max(leaders.len()).min(rankings[0].len());
        for (&(objective, leader), ranking) in leaders.iter().zip(&rankings).cycle().take(parents) {
            let population = &mut self.population;
            let is_open = |entry: &usize| {
                population.entries[*entry].generation < config.search.generations
                    && !self.expanded.contains(entry)
                    && !population.never_fired(*entry)
            };
            let Some(parent) = [leader].iter().chain(ranking).copied().find(is_open) else { continue };
            self.expanded.insert(parent);
            let (harness, generation) = (population.harness(parent).clone(), population.entries[parent].generation + 1);
            let asked = (objective, generation);
            let proposals = population.proposer.propose(&harness, population.tasks, asked, parent == leader).await?;
            called_for.extend(population.enter(proposals.called_for, Some(parent)));
            let entered = population.enter(proposals.others, Some(parent));
            // Before any challenger has run, the moves' own order is all that there is to go by.
            others.extend(entered.filter(|_| parent == BASELINE));
        }
        Ok(called_for.into_iter().chain(others).take(config.search.width).collect())
    }

    /// The specs of a round, those that it needs most first. It is the baseline alone if nothing is left to learn.
    fn choose(&self, number: usize, beliefs: &Beliefs, leaders: &[(Objective, usize)], first: &[usize]) -> Vec<usize> {
        let Population { search, entries, guide, .. } = &self.population;
        let (config, all) = (search.config, self.population.task_count());
        let has_room = entries.iter().filter(|entry| entry.trials() > 0).count() < MAX_MEASURED;
        let is_open = |&entry: &usize| match entries[entry].trials() {
            0 => has_room,
            trials => trials < MOST_PASSES * all && !(trials >= all && self.population.never_fired(entry)),
        };
        let open = Vec::from_iter((1..entries.len()).filter(is_open));
        let aims = Vec::from_iter(leaders.iter().map(|&(objective, leader)| (config.rules(objective), leader)));
        let mut round = Round::new(guide, beliefs, &aims, seed_of(&(config.seed, "round", number)));

        // The user's own specs run until they have met every task, or are clearly behind. So does a leader.
        let is_owed = |&entry: &usize| match entries[entry].trials() {
            trials if entries[entry].parent.is_some() => trials < all && leaders.iter().any(|it| it.1 == entry),
            trials => trials == 0 || (trials < all && round.has_a_chance(entry)),
        };
        let owed = Vec::from_iter((1..entries.len()).filter(is_owed));
        let is_settled = round.is_settled(&open);
        if is_settled && owed.is_empty() && first.is_empty() {
            return vec![BASELINE];
        }
        let leading = leaders.iter().map(|(_, leader)| leader).filter(|leader| is_open(leader));
        leading.chain(&owed).chain(first).for_each(|&entry| round.add(entry));
        if !is_settled {
            round.fill(&open, config.search.width - first.len());
        }
        round.specs().to_vec()
    }

    /// How many of the first `specs` the budget covers on so many `tasks`, with the gate after them. Two or more are stored.
    async fn afforded(&self, number: usize, beliefs: &Beliefs, specs: &[usize], tasks: usize) -> Result<usize> {
        let Population { search, entries, .. } = &self.population;
        let stored = search.study.db.fact(facts::afforded_specs(number)).await?;
        if stored.is_some() || search.config.replay.is_some() {
            return Ok(stored.unwrap_or(0));
        }
        let cost = |entry: usize| beliefs.estimate(entry).map_or(0.0, |estimate| estimate.cost);
        let ratios = self.leaders(beliefs).into_iter().map(|(objective, it)| (objective, cost(it) / cost(BASELINE)));
        let mut left = search.left(self.reserve.gate(entries[BASELINE].spend(), ratios)).await?;
        let spend = |entry: usize| {
            let mut line = std::iter::successors(Some(&entries[entry]), |entry| Some(&entries[entry.parent?]));
            line.find(|entry| entry.trials() > 0).unwrap_or(&entries[BASELINE]).spend().times(tasks as f64)
        };
        let count = specs.iter().take_while(|&&entry| left.pay(spend(entry))).count();
        if count > 1 {
            search.study.db.set_fact(facts::afforded_specs(number), &count).await?;
        }
        Ok(count)
    }
}
