"""Tasks whose chances and costs are like those of four public submissions to terminal-bench-core 0.1.1."""

import csv
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from space import Floats

SUBMISSIONS = ["openhands-sonnet", "goose-sonnet", "droid-sonnet", "droid-opus"]


@dataclass
class Submission:
    """Its tables are by task and run."""

    rewards: Floats
    costs: Floats

    @staticmethod
    def all(data: Path) -> list["Submission"]:
        def read(name: str) -> Submission:
            runs = defaultdict(list)
            with (data / "leaderboard" / f"{name}.csv").open(newline="") as rows:
                for row in csv.DictReader(rows):
                    runs[row["task"]].append((float(row["reward"]), float(row["seconds"])))
            table = np.array([runs[task] for task in sorted(runs)])
            return Submission(table[..., 0], table[..., 1])

        return [read(name) for name in SUBMISSIONS]

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
        """New tasks, each modelled on a real one: its chance of passing, and the costs of its five runs.

        The chance comes from a Beta posterior, under the prior that gives the real variance between runs.
        """
        task, quality = rng.integers(len(self.rewards), size=shape), self.rewards.mean()
        repeats = self.rewards.var(1, ddof=1).mean() / (quality * (1 - quality))
        weight, passes = repeats / (1 - repeats), self.rewards.sum(1)[task]
        chance = rng.beta(weight * quality + passes, weight * (1 - quality) + self.rewards.shape[1] - passes)
        return chance.clip(1e-6, 1 - 1e-6), self.costs[task]


def shifted(chance: Floats, log_odds: Floats | float) -> Floats:
    odds = np.exp(log_odds) * chance
    return odds / (odds + 1 - chance)
