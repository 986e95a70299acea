"""Plan files in place of orbits, and the commands that print plans and routes."""

import io
import json
import shutil

import pytest

from fedorbit.errors import InputError
from fedorbit.network.exported import exported_plan
from fedorbit.network.plan_files import write_plan
from fedorbit.network.planning import Planner
from fedorbit.orchestrator.api import resume, run
from fedorbit.orchestrator.audit.rules import audit
from fedorbit.scenario.loading import load_scenario
from support import SMALL_FLEET, TINY, check_ledger, cli, read_summary, read_table

# Node 9 is the ground. 1,000 bytes take a second.
CHAIN = """\
a contact +0 +100 1 2 1000
a contact +50 +52 2 9 1000
a contact +70 +90 2 9 1000
a contact +80 +90 9 3 1000
a contact +30 +30 1 9 1000
a range +0 +100 1 2 2
"""
TWO_PLANES = "src,dst,start_s,end_s\n" + "".join(
    f"{a},{b},{start},{end}\n{b},{a},{start},{end}\n"
    for a, b, start, end in [("a", "b", 0, 900), ("b", "gs", 100, 700), ("c", "gs", 400, 900)]
)


def written(tmp_path, text, name="plan.txt"):
    (tmp_path / name).write_text(text)
    return str(tmp_path / name)


def export(tmp_path, name, keys, form):
    write_plan(exported_plan(load_scenario(name, TINY | keys)), form, text := io.StringIO())
    return written(tmp_path, text.getvalue(), f"exported.{form}")


def route(*arguments):
    found = json.loads(cli("route", *arguments, "--format=json").stdout)
    keys = "src", "dst", "start_s", "end_s"
    return found["arrival_s"], [tuple(hop[key] for key in keys) for hop in found["hops"]]


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("demo", SMALL_FLEET | {"rounds": 12, "ground.antennas": 1, "links.loss": 0.1}),
        ("crosslink", {"data.name": "synthetic", "links.downlink_radio": "ka-downlink"}),
    ],
)
def test_an_exported_plan_gives_the_same_run(name, keys, run_tiny, tmp_path):
    from_file = run_tiny(keys | {"links.plan": export(tmp_path, name, keys, "plan")}, name).folder
    from_orbits = run_tiny(keys, name).folder
    assert read_summary(from_file)["merged_on_ground"]
    assert read_summary(from_file)["model_hash"] == read_summary(from_orbits)["model_hash"]
    assert check_ledger(from_file) == check_ledger(from_orbits)


@pytest.mark.parametrize("form", ["ion", "hdtn"])
def test_whole_seconds_give_the_same_run_through_ion_and_hdtn(form, run_tiny, tmp_path):
    keys = SMALL_FLEET | {"rounds": 12}
    whole = keys | {"links.plan": export(tmp_path, "demo", keys, "ion")}
    first = run_tiny(whole).folder
    second = run_tiny(keys | {"links.plan": export(tmp_path, "demo", whole, form)}).folder
    assert read_summary(first)["model_hash"] == read_summary(second)["model_hash"]
    assert check_ledger(first) == check_ledger(second)
    # Rounding moves no pass into another round here, so the orbits' own run agrees as well.
    assert read_summary(run_tiny(keys).folder)["model_hash"] == read_summary(first)["model_hash"]


def test_a_plan_of_passes_alone_may_assume_its_rings(run_tiny, tmp_path):
    orbits = run_tiny(keys := SMALL_FLEET | {"rounds": 24}).folder
    keys |= {"links.plan": str(orbits / "contacts.csv"), "start": "2026-01-01"}
    folder = run_tiny(keys).folder
    assert any(row["link"] == "isl" for row in check_ledger(folder))
    assert "links are assumed" in " ".join(read_summary(folder)["assumptions"])
    times = [[list(r.values())[:4] for r in read_table(f, "contacts")] for f in (orbits, folder)]
    assert times[0] == times[1]


@pytest.mark.slow
def test_a_run_over_grpc_keeps_its_plan_and_resumes_without_the_original(tmp_path):
    keys = {"links.plan": written(tmp_path, TWO_PLANES), "links.plan_ground": "GS", "rounds": 2}
    keys |= {"links.plan_planes": [["a", "b"], ["c"]], "data.alpha": 100}
    keys["faults"] = [
        {"kind": "loss", "target": "sat-0-0:sat-0-1"},
        {"kind": "slow", "target": "gs"},
    ]
    whole = run("demo", TINY | keys | {"rounds": 3}, out=tmp_path / "whole", in_process=True)
    run("demo", TINY | keys, out=tmp_path / "part")
    (tmp_path / "plan.txt").unlink()
    resumed = resume(tmp_path / "part", {"rounds": 3}, in_process=True)
    assert resumed.summary["model_hash"] == whole.summary["model_hash"]
    paths = {row["path"] for row in check_ledger(resumed.folder)}
    assert {"relay-0>sat-0-1", "sat-0-1>ground", "sat-1-0>ground"} <= paths
    page = (resumed.folder / "report.html").read_text()
    assert 'id="contacts"' in page
    assert 'id="map"' not in page

    (copy := resumed.folder / "plan/plan.txt").write_text(TWO_PLANES.replace("100,", "200,"))
    assert "the plan file has no contact" in str(audit(resumed.folder))
    with pytest.raises(InputError, match="has other content than when the run began"):
        resume(resumed.folder, {"rounds": 4}, in_process=True)
    shutil.copy(written(tmp_path, TWO_PLANES), copy)
    assert not audit(resumed.folder).violations


def test_a_plan_with_no_planes_has_satellites_as_clients_and_names_what_it_leaves_out(tmp_path):
    scenario = load_scenario(
        "demo", {"links.plan": written(tmp_path, CHAIN), "links.plan_ground": 9}
    )
    assert scenario.clients == ["sat-0-0", "sat-1-0", "sat-2-0"]
    left_out, *_, short = Planner(scenario).check()
    assert left_out.endswith("line 5: left out 1 to 9, as it does not end after it starts")
    assert short == "The plan ends at 100 s, and the run at 18,000 s."


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"links.plan_ground": None}, "say which nodes of plan.txt are ground stations"),
        ({"links.plan_ground": "gss"}, "no node 'gss'; did you mean gs"),
        ({"links.plan_ground": ["a", "b", "c", "gs"]}, "leaves no satellite"),
        ({"links.plan_planes": [["a", "gs"]]}, "'gs' is there twice, or is a station"),
        ({"links.plan_planes": [["a", "c"], ["b"]]}, "sat-0-1.*links.plan_planes"),
        ({"links.uplink_radio": "ka-uplink"}, "no orbits to take ranges from"),
        ({"power": {}, "compute.samples_per_s": 5}, "no orbits to find eclipses from"),
        ({"links.plan": None}, "plan_ground and plan_planes need `plan`"),
    ],
)
def test_a_plan_that_cannot_run_is_refused(keys, message, tmp_path):
    plan = {"links.plan": written(tmp_path, TWO_PLANES), "links.plan_ground": "gs"}
    with pytest.raises(InputError, match=message):
        Planner(load_scenario("demo", plan | keys)).check()


def test_route_shows_each_fragment_and_keeps_off_the_ground_unless_told(tmp_path):
    plan = written(tmp_path, CHAIN)
    hops = [("1", "2", 10, 15), ("2", "9", 50, 52), ("2", "9", 70, 71)]
    assert route(plan, 1, 9, "--at-s=10", "--bytes=3000") == (71, hops)
    assert route(plan, 1, 3)[0] == 80
    assert route(plan, 1, 3, "--set=links.plan_ground=9") == (None, [])
    assert "no node '7'" in cli("route", plan, 1, 7, status=2).stderr


def test_route_gives_the_time_that_a_run_then_takes(run_tiny):
    folder = run_tiny({"data.name": "synthetic", "rounds": 8}, "crosslink").folder
    events = (row for row in read_table(folder, "events") if row["payload"] == "orbit_update")
    sent = next(row for row in events if row["event"] == "sent")
    rows = [
        row for row in check_ledger(folder) if row["transfer_id"].startswith(sent["bundle"] + "-")
    ]
    options = f"--at-s={sent['time_s']}", f"--bytes={rows[0]['bytes']}"
    arrival_s, hops = route("crosslink", sent["node"], "ground", *options)
    assert (arrival_s, hops[-1][0]) == (float(rows[-1]["end_s"]), rows[-1]["src"])


def test_contacts_prints_a_summary_and_a_plan_that_route_reads(tmp_path):
    summary = json.loads(cli("contacts", "crosslink", "--summary", "--format=json").stdout)
    assert "contacts" not in summary
    assert len(summary["waits"]["satellites"]) == 20
    assert summary["waits"]["worst_wait_s"] == pytest.approx(96 * 60, rel=0.01)
    plan = written(tmp_path, cli("contacts", "crosslink", "--format=ion").stdout)
    first = min(
        row.start_s
        for row in Planner(load_scenario("crosslink"))
        .plan()
        .link("sat-4-3 ground downlink")
        .ending_after(0)
    )
    assert route(plan, "sat-1-2", "gs")[0] == -(-first // 1)


@pytest.mark.slow
def test_hdtns_tutorial_arrives_at_3_s_and_each_public_plan_runs(real_data, run_tiny):
    assert route(real_data / "plans/cgrTutorial.json", 1, 5)[0] == 3
    grounds = {"cgrTutorial.json": 5, "contactPlan_RoutingTest.json": 200}
    grounds |= {"asabr_example.ion": 6, "global.ionrc": 32969}
    for path in (real_data / "plans").glob("[!L]*"):
        keys = {"links.plan": str(path), "links.plan_ground": grounds.get(path.name), "rounds": 2}
        check_ledger(run_tiny(keys).folder)
