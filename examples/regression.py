"""A task plug-in: regression, scored by the share of the variance that it explains.

fedorbit run --set task.name=examples/regression.py --set strategy.name=fedavg --set rounds=20
"""

import numpy as np
from pydantic import Field
from torch import Tensor
from torch.nn.functional import huber_loss

from fedorbit.state import Array
from fedorbit.training.tasks import Task


class Regression(Task):
    class Settings(Task.Settings):
        huber_delta: float = Field(1.0, gt=0)
        """Errors beyond this count linearly, and not squared."""

    targets = "values"
    score_name = "R²"

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return huber_loss(outputs, targets, delta=self.settings.huber_delta)

    def tally(self, outputs: Array, targets: Array) -> Array:
        """Sums, for each value, so that those of any parts add up to the whole's."""
        values = targets.astype(np.float64)
        terms = np.ones_like(values), values, values**2, (outputs - values) ** 2
        return np.stack([term.sum(axis=0) for term in terms])

    def score(self, tally: Array) -> float:
        """The mean over the values, and 0 for one that is predicted worse than by its own mean."""
        count, total, squares, errors = tally
        variation = np.maximum(squares - total**2 / count, 1e-12)
        return 100 * float(np.clip(1 - errors / variation, 0, 1).mean())
