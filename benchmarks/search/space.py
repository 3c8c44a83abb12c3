"""The benchmark on real results: its baselines, its specs, its splits and its measure.

They were fixed before the search was tuned, and are not to be changed to suit it.
"""

import csv
import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

#: Each is a data set and one of its configs.
BASELINES = [
    ("openhands-index", "openhands/GPT-5.5"),
    ("openhands-index", "openhands/claude-sonnet-4-5"),
    ("openhands-index", "openhands/claude-opus-4-8"),
    ("complexity-trap", "sweagent/qwen3-coder-480b/raw"),
    ("complexity-trap", "sweagent/gemini-2.5-flash-think/raw"),
]
#: What one attempt may cost, in multiples of the baseline's mean. An attempt that would cost more fails at the cap.
CAPS = [math.inf, 2.0, 1.0, 0.5]
#: Assumed, not measured: how often a cascade's check tells rightly whether an attempt that ended has passed.
CHECK_ACCURACY = 0.9
SPLITS = range(1, 101)
MAX_LOSS = 0.03
#: A method has arrived once it delivers this share of what running every spec does.
CLOSE = 0.95


class Spec(NamedTuple):
    """Indices of a config and of a cap; and whether the baseline's config starts over after a failed check."""

    config: int
    cap: int
    cascade: bool


@dataclass
class Space:
    """Config 0 is the baseline's, and spec 0 is the baseline. The tables are by spec and task."""

    configs: list[str]
    specs: list[Spec]
    rewards: Floats
    costs: Floats

    def split(self, seed: int) -> tuple[Indices, Indices]:
        """A third of the tasks to search on, in a random order, and the held-out rest."""
        order = np.random.default_rng(seed).permutation(self.rewards.shape[1])
        return order[: len(order) // 3], order[len(order) // 3 :]

    def delivered(self, seed: int) -> Floats:
        """For each spec, its held-out Φ as a multiple of the baseline's, or 1 if it loses over 3 points there."""
        held_out = self.split(seed)[1]
        quality, cost = self.rewards[:, held_out].mean(1), self.costs[:, held_out].mean(1)
        return np.where(quality >= quality[0] - MAX_LOSS, quality / cost / (quality[0] / cost[0]), 1.0)


def read(file: Path, baseline: str) -> tuple[list[str], Floats, Floats]:
    """The configs, with their rewards and costs on the tasks for which all of them have both."""
    runs: defaultdict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
    with file.open(newline="") as rows:
        for row in csv.DictReader(rows):
            if row["reward"] and row["cost_usd"]:
                runs[row["config"]][row["task"]] = float(row["reward"]), float(row["cost_usd"])
    configs = [baseline, *sorted(runs.keys() - {baseline})]
    tasks = sorted(set.intersection(*(set(run) for run in runs.values())))
    table = np.array([[runs[config][task] for task in tasks] for config in configs])
    return configs, table[..., 0], table[..., 1]


def load(data: Path, name: str, baseline: str) -> Space:
    configs, rewards, costs = read(data / name / "trials.csv", baseline)
    is_judged_rightly = np.random.default_rng(0).random(rewards.shape) < CHECK_ACCURACY

    def run(spec: Spec) -> tuple[Floats, Floats]:
        cap = CAPS[spec.cap] * costs[0].mean()
        ended, paid = costs <= cap, np.minimum(costs, cap)
        earned = rewards * ended
        passes_check = ended[spec.config] & (is_judged_rightly[spec.config] == (rewards[spec.config] > 0))
        escalates = ~passes_check & spec.cascade
        return np.where(escalates, earned[0], earned[spec.config]), paid[spec.config] + escalates * paid[0]

    specs = [
        Spec(config, cap, cascade)
        for config in range(len(configs))
        for cap in range(len(CAPS))
        for cascade in ([False, True] if config else [False])
    ]
    table = np.array([run(spec) for spec in specs])
    return Space(configs, specs, table[:, 0], table[:, 1])


class Bench:
    """One search's trials. Every method pays once for each spec on each task, the baseline too."""

    def __init__(self, space: Space, seed: int) -> None:
        self.space, self.tasks = space, space.split(seed)[0]
        self.paid = np.zeros(space.rewards.shape, bool)
        self.dollars = 0.0

    def pay(self, spec: int, tasks: Indices) -> None:
        new = tasks[~self.paid[spec, tasks]]
        self.dollars += float(self.space.costs[spec, new].sum())
        self.paid[spec, new] = True

    def run(self, spec: int, tasks: Indices) -> "Seen":
        """Runs a spec beside the baseline."""
        self.pay(0, tasks)
        self.pay(spec, tasks)
        rewards, costs = self.space.rewards[[0, spec]][:, tasks], self.space.costs[[0, spec]][:, tasks]
        phi, change = (rewards.sum(1) + 0.5) / costs.sum(1), rewards[1] - rewards[0]
        # One more task's worth of the usual spread, so that a few tasks with no loss do not count as proof.
        error = math.sqrt((change.var() * len(tasks) + 0.15) / (len(tasks) + 1) / len(tasks))
        return Seen(math.log(phi[1] / phi[0]), float(change.mean()) + MAX_LOSS, error)


class Seen(NamedTuple):
    """A spec against the baseline, and three scores for it. The baseline's are 0."""

    #: In the logarithm of Φ.
    gain: float
    #: How far its quality is above the most that it may lose, and the standard error of that.
    room: float
    error: float

    def cautious(self) -> float:
        """As harnest ranks."""
        return self.gain * NormalDist().cdf(self.room / self.error) ** 2 if self.gain > 0 else self.gain

    def plain(self) -> float:
        return self.gain if self.room >= 0 else min(self.gain, 0) + self.room

    def hopeful(self) -> float:
        """For a race that is not over: a loss counts only past one standard error."""
        return self._replace(room=self.room + self.error).plain()


def answers(seen: dict[int, Seen]) -> list[int]:
    """The best spec by the cautious score, and by the plain one."""
    scores = [{0: 0.0} | {spec: rule(it) for spec, it in seen.items()} for rule in (Seen.cautious, Seen.plain)]
    return [max(by_spec, key=by_spec.__getitem__) for by_spec in scores]


#: The dollars spent so far, and the spec that a search would return then, by each of its rules for choosing one.
Point = tuple[float, list[int]]


class Reached(NamedTuple):
    """Over all splits: the mean dollars, and the geometric mean of what is delivered under the method's best rule."""

    dollars: float
    delivers: float


def over_splits(delivered: list[Floats], points: list[Point]) -> Reached:
    logs = np.log([multiples[specs] for multiples, (_, specs) in zip(delivered, points, strict=True)])
    return Reached(float(np.mean([dollars for dollars, _ in points])), float(np.exp(logs.mean(0).max())))


def at_allowances(delivered: list[Floats], paths: list[list[Point]]) -> list[Reached]:
    """For a method that can stop at any time: where it stands at $50, and on in steps of a fifth."""
    curve, allowance = [], 50.0
    while allowance < 1.2 * max(path[-1][0] for path in paths):
        nothing_yet = (0.0, [0] * len(paths[0][0][1]))
        points = [next((it for it in reversed(path) if it[0] <= allowance), nothing_yet) for path in paths]
        curve.append(over_splits(delivered, points))
        allowance *= 1.2
    return curve


def arrival(curve: list[Reached], target: float) -> Reached:
    """The cheapest point that reaches the target or, if none does, the best one."""
    arrived = [it for it in curve if it.delivers >= target]
    return min(arrived) if arrived else max(curve, key=lambda it: (it.delivers, -it.dollars))
