"""harnest and its peers on real results: the dollars at which each delivers nearly what running every spec does."""

from pathlib import Path

import numpy as np
import peers
import studies
from space import CAPS, CLOSE, MAX_LOSS, SPLITS, Space, arrival, at_allowances

PEERS = {
    "TPE": peers.tpe,
    "irace": peers.irace,
    "successive halving": peers.successive_halving,
    "random search": peers.random_search,
}
#: The search stops sooner if it has nothing left to learn.
MOST_TRIALS = 8_000


def of_peers(space: Space) -> dict[str, object]:
    delivered = [space.delivered(seed) for seed in SPLITS]
    every = peers.every_spec(space, delivered)
    target = CLOSE * every.delivers
    reached = {name: arrival(method(space, delivered, target), target)._asdict() for name, method in PEERS.items()}
    return {"specs": len(space.specs), "tasks": space.rewards.shape[1], "every": every._asdict(), "peers": reached}


def of_harnest(speed: Path, space: Space) -> dict[str, object]:
    models = ["default", *(f"m{config}" for config in range(1, len(space.configs)))]
    # A price tells `add-cascade` which model goes first. All but the baseline's are equal, so none gives a cost away.
    tables = "".join(
        f"[models.{name}]\nname = '{name}'\nbase_url = 'http://127.0.0.1:9/v1'\n"
        f"usd_per_million = {{ input = {1 + (name == 'default')}, output = 1 }}\n"
        for name in models
    )
    search = f"[search]\nmoves = ['swap-model', 'tune', 'add-cascade']\ntrials = {MOST_TRIALS}\n"
    rest = f"{tables}{search}[budget]\nusd = 1e9\n[holdout]\ntasks = 'held-out.txt'\nrepeats = 1\n"
    files = [
        {"harnest.toml": f"seed = {seed}\n{rest}", "held-out.txt": "\n".join(map(str, space.split(seed)[1]))}
        for seed in SPLITS
    ]
    names = [f"{models[it.config]} {it.cap}{' then default' * it.cascade}" for it in space.specs]
    world = {"results": dict(zip(names, np.dstack([space.rewards, space.costs]).tolist(), strict=True))}
    spec = f"[[nodes]]\nid = 'agent'\nuses = 'cli'\nwith.command = '{{cap}}'\ntune.cap = {list(range(len(CAPS)))}\n"
    with studies.project(space.rewards.shape[1], spec, "[metadata.harnest]\ncheck = 'true'\n") as folder:
        ended = studies.run(speed, folder, world, files)

    delivered = [space.delivered(seed) for seed in SPLITS]
    paths = [[(dollars, [names.index(leader)]) for dollars, leader in study["leaders"]] for study in ended]
    target = CLOSE * peers.every_spec(space, delivered).delivers
    accepted = [
        space.rewards[[0, path[-1][1][0]]].mean(1)
        for path, study in zip(paths, ended, strict=True)
        if study["verdict"] == "accepted"
    ]
    return {
        "harnest": arrival(at_allowances(delivered, paths), target)._asdict(),
        "accepted": len(accepted),
        "accepted_with_a_loss": sum(bool(after < before - MAX_LOSS) for before, after in accepted),
    }
