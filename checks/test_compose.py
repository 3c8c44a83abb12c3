"""What real Compose gives a task of this machine."""

import json
import socket
from pathlib import Path

import pytest
from loopback import run, write_tasks

PROCESSES = "cat /sys/fs/cgroup/pids.max /sys/fs/cgroup/pids/pids.max 2>/dev/null | grep -x 4096"


@pytest.mark.parametrize("limits", [{}, {"deploy": {"resources": {"limits": {"memory": "200M"}}}}])
def test_a_task_publishes_no_port_and_has_a_limit_on_processes(tmp_path: Path, limits) -> None:
    write_tasks(tmp_path / "tasks", 1, "FROM debian:bookworm-slim\nWORKDIR /app\n")
    command = f"{PROCESSES} && echo word-0 > out.txt"
    (tmp_path / "spec.toml").write_text(f"nodes = [{{ id = 'it', uses = 'shell', with.command = '{command}' }}]")
    # The port is taken, so a container that published it would not start.
    with socket.create_server(("127.0.0.1", 0)) as taken:
        main = {"ports": [f"127.0.0.1:{taken.getsockname()[1]}:80"], **limits}
        (tmp_path / "tasks/task-0/environment/docker-compose.yaml").write_text(
            f"services:\n  main: {json.dumps(main)}\n"
        )
        assert json.loads(run(tmp_path, "harnest", "run", "spec.toml", "--tasks", "tasks", "--json"))["quality"] == 1
