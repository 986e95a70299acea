"""Accuracy of the orbits' and the ground's models on the test data."""

import hashlib
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from fedorbit.cores import usable_cores
from fedorbit.state import Weights, encode_arrays
from fedorbit.strategies.aids import log_shares
from fedorbit.training.batches import Shard
from fedorbit.training.device import device_context
from fedorbit.training.inference import predict, use_one_thread
from fedorbit.training.model import load_weights

from .experiment import Experiment


@dataclass(frozen=True)
class Models:
    orbits: Sequence[Weights]
    ground: Weights

    def names(self) -> list[str]:
        return [*(f"orbit-{plane}" for plane in range(len(self.orbits))), "ground"]

    def files(self) -> dict[str, bytes]:
        """Each model as a safetensors file."""
        named = dict(zip(self.names(), [*self.orbits, self.ground], strict=True))
        return {f"{name}.safetensors": encode_arrays(weights) for name, weights in named.items()}

    def digest(self) -> str:
        """SHA-256 over the tensors of each orbit's model and then the ground's, in name order."""
        digest = hashlib.sha256()
        for weights in [*self.orbits, self.ground]:
            for name in sorted(weights):
                digest.update(weights[name].tobytes())
        return digest.hexdigest()


@dataclass(frozen=True)
class Scores:
    """All in percent."""

    accuracy: dict[str, float]
    """personal, spread, general, ground and redrawn."""
    personal: dict[int, float]
    """By plane; orbits with no test data are left out."""
    general: dict[int, float]
    recall: dict[str, list[float | None]] = field(default_factory=dict)
    """Of `ground` and each `orbit-N` on all test data, by class; None for a class with none."""


def score(
    orbit_hits: Sequence[NDArray[np.bool_]],
    ground_hits: NDArray[np.bool_],
    test_plane: NDArray[np.int64],
    redrawn_plane: NDArray[np.int64],
    shifted_hits: Sequence[NDArray[np.bool_]] | None = None,
) -> Scores:
    """`hits` say, for each test sample, whether a model classes it correctly.

    `shifted_hits` are those of each orbit's model with the orbit's class prior, for `personal`.
    """

    def percent(hits: NDArray[np.bool_]) -> float:
        return 100 * float(hits.mean())

    def on_own_data(
        hits: Sequence[NDArray[np.bool_]], owners: NDArray[np.int64]
    ) -> dict[int, float]:
        return {p: percent(hits[p][owners == p]) for p in np.unique(owners).tolist()}

    personal = on_own_data(orbit_hits if shifted_hits is None else shifted_hits, test_plane)
    general = {plane: percent(orbit_hits[plane]) for plane in personal}
    accuracy = {
        "personal": np.mean([*personal.values()]),
        "spread": np.ptp([*personal.values()]),
        "general": np.mean([*general.values()]),
        "ground": percent(ground_hits),
        "redrawn": np.mean([*on_own_data(orbit_hits, redrawn_plane).values()]),
    }
    return Scores({scope: float(value) for scope, value in accuracy.items()}, personal, general)


def recall(hits: NDArray[np.bool_], labels: NDArray[np.int64], classes: int) -> list[float | None]:
    """The percent of each class that was hit, to a tenth."""
    found, totals = (
        np.bincount(each, minlength=classes).tolist() for each in (labels[hits], labels)
    )
    return [
        round(100 * n / total, 1) if total else None for n, total in zip(found, totals, strict=True)
    ]


class Scorer:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._local = threading.local()
        self._threads = ThreadPoolExecutor(usable_cores(), initializer=use_one_thread)
        self._device_context = device_context(experiment.device)
        self._test_data = Shard(experiment.test_samples, experiment.device)

    def __call__(self, models: Models) -> Scores:
        experiment, everyone = self._experiment, [*models.orbits, models.ground]
        shifts = np.zeros((len(everyone), len(experiment.dataset.class_names)), np.float32)
        if experiment.strategy.aids.logit_shift:
            shifts[:-1] = log_shares(experiment.mission.class_counts)
        # Under FedAvg every orbit's model is the ground's: one pass serves them all.
        holders: dict[int, list[int]] = {}
        for index, weights in enumerate(everyone):
            holders.setdefault(id(weights), []).append(index)
        labels = experiment.test_samples.labels
        hits, shifted_hits = np.empty((2, len(everyone), len(labels)), bool)

        def mark(indices: list[int]) -> None:
            logits = self._device_context(lambda: self._logits(everyone[indices[0]]))
            hits[indices] = logits.argmax(axis=1) == labels
            for index in indices:
                shifted_hits[index] = (logits + shifts[index]).argmax(axis=1) == labels

        list(self._threads.map(mark, holders.values()))
        planes = experiment.partition.test_plane, experiment.partition.redrawn_plane
        scores = score(list(hits[:-1]), hits[-1], *planes, list(shifted_hits[:-1]))
        recalls = [recall(row, labels, shifts.shape[1]) for row in hits]
        return replace(scores, recall=dict(zip(models.names(), recalls, strict=True)))

    def _logits(self, weights: Weights) -> NDArray[np.float32]:
        if not hasattr(self._local, "model"):
            self._local.model = self._experiment.build_model().to(self._experiment.device)
        load_weights(self._local.model, weights)
        return predict(self._local.model, self._test_data)
