from dataclasses import replace

import numpy as np
import pytest

from data.official_formats import write_files
from data.test_folder import flat
from data.test_partition import labelled, split
from fedorbit.data.origin import origin_file
from fedorbit.data.partition import partition_dataset
from fedorbit.data.prepare import pin_dataset, prepare_dataset
from fedorbit.data.settings import DataSettings
from fedorbit.errors import InputError


def shards(partition):
    return [rows for plane in partition.train_rows for rows in plane]


@pytest.mark.parametrize("form", ["class", "classes", "mask", "values"])
def test_every_partition_deals_every_form(prepare, form):
    dataset = prepare(targets=form, image_size=8, options={"samples": 200})
    for kind in ("dirichlet", "pathological", "iid", "column"):
        for seed in range(5):
            partition = split(dataset, (2, 3, 9), seed, partition=kind, alpha=0.1)
            assert sorted(np.concatenate([*shards(partition), partition.test_rows])) == [
                *range(200)
            ]
            for rows, counts in zip(
                shards(partition), np.vstack(partition.class_counts), strict=True
            ):
                assert list(counts) == list(
                    np.bincount(dataset.labels[rows], minlength=len(counts))
                )


@pytest.mark.parametrize(
    ("form", "kind"), [("class", "iid"), ("class", "column"), ("mask", "dirichlet")]
)
def test_each_client_that_trains_is_tested(prepare, form, kind):
    dataset = prepare(targets=form, image_size=8, options={"samples": 200})
    for seed in range(10):
        settings = DataSettings(partition=kind, alpha=0.1)
        partition = partition_dataset(dataset, settings, (8, 8, 8), seed, by_satellite=True)
        training = {client for client, rows in enumerate(shards(partition)) if len(rows)}
        assert training <= set(partition.test_client)


def test_iid_gives_equal_amounts_of_each_class():
    partition = split(labelled([100, 37, 260]), (2, 5, 1), partition="iid")
    counts = np.vstack(partition.class_counts)
    assert np.ptp(counts, axis=0).max() == np.ptp(counts.sum(axis=1)) == 1


def test_values_are_skewed_by_their_deciles():
    values = np.random.default_rng(0).permutation(1000).astype(np.float32)[:, None]
    dataset = replace(labelled([1000]), target_form="values", stored_targets=values)
    partition = split(dataset, (1,) * 10, partition="pathological")
    deciles = [set(values[rows, 0] // 100) for rows in shards(partition)]
    assert sorted(map(list, deciles)) == [[decile] for decile in range(10)]
    assert list(np.bincount(values[partition.test_rows, 0].astype(int) // 100)) == [20] * 10
    means = [values[rows].mean() for rows in shards(split(dataset, (1,) * 5, alpha=0.1))]
    assert np.ptp(means) > 150


SCENES = np.repeat(np.arange(14), [9, 8, 7, 6, 5, 5, 4, 4, 3, 3, 2, 2, 1, 1])
FILES = {f"top/{'ab'[row % 2]}/{row}.png": flat(row) for row in range(len(SCENES))}
TABLE = "file,Scene ID\n" + "".join(f"{row}.png,s{scene}\n" for row, scene in enumerate(SCENES))
BY_SCENE = {"partition": "column", "column": "scene_id"}


@pytest.mark.parametrize("place", ["top/locations.csv", "labels.csv", None])
def test_a_column_keeps_groups_whole_and_amounts_alike(prepare, tmp_path, place):
    path = write_files(
        tmp_path / "set.zip", FILES | {place or "locations.csv": TABLE if place else "\0"}
    )
    (tmp_path / "mine.csv").write_text(TABLE)
    dataset = prepare("folder", path)
    keys = BY_SCENE | {"locations": None if place else tmp_path / "mine.csv"}
    held_out = set()
    for seed in range(5):
        partition = split(dataset, (2, 2), seed, **keys)
        parts = [*shards(partition), partition.test_rows]
        scenes = [frozenset(SCENES[dataset.images[rows, 0, 0, 0]]) for rows in parts]
        assert sum(map(len, scenes)) == 14
        assert np.ptp([len(rows) for rows in parts[:-1]]) <= 3
        assert 8 <= len(partition.test_rows) <= 16
        held_out.add(scenes[-1])
    assert len(held_out) > 1


def test_few_groups_go_to_different_planes(prepare):
    dataset = prepare(image_size=4, options={"samples": 50})
    partition = split(dataset, (5,) * 4, partition="column")
    assert [sum(map(len, plane)) for plane in partition.train_rows] == [10] * 4


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        (None, "hold no locations.csv"),
        (TABLE.replace("Scene ID", "orbit"), "has no column 'scene_id'; choose among file, orbit"),
        (TABLE.replace("\n7.png,s0", ""), "no scene_id for 1 of the images, such as top/b/7.png"),
        (TABLE + "b/7.png,s5", "line 62: b/7.png has the scene_id 's5', and 's0'"),
        ("file,scene_id\n" + "".join(f"{row},x\n" for row in range(60)), "have one value"),
    ],
    ids=range(5),
)
def test_a_table_that_will_not_do(prepare, tmp_path, table, reason):
    files = FILES | ({"locations.csv": table} if table else {})
    dataset = prepare("folder", write_files(tmp_path / "set.zip", files))
    with pytest.raises(InputError, match=reason):
        split(dataset, **BY_SCENE)


def test_a_name_that_fits_two_images_is_refused(prepare, tmp_path):
    files = {"a/1.png": flat(0), "b/1.png": flat(1), "locations.csv": b"file,scene\n1.png,x"}
    with pytest.raises(InputError, match=r"line 2: 1\.png may be a/1\.png or b/1\.png"):
        split(prepare("folder", write_files(tmp_path, files)), partition="column")


def test_a_damaged_record_of_names_is_rebuilt(prepare, cache):
    names = prepare(options={"samples": 10}).names()
    [record] = cache.glob("origins/*")
    record.write_text(record.read_text().replace("7", "8"))
    assert prepare(options={"samples": 10}).names() == names


def test_a_pinned_data_set_has_the_sender_s_names_and_table(prepare, tmp_path, monkeypatch):
    monkeypatch.setattr("fedorbit.data.prepare._PINNED", {})
    sent = prepare("folder", write_files(tmp_path / "sent.zip", FILES | {"locations.csv": TABLE}))
    origin, expected = origin_file(sent.origin).read_bytes(), split(sent, **BY_SCENE).groups_digest
    monkeypatch.setenv("FEDORBIT_CACHE", str(tmp_path / "worker"))
    prepare("folder", write_files(tmp_path / "copy", FILES) / "top")
    settings = DataSettings(name="folder", path=tmp_path / "absent.zip")
    pin_dataset(settings, sent.digest, origin)
    pinned = prepare_dataset(settings)
    assert pinned.names()[0] == "top/a/0.png"
    assert split(pinned, **BY_SCENE).groups_digest == expected
