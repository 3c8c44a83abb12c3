"""The small projects that the speed benchmarks run."""

from pathlib import Path

VERIFIER = "#!/bin/bash\nif [ -s out.txt ]; then echo 1; else echo 0; fi > /logs/verifier/reward.txt\n"


def write_tasks(folder: Path, count: int) -> None:
    """Tasks named by number, each solved by writing anything to out.txt."""
    for number in range(count):
        task = folder / str(number)
        (task / "tests").mkdir(parents=True)
        (task / "task.toml").write_text("")
        (task / "instruction.md").write_text(f"Task {number}: write a word to out.txt.\n")
        (task / "tests/test.sh").write_text(VERIFIER)


def write_tunable_spec(file: Path, sizes: list[int]) -> None:
    """A spec of one node, whose command is made of one tunable number for each of `sizes`."""
    placeholders = " ".join(f"{{s{place}}}" for place in range(len(sizes)))
    lists = "".join(f"tune.s{place} = {list(range(size))}\n" for place, size in enumerate(sizes))
    file.write_text(f"[[nodes]]\nid = 'first'\nuses = 'shell'\nwith.command = '{placeholders}'\n{lists}")
