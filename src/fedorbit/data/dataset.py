"""A decoded data set in the cache, which every node maps rather than loads."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedorbit.cache import cache_folder
from fedorbit.data.origin import read_origin
from fedorbit.data.samples import Samples
from fedorbit.data.settings import TargetForm
from fedorbit.errors import InputError


@dataclass(frozen=True, eq=False)
class Dataset:
    digest: str
    """Of the decoded content, wherever it came from; names the folder in the cache."""
    images: NDArray[Any]
    """A read-only memory map of (N, height, width, channels), uint8 or float32."""
    labels: NDArray[np.int64]
    """Each sample's class, or its main class where the targets have another form."""
    class_names: tuple[str, ...]
    generated: bool
    """Whether the images are made up."""
    is_test: NDArray[np.bool_] | None
    """The source's own split, where it has one."""
    channel_moments: NDArray[np.float64]
    """(N, 2, channels): each image's mean and mean square, from which any split's follow."""
    target_form: TargetForm = "class"
    stored_targets: NDArray[Any] | None = None
    valid_shares: NDArray[np.float64] | None = None
    """(N, channels): the share of pixels that the moments count, where some images have gaps."""
    origin: str = ""
    """Names what the source said beside the content. A node has none."""

    @property
    def targets(self) -> NDArray[Any]:
        """A read-only memory map, by row, in the form that `Batch.labels` describes."""
        return self.labels if self.stored_targets is None else self.stored_targets

    @property
    def reading(self) -> dict[str, Any]:
        """Plain JSON, for the `Reading` that brings a file to the form of these images."""
        plain = dict(zip(("height_px", "width_px", "channels"), self.image_shape, strict=True))
        given = read_origin(self.origin, "reading") if self.origin else {}
        return {**plain, "pixel_type": self.images.dtype.name, **given}

    def names(self) -> list[str] | None:
        """Each row's file, as a path below `data.path`, or its id."""
        return read_origin(self.origin, "names") if self.origin else None

    def tables(self) -> dict[str, bytes]:
        """The CSV files that came with the data, by path."""
        texts = read_origin(self.origin, "tables") if self.origin else {}
        return {name: text.encode("latin-1") for name, text in texts.items()}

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
        labels = self.labels[rows]
        return Samples(self.images, rows, labels, channel_mean, channel_std, self.stored_targets)


def dataset_folder(digest: str) -> Path:
    return cache_folder("datasets") / digest


def open_dataset(digest: str, origin: str = "") -> Dataset:
    """The data set that `prepare_dataset` left in the cache. Reads no image."""
    folder = dataset_folder(digest)

    def whole(name: str) -> Any:
        return np.load(folder / f"{name}.npy", mmap_mode="r")

    def mapped(name: str) -> NDArray[Any]:
        return np.asarray(whole(name))

    try:
        about = json.loads((folder / "about.json").read_bytes())
        return Dataset(
            digest=digest,
            images=whole("images"),
            labels=mapped("labels"),
            class_names=tuple(about["class_names"]),
            generated=about["generated"],
            is_test=mapped("is_test") if about["has_split"] else None,
            channel_moments=mapped("channel_moments"),
            target_form=about.get("targets", "class"),
            stored_targets=whole("targets") if "targets" in about else None,
            valid_shares=mapped("valid_shares") if (folder / "valid_shares.npy").exists() else None,
            origin=origin,
        )
    except (OSError, ValueError, EOFError, KeyError) as error:
        raise InputError(
            f"the data set {folder} is missing or damaged; run again to rebuild it, with the same"
            " FEDORBIT_CACHE for every node"
        ) from error
