"""Stochastic gradient descent on one replica of a model."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy

from fedorbit.training.model import Model, load_weights, seeded_torch, weights_of
from fedorbit.training.settings import TrainingSettings


class Descent:
    """SGD on a model whose trainable parameters it turns into views of one flat `vector`."""

    def __init__(self, model: Model, settings: TrainingSettings) -> None:
        self._model = model
        self._settings = settings
        self._parameters = {
            name: parameter
            for name, parameter in model.named_parameters()
            if parameter.requires_grad
        }
        self.vector = self.flatten(weights_of(model))
        self._point_parameters_at(self.vector)
        self._gradient = torch.zeros_like(self.vector)
        self._velocity = torch.zeros_like(self.vector)
        self._learning_rate = settings.learning_rate
        self._rng = np.random.default_rng(0)

    def restart(
        self, weights: Mapping[str, NDArray[Any]], learning_rate: float, rng: np.random.Generator
    ) -> None:
        """Start from `weights` with no momentum. `rng` seeds the model's own draws."""
        load_weights(self._model, weights)
        self._model.train()
        self._velocity.zero_()
        self._learning_rate = learning_rate
        self._rng = rng

    def flatten(self, weights: Mapping[str, NDArray[Any]]) -> Tensor:
        """Other weights as a new vector, in the order of `vector`."""
        parts = [weights[name].ravel() for name in self._parameters]
        return torch.from_numpy(np.concatenate(parts, dtype=np.float32))

    def gradient(self, batch: tuple[Tensor, Tensor], at: Tensor | None = None) -> Tensor:
        """The gradient of the mean cross-entropy at `vector`, or `at`; valid until the next one."""
        if at is None:
            return self._backpropagate(*batch)
        self._point_parameters_at(at)
        try:
            return self._backpropagate(*batch)
        finally:
            self._point_parameters_at(self.vector)

    def step(self, gradient: Tensor, anchor: Tensor | None = None, pull: float = 0.0) -> None:
        """Add `pull * (vector - anchor)`, clip the norm, then update as `torch.optim.SGD` does."""
        settings = self._settings
        if anchor is not None and pull:
            gradient = gradient + pull * (self.vector - anchor)
        if settings.clip_norm is not None:
            gradient = gradient * (settings.clip_norm / (gradient.norm() + 1e-6)).clamp(max=1)
        self._velocity.mul_(settings.momentum).add_(gradient)
        self._velocity.add_(self.vector, alpha=settings.weight_decay)
        self.vector.add_(self._velocity, alpha=-self._learning_rate)

    def weights(self) -> dict[str, NDArray[Any]]:
        """A copy of the model's parameters and buffers."""
        return weights_of(self._model)

    def _backpropagate(self, images: Tensor, labels: Tensor) -> Tensor:
        model = self._model
        if not model.takes_channels_last:
            images = images.clone(memory_format=torch.contiguous_format)
        with seeded_torch(self._rng) if model.draws_random_numbers else nullcontext():
            loss = cross_entropy(model(images), labels)
        parts = torch.autograd.grad(loss, list(self._parameters.values()), materialize_grads=True)
        return torch.cat([part.flatten() for part in parts], out=self._gradient)

    def _point_parameters_at(self, vector: Tensor) -> None:
        parameters = self._parameters.values()
        parts = vector.split_with_sizes([parameter.numel() for parameter in parameters])
        for parameter, part in zip(parameters, parts, strict=True):
            parameter.data = part.view_as(parameter)
