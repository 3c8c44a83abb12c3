"""How the time and the disk of `tasks from-git` grow with the commits tried, on a model-written repository.

Usage: from_git.py HARNEST. It needs Docker, and prints a table for results/README.md.
"""

import os
import sys
import tempfile
from pathlib import Path

from loopback import run

COMMITS = 48
#: Random bytes that every commit has, so that a checkout is far larger than a change.
CHECKOUT_BYTES = 5 << 20
RUNNER = 'for file in tests/*.sh; do bash "$file" && echo "PASS $file" || echo "FAIL $file"; done\n'


def write_repository(folder: Path) -> None:
    """Each commit changes the one function and its one test, so that trying any of them is the same work."""
    (folder / "tests").mkdir(parents=True)
    (folder / "run.sh").write_text(RUNNER)
    (folder / "data.bin").write_bytes(os.urandom(CHECKOUT_BYTES))
    run(folder, "git", "init")
    for number in range(COMMITS + 1):
        (folder / "value.sh").write_text(f"echo {number}\n")
        (folder / "tests/value.sh").write_text(f'[ "$(bash value.sh)" = {number} ]\n')
        run(folder, "git", "add", ".")
        run(folder, "git", "-c", "user.name=a", "-c", "user.email=a@example.org", "commit", "-m", f"Print {number}")


def main(harnest: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_repository(folder / "repo")
        # One at a time, so that a commit's record is written when its own work ends.
        run(folder, harnest, "tasks", "from-git", "repo", "--test", "bash run.sh", "--out", "tasks", "--jobs", 1)
        ends = sorted(file.stat().st_mtime for file in folder.glob("tasks/.repository/commits/*.json"))
        tasks = len(list(folder.glob("tasks/*/task.toml")))
        kilobytes = int(run(folder, "du", "-sk", "tasks").split()[0])

    quarter = COMMITS // 4
    paces = [(ends[first + quarter - 1] - ends[first]) / (quarter - 1) for first in range(0, COMMITS, quarter)]
    print("| commits | seconds for each | of the first quarter's |\n|---|---|---|")
    for index, pace in enumerate(paces):
        print(f"| {index * quarter + 1} to {(index + 1) * quarter} | {pace:.2f} | {pace / paces[0]:.2f} |")
    print(f"\n{tasks} tasks take {kilobytes * 1024 / CHECKOUT_BYTES:.2f} times the disk of one checkout.")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
