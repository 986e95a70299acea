import csv
import json
import shutil
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
import safetensors.numpy
import yaml

from fedorbit.errors import InputError
from fedorbit.orchestrator.api import run
from fedorbit.orchestrator.audit.findings import RULES
from fedorbit.orchestrator.audit.rules import audit
from support import REPOSITORY, TINY, cli, read_summary, read_table

FIRST_FORMAT = REPOSITORY / "tests/formats/run-v1"
SECOND_FORMAT = REPOSITORY / "tests/formats/run-v2"
# Every rule has something to check in this run. Uploads are slow enough to go in parts.
TROUBLED = TINY | {
    "rounds": 8,
    "data.options": {"samples": 200},
    "ground.min_elevation_deg": 0,
    "ground.antennas": 1,
    "links.downlink_mbps": 0.004,
    "power": {},
    "compute.samples_per_s": 1000,
    "faults": [
        {"kind": "crash", "target": "SAT-1-*", "round": 6},
        {"kind": "link_down", "target": "sat-2-0:sat-2-1", "round": 1, "one_way": True},
        {"kind": "slow", "target": "plane-3", "round": 2, "rate_factor": 0.5},
        {"kind": "loss", "target": "station:*", "round": 3},
        {"kind": "poison", "target": "plane-0", "round": 0, "mode": "nan"},
        {"kind": "corrupt", "target": "sat-4-1", "rounds": None},
        {"kind": "hang", "target": "sat-3-2", "rate": 0.3},
    ],
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return run("demo", TROUBLED, out=tmp_path_factory.mktemp("run"), in_process=True).folder


class Copy:
    """A run's folder to tamper with. Edits return the file and line that should be blamed."""

    def __init__(self, folder):
        self.folder = folder

    def find(self, table, **cells):
        return self._locate(read_table(self.folder, table), cells)[1]

    def change(self, table, where, **cells):
        rows = read_table(self.folder, table)
        index, row = self._locate(rows, where)
        row.update(cells)
        self._write(table, rows)
        return f"{table}.csv", index + 2

    def append(self, table, row):
        rows = [*read_table(self.folder, table), row]
        self._write(table, rows)
        return f"{table}.csv", len(rows) + 1

    def remove(self, table, where):
        rows = read_table(self.folder, table)
        del rows[self._locate(rows, where)[0]]
        self._write(table, rows)

    def place(self, table, where):
        return self.change(table, where)

    def strike(self, kind, target, round_index, origin="scenario"):
        row = {"round": round_index, "kind": kind, "target": target, "origin": origin}
        return self.append("faults", row)

    def strike_at(self, kind, target, time_s):
        """For a tenth of a millisecond of round 0, and with the scenario and summary to match."""
        fault = {"kind": kind, "target": target, "origin": "scenario"}
        with self.editing("scenario.yaml") as scenario:
            scenario["faults"].append(fault | {"at_s": time_s - 5e-5, "duration_s": 1e-4})
        with self.editing("summary.json") as summary:
            summary["faults"][kind] += 1
        self.append(
            "faults", fault | {"round": 0, "start_s": time_s - 5e-5, "end_s": time_s + 5e-5}
        )

    def rewrite_transfers(self, edit):
        """`edit` returns a row, or None to delete it. The summary is changed to match."""
        rows = list(filter(None, map(edit, read_table(self.folder, "transfers"))))
        self._write("transfers", rows)
        with self.editing("summary.json") as summary:
            for link in summary["bytes"]:
                summary["bytes"][link] = sum(int(r["bytes"]) for r in rows if r["link"] == link)

    def rewrite_rounds(self, edit):
        path = self.folder / "rounds.jsonl"
        lines = [json.loads(line) for line in path.read_text().splitlines()]
        path.write_text("".join(json.dumps(line | edit(line)) + "\n" for line in lines))

    @contextmanager
    def editing(self, name):
        path = self.folder / name
        load, dump = (json.loads, json.dumps) if "json" in name else (yaml.safe_load, yaml.dump)
        content = load(path.read_text())
        yield content
        path.write_text(dump(content))

    def retime(self, where, *times_s):
        pairs = zip(times_s[::2], times_s[1::2], strict=True)
        text = " ".join(f"{start_s}/{end_s}" for start_s, end_s in pairs)
        return self.change(
            "transfers", where, start_s=times_s[0], end_s=times_s[-1], hop_times_s=text
        )

    def _locate(self, rows, cells):
        return next((i, row) for i, row in enumerate(rows) if cells.items() <= row.items())

    def _write(self, table, rows):
        with (self.folder / f"{table}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)


def copy_of(folder, tmp_path):
    leave = shutil.ignore_patterns("checkpoint", "report.html")
    return Copy(shutil.copytree(folder, tmp_path / "run", ignore=leave))


@pytest.fixture
def copy(original, tmp_path):
    return copy_of(original, tmp_path)


MODEL = {"round": "0", "path": "relay-1>sat-1-1", "payload": "orbit_model"}
UPDATE = {"round": "0", "src": "sat-1-1", "payload": "satellite_update"}
FAR = {"round": "0", "path": "relay-1>sat-1-3>sat-1-2", "payload": "orbit_model"}
BEHIND_FAR = {"round": "0", "path": "relay-1>sat-1-3", "payload": "orbit_model"}
SENT = {"round": "0", "node": "sat-1-1", "event": "sent"}
MERGE = {"round": "0", "source": "sat-1-1"}
DOWN = {"link": "downlink"}
PLANTED = []


def plants(rule, folders=(None,)):
    """In the troubled run, which None stands for, or in a folder of an earlier format."""

    def register(plant):
        for folder in folders:
            name = plant.__name__ + (f"-{folder.name}" if folder else "")
            PLANTED.append(pytest.param(rule, plant, folder, id=name))

    return register


def times_s(row):
    return [float(time_s) for time_s in row["hop_times_s"].replace("/", " ").split()]


@plants("pass")
def a_window_without_its_pass(copy):
    window = copy.find("links", **DOWN)
    copy.remove("contacts", {"satellite": window["src"], "station": window["station"]})
    return copy.place("links", window)


@plants("pass")
def a_window_past_its_round(copy):
    return copy.change("links", DOWN | {"round": "1"}, end_s=600.01)


@plants("grant")
def a_window_above_the_scenarios_rate(copy):
    return copy.change("links", {"link": "uplink"}, rate_mbps=16.1)


@plants("grant")
def a_shortcut_across_the_ring(copy):
    return copy.append("links", copy.find("links", src="sat-0-1") | {"dst": "sat-0-3"})


@plants("grant")
def a_backhaul_that_the_scenario_lacks(copy):
    return copy.append("links", copy.find("links") | {"dst": "ground", "link": "backhaul"})


@plants("grant")
def a_ring_hop_at_a_station(copy):
    return copy.change("links", {"link": "isl"}, station="dresden")


@plants("antennas")
def a_second_satellite_on_one_antenna(copy):
    row = copy.find("transfers", src="sat-4-0", **DOWN)
    return copy.append("transfers", row | {"src": "sat-0-1", "path": "sat-0-1>ground"})


@plants("antennas", [SECOND_FORMAT])
def a_second_window_on_one_antenna(copy):
    with copy.editing("scenario.yaml") as scenario:
        scenario["ground"]["antennas"] = 1
    return copy.append("links", copy.find("links", src="sat-0-0", **DOWN) | {"src": "sat-0-1"})


@plants("window")
def a_transfer_without_its_window(copy):
    copy.remove("links", {"round": "0", "src": "relay-1", "dst": "sat-1-1"})
    return copy.place("transfers", MODEL)


@plants("window")
def a_transfer_that_outlasts_its_window(copy):
    row = copy.find("transfers", outcome="partial", src="sat-3-3", **DOWN)
    return copy.retime(row, float(row["start_s"]), float(row["end_s"]) + 0.001)


@plants("rate")
def a_transfer_a_microsecond_too_fast(copy):
    start_s, end_s = times_s(copy.find("transfers", **MODEL))
    return copy.retime(MODEL, start_s, end_s - 1e-6)


@plants("rate")
def a_transfer_that_ignores_loss(copy):
    copy.change("links", {"round": "0", "src": "relay-1", "dst": "sat-1-1"}, loss=0.01)
    return copy.place("transfers", MODEL)


@plants("rate", [None, FIRST_FORMAT, SECOND_FORMAT])
def ground_bytes_divided_by_100(copy):
    def shrink(row):
        cells = ("bytes", "offset", "resent_bytes") if row["link"].endswith("link") else ()
        return row | {cell: int(row[cell]) // 100 for cell in cells if cell in row}

    copy.rewrite_transfers(shrink)
    return copy.place("transfers", DOWN)


@plants("rate", [None, SECOND_FORMAT])
def resent_bytes_with_no_loss(copy):
    return copy.change("transfers", {"round": "0", "link": "isl"}, resent_bytes=1)


@plants("rate")
def loss_with_no_resent_bytes(copy):
    return copy.change("transfers", DOWN | {"round": "3", "src": "sat-0-0"}, resent_bytes=0)


@plants("overlap")
def two_transfers_on_one_hop(copy):
    start_s, end_s = times_s(copy.find("transfers", **BEHIND_FAR))
    return copy.retime(BEHIND_FAR, start_s - 0.001, end_s - 0.001)


@plants("hops")
def a_hop_before_the_one_that_feeds_it(copy):
    first_s, second_s, third_s, last_s = times_s(copy.find("transfers", **FAR))
    return copy.retime(FAR, first_s, second_s, third_s - 0.001, last_s - 0.001)


@plants("hops")
def a_path_that_ends_elsewhere(copy):
    return copy.change("transfers", MODEL, path="relay-1>sat-1-3")


@plants("parts")
def a_gap_between_parts(copy):
    first = copy.find("transfers", outcome="partial", **DOWN)
    second = DOWN | {"transfer_id": first["transfer_id"], "offset": first["bytes"]}
    return copy.change("transfers", second, offset=int(first["bytes"]) + 1)


@plants("parts")
def a_part_of_a_later_model(copy):
    first = copy.find("transfers", outcome="partial", **DOWN)
    second = DOWN | {"transfer_id": first["transfer_id"], "offset": first["bytes"]}
    return copy.change("transfers", second, trained_round=7)


@plants("parts")
def a_payload_delivered_twice(copy):
    return copy.append("transfers", copy.find("transfers", **MODEL))


@plants("parts")
def a_bundle_delivered_short_of_its_size(copy):
    copy.change("events", SENT, value=float(copy.find("events", **SENT)["value"]) + 1)
    return copy.place("transfers", UPDATE)


@plants("forwarding")
def a_transfer_that_nobody_sent(copy):
    copy.remove("events", SENT)
    return copy.place("transfers", UPDATE)


@plants("forwarding")
def a_transfer_of_a_bundle_that_had_expired(copy):
    copy.append("events", copy.find("events", **SENT) | {"event": "expired"})
    return copy.place("transfers", UPDATE)


@plants("forwarding")
def an_update_whose_model_never_came(copy):
    copy.remove("transfers", MODEL)
    return copy.place("events", SENT)


@plants("forwarding", [None, SECOND_FORMAT])
def a_gateway_sends_what_it_never_had(copy):
    row = copy.find("transfers", **DOWN)
    copy.remove("transfers", {"payload": "orbit_update", "dst": row["src"], "round": row["round"]})
    return copy.place("transfers", row)


@plants("forwarding")
def a_gateway_sends_what_came_corrupt(copy):
    row = copy.find("transfers", **DOWN)
    inward = {"payload": "orbit_update", "dst": row["src"], "round": row["round"]}
    copy.change("transfers", inward, outcome="corrupt")
    return copy.place("transfers", row)


@plants("forwarding", [None, SECOND_FORMAT])
def an_update_before_its_model(copy):
    model = copy.find("transfers", payload="orbit_model")
    update, briefed_s = {"src": model["dst"], "payload": "satellite_update"}, float(model["end_s"])
    return copy.retime(update, briefed_s - 0.001, briefed_s + 0.1)


@plants("dead_node")
def a_transfer_through_a_crashed_satellite(copy):
    copy.strike("crash", "sat-1-3", 0)
    return copy.place("transfers", FAR)


@plants("dead_node")
def an_update_from_a_hung_satellite(copy):
    copy.strike("hang", "sat-1-1", 0)
    return copy.place("events", SENT)


@plants("dead_node", [SECOND_FORMAT])
def an_old_update_from_a_hung_satellite(copy):
    copy.strike("hang", "sat-0-1", 0)
    return copy.place("transfers", {"src": "sat-0-1"})


@plants("dead_node")
def a_crash_in_the_midst_of_a_hop(copy):
    copy.strike_at("crash", "sat-1-1", times_s(copy.find("transfers", **UPDATE))[0] + 0.01)
    return copy.place("transfers", UPDATE)


@plants("dead_node")
def a_relay_that_outlives_its_host(copy):
    copy.strike_at("crash", "sat-1-0", times_s(copy.find("transfers", **MODEL))[0] + 0.01)
    return copy.place("transfers", MODEL)


@plants("dead_node")
def a_hang_at_the_instant_of_sending(copy):
    copy.strike_at("hang", "sat-1-1", float(copy.find("events", **SENT)["time_s"]))
    return copy.place("events", SENT)


@plants("dead_node")
def a_gateway_that_hangs_in_the_midst_of_an_upload(copy):
    row = copy.find("transfers", **DOWN)
    copy.strike_at("hang", row["src"], float(row["start_s"]) + 10)
    return copy.place("transfers", row)


@plants("dead_node")
def a_merge_in_a_hung_relay(copy):
    copy.strike("hang", "relay-1", 0, "live")
    return copy.place("merges", MERGE)


@plants("dead_node")
def a_window_at_a_crashed_station(copy):
    window = copy.find("links", **DOWN)
    copy.strike("crash", f"station:{window['station']}", window["round"])
    return copy.place("links", window)


@plants("dead_node")
def a_transfer_that_runs_into_a_later_crash(copy):
    return copy.retime(UPDATE, 1799.9, 1800.1)


@plants("dead_node", [SECOND_FORMAT])
def a_booking_that_runs_into_a_foretold_crash(copy):
    copy.strike("crash", "sat-0-2", 1)
    return copy.retime({"src": "sat-0-2"}, 299.9, 300.1)


@plants("link_down")
def a_link_that_fails_in_the_midst_of_a_second_hop(copy):
    copy.strike_at("link_down", "sat-1-2:sat-1-3", times_s(copy.find("transfers", **FAR))[2] + 0.01)
    return copy.place("transfers", FAR)


@plants("link_down")
def a_transfer_over_a_link_that_is_down_one_way(copy):
    copy.strike("link_down", "sat-1-3>sat-1-2", 0)
    return copy.place("transfers", FAR)


@plants("link_down")
def a_transfer_in_a_plane_whose_links_are_down(copy):
    copy.strike("link_down", "plane-1", 0)
    return copy.place("transfers", UPDATE)


@plants("resting")
def a_gateway_that_rests_in_the_midst_of_an_upload(copy):
    row = copy.find("transfers", **DOWN)
    rest = {"round": 0, "time_s": float(row["start_s"]) + 10, "node": row["src"]}
    copy.append("events", rest | {"event": "resting"})
    return copy.place("transfers", row)


@plants("resting")
def a_rest_that_was_never_logged(copy):
    return copy.change("power", {"round": "1"}, resting=1)


@plants("resting", [SECOND_FORMAT])
def a_resting_gateway(copy):
    row = copy.find("transfers", **DOWN)
    copy.change("power", {"round": row["round"], "satellite": row["src"]}, resting=1)
    return copy.place("transfers", row)


@plants("impairment")
def a_slow_link_at_full_rate(copy):
    return copy.change("links", {"round": "2", "src": "relay-3"}, rate_mbps=100)


@plants("impairment")
def a_lossy_link_without_loss(copy):
    return copy.change("links", DOWN | {"round": "3"}, loss=0)


@plants("merged_once")
def an_update_merged_twice(copy):
    return copy.append("merges", copy.find("merges", node="ground") | {"round": 7, "time_s": 2400})


@plants("arrival")
def a_merge_before_the_arrival(copy):
    arrived_s = float(copy.find("transfers", **UPDATE)["end_s"])
    return copy.change("merges", MERGE, time_s=arrived_s - 0.001)


@plants("arrival")
def a_merge_of_what_never_came(copy):
    copy.remove("transfers", UPDATE)
    return copy.place("merges", MERGE)


@plants("arrival")
def a_merge_that_hides_an_updates_age(copy):
    return copy.change("merges", {"node": "ground"}, trained_round=7)


@plants("arrival", [None, SECOND_FORMAT])
def a_merge_that_dates_an_update_a_round_ahead(copy):
    return copy.change("merges", {"round": "0", "outcome": "merged"}, trained_round=1)


@plants("arrival", [SECOND_FORMAT])
def a_merge_of_what_is_no_update(copy):
    row = copy.find("transfers", payload="satellite_update")
    copy.change("transfers", row, payload="orbit_model")
    return copy.place("merges", {"transfer_id": row["transfer_id"]})


@plants("arrival")
def an_arrival_that_no_merge_records(copy):
    copy.remove("merges", MERGE)
    return copy.place("transfers", UPDATE)


@plants("arrival")
def a_ground_merge_after_its_rounds_close(copy):
    merge = copy.find("merges", node="ground")
    return copy.change("merges", merge, time_s=float(merge["time_s"]) + 1)


@plants("checksum")
def a_corrupt_update_merged(copy):
    copy.change("transfers", UPDATE, outcome="corrupt")
    return copy.place("merges", MERGE)


@plants("poison")
def nan_merged(copy):
    return copy.change("merges", {"outcome": "input_not_finite"}, outcome="merged")


@plants("schedule")
def a_fault_that_never_fired(copy):
    copy.remove("faults", {"target": "sat-1-2"})
    return "scenario.yaml", None


@plants("schedule")
def a_fault_that_nobody_asked_for(copy):
    return copy.strike("crash", "sat-1-2", 7)


@plants("totals")
def a_byte_too_many(copy):
    with copy.editing("summary.json") as summary:
        summary["bytes"]["isl"] += 1
    return "summary.json", None


@plants("totals")
def a_better_accuracy(copy):
    with copy.editing("summary.json") as summary:
        summary["accuracy"]["personal"] += 0.01
    return "summary.json", None


@plants("totals")
def an_orbit_visible_without_a_pass(copy):
    copy.rewrite_rounds(lambda line: {"visible": [0, *line["visible"]]})
    return "rounds.jsonl", 1


@plants("totals", [None, FIRST_FORMAT])
def all_downloads_deleted(copy):
    first = copy.find("transfers", link="uplink")
    copy.rewrite_transfers(lambda row: None if row["payload"] == "ground_model" else row)
    return "rounds.jsonl", int(first["round"]) + 1


@plants("totals", [None, FIRST_FORMAT, SECOND_FORMAT])
def a_personal_accuracy_that_the_orbits_contradict(copy):
    def raised(holder):
        scores = holder.get("accuracy")
        return {"accuracy": scores | {"personal": scores["personal"] + 1}} if scores else {}

    copy.rewrite_rounds(raised)
    with copy.editing("summary.json") as summary:
        summary |= raised(summary)
    return "rounds.jsonl", summary["rounds_done"]


@plants("totals")
def a_dropped_update_that_the_summary_hides(copy):
    with copy.editing("summary.json") as summary:
        summary["dropped_updates"]["input_not_finite"] -= 1
    return "summary.json", None


@plants("totals")
def a_target_that_was_never_reached(copy):
    with copy.editing("summary.json") as summary:
        summary["to_target"] = {"time_s": 300, "bytes": 1, "samples_trained": 1}
    return "summary.json", None


@plants("totals")
def a_row_past_the_end_of_a_finished_run(copy):
    return copy.append("transfers", copy.find("transfers") | {"round": 8})


def spoil_ground_model(copy, value):
    path = copy.folder / "models/ground.safetensors"
    tensors = safetensors.numpy.load(path.read_bytes())
    path.write_bytes(safetensors.numpy.save(tensors | {"fc3.bias": np.full(10, value, "f4")}))


@plants("model_hash")
def another_model(copy):
    spoil_ground_model(copy, 1)
    return "summary.json", None


@plants("model_hash")
def a_missing_model(copy):
    (copy.folder / "models/orbit-2.safetensors").unlink()
    return "models/orbit-2.safetensors", None


@plants("finite")
def an_infinite_model(copy):
    spoil_ground_model(copy, np.inf)
    return "models/ground.safetensors", None


def test_a_troubled_run_passes_with_every_rule_at_work(original):
    found = audit(original)
    assert found.violations == []
    assert all(found.checked[rule] for rule in RULES)
    assert found.checked["rate"] == sum(
        r["path"].count(">") for r in read_table(original, "transfers")
    )
    assert {planted.values[0] for planted in PLANTED} == set(RULES)


@pytest.mark.parametrize(("rule", "plant", "folder"), PLANTED)
def test_a_planted_violation_is_found_at_its_line(original, tmp_path, rule, plant, folder):
    file, line = plant(copy := copy_of(folder or original, tmp_path))
    assert (rule, file, line) in [each[:3] for each in audit(copy.folder).violations]


def test_in_format_2_an_unforeseen_crash_may_cut_into_an_earlier_rounds_booking(tmp_path):
    copy = copy_of(SECOND_FORMAT, tmp_path)
    copy.strike("crash", "sat-0-2", 1, "live")
    place = copy.retime({"src": "sat-0-2"}, 299.9, 300.1)
    assert ("dead_node", *place) not in [each[:3] for each in audit(copy.folder).violations]


def test_a_link_that_is_back_before_its_hop_spares_the_transfer(copy):
    first_s, *_ = times_s(copy.find("transfers", **FAR))
    copy.strike_at("link_down", "sat-1-2:sat-1-3", first_s + 0.01)
    # Only links.csv, which still calls the link open, is wrong.
    assert {(each.rule, each.file) for each in audit(copy.folder).violations} == {
        ("link_down", "links.csv")
    }


def test_the_command_exits_by_its_verdict_and_keeps_its_output_short(copy):
    assert "No violations in 4 committed rounds" in cli("audit", FIRST_FORMAT).stdout
    with copy.editing("scenario.yaml") as scenario:
        scenario["links"]["isl"]["rate_mbps"] = 1
    lines = cli("audit", copy.folder, status=1).stdout.splitlines()
    assert lines[0] == "links.csv:4: grant: 100 Mbps is above the scenario's 1"
    assert len(lines) < 15 < len(audit(copy.folder).violations)
    assert "not a whole run folder" in cli("audit", copy.folder / "models", status=2).stderr


def test_a_killed_run_is_audited_up_to_its_last_commit(copy, run_tiny):
    summary = read_summary(run_tiny(TROUBLED | {"rounds": 3}).folder)
    summary |= {"status": "running", "model_hash": None}
    (copy.folder / "summary.json").write_text(json.dumps(summary))
    shutil.rmtree(copy.folder / "models")
    copy.change("transfers", {"round": "3"}, bytes=10**9)
    # The start of a row of round 12, which must not be taken for one of round 1.
    for name in ("transfers.csv", "links.csv", "rounds.jsonl"):
        with (copy.folder / name).open("a") as file:
            file.write("1")
    found = audit(copy.folder)
    assert (found.rounds, found.violations) == (3, [])


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("transfers.csv", ",isl,", ",laser,", "transfers.csv, line 6: 'laser' is no valid link"),
        ("links.csv", ",100.0,", ",nan,", "links.csv, line 4: 'nan' is no valid rate_mbps"),
        ("merges.csv", ",merged", "", "merges.csv, line .*: 7 cells stand under 8 columns"),
        ("contacts.csv", ",", ";", "names no column 'satellite'"),
        ("scenario.yaml", "round_s: 300.0", "round_s: soon", "scenario.yaml: round_s: "),
        ("summary.json", '"format_version": ', '"format_version": 9', "newer fedorbit"),
    ],
)
def test_an_unreadable_file_is_named(copy, name, old, new, message):
    path = copy.folder / name
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        audit(copy.folder)


def test_the_audit_shares_no_code_with_what_it_checks():
    program = (
        "import sys, fedorbit.orchestrator.audit.rules, fedorbit.orchestrator.audit.missed\n"
        "print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    banned = (
        "fedorbit.orchestrator.engine",
        "fedorbit.agents",
        "fedorbit.strategies",
        "fedorbit.network",
        "fedorbit.faults",
        "fedorbit.services",
        "fedorbit.orbits",
        "torch",
    )
    assert [name for name in modules if name.startswith(banned)] == []
