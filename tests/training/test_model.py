import numpy as np
import pytest
import torch

from fedorbit.errors import InputError
from fedorbit.training.building import build_model
from fedorbit.training.model import load_weights, weights_of
from fedorbit.training.roles import find_roles
from fedorbit.training.settings import ModelSettings


def roles_of(model):
    return find_roles(model, ModelSettings(), (21, 26, 3), 5)


def test_lenet_has_the_papers_size_and_roles():
    model = build_model(ModelSettings(), (64, 64, 3), 10, seed=0)
    assert sum(array.size for array in weights_of(model).values()) == 338_486
    features, rows, _, maps, remark = find_roles(model, ModelSettings(), (64, 64, 3), 10)
    assert {key.split(".")[0] for key in features} == {"conv1", "conv2", "fc1"}
    assert rows == ["fc3.weight", "fc3.bias"]
    assert (maps, remark) == ({"fc1.weight": 16}, "")


def test_features_include_buffers_and_no_layer_with_a_longer_name(make_model):
    features = roles_of(make_model("users")).features
    assert "features.1.num_batches_tracked" in features
    assert "features_unused.weight" not in features


def test_the_seed_alone_decides_the_weights(make_model):
    first = weights_of(make_model("lenet", seed=1))
    torch.rand(3)
    state = torch.get_rng_state()
    np.testing.assert_equal(weights_of(make_model("lenet", seed=1)), first)
    assert torch.equal(torch.get_rng_state(), state)
    assert (weights_of(make_model("lenet", seed=2))["fc3.bias"] != first["fc3.bias"]).all()


def test_weights_are_copied_out_and_in(make_model):
    model, weights = make_model("users"), weights_of(make_model("users", seed=1))
    before = weights_of(model)
    for array in weights.values():
        array.flags.writeable = False
    load_weights(model, weights)
    np.testing.assert_equal(weights_of(model), weights)
    np.testing.assert_equal(before, weights_of(make_model("users")))


def test_lenet_refuses_small_images():
    with pytest.raises(InputError, match=r"at least 16 .* 15 x 40; raise data\.image_size"):
        build_model(ModelSettings(), (15, 40, 3), 10, seed=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"width": 3}, r"model\.options: .*'width'"),
        ({"dropout": 7}, r"net\.py, line \d+: ValueError.*model\.options"),
        (
            {"edit": ('("features",)', '("features")')},
            "feature_layers should name submodules: set it to a tuple",
        ),
        ({"edit": ('= "head"', '= "haed"')}, "did you mean head"),
        ({"edit": ('= "head"', '= "features_unused"')}, "row for each of the 5 classes"),
        ({"edit": ('("features",)', '("features", "head")')}, "leave it out"),
        ({"edit": ('= "head"', '= "head"; map_readers = ("head", "features.4")')}, "give pairs"),
        ({"edit": ('= "head"', '= "head"; map_readers = [("features.4", "head")]')}, "give pairs"),
        ({"edit": ("nn.Linear(2, 2)", "nn.LazyLinear(2)")}, "give the layer its input size"),
        ({"edit": ("nn.Linear(2, 2)", "nn.Linear(2, 2).double()")}, "use float32"),
        ({"edit": ("(8, classes)", "(8, classes); self.requires_grad_(False)")}, "nothing to"),
    ],
)
def test_a_faulty_model_names_the_mend(make_model, change, message):
    with pytest.raises(InputError, match=message):
        roles_of(make_model("users", **change))
