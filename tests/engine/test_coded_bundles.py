"""Top-k of one number in four, over contacts that lose and reorder bundles. Worked out by hand."""

import json

import numpy as np
import pytest
from engine.scripts import A, B, G, contact, fault, send
from engine.simulation import PLUGINS, extend

ALWAYS = [contact(G, A), contact(A, G), contact(A, B), contact(B, A)]
MODEL, ZEROS = [8, 4, 2, 1], [0, 0, 0, 0]


@pytest.fixture
def coded(planned):
    def coded(*script, contacts=ALWAYS, feedback=True, **keys):
        codec = {"name": "top_k", "share": 0.25, "feedback": feedback}
        strategy = {"name": str(PLUGINS / "coded.py"), "script": list(script)}
        return planned(contacts, {"strategy": strategy, "links.compression": codec} | keys)

    return coded


def model(at_s, row=MODEL, **options):
    return send(G, A, at_s, kind="model", row=row, **options)


def update(at_s, row, **options):
    return send(A, G, at_s, kind="update", row=row, update_of="model", **options)


def got(run, node):
    return [json.loads(row.reason) for row in run.rows("events", event="got", node=node)]


def test_a_receivers_copy_catches_up_as_it_acknowledges(coded):
    script = model(0), model(10), send(A, G, 20), model(30), send(A, G, 40), model(50)
    assert got(coded(*script), A) == [[8, 0, 0, 0], [8, 0, 0, 0], [8, 4, 0, 0], [8, 4, 2, 0]]


@pytest.mark.parametrize(("feedback", "second"), [(True, [8, 4, 2, 3]), (False, MODEL)])
def test_an_update_is_applied_to_what_the_ground_meant_to_send(coded, feedback, second):
    run = coded(model(0), update(10, [8, 0, 3, 2]), update(20, [8, 0, 0, 0]), feedback=feedback)
    assert got(run, G) == [[8, 4, 5, 1], second]
    sizes = [row.value for row in run.rows("events", event="previewed")]
    assert sizes == [row.bytes for row in run.rows("transfers")]


def test_an_update_that_is_a_change_already_goes_from_zero(coded):
    run = coded(model(0), update(10, [0, 0, 3, 2]), update(20, ZEROS))
    assert got(run, G) == [[0, 0, 3, 0], [0, 0, 0, 2]]


@pytest.mark.parametrize(("start", "last"), [([8, 0, 0, 0], 5), ([8, 0, 0, 2], 3)])
def test_what_the_senders_own_weights_still_hold_is_not_added_again(coded, start, last):
    run = coded(model(0), update(10, [8, 0, 3, 2]), update(20, [8, 0, 0, 2], started_from=start))
    assert got(run, G)[1] == [8, 4, 2, last]


def test_an_exact_state_is_a_reference_and_an_exact_update_leaves_the_residual(coded):
    updates = update(10, [8, 4, 5, 3]), update(20, [1, 2, 3, 4], exact=True), update(30, MODEL)
    run = coded(model(0, exact=True), *updates)
    assert (got(run, A), got(run, G)) == ([MODEL], [[8, 4, 5, 1], [1, 2, 3, 4], [8, 4, 2, 3]])


GAP = [contact(A, G, end_s=50), contact(A, G, start_s=300)]


@pytest.mark.parametrize("option", [{"expires_s": 200}, {"max_wait_s": 0}])
@pytest.mark.parametrize("faults", [[], [fault("crash", A, 150, 120)]])
def test_a_dropped_update_gives_the_residual_back(coded, option, faults):
    script = update(0, [4, 3, 0, 0]), update(100, [0, 0, 2, 0], **option)
    run = coded(*script, update(400, ZEROS), update(410, ZEROS), contacts=GAP, faults=faults)
    assert got(run, G) == [[4, 0, 0, 0], [0, 3, 0, 0], ZEROS]


@pytest.mark.parametrize(
    "loss", [{"contacts": GAP}, {"faults": [fault("hang", G, 50, 250)]}], ids=["unsent", "unread"]
)
def test_a_replaced_update_counts_for_nothing_in_the_end_across_a_resume(coded, loss):
    """The third is coded before the second is known to be lost, so the fifth makes up for it."""
    first = update(0, [4, 3, 0, 0]), update(100, [0, 0, 2, 0])
    later = update(200, ZEROS, replaces=True), *(update(t, ZEROS) for t in (400, 410, 420))
    run = extend(coded(*first, *later, rounds=1, **loss).folder, 2)
    assert got(run, G) == [[4, 0, 0, 0], [0, 0, 2, 0], [0, 3, 0, 0], [0, 0, -2, 0], ZEROS]


def test_a_slow_update_finds_its_reference_after_newer_ones_are_acknowledged(coded):
    newer = [step for t in (20, 40, 60) for step in (model(t, [9, 9, 9, t]), send(A, G, t + 10))]
    run = coded(model(0), update(10, [8, 0, 3, 0], kb=400), *newer)
    assert got(run, G) == [[8, 4, 5, 1]]
    assert run.times_s("got", node=G) == [410]


def test_each_key_codes_its_own_messages(coded):
    script = send(A, G, 0, row=MODEL), send(A, B, 0, row=MODEL)
    top_k = {"name": "top_k", "share": 0.5}
    run = coded(*script)
    assert (got(run, G), got(run, B)) == ([[8, 0, 0, 0]], [MODEL])
    run = coded(*script, **{"links.compression": "none", "links.isl.compression": top_k})
    assert (got(run, G), got(run, B)) == ([MODEL], [[8, 4, 0, 0]])


def test_an_exact_message_is_not_rounded(coded):
    row = [1, 0.3]
    run = coded(model(0, row), model(9, row, exact=True), **{"links.compression": "int8"})
    assert np.array(got(run, A)) == pytest.approx(np.array([[1, 38 / 127], row]), abs=1e-7)
