from copy import deepcopy

import numpy as np
import pytest
from torch import nn

from fedorbit.data.samples import Samples
from fedorbit.training.building import build_model
from fedorbit.training.inference import use_one_thread
from fedorbit.training.settings import ModelSettings

IMAGE_SHAPE = (21, 26, 3)
CLASSES = 5
USERS_MODEL = """
from torch import nn
from fedorbit.training.model import Model

class Net(Model):
    feature_layers = ("features",)
    class_layer = "head"

    def __init__(self, image_shape, classes, dropout=0.5):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(image_shape[2], 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.AdaptiveAvgPool2d(2),
            nn.Conv2d(4, 8, 2), nn.BatchNorm2d(8), nn.Dropout(dropout),
        )
        self.features[0].bias.requires_grad_(False)
        self.features_unused = nn.Linear(2, 2)
        self.head = nn.Linear(8, classes)

    def forward(self, images):
        images = images.view(len(images), -1).view_as(images)
        return self.head(self.features(images).view(len(images), -1))
"""


@pytest.fixture(autouse=True)
def one_thread():
    use_one_thread()


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    images = rng.integers(0, 256, (200, *IMAGE_SHAPE), dtype=np.uint8)
    images.flags.writeable = False
    mean, std = np.float32([100, 120, 140]), np.float32([60, 70, 80])
    return Samples(images, rng.permutation(200)[:150], rng.integers(0, CLASSES, 150), mean, std)


@pytest.fixture
def make_model(tmp_path):
    """Builds `lenet`, or `users`: a model file that `edit` changes from (this, to that)."""

    def make(name, seed=0, edit=("", ""), **options):
        if name == "users":
            assert edit[0] in USERS_MODEL
            path = tmp_path / "net.py"
            path.write_text(USERS_MODEL.replace(*edit))
            name = str(path)
        return build_model(ModelSettings(name=name, options=options), IMAGE_SHAPE, CLASSES, seed)

    return make


@pytest.fixture
def plain_lenet():
    """Builds LeNet from torch's own layers, with a copy of a fused one's weights."""

    def make(lenet):
        conv1, conv2, fc1, fc2, fc3 = deepcopy(lenet).children()
        relu, pool = nn.ReLU(), nn.MaxPool2d(2)
        convolutions = conv1, relu, pool, conv2, relu, pool
        return nn.Sequential(*convolutions, nn.Flatten(), fc1, relu, fc2, relu, fc3)

    return make
