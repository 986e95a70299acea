import io
import struct
import tarfile
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from data.official_formats import encoded, write_files
from data.tiffs import tiff

DEEP = np.random.default_rng(0).integers(0, 65_536, (6, 5, 13), np.uint16)


def flat(value, height=4, width=4):
    return encoded(np.full((height, width, 3), value, np.uint8))


def numbered(*names):
    """Files whose pixels are their place in `names`."""
    return {name: flat(value) for value, name in enumerate(names)}


def values(dataset):
    return list(dataset.images[:, 0, 0, 0])


def write_tar(path, files):
    with tarfile.open(path, "w" if path.suffix == ".tar" else f"w:{path.suffix[1:]}") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(f"./{name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return path


def png_16_bit(pixels):
    """Pillow cannot write 16-bit colour."""
    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 16, [0, 4, 2, 6][channels - 1], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def lzw_tiff(pixels, **options):
    """tifffile cannot write LZW alone; one strip is coded here as plain 9-bit literals."""
    raw = pixels.tobytes()
    codes = [code for at in range(0, len(raw), 200) for code in (256, *raw[at : at + 200])]
    strip = np.packbits([int(bit) for code in [*codes, 257] for bit in f"{code:09b}"]).tobytes()
    strips = iter([strip])
    data = tiff(strips, shape=pixels.shape, dtype=pixels.dtype, compression="zlib", **options)
    with tifffile.TiffFile(buffer := io.BytesIO(data)) as file:
        file.pages[0].tags["Compression"].overwrite(5)
    return buffer.getvalue()


@pytest.fixture
def pair(tmp_path):
    """A data set of two classes with one image each."""
    return lambda first, second: write_files(tmp_path, {"a/1.png": first, "b/1.tif": second})


def test_folders_and_archives_in_any_order_give_one_data_set(prepare, tmp_path):
    files = numbered("Barn/1.PNG", "Barn/deep/2.png", "forêt/a.Jpeg", "forêt/b.TIF")
    backwards = {f"top/more/{name}": files[name] for name in reversed(files)}
    decomposed = {name.replace("ê", "e\u0302"): data for name, data in files.items()}
    paths = [
        write_files(tmp_path / "plain", files),
        write_files(tmp_path / "wrapped", backwards),
        write_files(tmp_path / "backwards.zip", backwards),
        write_files(tmp_path / "mac.zip", decomposed),
        write_files(tmp_path / "windows.zip", {n.replace("/", "\\"): files[n] for n in files}),
        *(write_tar(tmp_path / f"set.{end}", backwards) for end in ("tar", "tar.gz", "tar.xz")),
    ]
    datasets = [prepare("folder", path) for path in paths]
    assert len({dataset.digest for dataset in datasets}) == 1
    last = datasets[-1]
    assert (last.class_names, list(last.labels)) == (("Barn", "forêt"), [0, 0, 1, 1])
    assert values(last) == [0, 1, 2, 3]
    assert last.is_test is None
    assert not last.generated


def test_images_keep_their_labels_over_many_tasks(prepare, tmp_path):
    order = np.random.default_rng(0).permutation(120)
    files = {f"{value // 40}/{value:03}.png": flat(value) for value in order}
    dataset = prepare("folder", write_files(tmp_path / "set.zip", files), image_size=256)
    assert values(dataset) == list(dataset.channel_moments[:, 0, 0]) == list(range(120))
    assert list(dataset.labels) == [0] * 40 + [1] * 40 + [2] * 40


@pytest.mark.parametrize("name", ["set", "set.zip"])
def test_stray_files_are_passed_over(prepare, said, tmp_path, name):
    strays = [".DS_Store", "__MACOSX/top/a/1.png", "top/a/._1.png", "top/a/Thumbs.db", "README"]
    strays += ["top/.ipynb_checkpoints/1.png", "top/docs/notes.txt", "cover.png", "top/map.png"]
    files = numbered("top/a/1.png", "top/b/1.png") | dict.fromkeys(strays, b"junk")
    path = write_files(tmp_path / name, files)
    assert prepare("folder", path).class_names == ("a", "b")
    prepare("folder", path)
    assert said == ["Left out 2 images that are in no training or test class, such as cover.png"]


def test_links_are_followed_but_not_in_circles(prepare, tmp_path):
    write_files(tmp_path, numbered("set/a/1.png", "elsewhere/1.png"))
    (tmp_path / "set/b").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/a/loop").symlink_to(tmp_path / "set")
    assert values(prepare("folder", tmp_path / "set")) == [0, 1]


@pytest.mark.parametrize(
    ("others", "rows", "is_test", "note"),
    [
        (["TEST/b/1.png"], [0, 1, 2], [False, False, True], "Decoding"),
        (["val/a/1.png", "test/b/1.png"], [0, 1, 3], [False, False, True], "such as top/val/a"),
        (["Valid/b/1.png"], [0, 1, 2], [False, False, True], "validation folder is tested"),
        (["test/1.png"], [0, 1], None, "such as top/test/1.png"),
        ([], [0, 1], None, "Decoding"),
    ],
)
def test_split_folders(prepare, said, tmp_path, others, rows, is_test, note):
    names = [f"top/{name}" for name in ["Train/a/1.png", "Train/b/1.png", *others]]
    dataset = prepare("folder", write_files(tmp_path, numbered(*names)))
    assert dataset.class_names == ("a", "b")
    assert values(dataset) == rows
    assert is_test == (None if dataset.is_test is None else list(dataset.is_test))
    assert note in said[-1]


def test_folders_below_the_classes_are_remarked_on(prepare, said, tmp_path):
    prepare("folder", write_files(tmp_path, numbered("a/train/1.png", "b/test/1.png")))
    assert "such as a/train, are neither classes nor a split" in said[-1]


def test_an_image_of_another_format_is_not_silently_left_out(refusal, tmp_path):
    path = write_files(tmp_path, numbered("a/1.png", "b/1.png") | {"b/2.heic": b"....ftypheic"})
    assert "b/2.heic (not a JPEG" in refusal("folder", path)


def test_train_can_be_a_class(prepare, tmp_path):
    path = write_files(tmp_path, numbered("bus/1.png", "train/1.png"))
    assert prepare("folder", path).class_names == ("bus", "train")


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["notes.txt"], "holds no images"),
        (["1.png", "2.png"], "fewer than two class folders"),
        (["a/1.png", "a/2.png"], "fewer than two class folders"),
        (["train/1.png", "test/1.png"], "no class folders for training"),
        (["val/a/1.png", "test/a/1.png"], "no class folders for training"),
        (["train/a/1.png", "training/b/1.png"], "2 train folders"),
        (["train/a/1.png", "train/b/1.png", "test/c/1.png"], "'c', which has no training images"),
    ],
)
def test_layouts_that_make_no_sense(refusal, tmp_path, names, expected):
    assert expected in refusal("folder", write_files(tmp_path, numbered(*names)))


def test_mixed_sizes_go_to_the_median_unless_a_size_is_set(prepare, said, tmp_path):
    files = {"a/1.png": flat(9, 2, 3), "a/2.png": flat(9, 6, 8), "b/1.png": flat(9, 50, 40)}
    path = write_files(tmp_path, files)
    assert np.array_equal(prepare("folder", path).images, np.full((3, 6, 8, 3), 9))
    assert "8 x 6" in said[-1]
    assert prepare("folder", path, image_size=5).image_shape == (5, 5, 3)


def test_shrinking_averages_rather_than_picks(prepare, pair):
    stripes = encoded(np.tile(np.uint8([0, 0, 0, 200]), (64, 16)))
    assert prepare("folder", pair(stripes, stripes), image_size=4).images[0, 1, 1, 0] == 50


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("mode", "colour", "kind", "expected"),
    [
        ("L", 70, "JPEG", [70, 70, 70]),
        ("1", 1, "TIFF", [255, 255, 255]),
        ("LA", (70, 0), "PNG", [70, 70, 70]),
        ("RGBA", (1, 2, 3, 0), "PNG", [1, 2, 3]),
        ("RGBA", (1, 2, 3, 9), "TIFF", [1, 2, 3]),
        ("P", (10, 20, 30), "GIF", [10, 20, 30]),
        ("P", (10, 20, 30), "TIFF", [10, 20, 30]),
        ("CMYK", (0, 255, 255, 0), "TIFF", [255, 0, 0]),
        ("RGB", (50, 50, 50), "WEBP", [50, 50, 50]),
    ],
)
def test_eight_bit_modes_join_a_colour_set(prepare, pair, mode, colour, kind, expected):
    dataset = prepare("folder", pair(flat(0), encoded(Image.new(mode, (4, 4), colour), kind)))
    assert dataset.images.dtype == np.uint8
    assert list(dataset.images[1, 0, 0]) == expected


@pytest.mark.filterwarnings("error")
def test_a_palette_with_transparency(prepare, pair):
    data = encoded(Image.new("P", (4, 4), (10, 20, 30)), transparency=b"\x80")
    assert list(prepare("folder", pair(data, data)).images[0, 0, 0]) == [10, 20, 30]


BANDS = {"photometric": "minisblack", "planarconfig": "contig"}
LOSSLESS = {
    "grey": (encoded(DEEP[..., 0].astype(np.uint8)), DEEP[..., :1].astype(np.uint8)),
    "png grey": (png_16_bit(DEEP[..., :1]), DEEP[..., :1]),
    "png grey alpha": (png_16_bit(DEEP[..., :2]), DEEP[..., :2]),
    "png rgb": (png_16_bit(DEEP[..., :3]), DEEP[..., :3]),
    "png rgba": (png_16_bit(DEEP[..., :4]), DEEP[..., :4]),
    "tiff big-endian": (tiff(DEEP[..., 0], byteorder=">"), DEEP[..., :1]),
    "tiff rgba": (tiff(DEEP[..., :4], photometric="rgb"), DEEP[..., :4]),
    "tiff lzw 13 bands": (lzw_tiff(DEEP, **BANDS), DEEP),
    "tiff lzw grey": (encoded(DEEP[..., 0], "TIFF", compression="tiff_lzw"), DEEP[..., :1]),
    "tiff lzw rgb": (lzw_tiff(DEEP[..., :3], photometric="rgb"), DEEP[..., :3]),
    "tiff lzw signed": (lzw_tiff(DEEP[..., 0].astype(np.int16)), DEEP[..., :1].astype(np.int16)),
    "tiff lzw float": (lzw_tiff(DEEP[..., 0] / np.float32(8)), DEEP[..., :1] / 8),
    "tiff 13 bands": (tiff(DEEP, compression="zlib", **BANDS), DEEP),
    "tiff planar": (tiff(np.moveaxis(DEEP, 2, 0), **BANDS | {"planarconfig": "separate"}), DEEP),
    "tiff infrared": (
        tiff(DEEP[..., :4].astype(np.uint8), photometric="rgb", extrasamples=[0]),
        DEEP[..., :4].astype(np.uint8),
    ),
    "tiff signed": (tiff(DEEP.astype(np.int16), **BANDS), DEEP.astype(np.int16)),
    "tiff float": (tiff(DEEP / -4.0, **BANDS), DEEP / -4.0),
}


@pytest.mark.parametrize("name", LOSSLESS)
def test_depth_and_bands_are_kept(prepare, pair, name):
    data, expected = LOSSLESS[name]
    dataset = prepare("folder", pair(data, data))
    assert dataset.images.dtype == (np.uint8 if expected.dtype == np.uint8 else np.float32)
    assert np.array_equal(dataset.images[1], expected)


def test_eight_bit_white_is_white_among_sixteen_bit_images(prepare, pair):
    deep = png_16_bit(np.full((8, 8, 3), 300))
    assert values(prepare("folder", pair(flat(255), deep), image_size=2)) == [65_535, 300]


BROKEN = {
    "empty": (b"", "not a JPEG, PNG"),
    "text": (b"<html>", "not a JPEG, PNG"),
    "cut png": (encoded(DEEP[..., :3].astype(np.uint8))[:80], "truncated"),
    "cut tiff": (tiff(DEEP[..., 0])[:-20], "cannot decode"),
    "pages": (tiff(np.stack([DEEP[..., :3]] * 2), photometric="rgb"), "a stack of 2 images"),
    "complex": (tiff(np.ones((4, 4), np.complex64)), "complex numbers"),
    "bands": (tiff(DEEP, **BANDS), "has 13 bands"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_image_is_named(refusal, pair, name):
    data, reason = BROKEN[name]
    message = refusal("folder", pair(flat(0), data))
    assert "b/1.tif" in message
    assert reason in message


@pytest.mark.parametrize("name", ["set.zip", "set.tar", "set.tar.gz"])
def test_a_cut_archive_is_refused(refusal, tmp_path, name):
    files = numbered(*(f"{index % 2}/{index}.png" for index in range(10)))
    path = (write_files if name.endswith("zip") else write_tar)(tmp_path / name, files)
    data = path.read_bytes()
    path.write_bytes(data[: 4096 if name.endswith("tar") else len(data) // 2])
    assert f"{name} is not a whole zip or tar archive" in refusal("folder", path)


def test_a_damaged_member_is_named(refusal, tmp_path):
    path = write_files(tmp_path / "set.zip", numbered("a/1.png", "b/1.png"))
    path.write_bytes(path.read_bytes().replace(flat(1), flat(1)[::-1]))
    assert "set.zip/b/1.png" in refusal("folder", path)


def test_bad_paths_and_options(refusal, tmp_path, pair):
    assert refusal("folder").startswith("data.path: folder needs it")
    assert "absent does not exist" in refusal("folder", tmp_path / "absent")
    assert "takes no options; remove classes" in refusal("eurosat", options={"classes": 3})
    path = pair(flat(0, 1, 3000), flat(0, 1, 3000))
    assert "no use for it" in refusal("folder", path, options={"ignore": 3})
    assert refusal("folder", path).startswith("data.image_size: images of 3000 x 1 pixels")
    (path / "a/2.png").symlink_to("nowhere")
    assert "a/2.png" in refusal("folder", path)
