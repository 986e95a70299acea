import os
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

from data.official_formats import write_so2sat


@pytest.fixture
def folder(tmp_path):
    return write_so2sat(tmp_path / "so2sat", train_rows=34, test_rows=17)


def test_urban_rows_with_the_official_split(prepare, tmp_path):
    folder = write_so2sat(tmp_path, train_rows=17 * 16, test_rows=17)
    dataset = prepare("so2sat", folder)
    assert len(dataset.class_names) == 10
    assert list(dataset.labels) == list(range(10)) * 17
    assert list(dataset.is_test) == [False] * 160 + [True] * 10
    with h5py.File(folder / "training.h5") as training, h5py.File(folder / "testing.h5") as testing:
        assert np.array_equal(dataset.images[159], training["sen2"][264].astype(np.float32))
        assert np.array_equal(dataset.images[160:], testing["sen2"][:10].astype(np.float32))


def test_all_classes_resized_from_the_path_of_one_file(prepare, folder):
    dataset = prepare("so2sat", folder / "training.h5", options={"classes": "all"}, image_size=16)
    assert (dataset.images.shape, dataset.class_names[-1]) == ((51, 16, 16, 10), "Water")
    with h5py.File(folder / "testing.h5") as testing:
        expected = testing["sen2"][16].mean(axis=(0, 1))
    assert dataset.images[50].mean(axis=(0, 1)) == pytest.approx(expected, abs=1e-3)


def test_bad_files(refusal, folder):
    assert "not downloaded for you" in refusal("so2sat")
    assert "'urban' or 'all'" in refusal("so2sat", folder, options={"classes": 10})
    testing = folder / "testing.h5"
    with h5py.File(testing, "r+") as file:
        file["label"][:] = np.eye(17)[16]
    assert "no row of an urban class" in refusal("so2sat", folder)
    with h5py.File(testing, "r+") as file:
        file["label"][3] = 0
    assert f"label 3 of {testing} is not one-hot" in refusal("so2sat", folder)
    with h5py.File(testing, "r+") as file:
        del file["sen2"]
    assert f"{testing} is not So2Sat" in refusal("so2sat", folder)
    os.truncate(testing, 3000)
    assert f"cannot read {testing}" in refusal("so2sat", folder)
    testing.unlink()
    assert "has no testing.h5" in refusal("so2sat", folder)


@pytest.mark.slow
def test_torchgeo_format_samples(prepare, real_data):
    dataset = prepare("so2sat", real_data / "so2sat-format", options={"classes": "all"})
    assert list(dataset.labels) == [12, 15, 11, 5]


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads the peak from /proc")
def test_two_gigabytes_load_in_flat_memory(tmp_path, cache):
    folder = write_so2sat(tmp_path / "so2sat", train_rows=26_500, test_rows=500)
    assert (folder / "training.h5").stat().st_size > 2 << 30
    # VmHWM rather than getrusage, which counts the memory of the process that forked this one.
    script = """if True:
        import sys
        from fedorbit.data.partition import partition_dataset
        from fedorbit.data.prepare import DataSettings, prepare_dataset
        settings = DataSettings(name="so2sat", path=sys.argv[1], options={"classes": "all"})
        dataset = prepare_dataset(settings)
        partition_dataset(dataset, settings, [4] * 5, 0)
        print(len(dataset.images), open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """
    rows, peak_kb = map(
        int, subprocess.check_output([sys.executable, "-c", script, folder]).split()
    )
    shutil.rmtree(folder)
    shutil.rmtree(cache)
    print(f"peak memory: {peak_kb / 1024:.0f} MiB")
    assert rows == 27_000
    assert peak_kb < 400 * 1024
