"""A model of a few hundred bytes, so that a run's time goes to the simulator."""

import math

from torch import nn

from fedorbit.training.model import Model


class Small(Model):
    feature_layers = ("hidden",)
    class_layer = "out"

    def __init__(self, image_shape, classes):
        super().__init__()
        self.hidden = nn.Linear(math.prod(image_shape), 3)
        self.out = nn.Linear(3, classes)

    def forward(self, images):
        return self.out(self.hidden(images.flatten(1)).tanh())
