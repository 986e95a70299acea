"""Applying a model to a stream of images, of which large ones are cut into tiles."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from fedorbit.data.form import Pixels
from fedorbit.data.resize import resize_nearest
from fedorbit.state import Array
from fedorbit.training.inference import batch_size

from .trained_model import TrainedModel

_Window = tuple[slice, slice]


@dataclass(frozen=True)
class _Tile:
    path: Path
    image_size_px: tuple[int, ...]
    window: _Window
    pixels: Array
    is_gap: Array | None
    """Within the window, at the image's own scale."""


def predictions(model: TrainedModel, paths: Iterable[Path]) -> Iterator[tuple[Path, Array]]:
    """A mask has its image's size, and the greatest value of its type where that has no data."""
    numbered = ((n, tile) for n, path in enumerate(paths) for tile in _tiles(model, path))
    for _, group in itertools.groupby(_predicted(model, numbered), key=lambda each: each[0]):
        whole = None
        for _, tile, predicted in group:
            if model.task.targets != "mask":
                whole = predicted
                continue
            if whole is None:
                whole = np.empty(tile.image_size_px, "u1" if len(model.class_names) < 256 else "u2")
            part = whole[tile.window]
            part[:] = resize_nearest(predicted, *part.shape)
            if tile.is_gap is not None:
                part[tile.is_gap] = np.iinfo(part.dtype).max
        yield tile.path, np.asarray(whole)


def _predicted(
    model: TrainedModel, tiles: Iterator[tuple[int, _Tile]]
) -> Iterator[tuple[int, _Tile, Array]]:
    while batch := list(itertools.islice(tiles, batch_size(*model.image_shape[:2]))):
        pixels = np.stack([tile.pixels for _, tile in batch])
        with torch.no_grad():
            outputs = model(torch.from_numpy(pixels).permute(0, 3, 1, 2))
        for (number, tile), each in zip(batch, model.task.predict(outputs.numpy()), strict=True):
            yield number, tile, each


def _tiles(model: TrainedModel, path: Path) -> Iterator[_Tile]:
    """Shrinking a scene to one tile would show the model things at a scale it has never seen."""
    values, gaps = model.reading.read(path)
    size_px = values.shape[:2]
    tile_px = (model.task.targets == "mask" and model.reading.file_size_px) or size_px
    for window in itertools.product(_spans(size_px[0], tile_px[0]), _spans(size_px[1], tile_px[1])):
        own_gaps = None if gaps is None else gaps[window]
        pixels = model.reading.fit(Pixels(values[window], own_gaps)).values
        is_gap = None if own_gaps is None else np.asarray(own_gaps.any(axis=2))
        # A copy, so that a batch does not keep whole scenes alive.
        yield _Tile(path, size_px, window, pixels.copy(), is_gap)


def _spans(length_px: int, tile_px: int) -> list[slice]:
    """The last overlaps the one before, so that all have one length."""
    last = max(0, length_px - tile_px)
    return [slice(start, start + tile_px) for start in [*range(0, last, tile_px), last]]
