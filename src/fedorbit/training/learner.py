"""Local training on one satellite: the one loop that every method uses."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from fedorbit.data.samples import Samples
from fedorbit.scenario.schema import Scenario
from fedorbit.seeding import random_stream
from fedorbit.state import State, Weights
from fedorbit.training.aids import Aids
from fedorbit.training.batches import TURNS, Batch, Shard, targets_at
from fedorbit.training.building import build_model
from fedorbit.training.descent import Descent
from fedorbit.training.device import device_context
from fedorbit.training.loss import Loss, OwnLoss
from fedorbit.training.model import load_weights
from fedorbit.training.tasks import Task

SHARED = "shared"


class Learner:
    """A satellite's data and optimisers, as a method sees them.

    A method that trains several models gives each a `name`, which has its own optimiser and its
    own order of batches.
    """

    def __init__(
        self,
        scenario: Scenario,
        aids: Aids,
        samples: Samples,
        task: Task,
        device: str = "cpu",
        frozen: Weights | None = None,
    ) -> None:
        self.device, self.settings = device, scenario.training
        self.task, self._scenario, self._aids, self._frozen = task, scenario, aids, frozen
        self._device_context = device_context(device)
        self._descents: dict[str, Descent] = {}
        self._modules: dict[str, nn.Module] = {}
        self.use_samples(samples)
        self.begin((), 0, 0.0)

    def use_samples(self, samples: Samples) -> None:
        """Turns to another satellite's data, and keeps the models, which are costly to build."""
        self._samples, self._shard = samples, Shard(samples, self.device)
        prior = (
            self.task.prior(targets_at(samples, slice(None))) if self._aids.needs_prior else None
        )
        self._loss = Loss(self.task, self._aids, prior)
        for descent in self._descents.values():
            descent.loss = self._loss

    def begin(
        self,
        key: tuple[int, ...],
        epochs: int,
        learning_rate: float,
        is_wanted: Callable[[], bool] = lambda: True,
    ) -> None:
        """Starts a local training; `key` names its node and its turn, for the random draws."""
        self._key, self.epochs, self.learning_rate = key, epochs, learning_rate
        self.memory: dict[str, Weights] = {}
        """Sets of arrays that the satellite keeps between trainings, and never sends."""
        self._shard.is_wanted = is_wanted
        self._samples_fitted = self._samples_drawn = 0
        for descent in self._descents.values():
            descent.samples_trained = 0

    def run(self, train: Callable[[State, "Learner"], State], state: State) -> State:
        """Calls a method's `train`; on a GPU, with this satellite's stream as the current one."""

        def work() -> State:
            for descent in self._descents.values():
                descent.loss_total.zero_()
            return train(state, self)

        return self._device_context(work)

    @property
    def samples_trained(self) -> int:
        """Since `begin`: each sample once for each gradient, and at least once if it was drawn."""
        # A copy, since another thread may ask while a descent is being added.
        gradients = sum(descent.samples_trained for descent in list(self._descents.values()))
        return max(gradients, self._samples_fitted + self._samples_drawn)

    def loss_so_far(self) -> tuple[float, int]:
        """Of the last `run`: the loss summed over the samples with a gradient, and their count."""
        descents = [self._descents[name] for name in sorted(self._descents)]
        totals = self._device_context(lambda: [float(each.loss_total) for each in descents])
        return sum(totals), sum(each.samples_trained for each in descents)

    def fit(
        self,
        weights: Weights,
        anchor: Weights | None = None,
        pull: float = 0.0,
        name: str = SHARED,
        loss: OwnLoss | None = None,
    ) -> Weights:
        """Equation (2): the planned epochs, with `pull · (w − anchor)` on each gradient."""
        descent = self.descent(weights, name, loss)
        flat_anchor = None if anchor is None else descent.flatten(anchor)
        descent.fit(self._shard, self._epochs(name), flat_anchor, pull)
        self._samples_fitted += self.epochs * len(self._samples)
        return descent.weights()

    def descent(self, weights: Weights, name: str = SHARED, loss: OwnLoss | None = None) -> Descent:
        """An optimiser that starts from `weights`, at the planned rate and with no momentum."""
        if name not in self._descents:
            self._descents[name] = Descent(self._replica(), self.settings, self._loss)
        self._descents[name].restart(
            weights, self.learning_rate, self.random(f"model {name}"), loss
        )
        return self._descents[name]

    def module(self, weights: Weights, name: str = "teacher") -> nn.Module:
        """The model with these weights, to run but not to train. A name has one at a time."""
        if name not in self._modules:
            self._modules[name] = self._replica().requires_grad_(False)
        load_weights(self._modules[name], weights)
        return self._modules[name].eval()

    def batches(self, name: str = SHARED) -> Iterator[Batch]:
        """The planned epochs, shuffled afresh for each; the last short batch is kept."""
        for draws in self._epochs(name):
            for batch in self._shard.batches(draws, self._scenario.training.batch_size):
                self._samples_drawn += len(batch[1])
                yield batch

    def random(self, purpose: str) -> np.random.Generator:
        """The same generator whenever the seed, purpose, satellite and training are the same."""
        return random_stream(self._scenario.seed, purpose, *self._key)

    def _replica(self) -> nn.Module:
        scenario, (_, height, width, channels) = self._scenario, self._samples.images.shape
        shape, classes = (height, width, channels), len(self.task.class_names)
        model = build_model(scenario.model, shape, classes, scenario.seed, self._frozen)
        return model.to(self.device)

    def _epochs(self, name: str) -> Iterator[Tensor]:
        shuffling, turning = self.random(f"batches {name}"), self.random(f"turns {name}")
        count = len(self._samples)
        for _ in range(self.epochs if count else 0):
            draws = [shuffling.permutation(count)]
            if self._aids.augment:
                draws.append(turning.integers(TURNS, size=count))
            yield torch.from_numpy(np.stack(draws)).to(self.device, non_blocking=True)
