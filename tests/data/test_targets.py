import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from data.official_formats import encoded, write_files
from data.test_folder import flat, values, write_tar
from data.tiffs import geotiff
from fedorbit.data.dataset import open_dataset
from fedorbit.errors import InputError

MASK = np.uint8([[0, 0, 1, 1], [2, 2, 2, 1], [2, 2, 2, 255], [0, 1, 2, 255]])
STORED = np.where(MASK == 255, -1, MASK.astype(int))
EXAMPLE = Path(__file__).parents[2] / "examples/npz_data.py"


@pytest.fixture
def masked(tmp_path):
    """A folder of one image for each mask."""

    def masked(*masks, **others):
        files = {f"images/{n}.png": flat(n) for n in range(len(masks))}
        files |= {f"masks/{n}.png": mask for n, mask in enumerate(masks)}
        return write_files(tmp_path, files | {f"{k}.txt": text for k, text in others.items()})

    return masked


@pytest.fixture
def tabled(tmp_path):
    """A folder of three images and a labels.csv."""
    images = {f"tiles/{name}.png": flat(value) for value, name in enumerate("abc")}
    return lambda text: write_files(tmp_path, images | {"labels.csv": text.encode()})


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("top/{split}/images/{n}.png", "top/{split}/masks/{n}.png"),
        ("{split}/Image/{n}.jpg", "{split}/Labels/{n}_mask.TIF"),
        ("img_dir/{split}/{n}.png", "ann_dir/{split}/{n}.png"),
        ("images/{split}_images/img_{n}.png", "images/{split}_masks/mask_{n}.png"),
        ("{split}/imgs/s/{n}_sat.png", "{split}/gt/s/{n}-gt.png"),
    ],
)
@pytest.mark.parametrize("container", ["set", "set.tar.gz"])
def test_images_find_their_masks(prepare, tmp_path, image, mask, container):
    splits = {3: "test", 1: "train", 0: "train", 2: "train"}
    files = {mask.format(split=s, n=n): encoded(np.rot90(MASK, n)) for n, s in splits.items()}
    files |= {image.format(split=splits[n], n=n): flat(n) for n in (2, 3, 0, 1)}
    path = (write_files if container == "set" else write_tar)(tmp_path / container, files)
    dataset = prepare("folder", path, targets="mask")
    assert values(dataset) == [0, 1, 2, 3]
    assert np.array_equal(dataset.targets, [np.rot90(STORED, n) for n in range(4)])
    assert list(dataset.is_test) == [False, False, False, True]
    assert (dataset.class_names, list(dataset.labels)) == (("0", "1", "2"), [2] * 4)
    assert dataset.names()[3] == image.format(split="test", n=3)


def test_a_node_maps_the_targets_by_digest_alone(prepare, masked):
    path = masked(encoded(MASK), encoded(np.full((4, 4), 255, np.uint8)))
    dataset = open_dataset(prepare("folder", path, targets="mask").digest)
    samples = dataset.samples(np.array([1]), None, None)
    assert isinstance(samples.targets, np.memmap)
    assert (samples.targets.dtype, samples.targets.flags.writeable) == (np.int16, False)
    assert (samples.targets[samples.rows] == -1).all()
    assert (list(samples.labels), dataset.names()) == ([0], None)
    plain = prepare(options={"samples": 10})
    assert plain.targets is plain.labels
    assert plain.samples(np.array([1]), None, None).targets is None


def with_palette():
    image = Image.fromarray(MASK).convert("P")
    image.putpalette([200, 0, 0, 0, 200, 0, 0, 0, 200] + [9] * 759)
    return encoded(image)


MASK_FILES = {
    "palette": with_palette(),
    "16-bit": encoded(MASK.astype(np.uint16)),
    "grey as rgb": encoded(np.dstack([MASK] * 3)),
    "tiff palette": geotiff(MASK, palette={0: (9, 9, 9), 1: (0, 99, 0), 2: (0, 0, 99)}),
    "nodata": geotiff(np.int16(np.where(MASK == 255, -9999, STORED)), nodata=-9999),
    "nan": geotiff(np.float32(np.where(MASK == 255, np.nan, MASK))),
}


@pytest.mark.parametrize("name", MASK_FILES)
def test_forms_of_mask(prepare, masked, name):
    assert np.array_equal(
        prepare("folder", masked(MASK_FILES[name]), targets="mask").targets[0], STORED
    )


@pytest.mark.parametrize("mask", [MASK == 2, np.uint8(MASK == 2) * 255])
def test_black_and_white_masks_are_two_classes(prepare, masked, mask):
    path = masked(encoded(mask), encoded(np.zeros_like(mask)), classes=b"clear\ncloud\n")
    dataset = prepare("folder", path, targets="mask")
    assert np.array_equal(dataset.targets, [MASK == 2, 0 * MASK])


@pytest.mark.parametrize("size", [3, 7, 10])
def test_masks_are_resized_as_pillow_picks(prepare, masked, size):
    expected = Image.fromarray(STORED.astype(np.int32)).resize((size, size), Image.NEAREST)
    dataset = prepare("folder", masked(encoded(MASK)), targets="mask", image_size=size)
    assert np.array_equal(dataset.targets[0], expected)


def test_the_value_to_ignore_and_the_image_s_nodata(prepare, tmp_path):
    image = np.ones((4, 4, 2), np.uint16)
    image[1, 1] = 0
    files = {"images/a.tif": geotiff(image, nodata=0), "masks/a.png": encoded(MASK % 252)}
    options = {"ignore": 0, "classes": ["none", "a", "b", "c"]}
    dataset = prepare("folder", write_files(tmp_path, files), targets="mask", options=options)
    assert dataset.targets[0].tolist() == [
        [-1, -1, 1, 1],
        [2, -1, 2, 1],
        [2, 2, 2, 3],
        [-1, 1, 2, 3],
    ]
    assert dataset.class_names == ("none", "a", "b", "c")


@pytest.mark.parametrize(
    "text",
    [
        "land\nthin cloud\nsea",
        "\ufeff# classes\r\nland \r\nthin cloud\r\nsea\r\n\r\n",
        "2: sea\n0: land\n1: thin cloud\n",
        "0 land\n1 thin cloud\n2 sea\n255 unlabelled\n",
    ],
)
def test_class_names(prepare, masked, text):
    dataset = prepare("folder", masked(encoded(MASK), classes=text.encode()), targets="mask")
    assert dataset.class_names == ("land", "thin cloud", "sea")


BAD_MASKS = {
    "is in colour.*one band of class numbers": encoded(np.dstack([MASK, MASK, 0 * MASK])),
    "is a JPEG": encoded(MASK, "JPEG"),
    "not whole numbers": geotiff(MASK / np.float32(2)),
    "has the value 9.*set data.options.ignore to 9": encoded(np.where(MASK == 1, 9, MASK)),
    "is 4 x 3, and its image is 4 x 4": encoded(MASK[:3]),
    "not a JPEG, PNG": b"junk",
}


@pytest.mark.parametrize("reason", BAD_MASKS)
def test_a_bad_mask_is_named(prepare, masked, reason):
    path = masked(encoded(MASK), BAD_MASKS[reason], classes=b"a\nb\nc")
    with pytest.raises(InputError, match=f"masks/1.png.*{reason}"):
        prepare("folder", path, targets="mask")


def test_masks_that_leave_one_class_are_refused(refusal, masked):
    assert "take the nodata tag off" in refusal(
        "folder", masked(geotiff(MASK % 2, nodata=0)), targets="mask"
    )
    path = masked(encoded(MASK % 2 * 255))
    assert "only class 0" in refusal("folder", path, targets="mask", options={"ignore": 255})


def test_files_with_no_partner(prepare, refusal, said, masked):
    path = write_files(masked(encoded(MASK)), {"images/x.png": flat(9), "masks/y.png": flat(0)})
    assert values(prepare("folder", path, targets="mask")) == [0]
    assert "Left out 2 files that are no image with its mask, such as images/x.png" in said
    assert "set task.name to segmentation" in refusal("folder", path)
    assert "has no labels.csv" in refusal("folder", path, targets="values")
    assert "needs images/NAME.tif and masks/" in refusal("folder", path / "images", targets="mask")
    write_files(path, {"masks/0.tif": encoded(MASK)})
    assert "are two masks under one name" in refusal("folder", path, targets="mask")


@pytest.mark.parametrize(
    "text",
    [
        "file,cloud,sea\na.png,1,1\nb.png,0,0\nc.png,1,0\n",
        "File;scene;cloud;sea\ntiles\\c.png;7;TRUE;\n./tiles/a.png;7;1,0;1\n/x/tiles/b.png;8;0;no\n",
        "image_name,tags\na,sea cloud\nb,\nc,cloud\n",
        "file,labels,sensor\na,\"['sea', 'cloud']\",x\nb,[],x\nc,['cloud'],y\n",
    ],
)
def test_several_classes_from_a_table(prepare, tabled, text):
    dataset = prepare("folder", tabled(text), targets="classes")
    assert (dataset.class_names, dataset.targets.dtype) == (("cloud", "sea"), np.uint8)
    assert (values(dataset), dataset.targets.tolist()) == ([0, 1, 2], [[1, 1], [0, 0], [1, 0]])
    assert list(dataset.labels) == [1, 0, 0]


def test_values_from_a_table(prepare, said, tabled):
    path = tabled(
        "file,Cloud (%),lat_deg,wind,split\nc,1.5,9,-2e1,test\na,0,9,3,train\nz,1,1,1,val"
    )
    dataset = prepare("folder", path, targets="values")
    assert (dataset.class_names, dataset.targets.dtype) == (("Cloud (%)", "wind"), np.float32)
    assert (values(dataset), dataset.targets.tolist()) == ([0, 2], [[0, 3], [1.5, -20]])
    assert (list(dataset.labels), list(dataset.is_test)) == ([0, 0], [False, True])
    assert "1 rows name no image, such as z" in said[-3]
    assert said[-2].endswith("no row in labels.csv, such as tiles/b.png")
    chosen = prepare("folder", path, targets="values", options={"classes": ["lat_deg"]})
    assert chosen.targets.tolist() == [[9], [9]]


def test_a_table_for_each_split(prepare, tmp_path):
    files = {"train/1.png": flat(0), "test/1.png": flat(1)}
    files |= {"train/labels.csv": b"file,y\n1.png,5", "test/labels.csv": b"file,y\n1.png,6"}
    dataset = prepare("folder", write_files(tmp_path / "set.zip", files), targets="values")
    assert (dataset.targets.tolist(), list(dataset.is_test)) == ([[5], [6]], [False, True])


@pytest.mark.parametrize(
    ("form", "text", "reason"),
    [
        ("values", "file,y\na,1\nb,\n", "line 3: y is ''"),
        ("values", "file,y\na,1\nb,nan\n", "line 3: y is 'nan'"),
        ("values", "file,x,y\na,1,25 %\n", "line 2: y is '25 %'"),
        ("values", "file,y\na,1e99\n", "line 2: y is '1e99'"),
        ("values", 'file,y\na,"1,234"\n', "line 2: y is '1,234'"),
        ("values", "file,y\na,1,5\n", "line 2: has 3 cells"),
        ("values", "file,y\na,1\na.png,2\n", "line 3: a.png has another row"),
        ("values", "file,y\nq,1\n", "names none of the images"),
        ("values", "file,y\na,high\n", "no column of numbers"),
        ("values", "a,1\nb,2\n", "needs a header with a column `file`"),
        ("values", "file,y,split\na,1,later\n", "the split is 'later'"),
        ("classes", "file,x,y\na,1,2\n", "y is '2'; write 0 or 1"),
    ],
)
def test_a_bad_table_is_named(refusal, tabled, form, text, reason):
    message = refusal("folder", tabled(text), targets=form)
    assert "labels.csv" in message
    assert reason in message


def test_a_changed_table_is_read_again(prepare, tabled):
    for value in (1, 2):
        assert prepare("folder", tabled(f"file,y\na,{value}"), targets="values").targets == [
            [value]
        ]


@pytest.mark.parametrize("name", ["eurosat", "resisc45", "so2sat"])
def test_a_source_without_the_form_says_so(refusal, tmp_path, name):
    message = refusal(name, tmp_path, targets="mask")
    assert message.startswith(f"task.name: this task needs a class for each pixel, and {name} has")


@pytest.mark.parametrize(
    ("form", "labels", "main"),
    [
        ("mask", np.array([STORED, -np.ones((4, 4), int), STORED.clip(max=1)]), [2, 0, 1]),
        ("classes", np.array([[1, 1, 0], [1, 0, 1], [0, 1, 0]], bool), [0, 2, 1]),
        ("values", np.array([0.5, -1, 3]), [0, 0, 0]),
    ],
)
def test_the_example_gives_each_form(prepare, refusal, tmp_path, form, labels, main):
    np.savez(path := tmp_path / "tiles.npz", images=np.zeros((3, 4, 4, 2)), labels=labels)
    dataset = prepare(EXAMPLE, path, targets=form)
    assert np.array_equal(dataset.targets.ravel(), labels.ravel())
    assert (list(dataset.labels), dataset.names()) == (main, ["0", "1", "2"])
    assert "task.name asks for" in refusal(
        EXAMPLE, path, targets="mask" if form != "mask" else "values"
    )


@pytest.mark.parametrize(
    ("form", "labels", "reason"),
    [
        ("mask", STORED[None] - 1, "the label -2; with 2 class names"),
        ("mask", STORED[None] / 2, "the label 0.5"),
        ("classes", [[0, 2]], "the label 2; give 1 where"),
        ("values", [[1, np.nan]], "the label nan; values are finite"),
    ],
)
def test_a_plug_in_s_targets_are_checked(refusal, tmp_path, form, labels, reason):
    np.savez(path := tmp_path / "tiles.npz", images=np.zeros((1, 4, 4, 2)), labels=labels)
    assert reason in refusal(EXAMPLE, path, targets=form)


def test_generated_targets_describe_the_same_tiles(prepare):
    masks, classes, shares = (
        prepare(targets=form, image_size=16, options={"samples": 95})
        for form in ("mask", "classes", "values")
    )
    assert np.array_equal(masks.images, classes.images)
    assert np.array_equal(masks.images, shares.images)
    cover = np.array([np.bincount(mask.ravel(), minlength=4) / 256 for mask in masks.targets])
    assert np.array_equal(classes.targets, cover >= 0.05)
    assert np.array_equal(shares.targets[:, 0], cover[:, masks.class_names.index("cloud")])
    colours = np.array([masks.images[masks.targets == c].mean(axis=0) for c in range(4)])
    nearest = np.square(masks.images[..., None, :] - colours).sum(axis=-1).argmin(axis=-1)
    assert 0.8 < (nearest == masks.targets).mean() < 1


@pytest.mark.slow
def test_sparcs(prepare):
    path = Path(os.environ.get("FEDORBIT_TEST_DATA", ""), "sparcs.zip")
    if not path.is_file():
        pytest.skip("FEDORBIT_TEST_DATA holds no sparcs.zip")
    dataset = prepare("folder", path, targets="mask", image_size=64)
    assert (dataset.images.shape, dataset.is_test.sum()) == ((1088, 64, 64, 5), 224)
    assert dataset.class_names[5:] == ("cloud", "flooded")
    assert list(np.unique(dataset.targets[dataset.is_test])) == [0, 1, 2, 3, 4, 5]
