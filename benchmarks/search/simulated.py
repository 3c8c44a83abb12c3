"""Whole studies in simulated worlds: how many end in an accepted winner, and after how many trials.

The worlds are model-written. The search's constants were chosen on seeds from 100,001 up, and none of those is here.
"""

import itertools
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
import studies
from noise import Submission, shifted
from space import MAX_LOSS, Floats

SEEDS = range(1, 301)
TASKS = 88
#: A spec gives each of four settings one of four values, and the baseline has the first of each.
SPECS = np.array(list(itertools.product(range(4), repeat=4)))
#: A winner has more than this multiple of the baseline's true Φ, and loses at most 3 points.
LEAST_GAIN = 1.1


class Kind(NamedTuple):
    """Standard deviations of what a value does to log-odds and to log cost, and how the two go together."""

    odds: float
    odds_by_task: float
    cost: float
    correlation: float
    #: Each spec also has an effect of its own, of this share of a value's.
    own: float


KINDS = {
    "cheaper means worse": Kind(odds=0.7, odds_by_task=0.7, cost=0.25, correlation=0.8, own=0.2),
    "cost unrelated to quality": Kind(odds=0.6, odds_by_task=0.7, cost=0.2, correlation=0, own=0.2),
    "rugged": Kind(odds=0.6, odds_by_task=0.7, cost=0.2, correlation=0, own=0.7),
    "nothing helps": Kind(odds=0, odds_by_task=0, cost=0, correlation=0, own=0),
}


class World(NamedTuple):
    #: By task and real run.
    costs: Floats
    #: By spec and task.
    chances: Floats
    #: By spec, what the cost of a run is multiplied by.
    factors: Floats

    def is_winner(self, spec: int) -> bool:
        before, after = self.chances[[0, spec]].mean(1)
        return bool(after >= before - MAX_LOSS and after / self.factors[spec] > LEAST_GAIN * before)


def world(submissions: list[Submission], name: str, seed: int) -> World:
    kind, rng = KINDS[name], np.random.default_rng([seed, list(KINDS).index(name)])
    chance, costs = submissions[seed % len(submissions)].draw(rng, (TASKS,))

    def by_spec(*shape: int) -> Floats:
        values, own = rng.normal(size=(4, 4, *shape)), kind.own * rng.normal(size=(len(SPECS), *shape))
        values[:, 0], own[0] = 0, 0
        return np.asarray(values[range(4), SPECS].sum(1) + own)

    cost = by_spec()
    quality = kind.correlation * cost + np.sqrt(1 - kind.correlation**2) * by_spec()
    log_odds = kind.odds * quality[:, None] + kind.odds_by_task * by_spec(TASKS)
    return World(costs, shifted(chance, log_odds), np.exp(kind.cost * cost))


def measure(speed: Path, data: Path, name: str, search: str = "") -> dict[str, float]:
    """`search` holds further keys for [search]. All else is as the harnest in `speed` has it by default."""
    submissions, names = Submission.all(data), [" ".join(map(str, spec)) for spec in SPECS]
    lists = "".join(f"tune.s{setting} = [0, 1, 2, 3]\n" for setting in range(4))
    spec = f"[[nodes]]\nid = 'first'\nuses = 'shell'\nwith.command = '{{s0}} {{s1}} {{s2}} {{s3}}'\n{lists}"
    accepted, winners, trials = 0, 0, []
    with studies.project(TASKS, spec) as folder:
        for seed in SEEDS:
            drawn = world(submissions, name, seed)
            tables = {
                "costs": drawn.costs.tolist(),
                "chances": dict(zip(names, drawn.chances.round(4).tolist(), strict=True)),
                "factors": dict(zip(names, drawn.factors.tolist(), strict=True)),
            }
            config = f"seed = {seed}\n[search]\nmoves = ['tune']\n{search}\n"
            (study,) = studies.run(speed, folder, tables, [{"harnest.toml": config}])
            accepted += study["verdict"] == "accepted"
            winners += study["verdict"] == "accepted" and drawn.is_winner(names.index(study["chosen"]))
            # The release fc1a3df does not count its gate, which runs both sides twice on half of the tasks.
            trials.append(study["search_trials"] + study.get("gate_trials", 2 * TASKS * study["has_finalist"]))
    return {"worlds": len(SEEDS), "accepted": accepted, "winners": winners, "trials": fmean(trials)}
