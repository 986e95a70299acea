"""Bringing image files to one form: for the cache, and later for a trained model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedorbit.data.form import Form, OpenImage, Pixels
from fedorbit.data.limits import MAX_IMAGE_FILE_BYTES
from fedorbit.data.pixels import naming_broken, open_image
from fedorbit.data.resize import resize, resize_nearest
from fedorbit.errors import InputError
from fedorbit.scenario.text_files import read_limited


@dataclass(frozen=True)
class Reading:
    """`Dataset.reading`, with its keys as fields."""

    height_px: int
    width_px: int
    channels: int
    pixel_type: str
    """The deepest among the files. Any but uint8 is stored as float32."""
    file_types: Sequence[str] = ()
    """Those of the data set's files; none if it came from no image files."""
    spreads_grey: bool = False
    """Whether some files were grey, and were spread over three channels."""
    drops_alpha: bool = False
    """Whether some files had a band marked as alpha that was left out."""

    @property
    def stored_type(self) -> type[np.generic]:
        return np.uint8 if self.pixel_type == "uint8" else np.float32

    def keeps_alpha(self, form: Form) -> bool:
        return form.has_alpha and form.channels + 1 == self.channels

    def misfit(self, form: Form) -> str:
        """Why a file of this form cannot be read in this way, if it cannot."""
        is_spread = (form.channels, self.channels) == (1, 3)
        if form.channels != self.channels and not (is_spread or self.keeps_alpha(form)):
            return _other_bands(form, self.channels)
        plain = ["uint8"] if self.pixel_type == "uint8" else ["uint16", "float32"]
        if _depth(form.dtype.name) not in map(_depth, self.file_types or plain):
            return (
                f"is {_depth(form.dtype.name)} ({form.dtype.name}), and the training images are"
                f" {_depth(self.pixel_type)} ({self.pixel_type}); save it in their type and units"
            )
        return ""

    def apply(self, image: OpenImage) -> Pixels:
        """The image as it is stored, its gaps filled, and where those were."""
        values, gaps = image.decode(self.keeps_alpha(image.form))
        if self.stored_type != np.uint8:
            # Deep images keep their values; an 8-bit one among them is stretched to their range.
            white = 1 if np.dtype(self.pixel_type).kind == "f" else 65_535
            with np.errstate(over="ignore"):
                values = values.astype(np.float32) * (white / 255 if values.dtype == "u1" else 1)
            if (not_finite := ~np.isfinite(values)).any():
                gaps = not_finite if gaps is None else gaps | not_finite
        size_px = self.height_px, self.width_px
        shape = (*size_px, self.channels)
        if gaps is None:
            return Pixels(np.broadcast_to(resize(values, *size_px), shape))
        filled = np.broadcast_to(resize(_filled(values, gaps), *size_px), shape)
        return Pixels(filled, np.broadcast_to(resize_nearest(gaps, *size_px), shape))


def read_like(reading: Mapping[str, Any], path: Path) -> tuple[NDArray[Any], tuple[int, int]]:
    """A file's pixels as the data set with this `reading` would store them, and its own size.

    They are (height, width, channels) of uint8 or float32; the size is (height, width).
    """
    rule = Reading(
        **{key.name: reading[key.name] for key in fields(Reading) if key.name in reading}
    )
    data = read_limited(path, MAX_IMAGE_FILE_BYTES)
    with naming_broken(str(path)):
        image = open_image(data)
        form = image.form
        # What no training image needed is more likely the wrong file than the same kind of image.
        is_grey = form.channels == 1 and rule.channels == 3 and not rule.spreads_grey
        loses_band = form.has_alpha and not (rule.keeps_alpha(form) or rule.drops_alpha)
        if is_grey or (loses_band and len(alpha_levels(image)) > 1):
            raise InputError(f"{path} {_other_bands(form, rule.channels)}")
        if misfit := rule.misfit(form):
            raise InputError(f"{path} {misfit}")
        return np.array(rule.apply(image).values, order="C"), (form.height_px, form.width_px)


def alpha_levels(image: OpenImage) -> set[float]:
    """The least and the greatest value but 0 in the alpha band. Plain transparency has only one."""
    alpha = image.decode(True).values[..., -1]
    levels = alpha[(alpha != 0) & np.isfinite(alpha)]
    return {float(levels.min()), float(levels.max())} if len(levels) else set()


def _other_bands(form: Form, channels: int) -> str:
    bands = form.channels + form.has_alpha
    return (
        f"has {bands} band{'s' * (bands > 1)}, and the training images have {channels}; give it the"
        " same bands, in the same order"
    )


def _depth(type_name: str) -> str:
    if type_name == "uint8":
        return "8-bit"
    return "floating-point" if type_name.startswith("float") else "16-bit, signed or deeper"


def _filled(values: NDArray[Any], gaps: NDArray[np.bool_]) -> NDArray[Any]:
    """Each gap takes the mean of the rest of its band, or 0 if the band has nothing else."""
    totals = np.where(gaps, 0, values).sum(axis=(0, 1), dtype=np.float64)
    means = totals / np.maximum((~gaps).sum(axis=(0, 1)), 1)
    means = np.rint(means) if values.dtype == np.uint8 else means
    return np.where(gaps, means.astype(values.dtype), values)
