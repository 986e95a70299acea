"""Gradient descent on one replica of a model."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from fedorbit.errors import RunError
from fedorbit.kernels.memory import keep_freed_memory
from fedorbit.kernels.sgd import check_vectors, update
from fedorbit.training.adam import Adam
from fedorbit.training.batches import Batch, Shard
from fedorbit.training.loss import Loss, OwnLoss, Step
from fedorbit.training.model import (
    as_input,
    load_weights,
    main_output,
    own_draws,
    promise,
    weights_of,
)
from fedorbit.training.pinned_buffer import PinnedBuffer
from fedorbit.training.settings import TrainingSettings
from fedorbit.training.streams import Replays

# More would save launches, but cost more to record.
_STEPS_IN_A_GRAPH = 32


class Descent:
    """An optimiser on a model whose trainable parameters it turns into views of one flat `vector`.

    A parameter that the loss does not use has a gradient of zero, so weight decay still acts on it.
    """

    def __init__(self, model: nn.Module, settings: TrainingSettings, loss: Loss) -> None:
        keep_freed_memory()
        self._model = model
        self._settings = settings
        self.loss = loss
        self._own_loss: OwnLoss | None = None
        model.train()
        self._parameters = {
            name: parameter
            for name, parameter in model.named_parameters()
            if parameter.requires_grad
        }
        self._device = next(iter(self._parameters.values())).device
        self.vector = self.flatten(weights_of(model))
        self._point_parameters_at(self.vector)
        self._pinned = (
            PinnedBuffer(model, self._parameters, self.vector) if self.vector.is_cuda else None
        )
        self._gradient = torch.zeros_like(self.vector)
        self._velocity = torch.zeros_like(self.vector)
        self._learning_rate = self.vector.new_full((), settings.learning_rate)
        self._pull = self.vector.new_zeros(())
        self._rng = np.random.default_rng(0)
        self._adam = None if settings.optimizer == "sgd" else Adam(self.vector, settings)
        repeats = promise(model, "replayable") and not promise(model, "draws_random_numbers")
        self._graphs = self._replays = Replays(repeats and loss.has_kernel and not self._adam)
        self.loss_total = self.vector.new_zeros(())
        """The sum of the loss over `samples_trained`."""
        self.samples_trained = 0
        """Those that have gone through a backward pass."""

    def restart(
        self,
        weights: Mapping[str, NDArray[Any]],
        learning_rate: float,
        rng: np.random.Generator,
        own_loss: OwnLoss | None = None,
    ) -> None:
        """Start from `weights` with no momentum. `rng` seeds the model's own draws."""
        if self._pinned:
            self._pinned.load(weights)
        else:
            load_weights(self._model, weights)
        self._velocity.zero_()
        self._learning_rate.fill_(learning_rate)
        if self._adam:
            self._adam.restart()
        self._rng, self._own_loss = rng, own_loss
        self._replays = Replays(False) if own_loss else self._graphs

    def flatten(self, weights: Mapping[str, NDArray[Any]]) -> Tensor:
        """Other weights as a new vector, in the order of `vector` and on its device."""
        parts = [weights[name].ravel() for name in self._parameters]
        # Torch's memory is aligned, and the order of its sums can depend on alignment.
        vector = torch.empty(sum(part.size for part in parts), dtype=torch.float32)
        np.concatenate(parts, out=vector.numpy())
        return vector.to(self._device)

    def unflatten(self, vector: Tensor) -> dict[str, NDArray[Any]]:
        """The inverse of `flatten`: new arrays by name."""
        parts = (
            vector.detach().cpu().split_with_sizes([p.numel() for p in self._parameters.values()])
        )
        named = zip(self._parameters.items(), parts, strict=True)
        return {name: part.view_as(like).numpy().copy() for (name, like), part in named}

    def fit(
        self, shard: Shard, epochs: Iterable[Tensor], anchor: Tensor | None, pull: float
    ) -> None:
        """A gradient and a step for each batch. An epoch is its draws, as `Shard` takes them."""
        size = self._settings.batch_size

        def take_steps(draws: Tensor, anchor: Tensor | None = None) -> None:
            for images, targets in shard.batches(draws, size):
                self._backpropagate(images, targets)
                self._move(self._gradient, anchor)

        self._pull.fill_(pull)
        stretch = size * (_STEPS_IN_A_GRAPH if self.vector.is_cuda else 1)
        for epoch in epochs:
            for draws in epoch.split(stretch, dim=1):  # type: ignore[no-untyped-call]
                self._replays.run(shard, take_steps, draws, *([] if anchor is None else [anchor]))
                self.samples_trained += draws.shape[1]

    def gradient(self, batch: Batch, at: Tensor | None = None) -> Tensor:
        """The gradient of the loss at `vector`, or `at`; valid until the next one."""
        self.samples_trained += len(batch[1])
        self._replays.run("gradient", self._backpropagate, *batch, *([] if at is None else [at]))
        return self._gradient

    def step(self, gradient: Tensor, anchor: Tensor | None = None, pull: float = 0.0) -> None:
        """Add `pull * (vector - anchor)`, clip the norm, then update as `torch.optim` does."""
        self._pull.fill_(pull)
        self._move(gradient, anchor)

    def weights(self) -> dict[str, NDArray[Any]]:
        """A copy of the model's parameters and buffers."""
        return self._pinned.fetch() if self._pinned else weights_of(self._model)

    def _backpropagate(self, images: Tensor, targets: Tensor, at: Tensor | None = None) -> None:
        with ExitStack() as undo:
            if at is not None:
                self._point_parameters_at(at)
                undo.callback(self._point_parameters_at, self.vector)
            if len(targets) == 1:
                undo.enter_context(_tolerating_one_sample(self._model))
            value, parts = self._loss_and_gradients(as_input(self._model, images), targets)
        self.loss_total.add_(value.detach(), alpha=len(targets))
        torch.cat([part.flatten() for part in parts], out=self._gradient)

    def _loss_and_gradients(
        self, images: Tensor, targets: Tensor
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        model, parameters = self._model, list(self._parameters.values())
        with own_draws(model, images, self._rng):
            outputs = main_output(returned := model(images))
            if self._own_loss:
                step = Step(model, images, targets, outputs, returned, self.loss(outputs, targets))
                if not (isinstance(value := self._own_loss(step), Tensor) and value.ndim == 0):
                    raise RunError("a loss of your own must return one number, as a torch tensor")
        if not self._own_loss:
            if outputs.is_cuda and self.loss.has_kernel:
                return self.loss.on_cuda(outputs, targets, parameters)
            value = self.loss(outputs, targets)
        return value, torch.autograd.grad(value, parameters, materialize_grads=True)

    def _move(self, gradient: Tensor, anchor: Tensor | None) -> None:
        if gradient.dtype != torch.float32 or gradient.device != self._device:
            raise ValueError(f"a gradient must be float32, and on {self._device} like the vector")
        if self._adam:
            check_vectors(self.vector.shape, gradient.shape)
            self._adam.step(gradient, anchor, self._pull.item(), self._learning_rate.item())
            return
        # The weights are no distance from themselves, so they stand for no anchor.
        vectors = self.vector, self._velocity, gradient, self.vector if anchor is None else anchor
        settings = self._settings
        rule: dict[str, Any] = {
            "clip_norm": settings.clip_norm,
            "weight_decay": settings.weight_decay,
            "momentum": settings.momentum,
        }
        if self.vector.is_cuda:
            from fedorbit.kernels.cuda import sgd as on_cuda

            on_cuda.update(*vectors, pull=self._pull, learning_rate=self._learning_rate, **rule)
        else:
            rule |= {"pull": self._pull.item(), "learning_rate": self._learning_rate.item()}
            update(*(vector.numpy() for vector in vectors), **rule)

    def _point_parameters_at(self, vector: Tensor) -> None:
        parameters = self._parameters.values()
        parts = vector.split_with_sizes([parameter.numel() for parameter in parameters])
        for parameter, part in zip(parameters, parts, strict=True):
            parameter.data = part.view_as(parameter)


@contextmanager
def _tolerating_one_sample(model: nn.Module) -> Iterator[None]:
    """Batch norm refuses to train on one value a channel; there, use its running statistics."""

    def before_forward(norm: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        norm.training = inputs[0].numel() > inputs[0].shape[1]

    with ExitStack() as undo:
        for module in model.modules():
            if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d) and module.training:
                undo.enter_context(module.register_forward_pre_hook(before_forward))
                undo.callback(module.train)
        yield
