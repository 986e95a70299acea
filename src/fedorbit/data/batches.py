"""Checking what a source yields, and bringing it into the form that the cache stores."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedorbit.data import limits
from fedorbit.data.resize import resize, resize_nearest
from fedorbit.data.settings import DataSettings
from fedorbit.data.source import Batch, Contents
from fedorbit.data.targets import UnusableError, checked_targets
from fedorbit.errors import InputError

# Small enough that a piece, widened to float64, stays in the processor's cache.
_VALUES_PER_PIECE = 1 << 17


@dataclass(frozen=True)
class Piece:
    """A few checked images at their final size and type."""

    images: NDArray[Any]
    targets: NDArray[Any]
    is_test: NDArray[np.bool_] | None
    names: list[str] | None
    channel_moments: NDArray[np.float64]
    valid_shares: NDArray[np.float64]
    """(N, channels): how much of each band is not a gap."""

    def describe(self) -> str:
        """What all the pieces of one data set must have in common."""
        split = "without" if self.is_test is None else "with"
        named = "" if self.names is None else ", named"
        return f"{self.images.dtype} images of {self.images.shape[1:]} {split} is_test{named}"


def checked_pieces(contents: Contents, settings: DataSettings) -> Iterator[Piece]:
    """All of a source's images; at least one, and all alike."""
    samples, first_form = 0, None
    try:
        for batch in contents.batches:
            for piece in _split(batch, len(contents.class_names), settings):
                first_form = first_form or piece.describe()
                if piece.describe() != first_form:
                    raise UnusableError(
                        f"{first_form}, then {piece.describe()}; make all batches alike"
                        " (data.image_size evens out sizes)"
                    )
                finite = np.isfinite(piece.channel_moments).all(axis=(1, 2))
                if not finite.all():
                    raise UnusableError(
                        f"NaN or infinity in image {samples + finite.argmin()}; fill in the"
                        " missing values or leave the image out"
                    )
                samples += len(piece.images)
                limits.check_counts(samples, len(contents.class_names), settings.targets)
                yield piece
        if samples == 0:
            raise UnusableError("no images; check data.path and data.options")
        if contents.samples not in (None, samples):
            raise UnusableError(f"{samples} images for samples={contents.samples}; correct that")
    except UnusableError as error:
        raise InputError(f"data.name: {settings.name} gave {error}") from None


def _split(batch: Batch, classes: int, settings: DataSettings) -> Iterator[Piece]:
    images, labels = _as_arrays(batch)
    count, height_px, width_px, channels = images.shape
    targets = checked_targets(labels, settings.targets, images.shape[:3], classes)
    is_test, names, gaps = _is_test(batch, count), _names(batch, count), _gaps(batch, images.shape)
    size_px = (settings.image_size or height_px, settings.image_size or width_px)
    limits.check_image_shape(*size_px, channels)
    step = max(1, _VALUES_PER_PIECE // (size_px[0] * size_px[1] * channels))
    for start in range(0, len(images), step):
        part = slice(start, start + step)
        # An overflow becomes infinity, which the caller refuses by name.
        with np.errstate(over="ignore", invalid="ignore"):
            stored = np.asarray(images[part], np.uint8 if images.dtype == np.uint8 else np.float32)
            if stored.shape[1:3] != size_px:
                stored = np.stack([resize(image, *size_px) for image in stored])
            valid = None if gaps is None else ~_picked(gaps[part], size_px)
            moments, valid_shares = _channel_moments(stored, valid)
        yield Piece(
            np.ascontiguousarray(stored),
            _picked(targets[part], size_px) if settings.targets == "mask" else targets[part],
            None if is_test is None else is_test[part],
            None if names is None else names[part],
            moments,
            valid_shares,
        )


def _picked(grids: NDArray[Any], size_px: tuple[int, int]) -> NDArray[Any]:
    return np.ascontiguousarray([resize_nearest(grid, *size_px) for grid in grids])


def _as_arrays(batch: Batch) -> tuple[NDArray[Any], NDArray[Any]]:
    if not isinstance(batch, Batch):
        raise UnusableError(f"a {type(batch).__name__} among its batches; wrap it in a Batch")
    try:
        images, labels = np.asarray(batch.images), np.asarray(batch.labels)
    except ValueError:
        raise UnusableError("unequal images in one Batch; yield a Batch for each size") from None
    if images.ndim == 3:
        images = images[..., None]
    if images.ndim != 4 or 0 in images.shape[1:] or images.dtype.kind not in "buif":
        raise UnusableError(
            f"{images.dtype} images of shape {images.shape}; they must be numbers, as"
            " (N, height, width, channels)"
        )
    if images.shape[1] < images.shape[2] == images.shape[3]:
        raise UnusableError(
            f"images of shape {images.shape}, which has the channels first; use"
            " images.transpose(0, 2, 3, 1)"
        )
    return images, labels


def _is_test(batch: Batch, count: int) -> NDArray[np.bool_] | None:
    if batch.is_test is None:
        return None
    is_test = np.asarray(batch.is_test)
    if is_test.dtype != np.bool_ or is_test.shape not in ((), (count,)):
        raise UnusableError("an is_test of the wrong form; give a bool, or one for each image")
    return np.broadcast_to(is_test, count).copy()


def _names(batch: Batch, count: int) -> list[str] | None:
    if batch.names is None:
        return None
    if np.shape(batch.names) != (count,):
        raise UnusableError("names of the wrong form; give a list with one for each image")
    return [str(name) for name in batch.names]


def _gaps(batch: Batch, shape: tuple[int, ...]) -> NDArray[np.bool_] | None:
    if batch.gaps is None:
        return None
    gaps = np.asarray(batch.gaps)
    if gaps.dtype != np.bool_ or gaps.shape not in (shape, shape[:3]):
        raise UnusableError("gaps of the wrong form; give bools in the shape of the images")
    return np.broadcast_to(gaps.reshape(*shape[:3], -1), shape) if gaps.any() else None


def _channel_moments(
    images: NDArray[Any], valid: NDArray[np.bool_] | None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Means over all pixels with the gaps as 0, and the share of each band that is no gap."""
    count, height_px, width_px, channels = images.shape
    shares = np.ones((count, channels)) if valid is None else valid.mean(axis=(1, 2))
    images = images if valid is None else images * valid
    bands = np.moveaxis(images, 3, 1).astype(np.float64, order="C").reshape(count, channels, -1)
    sums = np.stack([bands.sum(axis=2), np.einsum("ncp,ncp->nc", bands, bands)], axis=1)
    return np.asarray(sums / (height_px * width_px)), shares
