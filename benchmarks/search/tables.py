"""results/search.md, from the figures in results/search.json."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from space import CLOSE


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    names = list(header)
    lines = [f"| {' | '.join(cells)} |" for cells in [names, *rows]]
    return "\n".join([lines[0], "|---" * len(names) + "|", *lines[1:]])


def met(holds: bool) -> str:
    return "yes" if holds else "**no**"


def of_gate(rates: dict[str, Any]) -> dict[str, str]:
    def three(shares: dict[str, float]) -> str:
        return " / ".join(f"{100 * shares[objective]:.1f}" for objective in ("phi", "quality", "both"))

    sets = list(next(iter(rates["null"].values())))
    null = [
        [name, *map(three, by_set.values()), f"{100 * rates['five_queries'][name]:.1f}"]
        for name, by_set in rates["null"].items()
    ]
    others = [
        [name, *(f"{100 * it['accepted']:.1f} ({it['trials']:.0f})" for it in by_set.values())]
        for name, by_set in rates["others"].items()
    ]
    return {
        "null": table(["the finalist, in truth", *sets, "five queries, 44 tasks"], null),
        "broken_family": three(rates["broken_family"]),
        "others": table(["the finalist, in truth", *sets], others),
    }


def of_worlds(release: dict[str, Any], today: dict[str, Any]) -> str:
    def cell(it: dict[str, float]) -> str:
        return f"{it['winners']} of {it['accepted']}; {it['trials']:,.0f} trials"

    def row(kind: str) -> list[str]:
        old, fewer = release[kind], today[f"{kind}, fewer"]
        share = fewer["trials"] / old["trials"]
        goal = met(fewer["winners"] >= old["winners"] and share <= 0.6) if old["winners"] else ""
        return [kind, cell(old), cell(today[kind]), cell(fewer), f"{share:.0%}", goal]

    return table(["worlds", "the release", "today", "today, `trials = 400`", "its trials", "met"], map(row, release))


def of_real_results(peers: dict[str, Any], ours: dict[str, Any]) -> dict[str, str]:
    dollars, goals = [], []
    for baseline, it in peers.items():
        own, target = ours[baseline], CLOSE * it["every"]["delivers"]
        methods = {"harnest": own["harnest"], **it["peers"]}
        arrived = {name: at["dollars"] for name, at in methods.items() if at["delivers"] >= target}
        cells = [
            f"${at['dollars']:,.0f}" if name in arrived else f"never ({at['delivers']:.2f}×)"
            for name, at in methods.items()
        ]
        dollars.append([baseline, f"{it['every']['delivers']:.2f}× for ${it['every']['dollars']:,.0f}", *cells])

        paid = arrived.pop("harnest", None)
        shares = []
        for other, goal in [(min(arrived.values(), default=it["every"]["dollars"]), 2), (it["every"]["dollars"], 20)]:
            is_known = paid is not None and other > 0
            shares += [f"{paid / other:.3f}" if is_known else "", met(paid is not None and paid * goal <= other)]
        goals.append([baseline, *shares, str(own["accepted"]), str(own["accepted_with_a_loss"])])
    header = ["baseline", "of the best peer's dollars", "half", "of every spec's", "a twentieth", "accepted"]
    return {
        "dollars": table(["baseline", "every spec", *methods], dollars),
        "goals": table([*header, "of those, with a loss"], goals),
    }


def page(figures: dict[str, Any]) -> str:
    template = Path(__file__).with_name("page.md").read_text()
    return template.format(
        **of_gate(figures["gate"]["rates"]),
        **of_real_results(figures["peers"], figures["real"]),
        worlds=of_worlds(figures["release"], figures["simulated"]),
    )
