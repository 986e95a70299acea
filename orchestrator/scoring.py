"""Accuracy of the orbits' and the ground's models on the test data."""

import hashlib
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fedorbit.cores import usable_cores
from fedorbit.state import Weights, encode_arrays
from fedorbit.training.inference import predict, use_one_thread
from fedorbit.training.model import load_weights

from .experiment import Experiment


@dataclass(frozen=True)
class Models:
    orbits: Sequence[Weights]
    ground: Weights

    def files(self) -> dict[str, bytes]:
        """Each model as a safetensors file."""
        named = {f"orbit-{plane}": weights for plane, weights in enumerate(self.orbits)}
        named["ground"] = self.ground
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


def score(
    orbit_hits: Sequence[NDArray[np.bool_]],
    ground_hits: NDArray[np.bool_],
    test_plane: NDArray[np.int64],
    redrawn_plane: NDArray[np.int64],
) -> Scores:
    """`hits` say, for each test sample, whether a model classes it correctly."""

    def percent(hits: NDArray[np.bool_]) -> float:
        return 100 * float(hits.mean())

    def on_own_data(owners: NDArray[np.int64]) -> dict[int, float]:
        return {p: percent(orbit_hits[p][owners == p]) for p in np.unique(owners).tolist()}

    personal = on_own_data(test_plane)
    general = {plane: percent(orbit_hits[plane]) for plane in personal}
    accuracy = {
        "personal": np.mean([*personal.values()]),
        "spread": np.ptp([*personal.values()]),
        "general": np.mean([*general.values()]),
        "ground": percent(ground_hits),
        "redrawn": np.mean([*on_own_data(redrawn_plane).values()]),
    }
    return Scores({scope: float(value) for scope, value in accuracy.items()}, personal, general)


class Scorer:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._local = threading.local()
        self._threads = ThreadPoolExecutor(usable_cores(), initializer=use_one_thread)

    def __call__(self, models: Models) -> Scores:
        # Under FedAvg every orbit's model is the ground's: one pass serves them all.
        distinct = {id(weights): weights for weights in [*models.orbits, models.ground]}
        hits = dict(zip(distinct, self._threads.map(self._hits, distinct.values()), strict=True))
        partition = self._experiment.partition
        return score(
            [hits[id(weights)] for weights in models.orbits],
            hits[id(models.ground)],
            partition.test_plane,
            partition.redrawn_plane,
        )

    def _hits(self, weights: Weights) -> NDArray[np.bool_]:
        if not hasattr(self._local, "model"):
            self._local.model = self._experiment.build_model()
        load_weights(self._local.model, weights)
        samples = self._experiment.test_samples
        return np.asarray(predict(self._local.model, samples).argmax(axis=1) == samples.labels)
