from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedorbit.data.dataset import Dataset
from fedorbit.data.partition import partition_dataset
from fedorbit.data.settings import DataSettings
from fedorbit.errors import InputError


def labelled(class_sizes):
    labels = np.repeat(np.arange(len(class_sizes)), class_sizes)
    np.random.default_rng(1).shuffle(labels)
    names = tuple(map(str, range(len(class_sizes))))
    return Dataset("", None, labels, names, False, None, np.zeros((len(labels), 2, 1)))


def split(dataset, plane_sizes=(4,) * 5, seed=0, **keys):
    return partition_dataset(dataset, DataSettings(**keys), plane_sizes, seed)


def plane_counts(partition):
    return np.array([counts.sum(axis=0) for counts in partition.class_counts])


def counts_tested(dataset, partition, owners):
    counts = np.zeros_like(plane_counts(partition))
    np.add.at(counts, (owners, dataset.labels[partition.test_rows]), 1)
    return counts


@given(
    class_sizes=st.lists(st.integers(0, 60), min_size=1, max_size=12),
    plane_sizes=st.lists(st.integers(1, 6), min_size=1, max_size=15),
    kind=st.sampled_from(["dirichlet", "pathological"]),
    alpha=st.sampled_from([1e-300, 1e-6, 0.05, 0.5, 1e6]),
    seed=st.integers(0, 2**40),
)
def test_every_row_has_one_owner(class_sizes, plane_sizes, kind, alpha, seed):
    dataset = labelled([5, *class_sizes])
    partition = split(dataset, plane_sizes, seed, partition=kind, alpha=alpha)
    shards = [rows for plane in partition.train_rows for rows in plane]
    assert [len(plane) for plane in partition.train_rows] == plane_sizes
    assert sorted(np.concatenate([*shards, partition.test_rows])) == [*range(len(dataset.labels))]
    for rows, counts in zip(shards, np.vstack(partition.class_counts), strict=True):
        assert rows.dtype == counts.dtype == np.int64
        assert list(rows) == sorted(rows)
        assert list(counts) == [(dataset.labels[rows] == c).sum() for c in range(len(counts))]
    trained = plane_counts(partition)
    tested = counts_tested(dataset, partition, partition.test_client)
    expected = trained / np.maximum(trained.sum(axis=0), 1) * tested.sum(axis=0)
    assert (np.abs(tested - expected) < 1).all()


def test_a_fifth_of_each_class_is_held_out_whatever_the_constellation():
    dataset = labelled([3000, 2500, 2000, 7, 2])
    partition = split(dataset)
    assert list(np.bincount(dataset.labels[partition.test_rows])) == [600, 500, 400, 1]
    other = split(dataset, [22] * 72, partition="pathological", alpha=3)
    assert np.array_equal(other.test_rows, partition.test_rows)


def test_the_seed_decides():
    dataset = labelled([200] * 10)
    first, again, other = (split(dataset, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.train_rows[2][1], again.train_rows[2][1])
    assert np.array_equal(first.redrawn_client, again.redrawn_client)
    assert not np.array_equal(first.test_rows, other.test_rows)
    assert not np.array_equal(plane_counts(first), plane_counts(other))


@pytest.mark.parametrize("alpha", [0.5, 5])
def test_shares_have_the_variance_of_a_dirichlet(alpha):
    def variance(owners):
        return (owners - 1) / (owners**2 * (owners * alpha + 1))

    dataset = labelled([500] * 600)
    partition = split(dataset, alpha=alpha)
    over_planes = plane_counts(partition) / 400
    assert over_planes.var() == pytest.approx(variance(5), rel=0.1)
    by_slot = np.hstack([counts[:, counts.sum(axis=0) > 50] for counts in partition.class_counts])
    assert (by_slot / by_slot.sum(axis=0)).var() == pytest.approx(variance(4), rel=0.1)
    redrawn = counts_tested(dataset, partition, partition.redrawn_client) / 100
    assert redrawn.var() == pytest.approx(variance(5), rel=0.1)
    assert abs(np.corrcoef(redrawn.ravel(), over_planes.ravel())[0, 1]) < 0.08


def test_scarce_rows_reach_the_first_and_last_planes_as_often_as_the_rest():
    per_plane = plane_counts(split(labelled([5] + [1] * 5000), [1] * 10)).sum(axis=1)
    assert per_plane == pytest.approx([500] * 10, rel=0.2)


@pytest.mark.parametrize(
    ("planes", "expected"), [(1, [10]), (3, [4, 3, 3]), (5, [2] * 5), (12, [1] * 10 + [0, 0])]
)
def test_pathological_deals_whole_classes_evenly(planes, expected):
    partition = split(labelled([50] * 10), [3] * planes, partition="pathological")
    counts = plane_counts(partition)
    assert list((counts > 0).sum(axis=1)) == expected
    assert set(counts.ravel()) <= {0, 40}
    assert np.array_equal(partition.redrawn_client, partition.test_client)


def test_a_sources_own_split_is_kept_even_for_a_class_that_is_only_tested():
    dataset = labelled([20, 20, 4])
    is_test = (dataset.labels == 2) | (np.arange(44) < 5)
    partition = split(replace(dataset, is_test=is_test))
    assert np.array_equal(partition.test_rows, np.flatnonzero(is_test))
    assert set(partition.test_client) <= set(range(5))


def test_too_few_images_for_a_test_set():
    with pytest.raises(InputError, match="at least 3"):
        split(labelled([2, 2]))


def test_channel_statistics_are_those_of_the_training_rows(prepare):
    dataset = prepare(image_size=8, options={"samples": 50})
    partition = split(dataset)
    pixels = np.delete(dataset.images, partition.test_rows, axis=0).reshape(-1, 3)
    assert partition.channel_mean == pytest.approx(pixels.mean(axis=0), rel=1e-6)
    assert partition.channel_std == pytest.approx(pixels.std(axis=0), rel=1e-6)


def test_a_constant_channel_has_a_deviation_of_one():
    moments = np.tile([[0.0, 0.1, 1.0], [0.0, 0.1**2, 5.0]], (30, 1, 1))
    partition = split(replace(labelled([15, 15]), channel_moments=moments))
    assert list(partition.channel_std) == [1, 1, 2]
