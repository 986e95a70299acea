"""What happens in a round, read from the folders of small runs."""

import os
from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file

from fedorbit.data.dataset import dataset_folder
from fedorbit.data.partition import partition_dataset
from fedorbit.data.prepare import prepare_dataset
from fedorbit.errors import RunError
from fedorbit.scenario.loading import load_scenario
from support import TINY, check_ledger, read_summary, read_table

NEVER_IN_VIEW = {"ground.stations": [{"name": "pole", "lat_deg": 90, "lon_deg": 0}]}


def orbit_samples(folder):
    samples = Counter()
    for row in read_table(folder, "partition"):
        samples[int(row["satellite"].split("-")[1])] += int(row["samples"])
    return samples


def model_of(result, name):
    return load_file(result.folder / "models" / f"{name}.safetensors")


def same(one, other):
    return all(np.array_equal(one[name], other[name]) for name in one)


@pytest.mark.parametrize("preset", ["demo", "paper-eurosat"])
def test_fedorbit_trains_by_its_schedule(run_tiny, preset):
    # With no training time, work cannot spill into the next round.
    keys = {"rounds": 14, "data.name": "synthetic", "compute.least_training_s": 0}
    result = run_tiny(keys, preset)
    check_ledger(result.folder)
    samples, dark_rounds = orbit_samples(result.folder), Counter()
    for line in result.rounds:
        epochs = {p: 2 * min(10, 5 + 7 * dark_rounds[p] // 10) for p in line["visible"]}
        assert line["samples_trained"] == sum(n * epochs.get(p, 2) for p, n in samples.items())
        dark_rounds = {p: 0 if p in epochs else dark_rounds[p] + 1 for p in samples}
    assert any(line["visible"] for line in result.rounds)


def test_without_backhaul_only_visible_orbits_reach_the_ground(run_tiny):
    result = run_tiny({"rounds": 20})
    transfers = check_ledger(result.folder)
    uploads = {
        (int(r["trained_round"]), int(r["src"][4])) for r in transfers if r["link"] == "downlink"
    }
    assert uploads == {(line["round"], p) for line in result.rounds for p in line["visible"]}
    assert result.summary["bytes"]["backhaul"] == 0
    # In round 0 the ground has heard from nobody, so there is nothing to download.
    assert min(int(row["round"]) for row in transfers if row["link"] == "uplink") > 0


def test_with_backhaul_every_orbit_is_merged_and_adopts_in_every_round(run_tiny):
    result = run_tiny({"links.backhaul": True})
    check_ledger(result.folder)
    merged = [row for row in read_table(result.folder, "merges") if row["node"] == "ground"]
    assert sorted((r["round"], r["trained_round"], r["source"]) for r in merged) == [
        (str(index), str(index), f"relay-{plane}") for index in range(6) for plane in range(5)
    ]
    ground, orbit = model_of(result, "ground"), model_of(result, "orbit-3")
    shared = {name for name in ground if np.array_equal(ground[name], orbit[name])}
    assert shared == {"fc2.weight", "fc2.bias", "fc3.weight", "fc3.bias"}
    assert any("Backhaul" in text for text in result.summary["assumptions"])


def test_backhaul_changes_nothing_for_fedavg(run_tiny):
    without, with_it = (
        run_tiny({"strategy.name": "fedavg", "links.backhaul": on}) for on in (False, True)
    )
    assert without.summary["model_hash"] == with_it.summary["model_hash"]
    assert with_it.summary["bytes"] == without.summary["bytes"]


def test_fedavg_is_scored_on_board_unless_the_papers_convention_is_asked_for(run_tiny):
    fedavg = {"strategy.name": "fedavg", "rounds": 3}
    on_board, paper = run_tiny(fedavg), run_tiny(fedavg | {"evaluation.convention": "paper"})
    first = model_of(run_tiny(fedavg | NEVER_IN_VIEW), "ground")
    assert same(model_of(on_board, "ground"), model_of(paper, "ground"))
    assert 0 < on_board.summary["visible_rounds"].count(0) < 5
    for plane, contacts in enumerate(on_board.summary["visible_rounds"]):
        assert same(model_of(on_board, f"orbit-{plane}"), first) == (contacts == 0)
        assert same(model_of(paper, f"orbit-{plane}"), model_of(paper, "ground"))
    assert len(set(paper.summary["assumptions"]) - set(on_board.summary["assumptions"])) == 1


def test_a_round_with_no_orbit_leaves_the_ground_as_it_is(run_tiny):
    fedavg = {"data.name": "synthetic", "strategy.name": "fedavg"}
    rounds = run_tiny(fedavg | {"rounds": 20}, "paper-eurosat").rounds
    index = next(
        now["round"] for was, now in pairwise(rounds) if was["visible"] and not now["visible"]
    )
    at, after = (run_tiny(fedavg | {"rounds": index + n}, "paper-eurosat") for n in (0, 1))
    assert after.rounds[-1]["samples_trained"] == 0
    assert same(model_of(at, "ground"), model_of(after, "ground"))


def test_orbits_that_are_never_in_view_learn_nothing_from_each_other(run_tiny):
    result = run_tiny(NEVER_IN_VIEW)
    untouched = run_tiny(NEVER_IN_VIEW | {"strategy.name": "fedavg", "rounds": 1})
    assert {row["link"] for row in check_ledger(result.folder)} == {"isl", "onboard"}
    assert result.accuracy["ground"] is None
    assert same(model_of(result, "ground"), model_of(untouched, "ground"))
    assert not same(model_of(result, "orbit-0"), model_of(result, "orbit-1"))


@pytest.mark.slow
def test_a_slow_transfer_goes_on_through_other_gateways_while_dark_training_continues(run_tiny):
    result = run_tiny({"rounds": 50, "links.uplink_mbps": 0.0005, "links.downlink_mbps": 0.0005})
    parts = defaultdict(list)
    for row in check_ledger(result.folder):
        if row["link"] in ("uplink", "downlink"):
            parts[row["transfer_id"]].append(row)
    for link, gateway in (("uplink", "dst"), ("downlink", "src")):
        whole = [
            rows
            for rows in parts.values()
            if (rows[-1]["link"], rows[-1]["outcome"]) == (link, "delivered")
        ]
        assert any(len({row[gateway] for row in rows}) > 1 for rows in whole)
        for rows in whole:
            assert [row["outcome"] for row in rows[:-1]] == ["partial"] * (len(rows) - 1)
            assert len({row["trained_round"] for row in rows}) == 1
    for rows in parts.values():
        if rows[0]["link"] == "uplink":
            plane, last_round = int(rows[0]["dst"][4]), int(rows[-1]["round"])
            during = result.rounds[int(rows[0]["round"]) : last_round + 1]
            seen = [line["round"] for line in during if plane in line["visible"]]
            assert seen == ([last_round] if rows[-1]["outcome"] == "delivered" else [])
    assert all(line["samples_trained"] >= 2 * 320 for line in result.rounds)
    merged = [row for row in read_table(result.folder, "merges") if row["node"] == "ground"]
    assert merged and all(int(row["round"]) > int(row["trained_round"]) for row in merged)


def test_an_orbit_whose_ring_is_slow_starts_nothing_until_it_is_done(run_tiny):
    result = run_tiny({"strategy.name": "isolated", "links.isl.rate_mbps": 0.004, "rounds": 9})
    check_ledger(result.folder)
    merged_s = sorted(
        {float(r["time_s"]) for r in read_table(result.folder, "merges") if r["node"] == "relay-0"}
    )
    assert 1 < len(merged_s) < 9
    assert min(np.diff([0, *merged_s])) > 300


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.fixed_dictionaries(
        {
            "constellation.planes": st.integers(1, 3),
            "constellation.per_plane": st.integers(1, 5),
            "round_s": st.sampled_from([7.3, 300, 2000]),
            "links.access": st.sampled_from(["windows", "sampled"]),
            "links.backhaul": st.booleans(),
            "links.uplink_mbps": st.sampled_from([0.003, 0.05, 16]),
            "links.downlink_mbps": st.sampled_from([0.003, 0.05, 16]),
            "links.isl.rate_mbps": st.sampled_from([0.01, 100]),
            "strategy.name": st.sampled_from(["fedorbit", "fedavg"]),
        }
    )
)
@pytest.mark.slow
def test_the_ledger_holds_on_any_links(run_tiny, overrides):
    below = {"ground.stations.0": {"name": "below", "lat_deg": 0, "lon_deg": 0}}
    assert check_ledger(run_tiny(overrides | below | {"rounds": 10}).folder)


def test_the_ring_preset_keeps_to_its_sight_lines(run_tiny):
    transfers = check_ledger(run_tiny({"rounds": 3}, "ring").folder)
    paths = [row["path"].split(">") for row in transfers if row["link"] == "isl"]
    slots = [[0 if name.startswith("relay") else int(name[-1]) for name in path] for path in paths]
    assert {(other - one) % 9 for path in slots for one, other in pairwise(path)} == {1, 8}
    assert max(map(len, slots)) >= 5


def test_orbits_without_data_are_named_and_left_out(run_tiny):
    result = run_tiny(
        {"data.partition": "pathological", "data.options": {"samples": 200, "classes": 3}}
    )
    empty = [plane for plane, samples in orbit_samples(result.folder).items() if samples == 0]
    assert len(empty) == 2
    assert result.summary["orbits_without_test_data"] == empty
    assert len(result.rounds[-1]["orbits"]["personal"]) == 3


def test_satellites_read_no_image_but_their_own(run_tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("FEDORBIT_CACHE", str(tmp_path / "cache"))
    isolated = {"strategy.name": "isolated", "rounds": 2}
    before = run_tiny(isolated)
    data = load_scenario("demo", TINY).data
    dataset = prepare_dataset(data)
    own = np.concatenate(partition_dataset(dataset, data, [4] * 5, seed=0).train_rows[2])
    path = dataset_folder(dataset.digest) / "images.npy"
    written = path.stat()
    images = np.load(path, mmap_mode="r+")
    images[np.setdiff1d(np.arange(len(images)), own)] = 0
    images.flush()
    os.utime(path, ns=(written.st_atime_ns, written.st_mtime_ns))
    after = run_tiny(isolated)
    assert same(model_of(before, "orbit-2"), model_of(after, "orbit-2"))
    assert not same(model_of(before, "orbit-1"), model_of(after, "orbit-1"))


def test_training_that_diverges_everywhere_fails_the_run(run_tiny, tmp_path):
    with pytest.raises(RunError, match=r"every update was dropped .*\(\d+ input_not_finite\)"):
        run_tiny({"training.learning_rate": 1e30, "training.clip_norm": None, "rounds": 2})
    assert read_summary(tmp_path / "run-0")["merged_updates"] == 0


def write_strategy(folder, body):
    path = folder / "mine.py"
    path.write_text(f"from fedorbit.strategies.fedavg import *\nclass Mine(FedAvg):\n    {body}\n")
    return {"strategy.name": str(path)}


def test_a_merge_that_is_not_finite_is_undone_and_a_ground_with_no_other_fails(run_tiny, tmp_path):
    rule = "def merge_ground(self, ground, inbox): return State(ground.model, numbers={'x': 1e999})"
    with pytest.raises(RunError, match=r"dropped on the ground .*\(\d+ merge_not_finite\)"):
        run_tiny(write_strategy(tmp_path, rule))
    summary = read_summary(tmp_path / "run-0")
    assert summary["merged_updates"] > summary["merged_on_ground"] == 0
    assert summary["bytes"]["uplink"] == 0


@pytest.mark.parametrize("in_process", [True, False])
def test_an_error_in_a_strategy_is_placed_in_its_file(run_tiny, tmp_path, in_process):
    broken = write_strategy(tmp_path, "def train(self, orbit, learner): return 1 / 0")
    with pytest.raises(RunError, match=r"^mine.py, line 3: ZeroDivisionError"):
        run_tiny(broken, in_process=in_process)
    summary = read_summary(tmp_path / "run-0")
    assert (summary["status"], summary["error"].endswith("(in round 0)")) == ("failed", True)


COUNTS_ADOPTIONS = """uses_backhaul = True
    def plan(self, now): return Plan(1)
    def merge_orbit(self, orbit, results): return orbit
    def merge_ground(self, ground, inbox): return State({k: a + 1 for k, a in ground.model.items()})
    def adopt(self, orbit, ground):
        return State(orbit.model, numbers={"n": orbit.numbers.get("n", 0) + 1})
    def personal_model(self, orbit, ground):
        return {name: 0 * array + orbit.numbers["n"] for name, array in orbit.model.items()}"""


def test_an_orbit_that_overruns_its_rounds_adopts_over_the_backhaul_after_each_work(
    run_tiny, tmp_path
):
    slow = {"rounds": 12, "round_s": 5, "links.backhaul": True, "compute.least_training_s": 7}
    one = {"constellation": {"planes": 1, "per_plane": 1}}
    result = run_tiny(slow | one | write_strategy(tmp_path, COUNTS_ADOPTIONS))
    check_ledger(result.folder)
    # Works end at 7.0, 14.0, ... 56.1 s. All but the first find a model that was merged meanwhile.
    assert set(model_of(result, "orbit-0")["fc3.bias"]) == {7}
