import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from training.simple import descent_of, warm_up

from fedorbit.errors import InputError
from fedorbit.training.batches import load_batch
from fedorbit.training.inference import predict
from fedorbit.training.model import weights_of
from fedorbit.training.settings import TrainingSettings

WARM_UP = """
import sys
import numpy as np, psutil
from fedorbit.data.samples import Samples
from fedorbit.training.inference import use_one_thread, warm_up
from fedorbit.training.building import build_model
from fedorbit.training.tasks.built_in import Classification
from fedorbit.training.settings import ModelSettings, TrainingSettings

threads = psutil.Process().num_threads()
use_one_thread()
rows, ones = np.arange(2), np.ones(3, np.float32)
samples = Samples(np.ones((2, 16, 16, 3), np.uint8), rows, rows, ones, ones)
model = build_model(ModelSettings(), (16, 16, 3), 2, 0)
warm_up(model, samples, TrainingSettings(), Classification(None, "ab"))
print(psutil.Process().num_threads() - threads, "torch._dynamo" in sys.modules)
"""


def first(samples, count):
    return replace(samples, rows=samples.rows[:count], labels=samples.labels[:count])


def test_lenets_logits_are_plain_torchs(make_model, plain_lenet, samples):
    model = make_model("lenet")
    expected = plain_lenet(model)(load_batch(samples, np.arange(len(samples)))[0])
    np.testing.assert_allclose(predict(model, samples), expected.detach().numpy(), atol=1e-6)


@pytest.mark.parametrize("count", [1, 17, 65])
def test_a_samples_logits_do_not_depend_on_its_batch(make_model, samples, count):
    model = make_model("lenet")
    found, expected = predict(model, first(samples, count)), predict(model, samples)[:count]
    np.testing.assert_array_equal(found, expected, strict=True)


def test_prediction_is_in_eval_mode_and_leaves_the_model_training(make_model, samples):
    model = make_model("users")
    found = predict(model, first(samples, 8))
    assert model.training
    expected = model.eval()(load_batch(samples, np.arange(8))[0].contiguous())
    np.testing.assert_array_equal(found, expected.detach().numpy())


@pytest.mark.parametrize("count", [0, 1, 150])
def test_warming_up_leaves_the_model_and_its_descent_as_they_were(make_model, samples, count):
    model = make_model("users")
    descent, before = descent_of(model, TrainingSettings()), weights_of(model)
    warm_up(model, first(samples, count), TrainingSettings())
    np.testing.assert_equal(weights_of(model), before)
    descent.vector.zero_()
    assert not weights_of(model)["head.weight"].any()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("Linear(8,", "Linear(9,"), r"net\.py, line \d+: RuntimeError.*\(N, 3, 21, 26\)"),
        (("return self.head", "return "), r"returned \(2, 8\) .* shape \(2, 5\)"),
        (("return self.head", "return 1, self.head"), "returned int"),
        (("-1))\n", "-1)).detach()\n"), "differentiable"),
    ],
)
def test_warming_up_finds_a_faulty_forward(make_model, samples, edit, message):
    with pytest.raises(InputError, match=message):
        warm_up(make_model("users", edit=edit), samples, TrainingSettings())


def test_warming_up_starts_no_thread_and_loads_no_compiler_of_torchs():
    result = subprocess.run([sys.executable, "-c", WARM_UP], capture_output=True, text=True)
    assert result.stdout.split() == ["0", "False"], result.stderr
