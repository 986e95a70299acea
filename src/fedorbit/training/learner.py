"""Local training on one satellite: the one loop that every method uses."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from fedorbit.data.samples import Samples
from fedorbit.scenario.schema import Scenario
from fedorbit.seeding import random_stream
from fedorbit.state import State, Weights
from fedorbit.training.aids import Aids
from fedorbit.training.batches import TURNS, Batch, Shard
from fedorbit.training.descent import Descent
from fedorbit.training.device import device_context
from fedorbit.training.loss import Loss
from fedorbit.training.model import build_model

SHARED = "shared"


class Learner:
    """A satellite's data and optimisers, as a method sees them.

    A method that trains several models gives each a `name`, which has its own optimiser and its
    own order of batches.
    """

    def __init__(
        self, scenario: Scenario, aids: Aids, samples: Samples, classes: int, device: str = "cpu"
    ) -> None:
        self.device, self.settings = device, scenario.training
        self._scenario, self._aids, self._classes = scenario, aids, classes
        self._device_context = device_context(device)
        self._descents: dict[str, Descent] = {}
        self.use_samples(samples)
        self.begin((), 0, 0.0)

    def use_samples(self, samples: Samples) -> None:
        """Turns to another satellite's data, and keeps the models, which are costly to build."""
        self._samples, self._shard = samples, Shard(samples, self.device)
        self._loss = Loss(self._aids, np.bincount(samples.labels, minlength=self._classes))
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
        return self._device_context(lambda: train(state, self))

    @property
    def samples_trained(self) -> int:
        """Since `begin`: each sample once for each gradient, and at least once if it was drawn."""
        # A copy, since another thread may ask while a descent is being added.
        gradients = sum(descent.samples_trained for descent in list(self._descents.values()))
        return max(gradients, self._samples_fitted + self._samples_drawn)

    def fit(
        self, weights: Weights, anchor: Weights | None = None, pull: float = 0.0, name: str = SHARED
    ) -> Weights:
        """Equation (2): SGD for the planned epochs, with `pull · (w − anchor)` on each gradient."""
        descent = self.descent(weights, name)
        flat_anchor = None if anchor is None else descent.flatten(anchor)
        descent.fit(self._shard, self._epochs(name), flat_anchor, pull)
        self._samples_fitted += self.epochs * len(self._samples)
        return descent.weights()

    def descent(self, weights: Weights, name: str = SHARED) -> Descent:
        """An optimiser that starts from `weights`, at the planned rate and with no momentum."""
        scenario = self._scenario
        if name not in self._descents:
            height, width, channels = self._samples.images.shape[1:]
            shape = (height, width, channels)
            model = build_model(scenario.model, shape, self._classes, scenario.seed)
            self._descents[name] = Descent(model.to(self.device), scenario.training, self._loss)
        self._descents[name].restart(weights, self.learning_rate, self.random(f"model {name}"))
        return self._descents[name]

    def batches(self, name: str = SHARED) -> Iterator[Batch]:
        """The planned epochs, shuffled afresh for each; the last short batch is kept."""
        for draws in self._epochs(name):
            for batch in self._shard.batches(draws, self._scenario.training.batch_size):
                self._samples_drawn += len(batch[1])
                yield batch

    def random(self, purpose: str) -> np.random.Generator:
        """The same generator whenever the seed, purpose, satellite and training are the same."""
        return random_stream(self._scenario.seed, purpose, *self._key)

    def _epochs(self, name: str) -> Iterator[Tensor]:
        shuffling, turning = self.random(f"batches {name}"), self.random(f"turns {name}")
        count = len(self._samples)
        for _ in range(self.epochs if count else 0):
            draws = [shuffling.permutation(count)]
            if self._aids.augment:
                draws.append(turning.integers(TURNS, size=count))
            yield torch.from_numpy(np.stack(draws)).to(self.device, non_blocking=True)
