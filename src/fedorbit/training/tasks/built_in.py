"""The tasks that a scenario can name by a word. They import torch only to train."""

from typing import TYPE_CHECKING

import numpy as np

from fedorbit.state import Array
from fedorbit.training.aids import log_shares
from fedorbit.training.tasks.base import Task

if TYPE_CHECKING:
    from torch import Tensor

IGNORED = -1


class Classification(Task):
    targets = "class"
    score_name = "accuracy"

    def loss(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        from torch.nn.functional import cross_entropy

        return cross_entropy(outputs, targets)

    def predict(self, outputs: Array) -> Array:
        return np.asarray(outputs.argmax(axis=1))

    def tally(self, outputs: Array, targets: Array) -> Array:
        hit = targets[self.predict(outputs) == targets]
        return np.stack([np.bincount(each, minlength=outputs.shape[1]) for each in (hit, targets)])

    def score(self, tally: Array) -> float:
        return 100 * float(tally[0].sum() / tally[1].sum())

    def recall(self, tally: Array) -> tuple[Array, Array]:
        return tally[0], tally[1]

    def prior(self, targets: Array) -> Array:
        return log_shares(np.bincount(targets, minlength=len(self.class_names)))

    def smoothed(self, targets: "Tensor", prior: "Tensor", share: float) -> "Tensor":
        from torch.nn.functional import one_hot

        return (1 - share) * one_hot(targets, len(prior)).float() + share * prior.exp()


class Segmentation(Classification):
    """A class for each pixel. Its tally is the confusion matrix, with a row for each true class."""

    targets = "mask"  # type: ignore[assignment]
    score_name = "mean IoU"

    def loss(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        """The mean over the pixels that count, or 0 if none does."""
        from torch.nn.functional import cross_entropy

        if targets.is_floating_point():
            return cross_entropy(outputs, targets, reduction="sum") / targets.sum().clamp(min=1)
        total = cross_entropy(outputs, targets, ignore_index=IGNORED, reduction="sum")
        return total / (targets != IGNORED).sum().clamp(min=1)

    def tally(self, outputs: Array, targets: Array) -> Array:
        classes = outputs.shape[1]
        cells = (targets.astype(np.int64) * classes + self.predict(outputs))[targets != IGNORED]
        return np.bincount(cells, minlength=classes**2).reshape(classes, classes)

    def score(self, tally: Array) -> float:
        hits, true = self.recall(tally)
        return _mean_percent(hits, true + tally.sum(axis=0) - hits, true > 0)

    def recall(self, tally: Array) -> tuple[Array, Array]:
        return tally.diagonal(), tally.sum(axis=1)

    def prior(self, targets: Array) -> Array:
        return super().prior(targets[targets != IGNORED])

    def smoothed(self, targets: "Tensor", prior: "Tensor", share: float) -> "Tensor":
        spread = super().smoothed(targets.clamp(min=0), prior, share)
        return (spread * (targets != IGNORED)[..., None]).movedim(-1, 1)


class MultiLabel(Task):
    """Each class is present or not. Its tally has the hits, the true and the predicted of each."""

    targets = "classes"
    score_name = "mean F1"

    def loss(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        from torch.nn.functional import binary_cross_entropy_with_logits

        return binary_cross_entropy_with_logits(outputs, targets)

    def predict(self, outputs: Array) -> Array:
        return outputs > 0

    def tally(self, outputs: Array, targets: Array) -> Array:
        predicted, true = self.predict(outputs), targets > 0
        return np.stack([each.sum(axis=0) for each in (predicted & true, true, predicted)])

    def score(self, tally: Array) -> float:
        return _mean_percent(2 * tally[0], tally[1] + tally[2], tally[1] > 0)

    def recall(self, tally: Array) -> tuple[Array, Array]:
        return tally[0], tally[1]

    def prior(self, targets: Array) -> Array:
        """Log odds, with one added to each count."""
        present = targets.sum(axis=0, dtype=np.int64)
        return np.asarray(np.log((present + 1) / (len(targets) - present + 1)), np.float32)

    def smoothed(self, targets: "Tensor", prior: "Tensor", share: float) -> "Tensor":
        return (1 - share) * targets + share * prior.sigmoid()


def _mean_percent(parts: Array, wholes: Array, is_present: Array) -> float:
    return 100 * float(np.mean(parts[is_present] / wholes[is_present])) if is_present.any() else 0.0
