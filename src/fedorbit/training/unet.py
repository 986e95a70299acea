"""A small U-Net (Ronneberger, Fischer and Brox, 2015), for segmentation."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, max_pool2d

from fedorbit.training.model import Model

_MOST_GROUPS = 4


def _block(inputs: int, outputs: int) -> nn.Sequential:
    """Group norm, since batch statistics differ from satellite to satellite."""
    layers = (
        (
            nn.Conv2d(each, outputs, 3, padding=1),
            nn.GroupNorm(math.gcd(outputs, _MOST_GROUPS), outputs),
            nn.ReLU(inplace=True),
        )
        for each in (inputs, outputs)
    )
    return nn.Sequential(*(layer for three in layers for layer in three))


class UNet(Model):
    """A level for each of `widths`, at half the size of the one before. It takes any size."""

    feature_layers = ("down", "up")
    class_layer = "head"
    draws_random_numbers = False
    takes_channels_last = True

    def __init__(
        self, image_shape: tuple[int, int, int], classes: int, widths: Sequence[int] = (16, 32, 32)
    ) -> None:
        super().__init__()
        self.down = nn.ModuleList(_block(*pair) for pair in pairwise([image_shape[2], *widths]))
        rising = pairwise(widths[::-1])
        self.up = nn.ModuleList(_block(below + width, width) for below, width in rising)
        self.head = nn.Conv2d(widths[0], classes, 1)

    def forward(self, images: Tensor) -> Tensor:
        levels: list[Tensor] = []
        for block in self.down:
            levels.append(block(max_pool2d(levels[-1], 2, ceil_mode=True) if levels else images))
        maps = levels.pop()
        for block, beside in zip(self.up, levels[::-1], strict=True):
            maps = block(torch.cat([interpolate(maps, beside.shape[2:]), beside], dim=1))
        logits: Tensor = self.head(maps)
        return logits
