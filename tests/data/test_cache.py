import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from data.official_formats import encoded, write_files
from fedorbit.data.dataset import open_dataset
from fedorbit.data.prepare import prepare_dataset
from fedorbit.data.settings import DataSettings
from fedorbit.errors import InputError

SMALL = {"image_size": 8, "options": {"samples": 40}}
STALLING_SOURCE = """
import sys
import numpy as np
from fedorbit.data.source import Batch, Contents, DataSource

class Stalling(DataSource):
    def read(self):
        return Contents(["a", "b"], self.batches())

    def batches(self):
        yield Batch(np.zeros((2, 4, 4, 1)), [0, 1])
        if "stall" in sys.argv:
            print("half way", flush=True)
            sys.stdin.read()
        yield Batch(np.ones((2, 4, 4, 1)), [0, 1])
"""


def grey(value):
    return encoded(np.full((4, 4), value, np.uint8), "BMP")


def test_a_second_call_decodes_nothing(prepare, said):
    first = prepare(**SMALL)
    assert said == ["Generating 40 images"]
    assert prepare(**SMALL, partition="pathological", alpha=2).digest == first.digest
    assert said == []


def test_nodes_map_the_images_read_only(prepare):
    images = open_dataset(prepare(**SMALL).digest).images
    assert isinstance(images, np.memmap)
    assert images.flags.c_contiguous
    assert not images.flags.writeable


def test_opening_an_absent_data_set():
    with pytest.raises(InputError, match="FEDORBIT_CACHE"):
        open_dataset("0" * 32)


def test_options_and_size_have_entries_of_their_own(prepare):
    assert prepare(**SMALL).images.shape == (40, 8, 8, 3)
    assert prepare(**SMALL | {"image_size": 9}).images.shape == (40, 9, 9, 3)
    assert prepare(**SMALL | {"options": {"samples": 41}}).images.shape == (41, 8, 8, 3)


@pytest.mark.parametrize("name", ["tiles", "tiles.zip"])
def test_a_change_that_keeps_size_and_mtime_is_seen(prepare, tmp_path, name):
    path = write_files(tmp_path / name, {"a/1.bmp": grey(1), "b/1.bmp": grey(2)})
    changed = path / "b/1.bmp" if path.is_dir() else path
    before = changed.stat()
    assert prepare("folder", path).images[1].max() == 2
    write_files(path, {"b/1.bmp": grey(3)} | ({} if path.is_dir() else {"a/1.bmp": grey(1)}))
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert changed.stat().st_size == before.st_size
    assert prepare("folder", path).images[1].max() == 3


def test_a_moved_or_removed_image_is_seen(prepare, tmp_path):
    path = write_files(tmp_path, {"a/1.bmp": grey(1), "a/2.bmp": grey(1), "b/1.bmp": grey(2)})
    assert list(prepare("folder", path).labels) == [0, 0, 1]
    (path / "a/2.bmp").rename(path / "b/2.bmp")
    assert list(prepare("folder", path).labels) == [0, 1, 1]
    (path / "b/2.bmp").unlink()
    assert list(prepare("folder", path).labels) == [0, 1]


def overwrite_the_end(path):
    path.write_bytes(path.read_bytes()[:-9] + bytes(9))
    # On a coarse clock, the write could fall in the tick in which the file was made.
    os.utime(path, (0, path.stat().st_mtime + 1))


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("datasets/*", shutil.rmtree),
        ("datasets/*/labels.npy", os.remove),
        ("datasets/*/images.npy", lambda path: os.truncate(path, 200)),
        ("datasets/*/images.npy", overwrite_the_end),
        ("datasets/*/about.json", lambda path: path.write_text("{")),
        ("datasets/*/seal.txt", lambda path: path.write_bytes(b"\xff")),
        ("sources/*", lambda path: path.write_bytes(b"\xff")),
    ],
)
def test_a_damaged_entry_is_rebuilt(prepare, cache, pattern, damage):
    images = np.array(prepare(**SMALL).images)
    [path] = cache.glob(pattern)
    damage(path)
    assert np.array_equal(prepare(**SMALL).images, images)


def test_a_killed_decode_leaves_nothing_whole_and_is_cleared_away(prepare, cache, tmp_path):
    plugin = tmp_path / "stalling.py"
    plugin.write_text(STALLING_SOURCE)
    script = (
        "from fedorbit.data.prepare import *; import sys;"
        "prepare_dataset(DataSettings(name=sys.argv[1]))"
    )
    command = [sys.executable, "-c", script, plugin, "stall"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdout.readline() == b"half way\n"
        other = prepare(**SMALL)
        assert len(list(cache.glob("staging/*/dataset/images.npy"))) == 1, "a live one is kept"
        child.kill()
    assert [path.name for path in cache.glob("datasets/*")] == [other.digest]
    prepare(**SMALL | {"image_size": 9})
    assert not list(cache.glob("staging/*"))
    assert len(prepare(plugin).labels) == 4


def test_runs_that_start_together_decode_once():
    said = []
    settings = DataSettings(options={"samples": 500})
    with ThreadPoolExecutor(4) as pool:
        digests = set(pool.map(lambda _: prepare_dataset(settings, said.append).digest, range(4)))
    assert len(digests) == 1
    assert said.count("Generating 500 images") == 1


def test_settings_load_without_the_heavy_libraries():
    script = "import sys, fedorbit.data.settings; print({'numpy', 'PIL', 'h5py'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"set()\n"
