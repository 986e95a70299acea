"""Checking what a source yields, and bringing it into the form that the cache stores."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedorbit.data import limits
from fedorbit.data.resize import resize
from fedorbit.data.settings import DataSettings
from fedorbit.data.source import Batch, Contents
from fedorbit.errors import InputError

# Small enough that a piece, widened to float64, stays in the processor's cache.
_VALUES_PER_PIECE = 1 << 17


@dataclass(frozen=True)
class Piece:
    """A few checked images at their final size and type."""

    images: NDArray[Any]
    labels: NDArray[np.int64]
    is_test: NDArray[np.bool_] | None
    channel_moments: NDArray[np.float64]

    def describe(self) -> str:
        """What all the pieces of one data set must have in common."""
        split = "without" if self.is_test is None else "with"
        return f"{self.images.dtype} images of {self.images.shape[1:]} {split} is_test"


class _UnusableError(Exception):
    """What is wrong with a source's output."""


def checked_pieces(contents: Contents, settings: DataSettings) -> Iterator[Piece]:
    """All of a source's images; at least one, and all alike."""
    samples, first_form = 0, None
    try:
        for batch in contents.batches:
            for piece in _split(batch, len(contents.class_names), settings.image_size):
                first_form = first_form or piece.describe()
                if piece.describe() != first_form:
                    raise _UnusableError(
                        f"{first_form}, then {piece.describe()}; make all batches alike"
                        " (data.image_size evens out sizes)"
                    )
                finite = np.isfinite(piece.channel_moments).all(axis=(1, 2))
                if not finite.all():
                    raise _UnusableError(
                        f"NaN or infinity in image {samples + finite.argmin()}; fill in the"
                        " missing values or leave the image out"
                    )
                samples += len(piece.labels)
                limits.check_counts(samples, len(contents.class_names))
                yield piece
        if samples == 0:
            raise _UnusableError("no images; check data.path and data.options")
        if contents.samples not in (None, samples):
            raise _UnusableError(f"{samples} images for samples={contents.samples}; correct that")
    except _UnusableError as error:
        raise InputError(f"data.name: {settings.name} gave {error}") from None


def _split(batch: Batch, classes: int, image_size: int | None) -> Iterator[Piece]:
    images, labels, is_test = _as_arrays(batch, classes)
    _, height_px, width_px, channels = images.shape
    size_px = (image_size or height_px, image_size or width_px)
    limits.check_image_shape(*size_px, channels)
    step = max(1, _VALUES_PER_PIECE // (size_px[0] * size_px[1] * channels))
    for start in range(0, len(images), step):
        part = slice(start, start + step)
        # An overflow becomes infinity, which the caller refuses by name.
        with np.errstate(over="ignore", invalid="ignore"):
            stored = np.asarray(images[part], np.uint8 if images.dtype == np.uint8 else np.float32)
            if stored.shape[1:3] != size_px:
                stored = np.stack([resize(image, *size_px) for image in stored])
            moments = _channel_moments(stored)
        split = None if is_test is None else is_test[part]
        yield Piece(np.ascontiguousarray(stored), labels[part], split, moments)


def _as_arrays(
    batch: Batch, classes: int
) -> tuple[NDArray[Any], NDArray[np.int64], NDArray[np.bool_] | None]:
    if not isinstance(batch, Batch):
        raise _UnusableError(f"a {type(batch).__name__} among its batches; wrap it in a Batch")
    try:
        images, labels = np.asarray(batch.images), np.asarray(batch.labels)
    except ValueError:
        raise _UnusableError("unequal images in one Batch; yield a Batch for each size") from None
    if images.ndim == 3:
        images = images[..., None]
    if images.ndim != 4 or 0 in images.shape[1:] or images.dtype.kind not in "buif":
        raise _UnusableError(
            f"{images.dtype} images of shape {images.shape}; they must be numbers, as"
            " (N, height, width, channels)"
        )
    if images.shape[1] < images.shape[2] == images.shape[3]:
        raise _UnusableError(
            f"images of shape {images.shape}, which has the channels first; use"
            " images.transpose(0, 2, 3, 1)"
        )
    if labels.shape != (len(images),):
        raise _UnusableError(
            f"labels of shape {labels.shape} for {len(images)} images; give one index for each"
        )
    if labels.dtype.kind not in "buif":
        raise _UnusableError(f"labels of type {labels.dtype}; give indices into the class names")
    wrong = labels[~((labels >= 0) & (labels < classes) & (labels == np.floor(labels)))]
    if len(wrong):
        raise _UnusableError(
            f"the label {wrong[0]}; with {classes} class names, labels are whole numbers from 0"
            f" to {classes - 1}"
        )
    if batch.is_test is None:
        return images, labels.astype(np.int64), None
    is_test = np.asarray(batch.is_test)
    if is_test.dtype != np.bool_ or is_test.shape not in ((), labels.shape):
        raise _UnusableError("an is_test of the wrong form; give a bool, or one for each image")
    return images, labels.astype(np.int64), np.broadcast_to(is_test, labels.shape).copy()


def _channel_moments(images: NDArray[Any]) -> NDArray[np.float64]:
    count, height_px, width_px, channels = images.shape
    bands = np.moveaxis(images, 3, 1).astype(np.float64, order="C").reshape(count, channels, -1)
    sums = np.stack([bands.sum(axis=2), np.einsum("ncp,ncp->nc", bands, bands)], axis=1)
    return np.asarray(sums / (height_px * width_px))
