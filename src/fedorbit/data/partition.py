"""Splitting a data set into training and test rows, and dealing them to planes and satellites."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedorbit.data.dataset import Dataset
from fedorbit.data.settings import DataSettings
from fedorbit.errors import InputError
from fedorbit.seeding import random_stream

TEST_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Partition:
    train_rows: list[list[NDArray[np.int64]]]
    """By plane and slot: sorted rows of `Dataset.images`. A satellite may have none."""
    class_counts: list[NDArray[np.int64]]
    """By plane: (slots, classes) of training rows."""
    test_rows: NDArray[np.int64]
    """All test rows, sorted."""
    test_client: NDArray[np.int64]
    """The client of each of `test_rows`; a class is shared out as its training rows are."""
    redrawn_client: NDArray[np.int64]
    """The same with Dirichlet shares drawn afresh; under `pathological`, `test_client`."""
    channel_mean: NDArray[np.float32]
    channel_std: NDArray[np.float32]
    """Both of the training rows, in stored units. A constant channel has a deviation of 1."""


def partition_dataset(
    dataset: Dataset,
    settings: DataSettings,
    plane_sizes: Sequence[int],
    seed: int,
    by_satellite: bool = False,
) -> Partition:
    """Share each class out over the planes, then over each plane's satellites.

    Test rows go to planes or, `by_satellite`, to satellites. Training rows are the same either way.
    """
    classes, planes = len(dataset.class_names), len(plane_sizes)
    is_test = _draw_split(dataset.labels, seed) if dataset.is_test is None else dataset.is_test
    train_rows, test_rows = np.flatnonzero(~is_test), np.flatnonzero(is_test)
    train_labels, test_labels = dataset.labels[train_rows], dataset.labels[test_rows]

    draws = random_stream(seed, "plane shares")
    plane_shares = _draw_plane_shares(settings, classes, planes, draws)
    plane_counts = _apportion(np.bincount(train_labels, minlength=classes), plane_shares, draws)
    slot_counts = []
    for plane, slots in enumerate(plane_sizes):
        draws = random_stream(seed, "satellite shares", plane)
        slot_shares = draws.dirichlet(np.full(slots, settings.alpha), classes)
        slot_counts.append(_apportion(plane_counts[:, plane], slot_shares, draws))
    satellite_counts = np.hstack(slot_counts)
    owners = _deal(train_labels, satellite_counts, random_stream(seed, "training rows"))
    by_owner = train_rows[np.argsort(owners, kind="stable")]
    shards = iter(np.split(by_owner, satellite_counts.sum(axis=0).cumsum()[:-1]))

    def deal_test_rows(shares: NDArray[Any], draws: np.random.Generator) -> NDArray[np.int64]:
        counts = _apportion(np.bincount(test_labels, minlength=classes), shares, draws)
        return _deal(test_labels, counts, draws)

    def by_client(shares: NDArray[np.float64], draws: np.random.Generator) -> NDArray[np.float64]:
        if not by_satellite:
            return shares
        within = [draws.dirichlet(np.full(slots, settings.alpha), classes) for slots in plane_sizes]
        return np.hstack([shares[:, [plane]] * each for plane, each in enumerate(within)])

    # Counts rather than the drawn shares, so that no client is tested on a class that it lacks.
    counts = satellite_counts if by_satellite else plane_counts
    untrained_shares = by_client(plane_shares, random_stream(seed, "untrained classes"))
    trained_shares = np.where(counts.any(axis=1, keepdims=True), counts, untrained_shares)
    test_client = redrawn_client = deal_test_rows(trained_shares, random_stream(seed, "test rows"))
    if settings.partition == "dirichlet":
        draws = random_stream(seed, "redrawn test rows")
        redrawn_shares = by_client(_draw_plane_shares(settings, classes, planes, draws), draws)
        redrawn_client = deal_test_rows(redrawn_shares, draws)

    channel_mean, channel_std = _channel_statistics(dataset.channel_moments[train_rows])
    return Partition(
        train_rows=[[next(shards) for _ in range(slots)] for slots in plane_sizes],
        class_counts=[counts.T.copy() for counts in slot_counts],
        test_rows=test_rows,
        test_client=test_client,
        redrawn_client=redrawn_client,
        channel_mean=channel_mean,
        channel_std=channel_std,
    )


def _draw_split(labels: NDArray[np.int64], seed: int) -> NDArray[np.bool_]:
    """Which rows are for testing: a fifth of each class."""
    totals = np.bincount(labels)
    held_out = np.rint(totals * TEST_SHARE).astype(np.int64)
    if not held_out.any():
        raise InputError("data: too few images to hold out a test set; a class needs at least 3")
    counts = np.column_stack([totals - held_out, held_out])
    return _deal(labels, counts, random_stream(seed, "test split")).astype(np.bool_)


def _draw_plane_shares(
    settings: DataSettings, classes: int, planes: int, draws: np.random.Generator
) -> NDArray[np.float64]:
    """(classes, planes), each row summing to 1."""
    if settings.partition == "dirichlet":
        return draws.dirichlet(np.full(planes, settings.alpha), classes)
    return np.eye(planes)[draws.permutation(classes) % planes]


def _apportion(
    totals: NDArray[np.int64], shares: NDArray[Any], draws: np.random.Generator
) -> NDArray[np.int64]:
    """Whole counts (classes, owners) that sum to each class's total, each within 1 of its share."""
    cumulative = shares.cumsum(axis=1)
    exact = cumulative / cumulative[:, -1:] * totals[:, None]
    # A random offset: rounding to the nearest would starve the first and last of many owners.
    cuts = np.floor(exact + draws.random((len(totals), 1)))
    return np.asarray(np.diff(np.minimum(cuts, totals[:, None]), axis=1, prepend=0), np.int64)


def _deal(
    labels: NDArray[np.int64], counts: NDArray[np.int64], draws: np.random.Generator
) -> NDArray[np.int64]:
    """A random owner for each of `labels`, such that owner k gets `counts[c, k]` of class c."""
    shuffled = draws.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    owners = np.empty(len(labels), np.int64)
    owners[by_class] = np.repeat(np.nonzero(counts)[1], counts[counts > 0])
    return owners


def _channel_statistics(
    moments: NDArray[np.float64],
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    mean, mean_square = moments.mean(axis=0)
    variance = mean_square - mean**2
    # Below this, the difference is rounding error and the channel is constant.
    varies = variance > 1e-11 * mean_square + np.finfo(np.float32).tiny
    return mean.astype(np.float32), np.sqrt(np.where(varies, variance, 1)).astype(np.float32)
