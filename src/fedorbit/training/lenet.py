"""The paper's model."""

from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from fedorbit.errors import InputError
from fedorbit.training.model import Model

KERNEL_SIDE = 5
SMALLEST_IMAGE_SIDE = 16


class LeNet(Model):
    """LeNet-5, unpadded, with ReLU and max-pooling."""

    feature_layers = ("conv1", "conv2", "fc1")
    class_layer = "fc3"
    draws_random_numbers = False
    takes_channels_last = True

    def __init__(self, image_shape: tuple[int, int, int], classes: int) -> None:
        super().__init__()
        height, width, channels = image_shape
        if min(height, width) < SMALLEST_IMAGE_SIDE:
            raise InputError(
                f"model.name: lenet needs images of at least {SMALLEST_IMAGE_SIDE} pixels a side,"
                f" and these are {height} x {width}; raise data.image_size"
            )
        self.conv1 = nn.Conv2d(channels, 6, KERNEL_SIDE)
        self.conv2 = nn.Conv2d(6, 16, KERNEL_SIDE)
        self.fc1 = nn.Linear(16 * _feature_side(height) * _feature_side(width), 120)
        self.fc2 = nn.Linear(120, 84)
        self.fc3 = nn.Linear(84, classes)

    def forward(self, images: Tensor) -> Tensor:
        maps = max_pool2d(self.conv1(images).relu(), 2)
        maps = max_pool2d(self.conv2(maps).relu(), 2)
        hidden = self.fc2(self.fc1(maps.flatten(1)).relu()).relu()
        logits: Tensor = self.fc3(hidden)
        return logits


def _feature_side(image_side: int) -> int:
    return ((image_side - KERNEL_SIDE + 1) // 2 - KERNEL_SIDE + 1) // 2
