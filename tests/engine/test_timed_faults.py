"""Faults at an instant, on whatever is under way. Links carry 1 kB/s."""

import pytest
from engine.scripts import A, B, C, G, contact, fault, ledger, logged, send, train, wake
from engine.simulation import PLUGINS

LINE = [contact(A, B), contact(B, C)]
# With no rate, every training takes the least time.
TRAINING_100_S = {"compute.least_training_s": 100}


@pytest.mark.parametrize(
    "times", [{"at_s": 30.5, "duration_s": 45}, {"at": "2026-01-01T00:00:30.5Z", "duration_s": 45}]
)
def test_an_outage_in_mid_hop_keeps_what_has_arrived(scripted, times):
    down = {"kind": "link_down", "target": f"{A}:{B}"} | times
    run = scripted(LINE, send(A, B, 0, 100), faults=[down])
    assert ledger(run) == [(f"{A}>{B}", 0, 30.5, 30.5), (f"{A}>{B}", 75.5, 145, 69.5)]
    assert [(r.start_s, r.end_s) for r in run.rows("faults")] == [(30.5, 75.5)]
    open_s = [(r.start_s, r.end_s) for r in run.rows("links", round=0, src=A)]
    assert open_s == [(0, 30.5), (75.5, 250)]
    assert logged(run, "contact", node=A) == [(B, 0), (B, 75.5)]


def test_bytes_in_flight_at_an_outage_are_sent_again(scripted):
    run = scripted(
        [contact(A, B, delay_s=5)], send(A, B, 0, 100), faults=[fault("crash", B, 30, 70)]
    )
    assert [row[1:] for row in ledger(run)] == [(0, 30, 25), (100, 180, 75)]


def test_a_hop_that_ends_as_a_fault_begins_has_arrived(scripted):
    run = scripted(LINE, send(A, B, 220, 30), faults=[fault("crash", B, 250, 100)])
    assert logged(run, "got") == [("data", 250)]


@pytest.mark.parametrize(
    "slowing", [{"kind": "slow", "rate_factor": 0.25}, {"kind": "loss", "share": 0.75}]
)
def test_a_hop_slows_for_just_the_faults_span(scripted, slowing):
    run = scripted(LINE, send(A, B, 0, 100), faults=[fault("", A, 20, 40) | slowing])
    assert [row[1:] for row in ledger(run)] == [(0, 20, 20), (20, 60, 10), (60, 130, 70)]


def test_a_fault_elsewhere_cuts_nothing(scripted):
    run = scripted(LINE, send(A, B, 0, 100), faults=[fault("crash", C, 20, 40)])
    assert ledger(run) == [(f"{A}>{B}", 0, 100, 100)]


def test_nobody_avoids_a_fault_before_it_strikes(scripted):
    plan = [contact(A, G, 100, 200), contact(A, B), contact(B, G, 300, station="south")]
    run = scripted(plan, send(A, G, 0, 10), faults=[fault("crash", "station:north", 90, 500)])
    assert ledger(run) == [(f"{A}>{B}", 90, 100, 10), (f"{B}>{G}", 300, 310, 10)]


@pytest.mark.parametrize("slowing", [{"rate_factor": 0.001}, {"rate_factor": 1, "latency_s": 400}])
def test_a_slowed_station_is_passed_over_though_its_pass_is_longer(scripted, slowing):
    plan = [contact(A, G), contact(A, G, 0, 100, station="south")]
    run = scripted(plan, send(A, G, 5, 10), faults=[fault("slow", "north", 0, None, **slowing)])
    assert logged(run, "got") == [("data", 15)]


def test_a_crashed_node_keeps_its_store(scripted):
    plan = [contact(A, B, 0, 50), contact(B, G, 100)]
    run = scripted(plan, send(A, G, 0, 30), faults=[fault("crash", B, 60, 400)])
    assert ledger(run) == [(f"{A}>{B}", 0, 30, 30), (f"{B}>{G}", 460, 490, 30)]
    assert logged(run, "restarted", node=B) == [("", 460)]


def test_the_source_sends_again_what_is_stranded_on_a_crashed_node(scripted):
    plan = [contact(A, B, 0, 50), contact(B, G, 100), contact(A, G, 300, 400)]
    run = scripted(plan, send(A, G, 0, 30), faults=[fault("crash", B, 60, None)])
    assert logged(run, "sent_again", node=A) == [(G, 60)]
    assert logged(run, "got") == [("data", 330)]


def test_a_bundle_goes_on_after_its_source_has_crashed(scripted):
    run = scripted(LINE, send(A, C, 0, 30), faults=[fault("crash", A, 40, None)])
    assert logged(run, "got") == [("data", 60)]


def test_a_crash_loses_the_training_and_puts_off_timers(scripted):
    script = train(A, 10), wake(A, 70), train(A, 300), wake(A, 500)
    run = scripted(LINE, *script, faults=[fault("crash", A, 50, 100)], **TRAINING_100_S)
    told = [(r.event, r.time_s) for r in run.rows("events", node=A) if r.event != "contact"]
    assert told == [
        *[("started", 0), ("training_started", 10), ("training_lost", 50)],
        *[("restarted", 150), ("woke", 150), ("training_started", 300)],
        *[("training_ended", 400), ("trained", 400), ("woke", 500)],
    ]
    assert run.summary["samples_trained"] == run.samples[A]


def test_a_node_that_is_down_at_launch_starts_when_it_is_up(planned):
    keys = {"strategy": {"name": str(PLUGINS / "eager.py")}, "faults": [fault("crash", A, 0, 70)]}
    run = planned(LINE, keys | TRAINING_100_S)
    assert [run.times_s("training_ended", node=node) for node in (A, B)] == [[170], [100]]


def test_a_returning_node_hears_of_its_restart_before_all_else(scripted):
    # The bundle is on its way when the fault that ends with the crash gives it up.
    faults = [fault("crash", A, 50, 100), fault("link_down", f"{B}:{C}", 150, None)]
    plan = [contact(A, B, 0, 20), contact(B, C, 200)]
    run = scripted(plan, send(A, C, 0, 10, max_wait_s=500), faults=faults)
    told = [row.event for row in run.rows("events", node=A, time_s=150)]
    assert told == ["given_up", "restarted", "undelivered"]


def test_a_hang_pauses_the_training_and_leaves_messages_unread(scripted):
    script = train(B, 10), send(A, B, 60, 10, "own"), send(A, C, 80, 10, "passing")
    run = scripted(LINE, *script, faults=[fault("hang", B, 50, 300)], **TRAINING_100_S)
    assert logged(run, "got") == [("passing", 100), ("own", 350)]
    assert run.rows("events", event="got", subject="own")[0].value == 70
    assert run.times_s("trained") == [410]
    assert not logged(run, "restarted")


def test_a_straggle_lengthens_each_training_that_it_meets_once(scripted):
    script = train(A, 0), train(A, 200), train(A, 600)
    faults = [fault("straggle", A, 50, 200, delay_s=7)]
    run = scripted(LINE, *script, faults=faults, **TRAINING_100_S)
    assert run.times_s("trained") == [107, 307, 700]


def test_training_lasts_its_samples_over_the_rate_or_the_least_time(scripted):
    keys = {"compute.samples_per_s": 0.5, "compute.least_training_s": 20}
    run = scripted(LINE, train(A, 10, epochs=3), train(B, 10, epochs=0), **keys)
    assert run.times_s("trained") == [30, 10 + 3 * run.samples[A] / 0.5]


def test_a_corrupt_fragment_goes_four_times_and_then_pauses(scripted):
    run = scripted(LINE, send(A, B, 0, 10), faults=[fault("corrupt", A, 0, 100, share=1)])
    rows = [(row.start_s, row.outcome) for row in run.rows("transfers")]
    # The fault's end ends the pause.
    assert rows == [*((start_s, "corrupt") for start_s in (0, 10, 20, 30)), (100, "delivered")]
    run = scripted(LINE, send(A, B, 0, 10), faults=[fault("corrupt", A, 0, 500, share=1)])
    assert [row.start_s for row in run.rows("transfers")][3:6] == [30, 340, 350]


def test_a_fault_at_a_rate_of_0_changes_nothing(scripted):
    never = [{"kind": "crash", "target": "sat-*", "rate": 0}]
    one, other = (scripted(LINE, send(A, C, 0, 30), train(A, 0), faults=f) for f in (never, []))
    assert one.rows("events") == other.rows("events") and not one.rows("faults")
