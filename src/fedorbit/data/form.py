"""What is known of an image file before, and after, it is decoded."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Form:
    height_px: int
    width_px: int
    channels: int
    """Without a last band that is marked as alpha."""
    dtype: np.dtype[Any]
    has_alpha: bool = False


class Pixels(NamedTuple):
    values: NDArray[Any]
    """(height, width, channels)."""
    gaps: NDArray[np.bool_] | None = None
    """In the same shape: where the file has no data."""


class OpenImage(NamedTuple):
    form: Form
    decode: Callable[[bool], Pixels]
    """Is told whether to keep the band that is marked as alpha."""
