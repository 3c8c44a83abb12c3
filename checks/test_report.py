"""report.html in a real browser. With HARNEST_SCREENSHOTS set to a folder, it leaves pictures there."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest
from loopback import model, run, solution, write_tasks
from playwright.sync_api import Browser, sync_playwright

STARTER = Path(__file__).resolve().parents[1] / "results/starter/both"
NASTY = "<img src=x onerror=document.title=1></template><script>document.title=1</script>"


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def report(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("starter")
    run(folder, "harnest", "replay", STARTER, "--out", "study")
    return folder / "study/report.html"


@pytest.mark.parametrize("width", [360, 1200])
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_loads_nothing_fits_the_screen_and_follows_the_colour_scheme(browser, report, width, scheme) -> None:
    page = browser.new_page(viewport={"width": width, "height": 1000}, color_scheme=scheme, offline=True)
    noise = []
    for event in ("request", "console", "pageerror"):
        page.on(event, lambda it: noise.append(getattr(it, "url", it)))
    page.goto(report.as_uri())
    assert noise == [report.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    red = page.evaluate("getComputedStyle(document.body).color.match(/[0-9]+/)[0]")
    assert (int(red) > 128) == (scheme == "dark")
    assert page.locator("header .verdict.accepted").count() == 2
    assert "holds on tasks" in page.inner_text("h1") and "pays for itself after" in page.inner_text("#spend")
    assert page.locator(".mark").count() > 3 and page.locator(".node.removed").count() == 2
    if folder := os.environ.get("HARNEST_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{scheme}-{width}.png", full_page=True)


def test_the_keyboard_reaches_a_cell_and_opens_its_trace(browser, report) -> None:
    page = browser.new_page()
    page.goto(report.as_uri())
    for _ in range(100):
        if page.locator("button.cell:focus").count() == 0:
            page.keyboard.press("Tab")
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    second_task = page.locator(".grid tbody th").nth(1).inner_text()
    assert page.inner_text("dialog h2").endswith(f"/gate-1/{second_task}/2") and "attempt 1" in page.inner_text(
        "dialog pre"
    )
    page.keyboard.press("Escape")
    assert page.locator("dialog[open]").count() == 0 and page.locator("button.cell:focus").count() == 1


def test_markup_in_a_name_or_a_reply_stays_text(browser, tmp_path: Path) -> None:
    write_tasks(tmp_path / "tasks", 10)
    for file in tmp_path.glob("tasks/*/task.toml"):
        file.write_text(f"[task]\nname = '{NASTY}{file.parent.name}'")
    (tmp_path / "harness.toml").write_text("nodes = [{ id = 'ask', uses = 'ask' }, { id = 'shell', uses = 'shell' }]")
    with model(lambda prompt, _: f"{NASTY}\n```\n{solution(prompt)}\n```") as table:
        (tmp_path / "harnest.toml").write_text(
            f"harness = 'harness.toml'\ntasks = 'tasks'\n{table}[search]\ngenerations = 0"
        )
        run(tmp_path, "harnest", "optimize", "--out", "study")
    page = browser.new_page()
    page.goto((tmp_path / "study/report.html").as_uri())
    page.locator("button.cell").first.click()
    assert NASTY in page.inner_text("dialog h2") and NASTY in page.inner_text("dialog pre")
    assert page.title().startswith("harnest") and page.locator("img").count() == 0
