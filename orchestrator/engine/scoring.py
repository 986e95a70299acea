"""The scores of the orbits' and the ground's models on the test data."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from torch import nn

from fedorbit.agents.checks import checked_weights
from fedorbit.agents.statelessness import Unchanged
from fedorbit.cores import usable_cores
from fedorbit.names import GROUND, role_of
from fedorbit.state import Array, State, Weights
from fedorbit.training.batches import Shard, targets_at
from fedorbit.training.device import device_context
from fedorbit.training.inference import predict_in_parts, use_one_thread
from fedorbit.training.model import load_weights
from fedorbit.training.tasks import Task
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


class Tallies(NamedTuple):
    """One model's, on parts of the test data. A part with no sample has none."""

    on_all: Array
    on_own: Array | None = None
    """With its client's prior, if the logit shift is on."""
    on_redrawn: Array | None = None


def score(task: Task, orbits: Sequence[Tallies], ground: Tallies) -> Scores:
    def percents(tallies: Iterable[Array | None]) -> dict[int, float]:
        scored = {at: float(task.score(t)) for at, t in enumerate(tallies) if t is not None}
        # As a model that has diverged gets under a task of values.
        return {at: each if math.isfinite(each) else 0.0 for at, each in scored.items()}

    personal = percents(each.on_own for each in orbits)
    general = percents(None if each.on_own is None else each.on_all for each in orbits)
    accuracy = {
        "personal": np.mean([*personal.values()]),
        "spread": np.ptp([*personal.values()]),
        "general": np.mean([*general.values()]),
        "ground": percents([ground.on_all])[0],
        "redrawn": np.mean([*percents(each.on_redrawn for each in orbits).values()]),
    }
    return Scores({scope: float(value) for scope, value in accuracy.items()}, personal, general)


def recall(found: Array, totals: Array) -> list[float | None]:
    """The percent of each class that was found, to a tenth."""
    pairs = zip(found.tolist(), totals.tolist(), strict=True)
    return [round(100 * n / total, 1) if total else None for n, total in pairs]


class Scorer:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._models: dict[int, nn.Module] = {}
        """One for each thread."""
        self._device_context = device_context(experiment.device)
        self._test_data = Shard(experiment.test_samples, experiment.device)

    def __call__(self, models: Models) -> Scores:
        experiment, everyone = self._experiment, [*models.orbits, models.ground]
        # One pass serves all who hold the same model.
        holders: dict[frozenset[int], list[int]] = {}
        for index, weights in enumerate(everyone):
            holders.setdefault(frozenset(map(id, weights.values())), []).append(index)
        unmarked, tallies = iter(holders.values()), dict[int, Tallies]()
        shifts = experiment.priors if experiment.method.aids.logit_shift else []

        def mark(thread: int) -> None:
            use_one_thread()
            for indices in unmarked:
                with experiment.watchdog.guard(lambda: self._test_data.batches_loaded):
                    work = partial(self._tally, thread, everyone[indices[0]], indices, shifts)
                    tallies.update(self._device_context(work))

        threads = range(min(usable_cores(), len(holders)))
        for marking in [Background(partial(mark, thread)) for thread in threads]:
            marking.result()
        in_order, task = [tallies[index] for index in range(len(everyone))], experiment.task
        with experiment.watchdog.guard(), np.errstate(all="ignore"):
            scores = score(task, in_order[:-1], in_order[-1])
            counts = zip(
                models.names(), (task.recall(each.on_all) for each in in_order), strict=True
            )
            by_model = {name: recall(*pair) for name, pair in counts if pair}
        if experiment.is_untrained(models.ground):
            scores.accuracy["ground"] = None
            by_model.pop(GROUND, None)
        return replace(scores, recall=by_model)

    def _tally(
        self, thread: int, weights: Weights, holders: Sequence[int], shifts: Sequence[Array | None]
    ) -> dict[int, Tallies]:
        experiment, partition = self._experiment, self._experiment.partition
        if thread not in self._models:
            self._models[thread] = experiment.build_model().to(experiment.device)
        load_weights(self._models[thread], weights)
        sums: dict[tuple[str, int], Array] = {}

        def add(key: tuple[str, int], outputs: Array, targets: Array) -> None:
            with np.errstate(all="ignore"):
                sums[key] = sums.get(key, 0) + np.asarray(experiment.task.tally(outputs, targets))

        for part, outputs in predict_in_parts(self._models[thread], self._test_data):
            add(("all", 0), outputs, targets := targets_at(experiment.test_samples, part))
            for index in holders:
                if (own := partition.test_client[part] == index).any():
                    add(
                        ("own", index),
                        shifted(outputs[own], shifts[index] if shifts else None),
                        targets[own],
                    )
                if (own := partition.redrawn_client[part] == index).any():
                    add(("redrawn", index), outputs[own], targets[own])
        return {
            index: Tallies(sums["all", 0], sums.get(("own", index)), sums.get(("redrawn", index)))
            for index in holders
        }


def shifted(outputs: Array, prior: Array | None) -> Array:
    return outputs if prior is None else outputs + prior.reshape(-1, *[1] * (outputs.ndim - 2))
