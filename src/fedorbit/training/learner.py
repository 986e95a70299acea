"""Local training on one satellite: the one loop that every strategy uses."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from fedorbit.data.samples import Samples
from fedorbit.scenario.schema import Scenario
from fedorbit.seeding import random_stream
from fedorbit.state import State, Weights
from fedorbit.strategies.aids import aids_in
from fedorbit.strategies.registry import strategy_settings
from fedorbit.training.batches import TURNS, Batch, Shard
from fedorbit.training.descent import Descent
from fedorbit.training.device import device_context
from fedorbit.training.loss import Loss
from fedorbit.training.model import build_model

SHARED = "shared"


class Learner:
    """A satellite's data and optimisers, as a strategy sees them.

    A strategy that trains several models gives each a `name`, which has its own optimiser and its
    own order of batches.
    """

    def __init__(
        self, scenario: Scenario, samples: Samples, classes: int, device: str = "cpu"
    ) -> None:
        self.device = device
        self._scenario = scenario
        self._samples, self._shard = samples, Shard(samples, device)
        self._device_context = device_context(device)
        self._classes = classes
        self._aids = aids_in(strategy_settings(scenario.strategy))
        self._descents: dict[str, Descent] = {}
        self._key: tuple[int, ...] = ()
        self.epochs = 0
        self.learning_rate = 0.0

    def begin(self, key: tuple[int, ...], epochs: int, learning_rate: float) -> None:
        """Starts a local training; `key` names its node and round, for the random draws."""
        self._key, self.epochs, self.learning_rate = key, epochs, learning_rate
        for descent in self._descents.values():
            descent.samples_trained = 0

    def run(self, train: Callable[[State, "Learner"], State], orbit: State) -> State:
        """Calls a strategy's `train`; on a GPU, with this satellite's stream as the current one."""
        return self._device_context(lambda: train(orbit, self))

    @property
    def samples_trained(self) -> int:
        """Samples that went through a backward pass since `begin`."""
        # A copy, since another thread may ask while a descent is being added.
        return sum(descent.samples_trained for descent in list(self._descents.values()))

    def fit(
        self, weights: Weights, anchor: Weights | None = None, pull: float = 0.0, name: str = SHARED
    ) -> Weights:
        """Equation (2): SGD for the planned epochs, with `pull · (w − anchor)` on each gradient."""
        descent = self.descent(weights, name)
        flat_anchor = None if anchor is None else descent.flatten(anchor)
        descent.fit(self._shard, self._epochs(name), flat_anchor, pull)
        return descent.weights()

    def descent(self, weights: Weights, name: str = SHARED) -> Descent:
        """An optimiser that starts from `weights`, at the planned rate and with no momentum."""
        scenario = self._scenario
        if name not in self._descents:
            height, width, channels = self._samples.images.shape[1:]
            shape = (height, width, channels)
            model = build_model(scenario.model, shape, self._classes, scenario.seed)
            loss = Loss(self._aids, np.bincount(self._samples.labels, minlength=self._classes))
            self._descents[name] = Descent(model.to(self.device), scenario.training, loss)
        self._descents[name].restart(weights, self.learning_rate, self.random(f"model {name}"))
        return self._descents[name]

    def batches(self, name: str = SHARED) -> Iterator[Batch]:
        """The planned epochs, shuffled afresh for each; the last short batch is kept."""
        for draws in self._epochs(name):
            yield from self._shard.batches(draws, self._scenario.training.batch_size)

    def random(self, purpose: str) -> np.random.Generator:
        """The same generator whenever the seed, purpose, satellite and round are the same."""
        return random_stream(self._scenario.seed, purpose, *self._key)

    def _epochs(self, name: str) -> Iterator[Tensor]:
        shuffling, turning = self.random(f"batches {name}"), self.random(f"turns {name}")
        count = len(self._samples)
        for _ in range(self.epochs if count else 0):
            draws = [shuffling.permutation(count)]
            if self._aids.augment:
                draws.append(turning.integers(TURNS, size=count))
            yield torch.from_numpy(np.stack(draws)).to(self.device, non_blocking=True)
