"""How often the real gate accepts a finalist, in worlds whose truth is known and whose noise is a leaderboard's."""

import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from noise import Submission, shifted
from space import Floats

STUDIES = 4_000
PASSES = 5
#: The family of each held-out task.
SETS = {
    **{f"{count} tasks": list(range(count)) for count in (10, 24, 44, 150)},
    "unequal families": [family for family in range(44) for _ in range([1, 1, 1, 2, 3][family % 5])],
    "one family of 30": [0] * 30 + list(range(1, 45)),
}


@dataclass
class Tasks:
    """The held-out tasks of many studies. The tasks of a family are alike, and an edit does the same to all of them."""

    rng: np.random.Generator
    submission: Submission
    families: list[int]

    def __post_init__(self) -> None:
        self.chance, self.costs = self.fresh()
        self.population = self.submission.draw(np.random.default_rng(0), (200_000,))[0]

    def shape(self) -> tuple[int, int]:
        return STUDIES // 4, max(self.families) + 1

    def fresh(self) -> tuple[Floats, Floats]:
        chance, costs = self.submission.draw(self.rng, self.shape())
        return chance[:, self.families], costs[:, self.families]

    def some(self, share: float) -> Any:
        return (self.rng.random(self.shape()) < share)[:, self.families]

    def gaining(self, points: float) -> Floats:
        """The chances, with all odds changed alike until the true quality has moved this far."""
        shifts = np.linspace(-4, 4, 81)
        means = [shifted(self.population, shift).mean() for shift in shifts]
        return shifted(self.chance, float(np.interp(self.population.mean() + points / 100, means, shifts)))

    def run(self, chance: Floats, factor: float = 1.0) -> Floats:
        """By study, task and pass, a reward and a cost."""
        shape = (*chance.shape, PASSES)
        costs = np.take_along_axis(self.costs, self.rng.integers(5, size=shape), 2)
        # Five real runs, drawn again and again, vary less than new ones would.
        costs = factor * costs * self.rng.lognormal(0, 0.14, shape)
        return np.stack([self.rng.random(shape) < chance[..., None], costs], -1)


#: From the tasks and the baseline's trials to the finalist's.
Finalist = Callable[[Tasks, Floats], Floats]


def other_strengths(tasks: Tasks, _: Floats) -> Floats:
    return tasks.run(np.where(tasks.some(0.13), tasks.fresh()[0], tasks.chance))


def loses_tasks(tasks: Tasks, trials: Floats) -> Floats:
    """As a cap on steps does: half the cost, and some families can never be solved again."""
    is_kept = ~tasks.some(0.10 / tasks.population.mean())
    return np.stack([trials[..., 0] * is_kept[..., None], trials[..., 1] / 2], -1)


def retries(tasks: Tasks, first: Floats) -> Floats:
    return np.asarray(first + (1 - first[..., :1]) * tasks.run(tasks.chance))


NULL: dict[str, Finalist] = {
    "no difference": lambda tasks, _: tasks.run(tasks.chance),
    "other strengths": other_strengths,
    "10 points worse, half the cost": lambda tasks, _: tasks.run(tasks.gaining(-10), 0.5),
    "10 points of tasks lost": lambda tasks, _: loses_tasks(tasks, tasks.run(tasks.chance)),
    "the same, from the baseline's trials": loses_tasks,
    "a quitter": lambda tasks, _: tasks.run(0.6 * tasks.chance, 0.3),
}
OTHERS: dict[str, tuple[str, Finalist]] = {
    "30% cheaper": ("phi", lambda tasks, _: tasks.run(tasks.chance, 0.7)),
    "10 points better": ("quality", lambda tasks, _: tasks.run(tasks.gaining(10))),
    "a retry that shares its first attempt": ("quality", retries),
    "a retry that does not": ("quality", lambda tasks, _: retries(tasks, tasks.run(tasks.chance))),
    "5 points worse, half the cost": ("phi", lambda tasks, _: tasks.run(tasks.gaining(-5), 0.5)),
}


def breaks_the_large_family(tasks: Tasks, _: Floats) -> Floats:
    return tasks.run(tasks.chance * (np.array(tasks.families) > 0), 0.5)


def looks(speed: Path, families: list[int], pairs: list[tuple[Floats, Floats]], objective: str, query: int) -> Any:
    """For each study, whether it is accepted and how many passes it runs."""
    question = json.dumps({"families": families, "objective": objective, "query": query})
    trials = b"".join(np.stack(pair, 1).astype("<f4").tobytes() for pair in pairs)
    ended = subprocess.run([speed, "gate", question], input=trials, check=True, stdout=subprocess.PIPE)
    return np.array(json.loads(ended.stdout)).T


def measure(speed: Path, data: Path) -> dict[str, object]:
    rng, submissions = np.random.default_rng(1), Submission.all(data)

    def world(families: list[int], finalist: Finalist) -> Callable[[str, int, bool], Any]:
        """Each question that is put to it has a new finalist on the same tasks."""
        sets = [Tasks(rng, submission, families) for submission in submissions]
        shared = [tasks.run(tasks.chance) for tasks in sets]

        def ask(objective: str, query: int, shares_baseline: bool) -> Any:
            baselines = shared if shares_baseline else [tasks.run(tasks.chance) for tasks in sets]
            pairs = [(trials, finalist(tasks, trials)) for tasks, trials in zip(sets, baselines, strict=True)]
            return looks(speed, families, pairs, objective, query)

        return ask

    def null(families: list[int], finalist: Finalist) -> dict[str, float]:
        ask = world(families, finalist)
        value, quality, second = (ask(*it, True)[0] for it in [("phi", 1), ("quality", 1), ("quality", 2)])
        return {"phi": value.mean(), "quality": quality.mean(), "both": (value | second).mean()}

    def real(families: list[int], objective: str, finalist: Finalist) -> dict[str, float]:
        accepted, passes = world(families, finalist)(objective, 1, True)
        return {"accepted": accepted.mean(), "trials": 2 * len(families) * passes.mean()}

    def five_queries(finalist: Finalist) -> float:
        ask = world(SETS["44 tasks"], finalist)
        return float(np.any([ask("phi", query, False)[0] for query in range(1, 6)], 0).mean())

    return {
        "null": {name: {it: null(SETS[it], finalist) for it in SETS} for name, finalist in NULL.items()},
        "broken_family": null(SETS["one family of 30"], breaks_the_large_family),
        "five_queries": {name: five_queries(finalist) for name, finalist in NULL.items()},
        "others": {name: {it: real(SETS[it], *asked) for it in SETS} for name, asked in OTHERS.items()},
    }
