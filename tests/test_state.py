import numpy as np

from fedorbit.state import State


def test_a_state_survives_the_wire_whatever_its_strides():
    turned = np.arange(6, dtype=np.float32).reshape(2, 3).T
    sent = State({"a/b.weight": turned, "steps": np.array(7)}, {"own": {"x/y": turned}}, {"q": 0.1})
    got = State.decode(sent.encode())
    assert got.model["a/b.weight"].tolist() == [[0, 3], [1, 4], [2, 5]]
    assert (got.model["steps"].shape, got.model["steps"]) == ((), 7)
    assert got.extras["own"]["x/y"].tolist() == turned.tolist()
    assert got.numbers == {"q": 0.1}


def test_a_number_or_an_extra_can_spoil_a_state():
    model = {"w": np.ones(2)}
    assert State(model).is_finite()
    assert not State(model, numbers={"q": np.inf}).is_finite()
    assert not State(model, {"own": {"w": np.array([np.nan])}}).is_finite()
