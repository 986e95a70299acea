import io
import json
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image

from data.official_formats import encoded, write_files
from data.tiffs import geotiff, tiff
from fedorbit.data.partition import partition_dataset
from fedorbit.data.reading import Reading
from fedorbit.data.settings import DataSettings
from fedorbit.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")

DEEP = np.random.default_rng(0).integers(1, 65_536, (16, 20, 13), np.uint16)
BYTES = (DEEP >> 8).astype(np.uint8) | 1
RGB = BYTES[..., :3]


@pytest.fixture
def load(prepare, tmp_path):
    """A data set of two classes, from the bytes of its files."""

    def load(first, second=None, **keys):
        files = {"a/1.tif": first, "b/1.tif": second or first}
        return prepare("folder", write_files(tmp_path / "set", files), **keys)

    return load


def with_alpha(alpha):
    return np.dstack([RGB, np.broadcast_to(np.uint8(alpha), RGB.shape[:2])])


@pytest.mark.parametrize(
    ("write", "pixels"),
    [(geotiff, BYTES[..., :4]), (tiff, DEEP[..., :4]), (encoded, BYTES[..., :4])],
)
def test_a_fourth_band_marked_as_alpha_is_kept(load, said, write, pixels):
    assert np.array_equal(load(write(pixels)).images[0], pixels)
    assert said[-1] == "Kept band 4, which is marked as alpha"


def test_a_fourth_band_that_varies_only_between_images_is_kept(load):
    dataset = load(geotiff(with_alpha(40)), geotiff(with_alpha(200)))
    assert list(dataset.images[:, 0, 0, 3]) == [40, 200]


def test_four_bands_are_four_however_they_are_marked(load):
    plain = geotiff(with_alpha(255), photometric="minisblack")
    assert np.array_equal(load(geotiff(with_alpha(255)), plain).images[0], with_alpha(255))


def test_a_dropped_band_is_named(load, said):
    assert np.array_equal(load(geotiff(with_alpha(255))).images[0], RGB)
    assert "Dropped band 4, which is marked as alpha, in 2 images such as a/1.tif" in said[-1]
    assert np.array_equal(load(geotiff(RGB), geotiff(BYTES[..., :4])).images[1], RGB)
    assert said[-1].endswith("b/1.tif: the others lack it")


@pytest.mark.parametrize(
    "options",
    [
        {"compress": "zstd"},
        {"compress": "lzw", "predictor": 2},
        {"compress": "lerc"},
        {"driver": "COG"},
        {"bigtiff": "yes", "endianness": "big"},
    ],
)
def test_lossless_codecs(load, options):
    assert np.array_equal(load(geotiff(DEEP[..., :4], **options)).images[0], DEEP[..., :4])


@pytest.mark.parametrize(
    "options",
    [
        {"compress": "webp"},
        {"compress": "jpeg", "photometric": "ycbcr"},
        {"compress": "jpeg", "photometric": "minisblack", "interleave": "band"},
    ],
)
def test_lossy_codecs(load, options):
    colour = np.full((16, 16, 3), (200, 100, 30), np.uint8)
    dataset = load(geotiff(colour, **options))
    assert dataset.image_shape == (16, 16, 3)
    assert np.abs(dataset.images[0].astype(int) - colour).max() <= 3


@pytest.mark.parametrize(
    ("saved", "options", "expected"),
    [
        (DEEP, {}, DEEP),
        (DEEP[..., :2], {}, DEEP[..., :2]),
        (DEEP[..., :1], {}, DEEP[..., :1]),
        (DEEP[None, ..., 0], {}, DEEP[..., :1]),
        (np.moveaxis(DEEP, 2, 0), {}, DEEP),
        (np.moveaxis(DEEP, 2, 0), {"imagej": True}, DEEP),
    ],
)
def test_arrays_saved_as_pages_keep_their_shape(load, saved, options, expected):
    assert np.array_equal(load(tiff(saved, **options)).images[0], expected)


def test_a_thumbnail_is_no_band(load):
    with tifffile.TiffWriter(buffer := io.BytesIO()) as file:
        file.write(DEEP[..., 0], metadata=None)
        file.write(DEEP[::2, ::2, 0], metadata=None)
    assert np.array_equal(load(buffer.getvalue()).images[0], DEEP[..., :1])


@pytest.mark.parametrize("orientation", range(2, 9))
def test_no_format_applies_an_orientation_tag(load, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    palette = Image.fromarray(RGB).convert("P")
    for image, kind in [(RGB, "TIFF"), (palette, "TIFF"), (RGB, "PNG"), (RGB, "JPEG")]:
        tagged = load(encoded(image, kind, exif=exif), encoded(image, kind)).images
        assert tagged.shape == (2, 16, 20, 3)
        assert np.array_equal(tagged[0], tagged[1])


def edge(pixels, value):
    pixels = pixels.copy()
    pixels[:, :3] = value
    return pixels


FLOATS = (DEEP[..., :3] / 65_536).astype(np.float32)
IS_DATA = edge(np.full(RGB.shape[:2], 255, np.uint8), 0)
WITH_GAPS = {
    "tagged": (geotiff(edge(FLOATS, -9999), nodata=-9999), FLOATS),
    "nan": (geotiff(edge(FLOATS, np.nan), nodata=np.nan), FLOATS),
    "untagged nan": (geotiff(edge(FLOATS, np.nan)), FLOATS),
    "float64": (geotiff(edge(FLOATS.astype(float), -1e300), nodata=-1e300), FLOATS),
    "zero": (geotiff(edge(DEEP, 0), nodata=0), DEEP),
    "8-bit": (geotiff(edge(RGB, 0), nodata=0), RGB),
    "mask band": (geotiff(edge(RGB, 0), mask=IS_DATA), RGB),
    "alpha": (geotiff(np.dstack([edge(RGB, 0), IS_DATA])), RGB),
}


@pytest.mark.parametrize("name", WITH_GAPS)
def test_nodata_is_filled_and_left_out_of_the_statistics(prepare, said, tmp_path, name):
    data, whole = WITH_GAPS[name]
    other = whole[::-1] // 2 + 1 if whole.dtype.kind == "u" else whole / 2
    files = {"train/a/1.tif": data, "train/b/1.tif": geotiff(other), "test/a/1.tif": data}
    dataset = prepare("folder", write_files(tmp_path, files))
    assert said[-1].startswith("2 images have nodata, such as test/a/1.tif")
    valid = whole[:, 3:].reshape(-1, whole.shape[2]).astype(float)
    assert np.array_equal(dataset.images[0, :, 3:], whole[:, 3:])
    rounding = 0.5 * (whole.dtype == np.uint8)
    assert np.allclose(dataset.images[0, :, :3], valid.mean(axis=0), atol=rounding)
    partition = partition_dataset(dataset, DataSettings(), [1], 0)
    trained = np.vstack([valid, other.reshape(-1, whole.shape[2])])
    assert np.allclose(partition.channel_mean, trained.mean(axis=0))
    assert np.allclose(partition.channel_std, trained.std(axis=0))


def test_nodata_does_not_bleed_into_its_neighbours_when_shrunk(load):
    flat = np.full((16, 16, 1), 5, np.float32)
    assert (load(geotiff(edge(flat, -9999), nodata=-9999), image_size=5).images == 5).all()


def test_an_image_of_nothing_but_nodata(prepare, tmp_path):
    empty, full = (geotiff(np.full((4, 4, 1), value, "f4")) for value in (np.nan, 7))
    files = {"train/a/1.tif": empty, "train/b/1.tif": full, "test/a/1.tif": full}
    dataset = prepare("folder", write_files(tmp_path, files))
    assert not dataset.images[0].any()
    assert partition_dataset(dataset, DataSettings(), [1], 0).channel_mean == [7]


def test_a_file_cannot_have_another_file_read(load, tmp_path):
    (other := tmp_path / "other.tif").write_bytes(geotiff(RGB))
    virtual = (
        '<VRTDataset rasterXSize="20" rasterYSize="16"><VRTRasterBand dataType="Byte" band="1">'
        f"<SimpleSource><SourceFilename>{other}</SourceFilename></SimpleSource>"
        "</VRTRasterBand></VRTDataset>"
    ).encode()
    overviews = (
        f'<GDALMetadata><Item name="OVERVIEW_FILE" domain="OVERVIEWS">{other}</Item></GDALMetadata>'
    )
    for data, reason in [
        (virtual, "not a JPEG"),
        (b"II*\0" + virtual, "cannot decode"),
        (tiff(RGB, extratags=[(42112, "s", 0, overviews)]), "name another file"),
    ]:
        with pytest.raises(InputError, match=reason):
            load(data)


def test_rasterio_is_imported_only_for_a_tiff(tmp_path):
    write_files(tmp_path, {"a/1.png": encoded(RGB), "b/1.png": encoded(RGB)})
    program = (
        "import sys; from fedorbit.data.prepare import DataSettings, prepare_dataset;"
        "prepare_dataset(DataSettings(name='folder', path=sys.argv[1]));"
        "assert 'rasterio' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)


MIXED_SETS = {
    "colour": [encoded(RGB, "JPEG"), encoded(RGB[:9, :7, 0]), encoded(BYTES[..., :4])],
    "infrared": [geotiff(BYTES[..., :4]), encoded(BYTES[:9, :7, :4]), geotiff(with_alpha(255))],
    "depths": [
        geotiff(edge(DEEP[..., :3], 0), nodata=0),
        encoded(RGB[:9, :7]),
        tiff(DEEP[..., :3]),
    ],
}


@pytest.mark.parametrize("name", MIXED_SETS)
@pytest.mark.parametrize("size", [None, 6])
def test_a_file_is_read_later_as_it_was_for_training(prepare, tmp_path, monkeypatch, name, size):
    files = {f"{index % 2}/{index}.tif": data for index, data in enumerate(MIXED_SETS[name])}
    dataset = prepare("folder", write_files(tmp_path / "set", files), image_size=size)
    reading, names = Reading.of(json.loads(json.dumps(dataset.reading))), dataset.names()
    assert names == ["0/0.tif", "0/2.tif", "1/1.tif"]
    monkeypatch.setenv("FEDORBIT_CACHE", str(tmp_path / "unused"))
    for stored, file in zip(dataset.images, names, strict=True):
        decoded = reading.read(tmp_path / "set" / file)
        pixels, own_size = reading.fit(decoded).values, decoded.values.shape[:2]
        assert pixels.dtype == stored.dtype
        assert np.array_equal(pixels, stored)
        assert own_size == ((9, 7) if file == "1/1.tif" else (16, 20))
    assert not (tmp_path / "unused").exists()


@pytest.mark.parametrize(
    ("trained", "given", "reason"),
    [
        (geotiff(DEEP), geotiff(DEEP[..., :5]), "has 5 bands, and the training images have 13"),
        (encoded(RGB), geotiff(BYTES[..., :4]), "has 4 bands, and the training images have 3"),
        (encoded(RGB), encoded(RGB[..., 0]), "has 1 band, and the training images have 3"),
        (encoded(RGB), geotiff(DEEP[..., :3]), "is 16-bit.*training images are 8-bit"),
        (geotiff(DEEP[..., :3]), encoded(RGB), "is 8-bit.*training images are 16-bit"),
        (geotiff(DEEP[..., :3]), geotiff(FLOATS), "is floating-point"),
        (geotiff(DEEP), geotiff(DEEP)[:-900], "replace or remove it"),
        (encoded(RGB), None, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_unlike_the_training_ones_is_refused(load, tmp_path, trained, given, reason):
    if given:
        (tmp_path / "new.tif").write_bytes(given)
    with pytest.raises(InputError, match=f"new.tif.*{reason}"):
        Reading.of(load(trained).reading).read(tmp_path / "new.tif")


def test_a_source_with_no_files_gives_its_plain_form(prepare, tmp_path):
    dataset = prepare(image_size=8, options={"samples": 10})
    assert dataset.reading == {"height_px": 8, "width_px": 8, "channels": 3, "pixel_type": "uint8"}
    opaque = np.dstack([dataset.images[3], np.full((8, 8), 255, np.uint8)])
    (tmp_path / "new.png").write_bytes(encoded(opaque))
    reading = Reading.of(dataset.reading)
    assert np.array_equal(reading.fit(reading.read(tmp_path / "new.png")).values, dataset.images[3])


def test_sources_of_one_data_set_keep_their_own_names_and_reading(prepare, tmp_path):
    sets = [{f"{c}/{t}.tif": geotiff(DEEP.astype(t)) for c in "ab"} for t in ("u2", "f4")]
    paths = [write_files(tmp_path / str(index), files) for index, files in enumerate(sets)]
    whole, floats, again = (prepare("folder", path) for path in [*paths, paths[0]])
    assert whole.digest == floats.digest
    assert (again.reading["pixel_type"], again.names()[0]) == ("uint16", "a/u2.tif")
    assert (floats.reading["pixel_type"], floats.names()[0]) == ("float32", "a/f4.tif")
