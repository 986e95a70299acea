"""Radios, processors and batteries that are less than perfect."""

import pytest

from fedorbit.orchestrator.api import run
from fedorbit.orchestrator.engine.observer import Observer
from support import ALWAYS_IN_VIEW, SMALL_FLEET, TINY, check_ledger, read_nodes, read_table, scrape

FEDAVG = SMALL_FLEET | ALWAYS_IN_VIEW | {"strategy": {"name": "fedavg", "epochs": 1}}


def lasts_s(row):
    return float(row["end_s"]) - float(row["start_s"])


@pytest.mark.parametrize(("compression", "share"), [("none", 1), ("float16", 0.5), ("int8", 0.25)])
def test_a_thin_uplink_carries_the_model_over_several_passes(run_tiny, compression, share):
    """LeNet for EuroSAT has 338,486 weights: 2,166 s at 5 kbit/s."""
    overrides = SMALL_FLEET | {
        "rounds": 40,
        "data": {"name": "synthetic", "image_size": 64, "options": {"samples": 40}},
        "constellation.inclination_deg": 0,
        "ground.stations": [{"name": "equator", "lat_deg": 0, "lon_deg": 0}],
        "links.uplink_mbps": 0.005,
        "links.compression": compression,
        "strategy": {"name": "fedavg", "epochs": 1},
        "evaluation": {"every": 100, "last_rounds": 1},
        "round_s": 600,
    }
    uplink = [row for row in check_ledger(run_tiny(overrides).folder) if row["link"] == "uplink"]
    first = next(row["transfer_id"] for row in uplink if row["outcome"] == "delivered")
    parts = [row for row in uplink if row["transfer_id"] == first]
    open_s = sum(map(lasts_s, parts))
    assert open_s == pytest.approx(share * 338_486 * 32 / 5000, rel=0.015)
    # No pass at 550 km lasts ten minutes.
    assert float(parts[-1]["end_s"]) - float(parts[0]["start_s"]) > open_s + 600


def test_ground_loss_slows_ground_links_alone(run_tiny):
    clean, lossy = (run_tiny(FEDAVG | {"links.loss": loss}) for loss in (0, 0.75))
    for link, factor in [("uplink", 4), ("downlink", 4), ("isl", 1)]:
        one, other = (
            next(r for r in check_ledger(x.folder) if r["link"] == link) for x in (clean, lossy)
        )
        size, rate = int(one["bytes"]), 100e6 if link == "isl" else 16e6
        assert lasts_s(other) - lasts_s(one) == pytest.approx((factor - 1) * 8 * size / rate)
        assert int(other["resent_bytes"]) == (factor - 1) * size
    assert clean.summary["model_hash"] == lossy.summary["model_hash"]


def test_slow_training_misses_its_window_and_is_not_scored_early(run_tiny):
    one_station = {"ground.stations": [{"name": "equator", "lat_deg": 0, "lon_deg": 0}]}
    settings = (
        FEDAVG
        | one_station
        | {"strategy": {"name": "fedorbit"}, "evaluation.every": 1, "rounds": 14}
    )
    quick, slow = run_tiny(settings), run_tiny(settings | {"compute.samples_per_s": 1})

    def first_upload(result):
        uploads = (r for r in check_ledger(result.folder) if r["src"] != "ground" == r["dst"])
        return int(next(r for r in uploads if r["transfer_id"].startswith("relay-0"))["round"])

    assert first_upload(quick) == 0 and first_upload(slow) > 5
    untrained = run_tiny(settings | {"strategy": {"name": "isolated", "epochs": 0}, "rounds": 1})
    scores = [each.rounds[0]["orbits"]["personal"]["0"] for each in (untrained, slow, quick)]
    assert scores[0] == scores[1] != scores[2]


class LastMetrics(Observer):
    def launched(self, scenario, folder, processes):
        self.urls = [read_nodes(folder)["orchestrator"]["metrics_url"]]

    def committed(self, outcome):
        self.battery = scrape(self.urls, "battery_ratio", "satellite")
        self.compute_s = scrape(self.urls, "compute_seconds_total")[()]


def test_a_satellite_under_the_floor_pauses_until_the_sun_has_charged_it(tmp_path):
    power = {"capacity_wh": 2, "training_w": 200, "solar_w": 8, "idle_w": 1, "floor_ratio": 0.4}
    overrides = TINY | FEDAVG | {"rounds": 16, "compute.samples_per_s": 4, "power": power}
    result = run("demo", overrides, out=tmp_path / "run", observer=(seen := LastMetrics()))
    check_ledger(result.folder)
    readings, events = (read_table(result.folder, table) for table in ("power", "events"))
    resting, back_at_work = {}, set()
    for row in events:
        if row["event"] in ("resting", "recharged"):
            resting[row["node"]] = row["event"] == "resting"
            assert float(row["value"]) == pytest.approx(0.4 if resting[row["node"]] else 0.5)
        elif row["event"] == "training_ended" and row["node"] in resting:
            assert not resting[row["node"]]
            back_at_work.add(row["node"])
    assert back_at_work
    assert "low_battery" in {row["reason"] for row in events}
    assert seen.battery == {(r["satellite"],): float(r["charge_ratio"]) for r in readings[-4:]}
    assert seen.compute_s == pytest.approx(result.summary["samples_trained"] / 4)
