from torch import nn

from fedorbit.training.model import Model


class Linear(Model):
    feature_layers = ("body",)
    class_layer = "head"

    def __init__(self, image_shape, classes):
        super().__init__()
        self.body, self.head = nn.Linear(192, 3), nn.Linear(3, classes)

    def forward(self, images):
        return self.head(self.body(images.flatten(1)))
