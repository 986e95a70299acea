"""Reading mask files as class numbers."""

import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fedorbit.data.archives import SourceFile
from fedorbit.data.form import Pixels
from fedorbit.data.limits import MAX_CLASSES
from fedorbit.data.pixels import FORMATS, is_tiff, naming_broken, open_image
from fedorbit.data.targets import IGNORED
from fedorbit.errors import InputError
from fedorbit.scenario.text_files import as_text, lines_of

_WHITE = 255
_JPEG_SIGNATURE = b"\xff\xd8"
_NUMBERED_LINE = re.compile(r"(\d{1,5})(?:\s*[:=,;.)-]\s*|\s+)(\D.*)")


@dataclass(frozen=True)
class MaskCode:
    """What the values in a data set's masks stand for."""

    class_names: list[str]
    ignored_value: int | None
    white_is_one: bool
    notes: list[str]

    def decode(self, file: SourceFile, data: bytes) -> NDArray[np.int16]:
        values, is_gap = _open_mask(file, data)
        numbers = values == _WHITE if self.white_is_one else values
        return np.where(is_gap | (values == self.ignored_value), IGNORED, numbers).astype(np.int16)


def read_code(
    masks: Sequence[SourceFile], names: list[str] | None, ignore: int | None, is_default: bool
) -> MaskCode:
    """Look at every mask. `is_default` says that the user has not chosen what to `ignore`."""
    example: dict[int, SourceFile] = {}
    for file in masks:
        values, is_gap = _open_mask(file, file.read())
        for value in np.unique(values[~is_gap])[: MAX_CLASSES + 2]:
            example.setdefault(int(value), file)
    notes = []
    has_two_classes = names is None or len(names) == 2
    white_is_one = (
        set(example) == {0, _WHITE} and has_two_classes and (is_default or ignore is None)
    )
    if white_is_one:
        notes.append("The masks hold only 0 and 255, so 255 is read as class 1 and is not ignored")
        ignore, example = None, {0: example[0], 1: example[_WHITE]}
    found = sorted(set(example) - {ignore})
    classes = len(names) if names else MAX_CLASSES
    if wrong := [value for value in found if not 0 <= value < classes]:
        raise InputError(
            f"data.path: the mask {example[wrong[0]]} has the value {wrong[0]}, and classes are"
            f" numbered from 0 to {classes - 1:,}; name more classes, renumber the masks, or set"
            f" data.options.ignore to {wrong[0]}"
        )
    if len(found) < 2:
        raise InputError(
            f"data.path: the masks hold {f'only class {found[0]}' if found else 'no class'}, apart"
            " from pixels that are ignored or nodata; if those are a class, set data.options.ignore"
            " to null, or take the nodata tag off the masks"
        )
    if not names:
        names = [str(number) for number in range(found[-1] + 1)]
        notes.append(
            f"The masks hold {len(found):,} classes, numbered up to {found[-1]:,}; a classes.txt"
            " would name them"
        )
    return MaskCode(names, ignore, white_is_one, notes)


def read_class_names(file: SourceFile, ignore: int | None) -> list[str]:
    """A name on each line, from class 0 on, or else on each line a number and its name."""
    lines = [line.strip() for line in lines_of(as_text(file.read(), str(file)))]
    names = [line for line in lines if line and not line.startswith("#")]
    numbered = [match for name in names if (match := _NUMBERED_LINE.fullmatch(name))]
    by_number = {int(match[1]): match[2] for match in numbered}
    if names and len(by_number) == len(names):
        last = max(by_number.keys() - {ignore}, default=-1)
        names = [by_number.get(number, str(number)) for number in range(last + 1)]
    if not names:
        raise InputError(f"data.path: {file} is empty; write a class's name on each line")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"data.path: {file} has {repeated[0]!r} twice; give each class its name")
    return names


def _open_mask(file: SourceFile, data: bytes) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """(height, width) of whole numbers, and of whether the file has no data there."""

    def refusal(problem: str) -> InputError:
        return InputError(
            f"data.path: the mask {file} {problem}; save it as a PNG or TIFF with one band of class"
            " numbers, or with a palette whose indices are those"
        )

    if data.startswith(_JPEG_SIGNATURE):
        raise refusal("is a JPEG, which blurs class numbers")
    with naming_broken(str(file), "data.path: "):
        bands, gaps = _stored_values(data)
    is_gap = np.isnan(bands[..., 0]) if gaps is None else np.isnan(bands[..., 0]) | gaps[..., 0]
    bands = np.where(is_gap[..., None], 0, bands)
    values: NDArray[Any] = bands[..., 0]
    if (bands != bands[..., :1]).any():
        raise refusal(f"is in colour, or has {bands.shape[2]} bands that differ")
    if values.dtype.kind == "f" and not ((values % 1 == 0) & (np.abs(values) < 1 << 62)).all():
        raise refusal("has values that are not whole numbers")
    return values.astype(np.int64), is_gap


def _stored_values(data: bytes) -> Pixels:
    """A palette's indices rather than its colours."""
    if is_tiff(data):
        from fedorbit.data.geotiff import open_tiff

        return open_tiff(data)[0].decode(False)
    image = Image.open(io.BytesIO(data), formats=FORMATS)
    if image.mode in ("P", "1"):
        return Pixels(np.asarray(image).astype(np.uint8)[..., None])
    return open_image(data).decode(False)
