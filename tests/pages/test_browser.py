"""The pages in headless Chromium, which can reach nothing but 127.0.0.1."""

import re
import shutil
import subprocess

import pytest

from fedorbit.orchestrator.pages.commands import write_reports
from pages.drawn import EVENTFUL, FORMULA, SCRIPT, page_data
from support import FEDORBIT, REPOSITORY, TINY, as_options, read_table, wait_for

pytestmark = pytest.mark.slow
# The boxes of two texts in one figure that cross each other, or its edge.
COLLISIONS = """() => [...document.querySelectorAll(".plot")].flatMap((plot) => {
  const chosen = "[class$=tick] text, [class^=g-] text, .legendtext, .annotation-text";
  const texts = [...plot.querySelectorAll(chosen)].filter((text) => text.textContent);
  const boxes = texts.map((text) => text.getBoundingClientRect());
  const frame = plot.getBoundingClientRect();
  return texts.filter((text, at) => {
    const a = boxes[at];
    const cross = (b) => a.left < b.right - 1 && b.left < a.right - 1
      && a.top < b.bottom - 1 && b.top < a.bottom - 1;
    const isOutside = a.left < frame.left - 1 || a.right > frame.right + 1
      || a.bottom > frame.bottom + 1;
    return isOutside || boxes.slice(0, at).some(cross);
  }).map((text) => text.textContent);
})"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="install fedorbit[dev]")
    path = shutil.which("chromium") or pytest.skip("install Chromium")
    closed = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=closed)


@pytest.fixture
def visit(browser):
    """Opens a page, and afterwards checks that it raised no alarm and asked for nothing else."""
    page, trouble, asked = browser.new_page(viewport={"width": 1366, "height": 768}), [], []
    page.set_default_timeout(120_000)
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))

    def visit(url):
        page.on("request", lambda each: each.url.startswith(url) or asked.append(each.url))
        page.goto(url)
        page.wait_for_selector("body[data-drawn]")
        return page

    yield visit
    assert page.locator("a").count() == 0
    assert page.evaluate(COLLISIONS) == []
    page.close()
    assert (trouble, asked) == ([], [])


def places(page, kind, drawn_as=".point"):
    """Where on the screen the map's marks of one kind are."""
    # Found and read in one step, since a redraw in between would remove them.
    script = """([selector, kind]) => [...document.querySelectorAll(selector)]
      .filter((point) => point.closest(".trace").__data__[0].trace.meta.startsWith(kind))
      .map((point) => point.getAttribute("transform"))"""
    return tuple(page.evaluate(script, [f"#map .scatterlayer {drawn_as}", kind]))


def test_the_report_replays(visit, eventful, tmp_path):
    (path,) = write_reports([eventful], tmp_path / "report.html", None, force=False)
    page = visit(path.as_uri())
    assert page.locator(".plot").count() == page.locator(".plot .cartesianlayer").count() == 10
    assert {SCRIPT, FORMULA} <= set(page.locator("#map .annotation-text").all_text_contents())
    assert f"station:{SCRIPT}" in page.inner_text("#faults")
    before, stations = places(page, "satellites"), places(page, "stations")
    assert (len(before), len(stations), places(page, "down")) == (4, 3, ())
    page.fill("#frame", "30")
    page.wait_for_selector("#clock:has-text('2026-01-01 00:15:00 UTC · round 3')")
    wait_for(lambda: places(page, "down"))
    after = places(page, "satellites")
    assert set(after).isdisjoint(before) and places(page, "stations") == stations
    assert places(page, "down") == (after[3],)
    frames = page_data(path.read_text())["replay"]["frames"]
    calm = next(at for at, frame in enumerate(frames) if not frame["links"] + frame["down"])
    for at in (0, calm):
        page.fill("#frame", str(at))
        wait_for(lambda at=at: len(places(page, "links", ".js-line")) == len(frames[at]["links"]))
    assert frames[0]["links"] and places(page, "down") == ()
    paused = page.inner_text("#clock")
    page.click("#play")
    wait_for(lambda: page.inner_text("#clock") != paused)


def test_a_report_on_satellites_as_clients_draws(visit, doves):
    page = visit((doves / "report.html").as_uri())
    assert page.locator("#staleness .ytick text").count() == 4
    assert page.locator("#traffic .ytick text").count() >= 2
    assert "satellites as clients" in page.inner_text("header")


def test_the_map_draws_the_links_in_sight(visit, run_tiny):
    folder = run_tiny({"data.name": "synthetic", "rounds": 2}, "crosslink").folder
    page = visit((folder / "report.html").as_uri())
    rows = (row for row in read_table(folder, "links") if row["link"] == "isl")
    pairs = {frozenset((row["src"], row["dst"])) for row in rows if row["start_s"] == "0.0"}
    (first, *_) = page_data((folder / "report.html").read_text())["replay"]["frames"]
    assert {
        frozenset(f"sat-{at // 4}-{at % 4}" for at in each) for each in first["crossing"]
    } == pairs
    # One that crosses the date line is drawn in two pieces.
    assert len(pairs) <= len(places(page, "crossing", ".js-line")) <= 2 * len(pairs)


def test_the_pages_of_a_plan_file_draw_without_a_map(visit, tmp_path):
    (plan := tmp_path / "plan.csv").write_text("satellite,station,start,end\na,gs,0,2000\n")
    options = as_options(TINY | {"links.plan": str(plan), "evaluation.every": 1})
    command = [FEDORBIT, "run", *options, "--speed=300", f"--out={tmp_path / 'run'}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        found = (re.search(r"Live view\D*(127\S+)", line) for line in run.stdout)
        page = visit("http://" + next(filter(None, found))[1])
        page.wait_for_selector(".tiles :text('6 of 6')")
        assert run.wait(60) == 0
    assert (page.locator("#map").count(), page.locator(".plot .cartesianlayer").count()) == (0, 3)


def test_the_comparison_draws(visit, eventful, tmp_path):
    folders = [eventful, REPOSITORY / "tests/formats/run-v1"]
    (path,) = write_reports(folders, tmp_path / "both.html", None, force=False)
    names = visit(path.as_uri()).locator("#personal .legendtext").all_text_contents()
    assert names == [eventful.name, "run-v1"]


def test_the_live_view_changes_as_a_run_advances(visit, tmp_path):
    command = [FEDORBIT, "run", *as_options(EVENTFUL), "--speed=150", f"--out={tmp_path / 'run'}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        try:
            found = (re.search(r"Live view\D*(127\S+)", line) for line in run.stdout)
            page = visit("http://" + next(filter(None, found))[1])
            rounds, maps = set(), set()
            while page.is_hidden("#ended"):
                rounds.add(page.inner_text(".tiles dd"))
                maps.add(places(page, "satellites"))
                page.wait_for_timeout(100)
            assert run.wait(60) == 0
        finally:
            run.kill()
    assert 1 < len(rounds) < len(maps)
    assert "The run has ended" in page.inner_text("#ended")
    page.wait_for_selector(".tiles :text('8 of 8')")
    page.wait_for_selector(f"#faults :text('station:{SCRIPT}')")
    page.wait_for_function("() => document.querySelector('#orbits .plot').data[0]?.x.length === 8")
