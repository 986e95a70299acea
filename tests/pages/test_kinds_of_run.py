"""Reports on other clients, pacings and methods, on targets, and on earlier formats."""

import re
from html import unescape

import numpy as np
import pytest

from fedorbit.orchestrator.api import resume
from fedorbit.orchestrator.pages import rows
from fedorbit.orchestrator.pages.commands import write_reports
from fedorbit.orchestrator.pages.feed import Feed
from fedorbit.orchestrator.pages.report import run_report
from fedorbit.orchestrator.records.reader import open_run
from pages.drawn import DOVES, bars_of, charts_of, copy_of, page_data, traces_of
from support import REPOSITORY, SMALL_FLEET, read_summary, read_table

SATELLITES = ["sat-0-0", "sat-0-1", "sat-1-0", "sat-1-1"]
FORMAT_2 = REPOSITORY / "tests/formats/run-v2"


def tiles_of(html):
    found = re.findall(r'<dt>([^<]*)</dt><dd>([^<]*)</dd><dd class="remark">([^<]*)', html)
    return {unescape(name): (value, remark) for name, value, remark in found}


def drawn(folder):
    html = run_report(folder).html
    return html, charts_of(page_data(html))


def staleness_by_satellite(folder):
    merged = [row for row in read_table(folder, "merges") if row["outcome"] == "merged"]

    def rounds(name, index):
        own = [row for row in merged if row["source"] == name and int(row["round"]) <= index]
        return index - (int(own[-1]["trained_round"] or own[-1]["round"]) if own else -1)

    return [[rounds(name, index) for index in range(8)] for name in SATELLITES]


def test_satellites_as_clients_have_rows_and_names_of_their_own(doves):
    html, charts = drawn(doves)
    for key in ("contacts", "staleness"):
        assert charts[key]["layout"]["yaxis"]["ticktext"] == SATELLITES
    assert charts["recall"]["layout"]["xaxis"]["ticktext"] == ["ground", *SATELLITES]
    assert list(traces_of(charts["orbits"])) == SATELLITES
    stale = staleness_by_satellite(doves)
    assert charts["staleness"]["data"][0]["z"] == stale and len(set(map(tuple, stale))) > 2
    sent = traces_of(charts["contacts"])["downlink"]
    ledger = [row for row in read_table(doves, "transfers") if row["link"] == "downlink"]
    assert {(SATELLITES[round(y)], x) for x, y in zip(sent["x"], sent["y"], strict=True)} == {
        (row["src"], round(float(row["start_s"]) / 3600, 4)) for row in ledger
    }
    assert "arrivals set the pace" in html and "depend on round_s" not in html
    assert charts_of(page_data(Feed(doves, paced=False).page()))["orbits"]["layout"]["showlegend"]


def test_many_satellites_share_the_row_of_their_orbit(doves, monkeypatch):
    monkeypatch.setattr(rows, "_MOST_SATELLITE_ROWS", 3)
    _, charts = drawn(doves)
    assert charts["contacts"]["layout"]["yaxis"]["ticktext"] == ["0", "1"]
    stalest = np.reshape(staleness_by_satellite(doves), (2, 2, 8)).max(axis=1)
    assert charts["staleness"]["data"][0]["z"] == stalest.tolist()


def test_no_links_between_satellites_are_drawn_where_there_are_none(doves):
    report = run_report(doves)
    assert {frame["hops"] for frame in page_data(report.html)["replay"]["frames"]} == {"0000"}
    assert not any(len(mark.x) for mark in report.figures[0].marks if mark.key.startswith("ring"))
    assert tiles_of(report.html)["ISL traffic"][0] == "0.0 MB"
    traffic = charts_of(page_data(report.html))["traffic"]
    assert list(traces_of(traffic)) == ["uplink", "downlink"]
    low, high = traffic["layout"]["yaxis"]["range"]
    assert all(10**low <= y <= 10**high for trace in traffic["data"] for y in trace["y"])


def test_faults_stand_at_their_instants(doves):
    html, charts = drawn(doves)
    bars = np.array(bars_of(traces_of(charts["contacts"])["fault in force"])) * [1, 3600, 3600]
    expected = [(0, 1000, 1060), (1, 1000, 1060), (2, 310, 355), (2, 500, 630)]
    assert bars == pytest.approx(np.array(expected), abs=0.2)
    assert "<td>sat-1-0</td><td>1–2</td><td>0:02:55 within 0:05:10–0:10:30</td>" in html
    frames = page_data(html)["replay"]["frames"]
    down = {frame["time_s"]: frame["down"] for frame in frames if frame["down"]}
    assert down == {time_s: [2] for time_s in (330, 510, 540, 570, 600)}


def test_the_hop_on_board_is_no_isl_traffic(eventful):
    html, _ = drawn(eventful)
    sizes = read_summary(eventful)["bytes"]
    assert sizes["onboard"] > 1e6
    assert tiles_of(html)["ISL traffic"][0] == f"{sizes['isl'] / 1e6:.1f} MB"
    assert "rounds of 300 s set the pace" in html and "these times depend on round_s" in html


def test_agents_name_their_messages_and_their_causes(postcards):
    html, charts = drawn(postcards)
    outcomes = [row["outcome"] for row in read_table(postcards, "merges")]
    dropped = outcomes.count("unwelcome")
    assert 0 < dropped < len(outcomes)
    tile = str(dropped), f"of {len(outcomes)}: unwelcome {dropped}"
    assert tiles_of(html)["Updates dropped"] == tile
    assert f"postcard {sum(read_summary(postcards)['bytes'].values()) / 1e6:.1f} MB" in html
    assert "agents set the pace" in html
    assert charts["staleness"]["data"][0]["z"] == staleness_by_satellite(postcards)


def test_an_untrained_ground_has_no_accuracy(run_tiny, eventful, tmp_path):
    folder = run_tiny(SMALL_FLEET | {"rounds": 2, "strategy.name": "isolated"}).folder
    html, charts = drawn(folder)
    assert tiles_of(html)["Ground's model"] == ("–", "untrained")
    assert list(traces_of(charts["accuracy"])) == ["personal", "general"]
    (page,) = write_reports([folder, eventful], tmp_path / "both.html", None, force=False)
    assert page.read_text().count(">untrained</td>") == 1


def test_a_target_is_shown_and_a_seed_that_misses_it_is_not_averaged_away(run_tiny, tmp_path):
    keys = SMALL_FLEET | {"rounds": 3, "evaluation.every": 1}
    tries = [run_tiny(keys | {"seed": seed}).rounds for seed in range(2)]
    bests = [max(line["accuracy"]["personal"] for line in lines) for lines in tries]
    lucky, least = bests.index(max(bests)), sum(bests) / 2
    keys |= {"evaluation.target": {"personal": least}, "evaluation.stop_at_target": True}
    reached, missed = (run_tiny(keys | {"seed": seed}).folder for seed in (lucky, 1 - lucky))
    rounds = next(
        n for n, line in enumerate(tries[lucky], 1) if line["accuracy"]["personal"] >= least
    )
    html, charts = drawn(reached)
    name = f"Time to personal {least:g}%"
    assert tiles_of(html)[name][0] == f"0:{5 * rounds:02}:00"
    assert traces_of(charts["accuracy"])["personal target"]["y"] == [round(least, 4)] * 2
    assert tiles_of(drawn(missed)[0])[name] == ("–", "not reached in 0.2 h")
    (page,) = write_reports([reached, missed], tmp_path / "both.html", None, force=False)
    cells = re.findall(r'<td class="number">([^<]*)', page.read_text())
    assert cells[-4:] == ["1 of 2", "", "", ""]
    curve = traces_of(charts_of(page_data(page.read_text()))["personal"])["fedorbit"]
    assert len(curve["x"]) == rounds


def test_one_long_round_shows_every_upload(run_tiny, doves):
    folder = run_tiny(DOVES | {"rounds": 1, "round_s": 2400}).folder
    long, short = (traces_of(drawn(each)[1]["contacts"]) for each in (folder, doves))
    assert long == short and len(long["downlink"]["x"]) > 4


def test_format_2_opens_whole_and_after_a_migration(tmp_path):
    html, charts = drawn(FORMAT_2)
    assert tiles_of(html)["ISL traffic"][0] == "2.2 MB" and "batteries" in charts
    assert "set the pace" in html
    folder = resume(copy_of(FORMAT_2, tmp_path), {"rounds": 4}, in_process=True).folder
    later_html, later = drawn(folder)
    round_h = open_run(folder).rounds[3]["time_s"] / 4 / 3600
    for each in (charts, later):
        (bar,) = bars_of(traces_of(each["contacts"])["fault in force"])
        assert bar == pytest.approx((0, round_h, 2 * round_h), abs=1e-4)
    assert tiles_of(later_html)["Rounds"][0] == "4 of 4"
    assert later["staleness"]["data"][0]["z"][0][:3] == charts["staleness"]["data"][0]["z"][0]
