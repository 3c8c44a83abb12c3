"""results/speed.md, from the figures in results/speed.json."""

from pathlib import Path
from typing import Any

Row = tuple[str, str, str, str, bool]


def rows_of(part: str, it: Any) -> list[Row]:
    match part:
        case "instant":
            ours, bare, ratio = it["trials"] / it["harnest"], it["trials"] / it["bare"], it["harnest"] / it["bare"]
            return [
                (
                    "trials a second, instant model",
                    f"a bare loop: {bare:.0f}",
                    f"{ours:.0f}; {ratio:.2f}× its time",
                    "1.5× at most",
                    ratio <= 1.5,
                )
            ]
        case "slow":
            share = it["ideal"] / it["harnest"]
            measured = f"{it['trials'] / it['harnest']:.0f} a second; {share:.0%}"
            return [("256 trials in flight, model of 1 s", "the ideal: 256 a second", measured, "90%", share >= 0.9)]
        case "embedded":
            pairs = [(kind, it[kind], it[f"peer_{kind}"]) for kind in ("prompt", "generation")]
            return [
                (
                    f"embedded model, {kind}, tokens a second",
                    f"llama.cpp: {peer:.1f}",
                    f"{ours:.1f}; {ours / peer:.2f}×",
                    "0.7×",
                    ours / peer >= 0.7,
                )
                for kind, ours, peer in pairs
            ]
        case _:
            small, large = it
            figures = [
                ("peak memory", "peak_mib", "MiB", 1.5),
                ("time to resume", "resume", "s", 12),
                ("time to report", "report", "s", 12),
            ]
            return [
                (
                    f"{large['trials']:,} trials: {name}",
                    f"{small['trials']:,} trials: {small[key]:.1f} {unit}",
                    f"{large[key]:.1f} {unit}; {large[key] / small[key]:.2f}×",
                    f"{goal}× at most",
                    large[key] / small[key] <= goal,
                )
                for name, key, unit, goal in figures
            ]


def page(figures: dict[str, Any]) -> str:
    def line(cells: list[str]) -> str:
        return f"| {' | '.join(cells)} |\n"

    rows = [row for part, measured in figures.items() for row in rows_of(part, measured)]
    goals = "".join(line([*row[:4], "yes" if row[4] else "**no**"]) for row in rows)
    return Path(__file__).with_name("page.md").read_text().format(goals=goals.rstrip())
