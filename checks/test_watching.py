"""A study under way, in a real terminal and in Chromium. With HARNEST_SCREENSHOTS set, it leaves a picture there."""

import os
import re
import shutil
import subprocess
import threading
import time
from pathlib import Path

from loopback import model, run, solution, write_tasks
from playwright.sync_api import expect, sync_playwright

HELD_OUT = range(14, 26)
CONFIG = """
[search]
moves = ['add-retry']
generations = 1
width = 1
trials = 16
[holdout]
tasks = 'held.txt'
[budget]
tokens = 50_000
"""


def eventually(look, wanted):
    for _ in range(600):
        if re.search(wanted, seen := look(), re.S):
            return seen
        time.sleep(0.2)
    raise AssertionError(f"no {wanted!r} in:\n{seen}")


def test_the_terminal_and_the_page_follow_a_study_to_its_verdict(tmp_path: Path) -> None:
    write_tasks(tmp_path / "tasks", 26)
    for number in range(10):
        shutil.rmtree(tmp_path / f"tasks/task-{number}")
    (tmp_path / "held.txt").write_text("".join(f"task-{number}\n" for number in HELD_OUT))
    (tmp_path / "harness.toml").write_text("nodes = [{ id = 'ask', uses = 'ask' }, { id = 'shell', uses = 'shell' }]")
    may_search, may_end = threading.Event(), threading.Event()

    def script(prompt, _):
        (may_end if "word-25" in prompt else may_search).wait(300)
        is_right = "holds no word" in prompt or re.search("word-1[06]", prompt)
        return solution(prompt) if is_right else "echo nothing > out.txt"

    def tmux(*words):
        return run(tmp_path, "tmux", "-u", "-S", tmp_path / "tmux", "-f", "/dev/null", *words)

    def screen():
        return tmux("capture-pane", "-p", "-S", "-200")

    def assert_nothing_held_out(text):
        assert not [number for number in HELD_OUT if f"task-{number}" in text or f"word-{number}" in text]

    with model(script) as table, sync_playwright() as playwright:
        (tmp_path / "harnest.toml").write_text(f"harness = 'harness.toml'\ntasks = 'tasks'\n{table}{CONFIG}")
        tmux("new-session", "-d", "-x", 80, "-y", 24, "harnest optimize --out study; sleep 300")
        watcher = None
        try:
            eventually(screen, r"4 in flight.*baseline on task-1")
            watcher = subprocess.Popen(["harnest", "report", "study", "--watch"], cwd=tmp_path)
            eventually(lambda: " ".join(os.listdir(tmp_path / "study")), "report.html")
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            errors = []
            page.on("pageerror", lambda error: errors.append(error))
            page.goto((tmp_path / "study/report.html").as_uri())
            expect(page.locator("header .verdict")).to_have_text("unfinished")

            may_search.set()
            shown = eventually(
                screen, r"gate.*value [^\n]*retry.*baseline.*of 50,000 tokens.*1 in flight.*Faults.*left"
            )
            assert shown.count("Spent") == 1 and "a held-out task" in shown, shown
            assert_nothing_held_out(shown)
            expect(page.locator("header")).to_contain_text("1 in flight", timeout=60_000)
            expect(page.locator(".leaders")).to_contain_text("retry")
            expect(page.locator("button.cell").first).to_be_visible()
            assert_nothing_held_out((tmp_path / "study/report.html").read_text())
            if folder := os.environ.get("HARNEST_SCREENSHOTS"):
                page.screenshot(path=f"{folder}/under-way.png", full_page=True)

            may_end.set()
            assert "in flight" not in eventually(screen, "Verdict: accepted.*best.toml")
            expect(page.locator("header .verdict")).to_have_text("accepted", timeout=60_000)
            assert (watcher.wait(60), errors) == (0, [])
        finally:
            may_search.set()
            may_end.set()
            tmux("kill-server")
            if watcher:
                watcher.kill()
