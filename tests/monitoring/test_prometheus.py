import json
import re
import shutil
import subprocess
from collections import Counter
from datetime import datetime
from pathlib import Path
from urllib.request import urlopen

import pytest
import yaml
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from fedorbit.errors import InputError
from fedorbit.metrics import FAMILIES
from fedorbit.orchestrator.monitoring.export import export_history
from fedorbit.orchestrator.monitoring.scrape import scrape_files
from monitoring.real_prometheus import (
    blocks,
    manual,
    needs_prometheus,
    prometheus,
    queries,
    shell,
)
from pages.drawn import EVENTFUL, FAULTS, STATIONS, commit
from support import (
    FEDORBIT,
    REPOSITORY,
    SMALL_FLEET,
    as_options,
    read_summary,
    read_table,
    wait_for,
)

START_S = datetime.fromisoformat("2026-01-01T00:00:00Z").timestamp()
LIVE, _, HISTORY = manual("prometheus.md").partition("\n## History")


def test_each_process_is_scraped_once():
    targets = {"orchestrator": "h:1", "relay-0": "h:2", "sat-0-0": "h:2", "sat-0-1": "h:2"}
    groups = yaml.safe_load(scrape_files(targets)["targets.yml"])
    assert [(*g["targets"], g["labels"]["node"], g["labels"]["role"]) for g in groups] == [
        ("h:1", "orchestrator", "orchestrator"),
        ("h:2", "relay-0..sat-0-1", "host"),
    ]


def test_the_manual_lists_every_metric_and_rule():
    table = "".join(line for line in LIVE.splitlines() if line.startswith("| `fedorbit_"))
    assert set(re.findall(r"`fedorbit_(\w+)`", table)) == set(FAMILIES)
    groups = yaml.safe_load(scrape_files({})["rules.yml"])["groups"]
    names = [rule.get("record") or rule["alert"] for group in groups for rule in group["rules"]]
    assert [name for name in names if name not in LIVE] == []


def exported(path):
    """By name and labels, each sample's value by its seconds from the start."""
    series = {}
    for family in text_string_to_metric_families(path.read_text(encoding="utf-8")):
        for sample in family.samples:
            own = series.setdefault((sample.name, *sample.labels.values()), {})
            own[round(float(sample.timestamp) - START_S, 3)] = sample.value
    return series


def test_format_1_exports_as_strict_openmetrics(tmp_path):
    export_history(REPOSITORY / "tests/formats/run-v1", tmp_path / "v1.om", force=False)
    series = exported(tmp_path / "v1.om")
    # From 00:09:52.879 to 00:17:20.586.
    in_view = {round(592.879 + 60 * minute, 3): 1 for minute in range(8)} | {1040.586: 0}
    assert series["fedorbit_contact", "sat-0-0", "dresden"] == in_view
    opened = series["fedorbit_link_open_seconds_total", "ground", "sat-0-0", "uplink"]
    assert opened == pytest.approx({300: 0, 600: 7.121, 900: 307.121, 1200: 447.707})
    assert series["fedorbit_staleness_rounds", "1"] == {300: 1, 600: 2, 900: 3, 1200: 4}
    sent = series["fedorbit_link_bytes_total", "sat-0-0", "ground", "downlink"]
    assert sent[1200] == 193_944
    with pytest.raises(InputError, match="--force"):
        export_history(REPOSITORY / "tests/formats/run-v1", tmp_path / "v1.om", force=False)


def test_long_rounds_are_repeated_and_uncommitted_ones_left_out(run_tiny):
    folder = run_tiny(EVENTFUL | {"rounds": 3, "round_s": 800}).folder
    commit(folder, 2)
    export_history(folder, None, force=False)
    series = exported(folder / "history.om")
    assert series["fedorbit_round",] == {800: 0, 1066.667: 0, 1333.333: 0, 1600: 1}
    assert max(time_s for own in series.values() for time_s in own) == 1600
    seen_from = {key[2] for key in series if key[0] == "fedorbit_contact"}
    assert seen_from == {station["name"] for station in STATIONS}
    commit(folder, 0)
    with pytest.raises(InputError, match="no committed round"):
        export_history(folder, None, force=False)


def last_values(folder, tmp_path):
    export_history(folder, tmp_path / "all.om", force=True)
    return {key: own[max(own)] for key, own in exported(tmp_path / "all.om").items()}


def sums_of(values, name, label=-1):
    totals = Counter()
    for (own, *labels), value in values.items():
        if own == f"fedorbit_{name}":
            totals[labels[label]] += value
    return +totals


def test_format_2_exports_its_faults_and_claims_no_empty_queues(tmp_path):
    values = last_values(folder := REPOSITORY / "tests/formats/run-v2", tmp_path)
    assert sums_of(values, "link_bytes_total") == {"isl": 2_237_504, "downlink": 44_640}
    assert sums_of(values, "updates_total") == Counter(outcomes(folder, "merges"))
    assert not any("queued" in name or "bundle" in name for name, *_ in values)
    hung = exported(tmp_path / "all.om")["fedorbit_node_up", "sat-0-1"]
    assert list(hung.values()) == [1, 0, 1]


def outcomes(folder, table):
    return [row["outcome"] for row in read_table(folder, table)]


@pytest.mark.parametrize("fixture", ["eventful", "doves", "postcards"])
def test_the_history_ends_with_the_ledger_and_with_what_the_run_served(fixture, request, tmp_path):
    folder = request.getfixturevalue(fixture)
    values, summary = last_values(folder, tmp_path), read_summary(folder)
    assert sums_of(values, "link_bytes_total") == +Counter(summary["bytes"])
    assert sums_of(values, "transfers_total") == Counter(outcomes(folder, "transfers"))
    updates = summary["dropped_updates"] | {"merged": summary["merged_updates"]}
    assert sums_of(values, "updates_total") == updates == Counter(outcomes(folder, "merges"))
    assert sums_of(values, "faults_total") == summary["faults"]
    # A run serves the numbers that it commits.
    served = json.loads((folder / "checkpoint/commit.json").read_text())["totals"]["metrics"]
    served = {
        tuple(f"fedorbit_{key}".split()): n for key, n in served.items() if "duration" not in key
    }
    assert served == {key: n for key, n in values.items() if key[0] != "fedorbit_contact"}


def test_queues_hold_what_was_sent_and_has_not_arrived(postcards, tmp_path):
    export_history(postcards, tmp_path / "all.om", force=False)
    series, events = exported(tmp_path / "all.om"), read_table(postcards, "events")
    sent = {row["bundle"]: row for row in events if row["event"] == "sent"}
    left_s = {row["bundle"]: float(row["time_s"]) for row in events if row["event"] == "replaced"}
    for row in read_table(postcards, "transfers"):
        if row["dst"] == "ground" and row["outcome"] == "delivered":
            left_s[row["transfer_id"].removesuffix("-downlink")] = float(row["end_s"])
    backlogs = []
    for time_s in range(300, 2401, 300):
        waiting = [
            row
            for name, row in sent.items()
            if float(row["time_s"]) <= time_s < left_s.get(name, 1e9)
        ]
        queued, ages_s = (
            [own[time_s] for key, own in series.items() if key[0] == f"fedorbit_{name}"]
            for name in ("queued_bytes", "oldest_bundle_age_seconds")
        )
        assert sum(queued) == sum(float(row["value"]) for row in waiting)
        assert max(ages_s) == max((time_s - float(row["time_s"]) for row in waiting), default=0)
        backlogs.append(sum(queued))
    assert len(set(backlogs)) > 1


def test_a_crash_inside_a_round_shows_for_the_host_and_its_relay(run_tiny):
    crash = {"kind": "crash", "target": "sat-0-0", "at_s": 310, "duration_s": 45}
    folder = run_tiny(
        SMALL_FLEET | {"rounds": 3, "faults": [crash], "strategy.name": "isolated"}
    ).folder
    export_history(folder, None, force=False)
    series = exported(folder / "history.om")
    down = {key[1]: own for key, own in series.items() if "node_up" in key[0] and 0 in own.values()}
    assert down == {node: {300: 1, 600: 0, 900: 1} for node in ("relay-0", "sat-0-0")}
    scopes = {key[2] for key in series if key[:2] == ("fedorbit_accuracy_ratio", "all")}
    assert scopes == {"personal", "spread", "general", "redrawn"}


@pytest.mark.slow
@needs_prometheus
def test_promtool_passes_the_configuration_and_the_rules(tmp_path):
    for name, text in scrape_files({"ground": "127.0.0.1:1"}).items():
        (tmp_path / name).write_text(text)
    shutil.copy(Path(__file__).with_name("rules_test.yaml"), tmp_path)
    assert "11 rules found" in shell("promtool check config prometheus.yml", tmp_path)
    assert "SUCCESS" in shell("promtool test rules rules_test.yaml", tmp_path)


@pytest.mark.slow
@needs_prometheus
def test_every_query_has_an_answer_and_the_history_agrees(tmp_path):
    folder = tmp_path / "runs/mine"
    lasting = [FAULTS[2] | {"rounds": None}, {"kind": "hang", "target": "sat-1-1", "rounds": None}]
    lasting.append({"kind": "link_down", "target": "plane-1", "round": 5, "rounds": None})
    scenario = EVENTFUL | {"rounds": 400, "faults": lasting, "evaluation.every": 2}
    scenario |= {"compute.samples_per_s": 50, "power": {}}
    command = [FEDORBIT, "run", *as_options(scenario), "--speed=600", f"--out={folder}"]
    with subprocess.Popen(command) as run:
        try:
            wait_for((folder / "prometheus/rules.yml").exists)
            with prometheus(blocks(LIVE, "sh")[0], tmp_path) as ask:
                unanswered = set(queries(LIVE))
                assert len(unanswered) > 20

                def all_are_answered():
                    unanswered.difference_update([query for query in unanswered if ask(query)])
                    assert read_summary(folder)["rounds_done"] < 80, unanswered
                    return not unanswered

                wait_for(all_are_answered, 300)
                nodes = json.loads((folder / "nodes.json").read_text())
                wait_for(lambda: len(ask("up == 1")) == len(nodes) == 8, 20)
                for node in nodes.values():
                    with urlopen(node["metrics_url"]) as reply:
                        subprocess.run(
                            ["promtool", "check", "metrics"], input=reply.read(), check=True
                        )
                scraped = ask('{__name__=~"fedorbit_.*"}[10m]')
                firing = {each["metric"]["alertname"] for each in ask("ALERTS")}
        finally:
            run.terminate()
    assert {"NodeDown", "TransfersFailing"} <= firing

    *loading, serving = blocks(HISTORY, "sh")[0].splitlines()
    shell("\n".join(loading), tmp_path)
    end_s = START_S + 300 * read_summary(folder)["rounds_done"]
    whole = {"start": START_S, "end": end_s, "step": 30}
    with prometheus(serving, tmp_path) as ask:
        assert [query for query in queries(HISTORY) if not ask(query, **whole)] == []
        assert_each_contact_shows(ask, folder, end_s)
        history = ask(f'{{__name__=~"fedorbit_.*"}}[{end_s - START_S + 1:.0f}s]', time=end_s)
    assert_scraped_values_are_in(history, scraped)


def assert_each_contact_shows(ask, folder, end_s):
    shown = 0
    for row in read_table(folder, "contacts"):
        rise_s, fall_s = (datetime.fromisoformat(row[e]).timestamp() for e in ("start", "end"))
        station = json.dumps(row["station"].removeprefix("'"))
        query = f'fedorbit_contact{{satellite="{row["satellite"]}", station={station}}} == 1'
        if fall_s < end_s:
            instants_s = rise_s - 0.001, rise_s, fall_s - 0.001, fall_s
            seen = [bool(ask(query, time=f"{instant_s:.3f}")) for instant_s in instants_s]
            assert seen == [False, True, True, False], row
            shown += 1
    assert shown >= 3


def assert_scraped_values_are_in(history, scraped):
    """Whatever a node served at some moment, the export has at the end of some round."""

    def values_of(result):
        added = ("instance", "job", "node", "role")
        return {
            frozenset(pair for pair in each["metric"].items() if pair[0] not in added): [
                float(value) for _, value in each["values"]
            ]
            for each in result
        }

    history, scraped = values_of(history), values_of(scraped)
    names = {dict(labels)["__name__"] for labels in history}
    names.remove("fedorbit_contact")
    compared = {labels for labels in scraped if dict(labels)["__name__"] in names}
    assert {dict(labels)["__name__"] for labels in compared} == names
    for labels in compared:
        last = scraped[labels][-1]
        assert any(last == pytest.approx(value, abs=1e-3) for value in history[labels]), labels
