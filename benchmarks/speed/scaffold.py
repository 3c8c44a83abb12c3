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
