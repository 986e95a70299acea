"""Bringing image files to one form: for the cache, and later for a trained model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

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
    file_size_px: Sequence[int] | None = None
    """The height and width that all the data set's files had, if they had one."""

    @classmethod
    def of(cls, keys: Mapping[str, Any]) -> Self:
        return cls(**{key.name: keys[key.name] for key in fields(cls) if key.name in keys})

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

    def read(self, path: Path) -> Pixels:
        """What `decode` gives for a file that comes after the training."""
        data = read_limited(path, MAX_IMAGE_FILE_BYTES)
        with naming_broken(str(path)):
            image = open_image(data)
            form = image.form
            # What no training image needed is more likely the wrong file than the same kind.
            is_grey = form.channels == 1 and self.channels == 3 and not self.spreads_grey
            loses_band = form.has_alpha and not (self.keeps_alpha(form) or self.drops_alpha)
            if is_grey or (loses_band and len(alpha_levels(image)) > 1):
                raise InputError(f"{path} {_other_bands(form, self.channels)}")
            if misfit := self.misfit(form):
                raise InputError(f"{path} {misfit}")
            return self.decode(image)

    def decode(self, image: OpenImage) -> Pixels:
        """In the type that is stored, at the image's own size."""
        values, gaps = image.decode(self.keeps_alpha(image.form))
        if self.stored_type != np.uint8:
            # Deep images keep their values; an 8-bit one among them is stretched to their range.
            white = 1 if np.dtype(self.pixel_type).kind == "f" else 65_535
            with np.errstate(over="ignore"):
                values = values.astype(np.float32) * (white / 255 if values.dtype == "u1" else 1)
            if (not_finite := ~np.isfinite(values)).any():
                gaps = not_finite if gaps is None else gaps | not_finite
        return Pixels(values, gaps)

    def fit(self, decoded: Pixels) -> Pixels:
        """The image as it is stored, its gaps filled, and where those were."""
        (values, gaps), size_px = decoded, (self.height_px, self.width_px)
        shape = (*size_px, self.channels)
        if gaps is None:
            return Pixels(np.broadcast_to(resize(values, *size_px), shape))
        filled = np.broadcast_to(resize(_filled(values, gaps), *size_px), shape)
        return Pixels(filled, np.broadcast_to(resize_nearest(gaps, *size_px), shape))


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
