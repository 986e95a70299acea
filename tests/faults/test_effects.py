"""The stated effect of each kind of fault, read from the folders of small runs."""

import itertools

import numpy as np
import pytest
from engine.simulation import simulate
from safetensors.numpy import load_file

from support import ALWAYS_IN_VIEW, assert_same_run, check_ledger, read_table

BASE = ALWAYS_IN_VIEW | {
    "rounds": 4,
    "constellation.planes": 2,
    "data.options": {"samples": 200, "classes": 3},
    "strategy": {"name": "fedavg", "epochs": 1},
}
# Each satellite returns its own count of samples as every weight, so a merge can be worked by hand.
COUNTING = """
import numpy as np
from fedorbit.state import State
from fedorbit.strategies.fedavg import FedAvg

class Counting(FedAvg):
    def start_orbit(self, weights):
        return State({name: np.zeros_like(array) for name, array in weights.items()})

    def adopt(self, orbit, ground):
        return self.start_orbit(orbit.model)

    def train(self, orbit, learner):
        count = sum(len(labels) for _, labels in learner.batches())
        return State({name: array + count for name, array in orbit.model.items()})

    def personal_model(self, orbit, ground):
        return orbit.model
"""


@pytest.fixture
def with_faults(tmp_path):
    folders = (tmp_path / f"run-{index}" for index in itertools.count())

    def with_faults(*faults, in_process=True, **overrides):
        keys = BASE | {"faults": [{"round": 2} | fault for fault in faults]} | overrides
        result = simulate(next(folders), keys, in_process=in_process)
        check_ledger(result.folder)
        return result

    return with_faults


@pytest.fixture
def counting(with_faults, tmp_path):
    """Plane 0's merged weight, the ground's, and each plane's shard sizes, after round 2."""
    (tmp_path / "counting.py").write_text(COUNTING)
    strategy = {"name": tmp_path / "counting.py", "epochs": 1}

    def counting(*faults, **overrides):
        result = with_faults(*faults, strategy=strategy, rounds=3, **overrides)
        shards = np.zeros((overrides.get("constellation.planes", 2), 4))
        for row in read_table(result.folder, "partition"):
            shards[tuple(map(int, row["satellite"].split("-")[1:]))] += int(row["samples"])
        orbit, ground = (model_of(result, n)["hidden.weight"][0, 0] for n in ("orbit-0", "ground"))
        return orbit, ground, shards

    return counting


def model_of(result, name):
    return load_file(result.folder / "models" / f"{name}.safetensors")


def rows(result, table, round_index=2, **cells):
    wanted = {"round": str(round_index)} | cells
    return [r for r in read_table(result.folder, table) if wanted.items() <= r.items()]


def outcomes(result, node, round_index=2):
    return {row["source"]: row["outcome"] for row in rows(result, "merges", round_index, node=node)}


def lasts_s(row):
    return float(row["end_s"]) - float(row["start_s"])


@pytest.mark.parametrize(
    "fault",
    [
        {"kind": "crash"},
        {"kind": "hang"},
        {"kind": "straggle", "delay_s": 121},
        {"kind": "poison", "mode": "nan"},
        {"kind": "poison", "mode": "wrong_shape"},
    ],
    ids=str,
)
def test_a_merge_renormalises_over_those_who_answered(counting, fault):
    orbit, _, shards = counting(fault | {"target": "sat-0-2"})
    others = shards[0, [0, 1, 3]]
    assert orbit == pytest.approx((others**2).sum() / others.sum(), rel=1e-6)


def test_a_crashed_satellite_loses_its_contacts_and_models_go_the_other_way(with_faults):
    result = with_faults({"kind": "crash", "target": "sat-0-3"})
    assert not [r for r in rows(result, "links") if "sat-0-3" in (r["src"], r["dst"])]
    assert rows(with_faults(), "links", src="ground", dst="sat-0-3")
    paths = [rows(result, "transfers", n, dst="sat-0-2", payload="orbit_model") for n in (1, 2, 3)]
    assert [each[0]["path"].split(">")[1] for each in paths] == ["sat-0-3", "sat-0-1", "sat-0-3"]
    assert outcomes(result, "relay-0")["sat-0-3"] == "unreachable"
    assert outcomes(result, "relay-0", 3)["sat-0-3"] == "merged"


@pytest.mark.parametrize("kind", ["crash", "hang"])
def test_a_dead_relay_silences_its_plane_and_returns_with_its_last_state(with_faults, kind):
    own = {"strategy": {"name": "isolated"}}
    result = with_faults({"kind": kind, "target": "relay-0", "rounds": 2}, **own)
    assert {row["transfer_id"].split("-")[1] for row in rows(result, "transfers")} == {"1"}
    before = model_of(with_faults(rounds=2, **own), "orbit-0")
    assert all(np.array_equal(a, before[name]) for name, a in model_of(result, "orbit-0").items())
    assert [line["visible"] for line in result.rounds] == [[0, 1], [0, 1], [1], [1]]


def test_a_returning_relay_catches_up_only_over_an_open_link(with_faults):
    crash = {"kind": "crash", "target": "relay-0"}
    closed = {"kind": "link_down", "target": "ground:plane-0", "round": 3}
    result = with_faults(crash, closed, rounds=5)
    fetched = [
        bool(rows(result, "transfers", n, dst="relay-0", payload="ground_model")) for n in range(5)
    ]
    assert fetched == [False, True, False, False, True]


@pytest.mark.parametrize("target", ["ground", "station:*"])
def test_without_the_ground_every_orbit_is_dark(with_faults, target):
    result = with_faults({"kind": "crash", "target": target})
    assert [line["visible"] for line in result.rounds] == [[0, 1], [0, 1], [], [0, 1]]
    assert rows(result, "transfers", 3, link="uplink")[0]["trained_round"] == "1"


def test_a_hung_satellite_forwards_and_keeps_its_relay_waiting(with_faults):
    result = with_faults({"kind": "hang", "target": "sat-0-3"}, **{"compute.wait_s": 50})
    (sent,) = rows(result, "transfers", dst="sat-0-3", payload="orbit_model")
    assert rows(result, "transfers", path="relay-0>sat-0-3>sat-0-2")
    assert not rows(result, "transfers", src="sat-0-3")
    assert outcomes(result, "relay-0")["sat-0-3"] == "no_answer"
    merged_s = float(rows(result, "merges", node="relay-0")[0]["time_s"])
    assert merged_s == pytest.approx(float(sent["end_s"]) + 1 + 50)


def test_a_straggler_within_the_wait_only_delays(with_faults):
    result = with_faults({"kind": "straggle", "target": "sat-0-3", "delay_s": 40})
    (sent,) = rows(result, "transfers", dst="sat-0-3", payload="orbit_model")
    (back,) = rows(result, "transfers", src="sat-0-3", payload="satellite_update")
    assert float(back["start_s"]) == pytest.approx(float(sent["end_s"]) + 1 + 40)
    assert result.summary["model_hash"] == with_faults().summary["model_hash"]


def test_a_straggling_relay_can_miss_its_round(with_faults):
    result = with_faults({"kind": "straggle", "target": "relay-0", "delay_s": 300})
    assert result.rounds[2]["visible"] == [1]


def test_a_link_can_be_down_one_way(with_faults):
    result = with_faults({"kind": "link_down", "target": "sat-0-0:sat-0-1", "one_way": True})
    there = rows(result, "transfers", dst="sat-0-1", payload="orbit_model")
    back = rows(result, "transfers", src="sat-0-1", payload="satellite_update")
    assert there[0]["path"] == "relay-0>sat-0-3>sat-0-2>sat-0-1"
    assert back[0]["path"] == "sat-0-1>relay-0"
    assert [row["target"] for row in rows(result, "faults")] == ["relay-0>sat-0-1"]


def test_loss_and_slowness_lengthen_a_hop(with_faults):
    on_board = {"target": "relay-0:sat-0-0"}
    result = with_faults(
        on_board | {"kind": "loss", "share": 0.5, "round": 1},
        on_board | {"kind": "slow", "rate_factor": 0.1, "latency_s": 3},
        **{"links.isl.loss": 0.2},
    )
    hops = [rows(result, "transfers", n, dst="sat-0-0", payload="orbit_model")[0] for n in range(3)]
    size = int(hops[0]["bytes"])
    clean_s = 8 * size / 100e6
    # The hop on board has none of the ring's own loss.
    assert [*map(lasts_s, hops)] == pytest.approx([clean_s, clean_s / 0.5, clean_s / 0.1 + 3])
    assert [int(hop["resent_bytes"]) for hop in hops] == [0, size, 0]


def test_a_faults_loss_adds_to_the_links_own(with_faults):
    lossy = {"kind": "loss", "target": "plane-0", "share": 0.5}
    result = with_faults(lossy, **{"links.isl.loss": 0.2})
    losses = [float(rows(result, "links", n, src="relay-0", link="isl")[0]["loss"]) for n in (1, 2)]
    assert losses == pytest.approx([0.2, 0.6])


def test_corrupt_bytes_are_caught_and_sent_again(with_faults):
    faults = [{"kind": "corrupt", "target": "plane-*", "share": 0.12, "round": 0, "rounds": None}]
    result = with_faults(*faults, rounds=10)
    corrupt = [row for row in read_table(result.folder, "transfers") if row["outcome"] == "corrupt"]
    assert {row["link"] for row in corrupt} == {"isl", "onboard", "uplink", "downlink"}
    assert result.summary["model_hash"] == with_faults(rounds=10).summary["model_hash"]


def test_a_link_that_corrupts_everything_is_given_up(with_faults):
    on_board = {"kind": "corrupt", "target": "relay-0:sat-0-0", "share": 1, "one_way": True}
    result = with_faults(on_board)
    tries = rows(result, "transfers", dst="sat-0-0", payload="orbit_model")
    assert [row["outcome"] for row in tries] == ["corrupt"] * 4
    assert outcomes(result, "relay-0")["sat-0-0"] == "unreachable"


@pytest.mark.parametrize(("target", "name"), [("relay-1", "orbit-1"), ("ground", "ground")])
def test_a_bitflip_flips_as_many_bits_as_it_says(with_faults, target, name):
    idle = {"strategy": {"name": "fedorbit", "dark_training": False}}
    dark = {"kind": "crash", "target": "station:*", "round": 0, "rounds": None}
    hit = with_faults(dark, {"kind": "bitflip", "target": target, "bits": 5}, **idle)
    one, other = model_of(hit, name), model_of(with_faults(dark, **idle), name)
    flipped = (np.bitwise_count(one[n].view(np.uint32) ^ other[n].view(np.uint32)) for n in one)
    assert sum(each.sum() for each in flipped) == 5


@pytest.mark.parametrize(("mode", "sign"), [("scale", 1), ("sign_flip", -1)])
def test_poison_scales_the_change_and_a_defence_drops_it(counting, mode, sign):
    poison = {"kind": "poison", "target": "sat-0-1", "mode": mode, "factor": 7}
    orbit, _, shards = counting(poison)
    values = shards[0] * [1, 7 * sign, 1, 1]
    assert orbit == pytest.approx(np.average(values, weights=shards[0]), rel=1e-6)
    defended, *_ = counting(poison, defence={"orbit": "median"})
    assert defended == pytest.approx(np.median(values))


def test_flipped_bits_do_not_make_a_poisoned_update_finite(with_faults):
    flips = {"kind": "bitflip", "target": "sat-0-1", "bits": 1_000_000}
    result = with_faults(flips, {"kind": "poison", "target": "sat-0-1", "mode": "nan"})
    assert outcomes(result, "relay-0")["sat-0-1"] == "input_not_finite"


def test_the_ground_defends_against_a_poisoned_relay(counting):
    poison = {"kind": "poison", "target": "relay-1", "mode": "scale", "factor": 100}
    more = {"constellation.planes": 5}
    _, ground, shards = counting(poison, defence={"ground": "trimmed_mean", "trim": 0.2}, **more)
    uploads = (shards**2).sum(axis=1) / shards.sum(axis=1) * [1, 100, 1, 1, 1]
    assert ground == pytest.approx(np.sort(uploads)[1:-1].mean(), rel=1e-6)


@pytest.mark.parametrize(
    ("mode", "outcome"), [("nan", "input_not_finite"), ("wrong_shape", "input_malformed")]
)
@pytest.mark.parametrize("compression", ["none", "int8", "top_k"])
def test_an_unsound_upload_never_reaches_the_grounds_merge(with_faults, mode, outcome, compression):
    poison = {"kind": "poison", "target": "relay-0", "mode": mode}
    result = with_faults(poison, **{"links.compression": compression})
    assert outcomes(result, "ground") == {"relay-0": outcome, "relay-1": "merged"}


def test_a_relay_that_uploads_changes_can_be_poisoned_too(with_faults):
    flipped = {"kind": "poison", "target": "relay-0", "round": 0, "factor": 1}
    alone = {
        "strategy": {"name": "fedbuff", "buffer_size": 1},
        "constellation.planes": 1,
        "rounds": 1,
    }
    honest, lying = with_faults(**alone), with_faults(flipped, **alone)
    first = model_of(
        with_faults({"kind": "crash", "target": "ground", "round": 0}, **alone), "ground"
    )
    for name, start in first.items():
        changes = [model_of(each, "ground")[name] - start for each in (honest, lying)]
        assert changes[0].any() and changes[1] == pytest.approx(-changes[0], abs=1e-6)


def test_work_that_runs_past_its_round_stops_at_a_crash(with_faults):
    slow = {"compute.least_training_s": 400}
    result = with_faults({"kind": "crash", "target": "sat-0-1", "round": 1}, **slow)
    assert outcomes(with_faults(**slow), "relay-0", 1)["sat-0-1"] == "merged"
    assert outcomes(result, "relay-0", 1)["sat-0-1"] == "no_answer"


EVERY_KIND = [
    {"kind": "crash", "target": "sat-0-1"},
    {"kind": "crash", "target": "relay-1"},
    {"kind": "crash", "target": "ground"},
    {"kind": "hang", "target": "sat-1-2"},
    {"kind": "straggle", "target": "sat-0-3", "delay_s": 200},
    {"kind": "link_down", "target": "ground:plane-0"},
    {"kind": "loss", "target": "plane-1", "share": 0.9999},
    {"kind": "slow", "target": "station:*", "rate_factor": 0.0001},
    {"kind": "corrupt", "target": "plane-0", "share": 0.5},
    {"kind": "bitflip", "target": "*", "bits": 3},
    {"kind": "poison", "target": "sat-1-0"},
]


@pytest.mark.slow
def test_both_transports_agree_under_every_kind(with_faults):
    faults = [fault | {"round": index + 1} for index, fault in enumerate(EVERY_KIND)]
    overrides = {"rounds": 14, "strategy": {"name": "fedorbit"}}
    over_grpc = with_faults(*faults, in_process=False, **overrides)
    assert over_grpc.summary["accidents"] == []
    assert len(over_grpc.summary["faults"]) == 9
    assert_same_run(over_grpc.folder, with_faults(*faults, **overrides).folder)


@pytest.mark.slow
@pytest.mark.parametrize("fault", EVERY_KIND, ids=lambda fault: fault["kind"])
def test_both_transports_agree_under_each_kind(with_faults, fault):
    in_process = with_faults(fault)
    assert_same_run(in_process.folder, with_faults(fault, in_process=False).folder)
    effects = [
        (result.summary["model_hash"], read_table(result.folder, "transfers"))
        for result in (in_process, with_faults())
    ]
    assert effects[0] != effects[1]
