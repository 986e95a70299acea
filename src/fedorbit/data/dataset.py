"""A decoded data set in the cache, which every node maps rather than loads."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedorbit.cache import cache_folder
from fedorbit.data.samples import Samples
from fedorbit.errors import InputError


@dataclass(frozen=True, eq=False)
class Dataset:
    digest: str
    """Of the decoded content, wherever it came from; names the folder in the cache."""
    images: NDArray[Any]
    """A read-only memory map of (N, height, width, channels), uint8 or float32."""
    labels: NDArray[np.int64]
    class_names: tuple[str, ...]
    generated: bool
    """Whether the images are made up."""
    is_test: NDArray[np.bool_] | None
    """The source's own split, where it has one."""
    channel_moments: NDArray[np.float64]
    """(N, 2, channels): each image's mean and mean square, from which any split's follow."""

    @property
    def image_shape(self) -> tuple[int, int, int]:
        _, height_px, width_px, channels = self.images.shape
        return height_px, width_px, channels

    def samples(
        self,
        rows: NDArray[np.int64],
        channel_mean: NDArray[np.float32],
        channel_std: NDArray[np.float32],
    ) -> Samples:
        return Samples(self.images, rows, self.labels[rows], channel_mean, channel_std)


def dataset_folder(digest: str) -> Path:
    return cache_folder("datasets") / digest


def open_dataset(digest: str) -> Dataset:
    """The data set that `prepare_dataset` left in the cache. Reads no image."""
    folder = dataset_folder(digest)

    def mapped(name: str) -> NDArray[Any]:
        return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))

    try:
        about = json.loads((folder / "about.json").read_bytes())
        return Dataset(
            digest=digest,
            images=np.load(folder / "images.npy", mmap_mode="r"),
            labels=mapped("labels"),
            class_names=tuple(about["class_names"]),
            generated=about["generated"],
            is_test=mapped("is_test") if about["has_split"] else None,
            channel_moments=mapped("channel_moments"),
        )
    except (OSError, ValueError, EOFError, KeyError) as error:
        raise InputError(
            f"the data set {folder} is missing or damaged; run again to rebuild it, with the same"
            " FEDORBIT_CACHE for every node"
        ) from error
