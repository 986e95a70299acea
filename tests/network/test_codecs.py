"""Codecs on single states, and two nodes' channels under any order of events."""

import random

import numpy as np
import pytest

from fedorbit.errors import RefusedError
from fedorbit.network.codecs.built_in import Float16, Int8, TopK
from fedorbit.network.codecs.changes import Changes
from fedorbit.network.codecs.payloads import code_tensor, pack, unpack
from fedorbit.nodes.blobs import Blob
from fedorbit.nodes.channels import MOST_UNACKNOWLEDGED, Channel
from fedorbit.nodes.memory import Memory
from fedorbit.state import State
from fedorbit.transport.node_pb2 import Envelope

FIRST = {"w": np.float32([[100, 100, 100, 100]]), "v": np.float32([[50, 50]]), "b": np.float32([1])}


def top_k(share):
    return TopK(TopK.Settings(share=share))


def there_and_back(kind, state):
    codec = kind(kind.Settings())
    return unpack(codec, State.decode(pack(codec, state, seed=0)))


@pytest.mark.parametrize(("kind", "most"), [(Int8, 1 / 254), (Float16, 2**-11)])
def test_rounding_errs_by_at_most_half_a_step_of_each_row(kind, most):
    rows = np.random.default_rng(0).normal(size=(3, 500)) * [[1], [1e-3], [0]]
    exact = {"bias#int8": np.float32([0.1234567]), "count": np.int64([[7]])}
    state = State({"w": np.float32(rows)} | exact, {"e#": {"w": np.float32(rows)}}, {"n": 0.1})
    back = there_and_back(kind, state)
    for weights in (back.model["w"], back.extras["e#"]["w"]):
        error = abs(weights - state.model["w"]).max(axis=1)
        assert weights.dtype == np.float32
        assert (error <= 1.001 * most * abs(rows).max(axis=1)).all() and error.any()
    assert all(back.model[name] == array for name, array in exact.items())
    assert back.numbers == {"n": 0.1}


@pytest.mark.parametrize("kind", [Int8, Float16])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_rounding_hides_no_value_that_is_not_finite(kind, value):
    assert not there_and_back(kind, State({"w": np.float32([[1, value]])})).is_finite()


def test_top_k_rounds_its_count_up_and_takes_the_first_of_equals():
    coded = code_tensor(top_k(0.4), "w", np.float32([[2, -5, 1], [-2, 2, 0]]), 0, {})
    assert coded.decoded.tolist() == [[2, -5, 0], [-2, 0, 0]]
    assert len(code_tensor(top_k(0.07), "w", np.ones((10, 10), "f4"), 0, {}).parts["values"]) == 7


@pytest.mark.parametrize(("size", "index_bytes"), [(256, 1), (257, 2), (65_536, 2), (65_537, 4)])
def test_top_ks_indices_are_as_narrow_as_the_tensor_allows(size, index_bytes):
    coded = code_tensor(top_k(1e-9), "w", np.arange(size, dtype="f4")[None], 0, {})
    assert coded.parts["indices"].nbytes == index_bytes
    assert (coded.decoded[0, -1], coded.decoded.sum()) == (size - 1, size - 1)


class End:
    """A node's channel to the other, and its bundles under way."""

    changes = Changes(top_k(0.25), FIRST, seed=0)

    def __init__(self, name):
        self.name, self.channel, self.store, self.count = name, Channel(), {}, 0

    def send(self, kind, model=None, update_of=None):
        state = model and State({n: np.asarray(a, "f4") for n, a in model.items()}).as_stored()
        draft = state and self.channel.draft(self.changes, kind, state, False, update_of, None)
        bundle, self.count = f"{self.name}-b{self.count}", self.count + 1
        coding_json = self.channel.send(self.changes, bundle, draft, self.store)
        self.store[bundle] = Envelope(bundle=bundle, kind=kind, coding_json=coding_json), draft
        return bundle

    def read(self, source, bundle):
        envelope, draft = source.store.pop(bundle)
        packed = draft and State.decode(draft.packed.payload)
        model = self.channel.receive(self.changes, envelope, packed).model
        return {name: array.tolist() for name, array in model.items()}

    def restart(self):
        saved, blobs = Memory({"state": Blob(State({}))}, channels={"": self.channel}).save()
        contents = {key: Blob(blob.content) for key, blob in blobs.items()}
        self.channel = Memory.load(saved.notes, contents).channels[""]


@pytest.mark.parametrize("update_of", [None, "model"])
@pytest.mark.parametrize(
    "broken", [[[1, np.nan, 1, 1]], [[1, 1, -np.inf, 1]], [[[1, 2, 3, 4]]]], ids=str
)
def test_a_broken_tensor_arrives_as_it_is_and_leaves_no_trace(broken, update_of):
    one, other = End("one"), End("other")

    def exchange(model):
        arrived = other.read(one, one.send("data", model, update_of))
        one.read(other, other.send("hello"))
        return arrived["w"]

    assert exchange({"w": [[104, 103, 100, 100]]}) == [[104, 100, 100, 100]]
    np.testing.assert_array_equal(exchange({"w": broken}), broken)
    if update_of:
        assert exchange(FIRST) == [[100, 103, 100, 100]]
    else:
        assert exchange({"w": [[104, 103, 100, 100]]}) == [[104, 103, 100, 100]]


def test_a_huge_change_drains_from_the_residual():
    one, other = End("one"), End("other")
    rows = [[3e38] * 4] * 2 + [[100] * 4] * 5
    arrived = [other.read(one, one.send("data", {"w": [row]}, "model"))["w"] for row in rows]
    assert np.isfinite(arrived).all() and arrived[-1] == [[100] * 4]


def test_part_of_a_model_leaves_the_rest_of_its_reference():
    one, other = End("one"), End("other")
    for model in ({"w": [[104, 103, 100, 100]]}, {"v": [[51, 52]], "b": [0.5]}):
        arrived = other.read(one, one.send("model", model))
        one.read(other, other.send("hello"))
    assert arrived == {"v": [[50, 52]], "b": [0.5]}
    again = other.read(one, one.send("model", {"w": [[104, 103, 100, 100]]}))
    assert again == {"w": [[104, 103, 100, 100]]}


def test_a_receiver_that_never_answers_costs_a_bounded_memory():
    one, other = End("one"), End("other")
    for _ in range(30):
        other.read(one, one.send("model", FIRST))
    assert len(one.channel.sent) == len(other.channel.received) == MOST_UNACKNOWLEDGED
    assert len(one.channel.under_way) == 1


def test_a_message_whose_reference_is_not_held_is_refused():
    one, other = End("one"), End("other")
    other.read(one, one.send("model", FIRST))
    one.read(other, other.send("hello"))
    with pytest.raises(RefusedError, match="against bundle one-b0, which is not held"):
        End("stranger").read(one, one.send("model", FIRST))


@pytest.mark.parametrize("seed", range(8))
def test_whatever_is_lost_or_late_the_changes_add_up_and_copies_catch_up(seed):
    """Whole numbers, so that sums are exact."""
    draw, ground, client = random.Random(seed), End("ground"), End("client")
    sent_sum, arrived_sum = np.zeros(4), np.zeros(4)
    # By bundle: a model's weights; an update's change, with the weights that it should be added to.
    meant, copies = {}, {}

    def row():
        return np.array([draw.randint(-9, 9) for _ in range(4)])

    def send_update(change):
        held = [name for name in copies if name in client.channel.received]
        last = max(held, key=lambda name: int(name.partition("-b")[2]), default=None)
        bundle = client.send("update", {"w": [copies.get(last, 100) + change]}, "model")
        meant[bundle] = change, meant.get(last, 100)
        return bundle

    def deliver(source, bundle):
        arrived = (client if source is ground else ground).read(source, bundle)
        if arrived and source is ground:
            copies[bundle] = np.array(arrived["w"][0])
        elif arrived:
            change, weights = meant[bundle]
            sent_sum[:] += change
            arrived_sum[:] += np.array(arrived["w"][0]) - weights

    for _ in range(300):
        end, act = draw.choice([ground, client]), draw.random()
        if act < 0.3 and end is ground:
            weights = 100 + row()
            meant[ground.send("model", {"w": [weights]})] = weights
        elif act < 0.3:
            send_update(row())
        elif act < 0.4:
            end.send("hello")
        elif act < 0.45:
            end.restart()
        elif end.store and act < 0.6:
            del end.store[bundle := draw.choice(list(end.store))]
            end.channel.take_back(bundle)
        elif end.store:
            deliver(end, draw.choice(list(end.store)))
    for end in (ground, client):
        for bundle in list(end.store):
            deliver(end, bundle)
    for _ in range(5):
        deliver(client, send_update(np.zeros(4)))
        deliver(ground, last := ground.send("model", {"w": [[101, 102, 103, 104]]}))
        meant[last] = np.array([101, 102, 103, 104])
    assert sent_sum.any() and arrived_sum.tolist() == sent_sum.tolist()
    assert copies[last].tolist() == [101, 102, 103, 104]
    assert len(ground.channel.sent) <= 3 and len(client.channel.received) <= 3
