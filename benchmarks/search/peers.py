"""Other ways to search the space. Each gives a curve of what it delivers against what it spends."""

import csv
import itertools
import json
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import optuna
from space import CAPS, SPLITS, Bench, Floats, Point, Reached, Seen, Space, Spec, answers, at_allowances, over_splits

Score = Callable[[Seen], float]

#: The numbers of tasks after which TPE's pruner may stop a spec.
RUNGS = (8, 16, 32, 64, 128)
TPE_TRIALS = 250
#: irace's instances are blocks of this many tasks, since one task's pass or fail says nothing of Φ.
BLOCK = 8
#: Its budgets, in runs of a spec on a block. It refuses much less than the first.
IRACE_BUDGETS = (100, 200, 400, 800)


def every_spec(space: Space, delivered: list[Floats]) -> Reached:
    def search(bench: Bench) -> Point:
        seen = {spec: bench.run(spec, bench.tasks) for spec in range(len(space.specs))}
        return bench.dollars, answers(seen)

    return over_splits(delivered, [search(Bench(space, seed)) for seed in SPLITS])


def random_search(space: Space, delivered: list[Floats], _: float) -> list[Reached]:
    """Specs in a random order, each on all search tasks."""

    def search(seed: int) -> list[Point]:
        bench, seen, path = Bench(space, seed), {}, []
        for spec in map(int, np.random.default_rng([seed, 1]).permutation(len(space.specs))):
            seen[spec] = bench.run(spec, bench.tasks)
            seen = {it: seen[it] for it in answers(seen) if it in seen}
            path.append((bench.dollars, answers(seen)))
        return path

    return at_allowances(delivered, [search(seed) for seed in SPLITS])


def successive_halving(space: Space, delivered: list[Floats], _: float) -> list[Reached]:
    """A random sample of specs; the better half goes on to twice the tasks. Each setting is a point."""

    def search(seed: int, size: int, count: int, score: Score) -> Point:
        bench = Bench(space, seed)
        specs = [int(spec) for spec in np.random.default_rng([seed, 2]).permutation(len(space.specs))[:size]]
        while True:
            seen = {spec: bench.run(spec, bench.tasks[:count]) for spec in specs}
            if len(specs) <= 2 or count >= len(bench.tasks):
                return bench.dollars, answers(seen)
            ranked = sorted(((-score(it), spec) for spec, it in seen.items()))
            specs, count = [spec for _, spec in ranked[: (len(specs) + 1) // 2]], 2 * count

    scores = (Seen.cautious, Seen.plain, Seen.hopeful)
    settings = itertools.product((16, 32, 64, 128, len(space.specs)), (2, 4, 8, 16, 32), scores)
    return [over_splits(delivered, [search(seed, *setting) for seed in SPLITS]) for setting in settings]


def tpe(space: Space, delivered: list[Floats], _: float) -> list[Reached]:
    """Optuna's multivariate TPE with its median pruner, steered by each of two scores in turn."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    places = {spec: place for place, spec in enumerate(space.specs)}

    def search(seed: int, score: Score) -> list[Point]:
        bench, seen, path = Bench(space, seed), {}, []
        sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True)
        study = optuna.create_study(direction="maximize", sampler=sampler, pruner=optuna.pruners.MedianPruner())
        for _ in range(TPE_TRIALS):
            trial = study.ask()
            config = trial.suggest_categorical("config", range(len(space.configs)))
            cap = trial.suggest_categorical("cap", range(len(CAPS)))
            spec = places[Spec(config, cap, trial.suggest_categorical("cascade", [False, True]) and config > 0)]
            for count in RUNGS:
                trial.report(score(bench.run(spec, bench.tasks[:count])), count)
                if trial.should_prune():
                    study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                    break
            else:
                seen[spec] = bench.run(spec, bench.tasks)
                study.tell(trial, score(seen[spec]))
            path.append((bench.dollars, answers(seen)))
        return path

    searches = ([search(seed, score) for seed in SPLITS] for score in (Seen.cautious, Seen.hopeful))
    return [point for paths in searches for point in at_allowances(delivered, paths)]


def irace(space: Space, delivered: list[Floats], target: float) -> list[Reached]:
    """It races on the cautious score. Its own first elite is one more rule for its answer."""

    def blocks(bench: Bench) -> list[np.ndarray]:
        return np.array_split(bench.tasks, len(bench.tasks) // BLOCK)

    def finish(seed: int, ended: dict[str, list[int]]) -> Point:
        bench = Bench(space, seed)
        ran = list(zip(ended["specs"], ended["blocks"], strict=True))
        tasks = {
            spec: np.concatenate([blocks(bench)[block] for it, block in set(ran) if it == spec]) for spec, _ in ran
        }
        seen = {spec: bench.run(spec, own) for spec, own in tasks.items()}
        return bench.dollars, [ended["elites"][0], *answers({spec: seen[spec] for spec in ended["elites"]})]

    curve: list[Reached] = []
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as table:
        rows = csv.writer(table)
        rows.writerow(["seed", "block", "spec", "config", "cap", "cascade", "score"])
        for seed in SPLITS:
            bench = Bench(space, seed)
            for (block, tasks), (place, spec) in itertools.product(enumerate(blocks(bench)), enumerate(space.specs)):
                rows.writerow([seed, block, place, *map(int, spec), bench.run(place, tasks).cautious()])
        table.flush()
        for budget in IRACE_BUDGETS:
            command = ["Rscript", str(Path(__file__).with_name("irace.R")), table.name, str(budget)]
            lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
            ends = zip(SPLITS, map(json.loads, lines), strict=True)
            curve.append(over_splits(delivered, [finish(seed, ended) for seed, ended in ends]))
            if curve[-1].delivers >= target:
                break
    return curve
