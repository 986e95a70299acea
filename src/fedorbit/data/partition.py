"""Splitting a data set into training and test rows, and dealing them to planes and satellites."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedorbit.data.dataset import Dataset
from fedorbit.data.groups import groups_digest, read_groups
from fedorbit.data.settings import DataSettings
from fedorbit.errors import InputError
from fedorbit.seeding import random_stream

TEST_SHARE = 0.2
_VALUE_STRATA = 10


@dataclass(frozen=True, eq=False)
class Partition:
    train_rows: list[list[NDArray[np.int64]]]
    """By plane and slot: sorted rows of `Dataset.images`. A satellite may have none."""
    class_counts: list[NDArray[np.int64]]
    """By plane: (slots, classes) of training rows, by main class."""
    test_rows: NDArray[np.int64]
    """All test rows, sorted."""
    test_client: NDArray[np.int64]
    """The client of each of `test_rows`; a class is shared out as its training rows are."""
    redrawn_client: NDArray[np.int64]
    """The same with Dirichlet shares drawn afresh; under other partitions, `test_client`."""
    channel_mean: NDArray[np.float32]
    channel_std: NDArray[np.float32]
    """Both of the training rows, in stored units. A constant channel has a deviation of 1."""
    groups_digest: str | None = None
    """Under `column`, of which rows belong together."""


def partition_dataset(
    dataset: Dataset,
    settings: DataSettings,
    plane_sizes: Sequence[int],
    seed: int,
    by_satellite: bool = False,
) -> Partition:
    """Hold out the test rows, and deal the others to the satellites as `data.partition` says.

    Test rows go to planes or, `by_satellite`, to satellites. Training rows are the same either way.
    """
    planes, satellites = len(plane_sizes), sum(plane_sizes)
    labels, classes = _strata(dataset)
    groups = read_groups(dataset, settings)
    if (is_test := dataset.is_test) is None:
        is_test = _draw_split(labels, seed) if groups is None else _draw_group_split(groups, seed)
    train_rows, test_rows = np.flatnonzero(~is_test), np.flatnonzero(is_test)
    train_labels, test_labels = labels[train_rows], labels[test_rows]

    plane_shares = None
    draws = random_stream(seed, "training rows")
    if groups is not None:
        owners = _deal_groups(groups[train_rows], _in_turn(plane_sizes, draws), draws)
    elif settings.partition == "iid":
        owners = _deal_evenly(train_labels, _in_turn(plane_sizes, draws), draws)
    else:
        totals = np.bincount(train_labels, minlength=classes)
        plane_shares, drawn_counts = _draw_counts(totals, settings, plane_sizes, seed)
        owners = _deal(train_labels, drawn_counts, draws)
    satellite_counts = _count(train_labels, classes, owners, satellites)
    plane_ends = np.cumsum(plane_sizes)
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
    counts = satellite_counts
    if not by_satellite:
        counts = np.add.reduceat(counts, plane_ends - plane_sizes, axis=1)
    if plane_shares is None:
        untrained_shares = counts.sum(axis=0, keepdims=True)
    else:
        untrained_shares = by_client(plane_shares, random_stream(seed, "untrained classes"))
    trained_shares = np.where(counts.any(axis=1, keepdims=True), counts, untrained_shares)
    test_client = deal_test_rows(trained_shares, random_stream(seed, "test rows"))
    # Classification under the drawn partitions stays as drawn, so that its runs can be resumed.
    if plane_shares is None or dataset.target_form != "class":
        _give_each_a_test_row(test_client, test_labels, counts)
    redrawn_client = test_client
    if settings.partition == "dirichlet":
        draws = random_stream(seed, "redrawn test rows")
        redrawn_shares = by_client(_draw_plane_shares(settings, classes, planes, draws), draws)
        redrawn_client = deal_test_rows(redrawn_shares, draws)

    channel_mean, channel_std = _channel_statistics(dataset, train_rows)
    class_counts = _count(dataset.labels[train_rows], len(dataset.class_names), owners, satellites)
    return Partition(
        train_rows=[[next(shards) for _ in range(slots)] for slots in plane_sizes],
        class_counts=[part.copy() for part in np.split(class_counts.T, plane_ends[:-1])],
        test_rows=test_rows,
        test_client=test_client,
        redrawn_client=redrawn_client,
        channel_mean=channel_mean,
        channel_std=channel_std,
        groups_digest=groups_digest(groups),
    )


def _strata(dataset: Dataset) -> tuple[NDArray[np.int64], int]:
    """What stands for each row's class, and how many there are: for values, the first's decile."""
    if dataset.target_form != "values":
        return dataset.labels, len(dataset.class_names)
    values = dataset.targets[:, 0]
    # Each needs five rows if a fifth of it is to be held out.
    strata = min(_VALUE_STRATA, max(1, len(values) // 5))
    edges = np.quantile(values, np.arange(1, strata) / strata, method="lower")
    found, labels = np.unique(np.searchsorted(edges, values), return_inverse=True)
    return labels, len(found)


def _count(
    labels: NDArray[np.int64], classes: int, owners: NDArray[np.int64], satellites: int
) -> NDArray[np.int64]:
    """(classes, satellites)."""
    counts = np.bincount(labels * satellites + owners, minlength=classes * satellites)
    return counts.reshape(classes, satellites)


def _draw_split(labels: NDArray[np.int64], seed: int) -> NDArray[np.bool_]:
    """Which rows are for testing: a fifth of each class."""
    totals = np.bincount(labels)
    held_out = np.rint(totals * TEST_SHARE).astype(np.int64)
    if not held_out.any():
        raise InputError("data: too few images to hold out a test set; a class needs at least 3")
    counts = np.column_stack([totals - held_out, held_out])
    return _deal(labels, counts, random_stream(seed, "test split")).astype(np.bool_)


def _draw_group_split(groups: NDArray[np.int64], seed: int) -> NDArray[np.bool_]:
    """Which rows are for testing: whole groups, each taken if it brings them nearer a fifth."""
    sizes = np.bincount(groups)
    if len(sizes) < 2:
        raise InputError("data.column: all images have one value, so no test set can be held out")
    is_held, lacking = np.zeros(len(sizes), np.bool_), TEST_SHARE * len(groups)
    order = random_stream(seed, "test groups").permutation(len(sizes))
    for group in order:
        if sizes[group] < 2 * lacking:
            is_held[group], lacking = True, lacking - sizes[group]
    if not is_held.any():
        is_held[order[sizes[order].argmin()]] = True
    return is_held[groups]


def _in_turn(plane_sizes: Sequence[int], draws: np.random.Generator) -> NDArray[np.int64]:
    """The satellites in a random order that takes from the planes by turns."""
    turns = np.concatenate([draws.permutation(slots) + draws.random() for slots in plane_sizes])
    return np.argsort(turns)


def _deal_evenly(
    labels: NDArray[np.int64], satellites: NDArray[np.int64], draws: np.random.Generator
) -> NDArray[np.int64]:
    """An owner for each of `labels`, such that amounts differ by at most 1, of each class too."""
    owners = np.empty(len(labels), np.int64)
    owners[_shuffled_by_class(labels, draws)] = np.resize(satellites, len(labels))
    return owners


def _deal_groups(
    groups: NDArray[np.int64], satellites: NDArray[np.int64], draws: np.random.Generator
) -> NDArray[np.int64]:
    """An owner for each row: the largest group first, each to the satellite with the least."""
    sizes = np.bincount(groups)
    owners = np.empty(len(sizes), np.int64)
    loads = [(0, turn) for turn in range(len(satellites))]
    for group in _shuffled_by_class(-sizes, draws):
        load, turn = loads[0]
        owners[group] = satellites[turn]
        heapq.heapreplace(loads, (load + sizes[group], turn))
    return owners[groups]


def _give_each_a_test_row(
    test_client: NDArray[np.int64], test_labels: NDArray[np.int64], counts: NDArray[np.int64]
) -> None:
    """Move a spare row to each client that trains and has none, of a class it has if possible."""
    trains = counts.sum(axis=0) > 0
    held = np.bincount(test_client, minlength=len(trains))
    for client in np.flatnonzero(trains & (held == 0)):
        spare = (held - trains)[test_client]
        if not (spare > 0).any():
            return
        is_known = counts[test_labels, client] > 0
        row = np.where(spare > 0, spare + is_known * len(spare), 0).argmax()
        held[test_client[row]] -= 1
        test_client[row], held[client] = client, 1


def _draw_counts(
    totals: NDArray[np.int64], settings: DataSettings, plane_sizes: Sequence[int], seed: int
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Each class's shares over the planes, and its counts over all their satellites."""
    draws = random_stream(seed, "plane shares")
    plane_shares = _draw_plane_shares(settings, len(totals), len(plane_sizes), draws)
    plane_counts = _apportion(totals, plane_shares, draws)
    slot_counts = []
    for plane, slots in enumerate(plane_sizes):
        draws = random_stream(seed, "satellite shares", plane)
        slot_shares = draws.dirichlet(np.full(slots, settings.alpha), len(totals))
        slot_counts.append(_apportion(plane_counts[:, plane], slot_shares, draws))
    return plane_shares, np.hstack(slot_counts)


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
    owners = np.empty(len(labels), np.int64)
    owners[_shuffled_by_class(labels, draws)] = np.repeat(np.nonzero(counts)[1], counts[counts > 0])
    return owners


def _shuffled_by_class(labels: NDArray[np.int64], draws: np.random.Generator) -> NDArray[np.int64]:
    shuffled = draws.permutation(len(labels))
    return shuffled[np.argsort(labels[shuffled], kind="stable")]


def _channel_statistics(
    dataset: Dataset, rows: NDArray[np.int64]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    moments = dataset.channel_moments[rows].mean(axis=0)
    if dataset.valid_shares is not None:
        valid_share = dataset.valid_shares[rows].mean(axis=0)
        moments /= np.where(valid_share > 0, valid_share, 1)
    mean, mean_square = moments
    variance = mean_square - mean**2
    # Below this, the difference is rounding error and the channel is constant.
    varies = variance > 1e-11 * mean_square + np.finfo(np.float32).tiny
    return mean.astype(np.float32), np.sqrt(np.where(varies, variance, 1)).astype(np.float32)
