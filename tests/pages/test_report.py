import json
import math
import re
from collections import Counter
from datetime import datetime

import numpy as np
import pytest
from matplotlib.path import Path as Outline

from fedorbit.errors import InputError
from fedorbit.orchestrator.pages import history, timeline
from fedorbit.orchestrator.pages.report import run_report, write_report
from fedorbit.orchestrator.pages.world import World
from fedorbit.scenario.loading import load_scenario
from pages.drawn import (
    FORMULA,
    MARKUP,
    SCRIPT,
    STATIONS,
    bars_of,
    charts_of,
    commit,
    copy_of,
    page_data,
    traces_of,
)
from support import REPOSITORY, read_summary, read_table

START = datetime.fromisoformat("2026-01-01T00:00:00Z")


@pytest.fixture(scope="module")
def html(eventful):
    return run_report(eventful).html


@pytest.fixture(scope="module")
def charts(html):
    return charts_of(page_data(html))


def ground_mb(folder, last_round):
    rows = read_table(folder, "transfers")
    own = (row for row in rows if "ground" in (row["src"], row["dst"]))
    return sum(int(row["bytes"]) for row in own if int(row["round"]) <= last_round) / 1e6


def staleness_of(folder, plane, round_index):
    merged = [
        int(row["trained_round"])
        for row in read_table(folder, "merges")
        if row["source"] == f"relay-{plane}" and row["outcome"] == "merged"
        if int(row["round"]) <= round_index
    ]
    return round_index - max(merged, default=-1)


def test_accuracy_stands_against_hours_and_bytes(eventful, charts):
    lines = [json.loads(line) for line in (eventful / "rounds.jsonl").read_text().splitlines()]
    by_time = traces_of(charts["accuracy"])["general"]
    assert by_time["x"] == pytest.approx([(index + 1) / 12 for index in range(8)], abs=1e-4)
    assert by_time["y"] == pytest.approx([each["accuracy"]["general"] for each in lines], abs=1e-4)
    sent_mb = [ground_mb(eventful, index) for index in range(8)]
    assert 0 < sent_mb[0] < sent_mb[-1]
    assert traces_of(charts["accuracy-by-bytes"])["ground"]["x"] == pytest.approx(sent_mb, abs=1e-4)
    own = [each["orbits"]["personal"]["1"] for each in lines]
    assert traces_of(charts["orbits"])["orbit 1"]["y"] == pytest.approx(own, abs=1e-4)


def test_traffic_staleness_and_classes_agree_with_the_tables(eventful, charts):
    summary = read_summary(eventful)
    lines = traces_of(charts["traffic"]).items()
    totals = {name.lower().replace(" ", ""): line["y"][-1] for name, line in lines}
    sent = {link: size / 1e6 for link, size in summary["bytes"].items() if size}
    assert totals == pytest.approx(sent, abs=1e-4)
    stale = [[staleness_of(eventful, plane, index) for index in range(8)] for plane in range(2)]
    assert charts["staleness"]["data"][0]["z"] == stale
    held = [int(row["samples"]) for row in read_table(eventful, "partition")]
    assert charts["partition"]["data"][0]["z"] == np.reshape(held, (4, 10)).T.tolist()
    recall = charts["recall"]
    assert recall["layout"]["xaxis"]["ticktext"] == ["ground", "orbit-0", "orbit-1"]
    assert [row[2] for row in recall["data"][0]["z"]] == summary["recall"]["orbit-1"]


def test_the_timeline_shows_passes_transfers_and_faults(eventful, charts, html):
    marks = traces_of(charts["contacts"])
    passes = [
        (int(row["satellite"].split("-")[1]), *(hours(row[edge]) for edge in ("start", "end")))
        for row in read_table(eventful, "contacts")
    ]
    for plane in range(2):
        for instant in np.arange(0.003, 8 / 12, 0.01):
            drawn, planned = (
                any(row == plane and start <= instant <= end for row, start, end in spans)
                for spans in (bars_of(marks["in view"]), passes)
            )
            assert drawn == planned
    faulty = [(0, 0, 2 / 12), (1, 2 / 12, 5 / 12), (2, 6 / 12, 7 / 12)]
    assert np.array(bars_of(marks["fault in force"])) == pytest.approx(np.array(faulty), abs=1e-4)
    assert charts["contacts"]["layout"]["yaxis"]["ticktext"] == ["0", "1", "ground"]
    rows = read_table(eventful, "transfers")
    starts_h = {round(float(row["start_s"]) / 3600, 4) for row in rows if row["link"] == "uplink"}
    assert set() < set(marks["uplink"]["x"]) <= starts_h
    assert marks["failed transfer"]["x"]
    assert "<td>crash</td><td>sat-1-1</td><td>2–4</td><td>0:10:00–0:25:00</td>" in html


def hours(instant):
    return (datetime.fromisoformat(instant) - START).total_seconds() / 3600


def test_the_replay_links_satellites_that_stand_over_their_stations(eventful, html):
    frames = page_data(html)["replay"]["frames"]
    assert [frame["time_s"] for frame in frames] == list(range(0, 2400, 30))
    windows = [row for row in read_table(eventful, "links") if row["link"] == "downlink"]
    for frame in frames:
        time_s = frame["time_s"]
        is_open = [float(row["start_s"]) <= time_s < float(row["end_s"]) for row in windows]
        assert len(frame["links"]) == sum(is_open)
        for satellite, place in frame["links"]:
            station = STATIONS[place - 4]
            below = frame["lon"][satellite] / 10, frame["lat"][satellite] / 10
            # From 550 km, 10° of elevation reach 15° round the Earth.
            assert apart_deg(below, (station["lon_deg"], station["lat_deg"])) < 15.3
        is_crashed = 600 <= time_s < 1500
        assert frame["down"] == [3] * is_crashed + [4] * (1800 <= time_s < 2100)
        assert ("1" in frame["hops"][:2], "1" in frame["hops"][2:]) == (True, not is_crashed)
    assert {place for frame in frames for _, place in frame["links"]} == {4, 5, 6}


def apart_deg(one, other):
    (lon_a, lat_a), (lon_b, lat_b) = np.radians([one, other])
    cosine = np.sin(lat_a) * np.sin(lat_b) + np.cos(lat_a) * np.cos(lat_b) * np.cos(lon_a - lon_b)
    return math.degrees(math.acos(min(cosine, 1)))


@pytest.mark.parametrize("place", [(13, 51), (178, -10), (355, 0), (15, 80), (0, -90)])
def test_a_footprint_holds_what_lies_within_reach(place):
    station = {"name": "a", "lon_deg": place[0], "lat_deg": place[1]}
    footprint = World(load_scenario("demo", {"ground.stations": [station]})).chart().marks[2]
    corners = np.column_stack([footprint.x, footprint.y])
    rings = np.split(corners, np.flatnonzero(np.isnan(footprint.x)) + 1)[:-1]
    spots = [(lon, lat) for lon in range(-179, 180, 4) for lat in range(-89, 90, 4)]
    drawn = np.any([Outline(ring[:-1]).contains_points(spots) for ring in rings], axis=0)
    apart = np.array([apart_deg(spot, place) for spot in spots])
    assert drawn[apart < 14.5].all() and drawn.any() and not drawn[apart > 15.5].any()


def test_names_stay_text(eventful, html, charts):
    assert SCRIPT not in html and "<a href" not in html
    assert "station:&lt;script&gt;alert(1)&lt;/script&gt;</td>" in html
    hints = traces_of(charts["map"])["station"]["hovertext"]
    assert hints[:2] == ["&lt;script&gt;alert(1)&lt;/script&gt;", FORMULA]
    for table in ("contacts", "links", "transfers"):
        stations = {row["station"] for row in read_table(eventful, table)}
        assert FORMULA not in stations and {f"'{FORMULA}", MARKUP} <= stations


def test_the_page_fetches_nothing(html):
    assert re.findall(r'<\w+ [^>]*\b(?:src|href)="([^"]*)', html) == ["data:,"]
    assert len(html) < 2.5e6


def test_a_killed_run_shows_its_committed_rounds_only(eventful, tmp_path):
    folder = copy_of(eventful, tmp_path)
    commit(folder, 3)
    for name in ("transfers.csv", "links.csv"):
        text = (folder / name).read_text()
        # Torn after the first digit of a round such as 12.
        (folder / name).write_text(text[: text.index("\n3,")] + "\n1")
    html = write_report(folder).read_text()
    assert "3 of 8" in html and "Status: running" in html
    drawn = traces_of(charts_of(page_data(html))["accuracy-by-bytes"])["personal"]
    assert drawn["x"] == pytest.approx([ground_mb(eventful, index) for index in range(3)], abs=1e-4)
    commit(folder, 0, "failed")
    assert {"map", "contacts", "partition"} <= set(charts_of(page_data(run_report(folder).html)))


def test_a_long_run_is_thinned_and_says_so(eventful, monkeypatch):
    monkeypatch.setattr(history, "_MOST_BINS", 3)
    charts = charts_of(page_data(run_report(eventful).html))
    drawn = traces_of(charts["accuracy"])["personal"]
    assert drawn["x"] == pytest.approx([3 / 12, 6 / 12, 8 / 12], abs=1e-4)
    bins = [range(3), range(3, 6), range(6, 8)]
    worst = [[max(staleness_of(eventful, p, r) for r in own) for own in bins] for p in range(2)]
    assert charts["staleness"]["data"][0]["z"] == worst
    assert "each 3 rounds" in charts["accuracy"]["note"]
    assert "within 800 s may be drawn as one" in charts["contacts"]["note"]


def test_too_many_contacts_become_shares_of_time():
    passes = [(1, 100.0 * turn, 100.0 * turn + 25) for turn in range(3000)]
    # A second satellite that is in view at the same time adds nothing.
    chart = timeline.contact_chart(passes * 2, "orbit", "01", 600_000)
    assert not chart.marks
    assert Counter(chart.heat.values[1].round(6)) == {25: 100, 0: 100}
    assert not chart.heat.values[0].any()


def test_format_1_opens_whole():
    html = run_report(REPOSITORY / "tests/formats/run-v1").html
    assert "16.3%" in html and "Inter-satellite links are assumed" in html
    assert traces_of(charts_of(page_data(html))["traffic"])["ISL"]["y"][-1] == 3.1608


def test_a_folders_plug_ins_are_not_run(eventful, tmp_path):
    folder = copy_of(eventful, tmp_path)
    (folder / "theirs.py").write_text("raise SystemExit('ran')")
    scenario = folder / "scenario.yaml"
    scenario.write_text(scenario.read_text().replace("name: fedorbit", "name: theirs.py"))
    assert "theirs.py on synthetic data" in run_report(folder).html


@pytest.mark.parametrize("name", ["summary.json", "rounds.jsonl", "transfers.csv", "links.csv"])
def test_a_damaged_folder_is_named(eventful, tmp_path, name):
    folder = copy_of(eventful, tmp_path)
    (folder / name).write_text("round\n0\n")
    with pytest.raises(InputError, match=f"is not a whole run folder|{name}: its first line"):
        run_report(folder)
    (folder / name).unlink()
    with pytest.raises(InputError, match=name):
        run_report(folder)
