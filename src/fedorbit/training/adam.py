"""Adam and AdamW on one flat vector. `torch.optim` would import torch's compiler in every node."""

import math

import torch
from torch import Tensor

from fedorbit.kernels.sgd import CLIP_EPSILON
from fedorbit.training.settings import TrainingSettings

_EPSILON = 1e-8


class Adam:
    def __init__(self, vector: Tensor, settings: TrainingSettings) -> None:
        self._vector, self._settings = vector, settings
        self._mean, self._mean_square = torch.zeros_like(vector), torch.zeros_like(vector)
        self._steps = 0

    def restart(self) -> None:
        self._mean.zero_()
        self._mean_square.zero_()
        self._steps = 0

    def step(self, gradient: Tensor, anchor: Tensor | None, pull: float, rate: float) -> None:
        """Adds `pull * (vector - anchor)` to the gradient, and clips its norm, first."""
        vector, settings = self._vector, self._settings
        if anchor is not None and pull:
            gradient = gradient.add(vector - anchor, alpha=pull)
        if settings.clip_norm is not None:
            norm = torch.linalg.vector_norm(gradient)
            gradient = gradient * (settings.clip_norm / (norm + CLIP_EPSILON)).clamp(max=1)
        if settings.optimizer == "adamw":
            vector.mul_(1 - rate * settings.weight_decay)
        else:
            gradient = gradient.add(vector, alpha=settings.weight_decay)
        self._steps += 1
        self._mean.lerp_(gradient, 1 - settings.momentum)
        self._mean_square.mul_(settings.beta2).addcmul_(
            gradient, gradient, value=1 - settings.beta2
        )
        spread = self._mean_square.sqrt() / math.sqrt(1 - settings.beta2**self._steps) + _EPSILON
        vector.addcdiv_(self._mean, spread, value=-rate / (1 - settings.momentum**self._steps))
