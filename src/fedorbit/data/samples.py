"""The images that one node may read."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Samples:
    """Some rows of a memory-mapped data set, with the statistics that standardise them."""

    images: NDArray[Any]
    """The whole set as (N, height, width, channels): read-only, uint8 or float32, as stored."""
    rows: NDArray[np.int64]
    """The rows of `images` that belong to these samples; no other row is read."""
    labels: NDArray[np.int64]
    """The class of each of `rows`, or its main class where the targets have another form."""
    channel_mean: NDArray[np.float32]
    channel_std: NDArray[np.float32]
    """Both in the units of `images`."""
    targets: NDArray[Any] | None = None
    """The whole set's, indexed by `rows` as `images` is. None where `labels` are the targets."""

    def __len__(self) -> int:
        return len(self.rows)
