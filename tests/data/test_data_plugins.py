from pathlib import Path

import numpy as np
import pytest

from data.official_formats import write_files

EXAMPLE = Path(__file__).parents[2] / "examples/npz_data.py"
TEMPLATE = """\
import numpy as np
from fedorbit.data.source import Batch, Contents, DataSource
x = np.zeros((2, 4, 4, 3))
class Mine(DataSource):
    def read(self):
        return {}
"""


@pytest.fixture
def returning(tmp_path):
    def write(expression):
        (tmp_path / "mine.py").write_text(TEMPLATE.format(expression))
        return tmp_path / "mine.py"

    return write


def test_the_example(prepare, refusal, tmp_path):
    images = np.random.default_rng(0).normal(size=(3, 5, 6, 7))
    np.savez(path := tmp_path / "tiles.npz", images=images, y=["sea", "land", "sea"])
    dataset = prepare(EXAMPLE, path, options={"labels_key": "y"})
    assert (dataset.class_names, list(dataset.labels)) == (("land", "sea"), [1, 0, 1])
    assert np.array_equal(dataset.images, images.astype(np.float32))
    assert prepare(EXAMPLE, path, options={"labels_key": "y"}, image_size=4).image_shape == (
        4,
        4,
        7,
    )
    assert "npz_data.py, line 20: KeyError" in refusal(EXAMPLE, path)
    assert "did you mean labels_key?" in refusal(EXAMPLE, path, options={"label_key": "y"})


def test_the_plugin_in_the_manual(prepare, tmp_path):
    manual = (EXAMPLE.parents[1] / "docs/data.md").read_text(encoding="utf-8")
    (plugin := tmp_path / "shards.py").write_text(manual.split("```python")[1].split("```")[0])
    for label in (0, 1):
        np.savez(tmp_path / f"{label}.npz", images=np.tile(range(5), (1, 2, 2, 1)), labels=[label])
    dataset = prepare(plugin, tmp_path, options={"bands": [4, 1]})
    assert (list(dataset.labels), list(dataset.images[1, 0, 0])) == ([0, 1], [4, 1])


def test_an_edited_plugin_is_read_again(prepare, returning):
    for value in (1, 2):
        plugin = returning(f"Contents(['a', 'b'], [Batch(x + {value}, [0, 1])])")
        assert prepare(plugin).images.max() == value


def test_grey_images_empty_batches_and_a_split(prepare, returning):
    batches = "Batch(x[:0, ..., 0], []), Batch(x[..., 0], [0, 1], [False, True])"
    dataset = prepare(returning(f"Contents(['a', 'b'], [{batches}])"))
    assert (dataset.image_shape, list(dataset.is_test)) == ((4, 4, 1), [False, True])


def test_an_entry_point(prepare, returning, tmp_path, monkeypatch):
    returning("Contents(['a', 'b'], [Batch(x, [1, 0])])").rename(tmp_path / "installed_tiles.py")
    metadata = {
        "METADATA": b"Name: tiles\nVersion: 1\n",
        "entry_points.txt": b"[fedorbit.data]\ntiles = installed_tiles:Mine\n",
    }
    write_files(tmp_path / "tiles-1.dist-info", metadata)
    monkeypatch.syspath_prepend(tmp_path)
    assert list(prepare("tiles").labels) == [1, 0]


@pytest.mark.parametrize(
    ("batches", "expected"),
    [
        ("", "gave no images"),
        ("(x, [0, 1])", "a tuple among its batches"),
        ("Batch(x.reshape(2, -1), [0, 1])", "shape (2, 48)"),
        ("Batch(x.transpose(0, 3, 1, 2), [0, 1])", "channels first"),
        ("Batch([x[0], x[0, :2]], [0, 1])", "unequal images"),
        ("Batch(x.astype(str), [0, 1])", "must be numbers"),
        ("Batch(x, [0])", "labels of shape (1,) for 2 images"),
        ("Batch(x, np.eye(2))", "labels of shape (2, 2)"),
        ("Batch(x, ['a', 'b'])", "indices into the class names"),
        ("Batch(x, [0, 2])", "the label 2"),
        ("Batch(x, [-1, 0])", "the label -1"),
        ("Batch(x, [0, 0.5])", "the label 0.5"),
        ("Batch(x, [0, 1]), Batch([x[0], x[0] + np.nan], [0, 1])", "NaN or infinity in image 3"),
        ("Batch(x + 1e300, [0, 1])", "NaN or infinity in image 0"),
        ("Batch(x, [0, 1]), Batch(x[:, :2], [0, 1])", "then float32 images of (2, 4, 3)"),
        ("Batch(x, [0, 1]), Batch(x.astype('u1'), [0, 1])", "then uint8"),
        ("Batch(x, [0, 1], True), Batch(x, [0, 1])", "without is_test"),
        ("Batch(x, [0, 1], 'test')", "is_test of the wrong form"),
        ("Batch(x, [0, 1], True)", "both training and test images"),
        ("Batch(np.zeros((2, 1, 2, 600)), [0, 1])", "600 channels"),
    ],
)
def test_bad_batches(refusal, returning, batches, expected):
    assert expected in refusal(returning(f"Contents(['a', 'b'], [{batches}])"))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("x, [0, 1]", "returned a tuple"),
        ("Contents(['a'], [])", "2 to 25,000 classes, not 1"),
        ("Contents(['a', 'b'], [], samples=10**9)", "too many"),
        ("Contents(['a', 'b'], [Batch(x, [0, 1])], samples=3)", "2 images for samples=3"),
        ("Contents(['a', 'b'], [Batch(x, [0, 1])], rows=np.array([0, 0]))", "each of 0 to 1 once"),
        ("Contents(['a', 'b'], (1 / 0 for _ in 'x'))", "mine.py, line 6: ZeroDivisionError"),
        ("self.path", "data.path: "),
    ],
)
def test_bad_contents(refusal, returning, expression, expected):
    assert expected in refusal(returning(expression))
