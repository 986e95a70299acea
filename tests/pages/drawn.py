"""Reading a page's data, and folders in the states that pages meet."""

import json
import re
import shutil
from pathlib import Path

from support import SMALL_FLEET, TINY, read_summary

SCRIPT, FORMULA = "<script>alert(1)</script>", "=1+1"
MARKUP = '</script><a href="https://example.org">$x^$</a>\n\\,'
STATIONS = [
    {"name": SCRIPT, "lat_deg": 5, "lon_deg": 10},
    {"name": FORMULA, "lat_deg": 50, "lon_deg": 75},
    {"name": MARKUP, "lat_deg": -5, "lon_deg": 185},
]
FAULTS = [
    {"kind": "crash", "target": "sat-1-1", "round": 2, "rounds": 3},
    {"kind": "crash", "target": f"station:{SCRIPT}", "round": 6, "rounds": 1},
    {"kind": "corrupt", "target": "plane-0", "round": 0, "rounds": 2, "share": 0.5},
]
EVENTFUL = TINY | SMALL_FLEET | {"rounds": 8, "ground.stations": STATIONS, "faults": FAULTS}
OUTAGE = {"kind": "hang", "target": "sat-1-0", "at_s": 310, "duration_s": 45}
# Satellites as clients, paced by arrivals, with no links between them.
DOVES = EVENTFUL | {"links.isl.topology": "none", "strategy.name": "fedbuff"}
DOVES["faults"] = [OUTAGE, OUTAGE | {"at_s": 500, "duration_s": 130}]
DOVES["faults"] += [{"kind": "slow", "target": "plane-0", "at_s": 1000, "duration_s": 60}]
POSTCARDS = EVENTFUL | {
    "strategy.name": str(Path(__file__).with_name("postcards.py")),
    "faults": [],
}


def page_data(html):
    return json.loads(re.search(r'<script [^>]*id="data">(.*?)</script>', html)[1])


def charts_of(data):
    return {chart["key"]: chart for chart in data["charts"]}


def traces_of(chart):
    return {trace["name"]: trace for trace in chart["data"] if trace.get("name")}


def bars_of(trace):
    """Each rectangle's row, start and end."""
    x, y = trace["x"], trace["y"]
    return [(round((y[at] + y[at + 2]) / 2), x[at], x[at + 1]) for at in range(0, len(x), 6)]


def commit(folder, rounds_done, status="running"):
    """Makes a finished run's folder say that only some of its rows are committed."""
    summary = read_summary(folder) | {"rounds_done": rounds_done, "status": status}
    (folder / "draft").write_text(json.dumps(summary))
    (folder / "draft").replace(folder / "summary.json")


def copy_of(folder, parent):
    return shutil.copytree(folder, parent / folder.name)
