"""Accuracy of the orbits' and the ground's models on the test data."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from fedorbit.agents.checks import checked_weights
from fedorbit.agents.statelessness import Unchanged
from fedorbit.cores import usable_cores
from fedorbit.names import GROUND, role_of
from fedorbit.state import State, Weights, encode_arrays
from fedorbit.training.aids import log_shares
from fedorbit.training.batches import Shard
from fedorbit.training.device import device_context
from fedorbit.training.inference import predict, use_one_thread
from fedorbit.training.model import Model, load_weights
from fedorbit.watchdog import Background

from .checkpoint import Draft
from .experiment import Experiment


@dataclass(frozen=True)
class Models:
    orbits: Sequence[Weights]
    ground: Weights
    are_the_grounds: bool = False
    """Whether a client's is the ground's own, rather than a copy that it holds."""

    def first_not_finite(self) -> str | None:
        named = zip(self.names(), [*self.orbits, self.ground], strict=True)
        return next((name for name, weights in named if not State(weights).is_finite()), None)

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


def read_models(experiment: Experiment, saved: Draft) -> Models:
    """For scoring and export only. A dead node's is the one that it will return with."""
    method, like = experiment.method, experiment.first_weights

    @cache
    def decoded(key: int, is_grounds: bool) -> State:
        """The ground's is kept apart, so that it can be told from an equal copy."""
        return State.decode(saved.blob(key).content)

    def state_of(name: str) -> State:
        if name in saved.nodes:
            return decoded(saved.nodes[name].scored, name == GROUND).copy()
        first = experiment.first_states[role_of(name)]
        return State.decode(first.encode()) if name == GROUND else first.copy()

    ground, orbits, unchanged = state_of(GROUND), [], Unchanged(method)
    for client in experiment.mission.clients:
        with experiment.watchdog.guard():
            weights = method.personal_model(state_of(client), ground.copy())
            orbits.append(checked_weights(weights, method.personal_model, like))
    with experiment.watchdog.guard():
        scored = checked_weights(method.ground_model(ground.copy()), method.ground_model, like)
    unchanged.check()
    grounds = {id(array) for _, array in ground.arrays()}
    is_shared = any(id(array) in grounds for each in orbits for array in each.values())
    return Models(orbits, scored, is_shared)


@dataclass(frozen=True)
class Scores:
    """All in percent."""

    accuracy: dict[str, float | None]
    """personal, spread, general, redrawn and, once its model has been trained, ground."""
    personal: dict[int, float]
    """By client; orbits with no test data are left out."""
    general: dict[int, float]
    recall: dict[str, list[float | None]] = field(default_factory=dict)
    """Of `ground` and each `orbit-N` on all test data, by class; None for a class with none."""


def score(
    orbit_hits: Sequence[NDArray[np.bool_]],
    ground_hits: NDArray[np.bool_],
    test_client: NDArray[np.int64],
    redrawn_client: NDArray[np.int64],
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

    personal = on_own_data(orbit_hits if shifted_hits is None else shifted_hits, test_client)
    general = {plane: percent(orbit_hits[plane]) for plane in personal}
    accuracy = {
        "personal": np.mean([*personal.values()]),
        "spread": np.ptp([*personal.values()]),
        "general": np.mean([*general.values()]),
        "ground": percent(ground_hits),
        "redrawn": np.mean([*on_own_data(orbit_hits, redrawn_client).values()]),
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
        self._models: dict[int, Model] = {}
        """One for each thread."""
        self._device_context = device_context(experiment.device)
        self._test_data = Shard(experiment.test_samples, experiment.device)

    def __call__(self, models: Models) -> Scores:
        experiment, everyone = self._experiment, [*models.orbits, models.ground]
        shifts = np.zeros((len(everyone), len(experiment.dataset.class_names)), np.float32)
        if experiment.method.aids.logit_shift:
            shifts[:-1] = log_shares(experiment.mission.class_counts)
        # One pass serves all who hold the same model.
        holders: dict[frozenset[int], list[int]] = {}
        for index, weights in enumerate(everyone):
            holders.setdefault(frozenset(map(id, weights.values())), []).append(index)
        labels, unmarked = experiment.test_samples.labels, iter(holders.values())
        hits, shifted_hits = np.empty((2, len(everyone), len(labels)), bool)

        def mark(thread: int) -> None:
            use_one_thread()
            for indices in unmarked:
                with experiment.watchdog.guard(lambda: self._test_data.batches_loaded):
                    logits = self._device_context(
                        partial(self._logits, thread, everyone[indices[0]])
                    )
                hits[indices] = logits.argmax(axis=1) == labels
                for index in indices:
                    shifted_hits[index] = (logits + shifts[index]).argmax(axis=1) == labels

        threads = range(min(usable_cores(), len(holders)))
        for marking in [Background(partial(mark, thread)) for thread in threads]:
            marking.result()
        owners = experiment.partition.test_client, experiment.partition.redrawn_client
        scores = score(list(hits[:-1]), hits[-1], *owners, list(shifted_hits[:-1]))
        recalls = [recall(row, labels, shifts.shape[1]) for row in hits]
        by_model = dict(zip(models.names(), recalls, strict=True))
        if all(np.array_equal(models.ground[n], a) for n, a in experiment.first_weights.items()):
            scores.accuracy["ground"] = None
            del by_model[GROUND]
        return replace(scores, recall=by_model)

    def _logits(self, thread: int, weights: Weights) -> NDArray[np.float32]:
        if thread not in self._models:
            self._models[thread] = self._experiment.build_model().to(self._experiment.device)
        load_weights(self._models[thread], weights)
        return predict(self._models[thread], self._test_data)
