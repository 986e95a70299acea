"""Generated tiles that look a little like land cover, for runs with no download.

A class is a pattern, drawn at a random angle, place and scale over uneven ground and under cloud
and sensor noise. Its colour is only a hint, so a model has to learn shapes and textures. Targets
other than one class come from the scenes of `landscapes`.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fedorbit.data.landscapes import CLOUD, COVER_NAMES, draw_scene
from fedorbit.data.limits import MAX_SAMPLES
from fedorbit.data.noise import Grid, smooth_noise
from fedorbit.data.source import Batch, Contents, DataSource
from fedorbit.errors import InputError
from fedorbit.seeding import random_stream

_TILE_SIZE_PX = 32
_PIXELS_PER_BATCH = 1 << 17
_TILES_PER_SCENE = 10
# A class is among a tile's labels if it covers this much of it.
_PRESENT_SHARE = 0.05

# From -1 or less (dark) to 1 or more (bright). `u` and `v` span about -1 to 1 across
# the tile, and `rough` is fine-grained noise.
_PATTERNS: dict[str, Callable[[Grid, Grid, Grid], NDArray[Any]]] = {
    "Coast": lambda u, v, rough: 4 * u + 0.6 * np.sin(4 * v),
    "Fields": lambda u, v, rough: 1.5 * np.sin(6 * u),
    "Forest": lambda u, v, rough: 1.2 * rough,
    "Highway": lambda u, v, rough: 1.4 - 12 * np.abs(u),
    "Industry": lambda u, v, rough: 3 * np.sin(4.5 * u) * np.sin(4.5 * v),
    "Lake": lambda u, v, rough: 6 * np.sqrt(u * u + v * v) - 3 + 0.3 * rough,
    "Meadow": lambda u, v, rough: 0.15 * rough,
    "River": lambda u, v, rough: 7 * np.abs(u + 0.25 * np.sin(3.5 * v)) - 1.8,
    "Town": lambda u, v, rough: 2 * np.maximum(np.cos(11 * u), np.cos(11 * v)) - 1.2,
    "Vineyard": lambda u, v, rough: 1.2 * np.sin(15 * u),
}


class Synthetic(DataSource):
    class Settings(DataSource.Settings):
        samples: int = Field(10_000, ge=10, le=MAX_SAMPLES)
        """How many tiles, shared evenly among the classes."""
        classes: int = Field(10, ge=2, le=100)
        """For classification. Past ten, the patterns repeat in other colours."""

    generated = True

    def files(self) -> list[Path]:
        if self.settings.path is not None:
            raise InputError(
                "data.path: synthetic reads no files; set data.name to folder, eurosat, resisc45"
                " or so2sat, or set data.path to null"
            )
        return []

    def read(self) -> Contents:
        samples, size_px = self.options.samples, self.settings.image_size or _TILE_SIZE_PX
        notes = []
        if self.settings.targets == "class":
            laps = ["", *range(2, 11)]
            names = [f"{name}{lap}" for lap in laps for name in _PATTERNS][: self.options.classes]
            batches = self._patterns(size_px)
        else:
            names = ["cloud share"] if self.settings.targets == "values" else list(COVER_NAMES)
            batches = self._scenes(size_px)
            if "classes" in self.settings.options:
                notes.append(f"data.options.classes is unused: this task has {', '.join(names)}")
        lines = "".join(f"{row},{row // _TILES_PER_SCENE}\n" for row in range(samples))
        tables = {"locations.csv": f"file,scene\n{lines}".encode()}
        return Contents(names, batches, samples, notes=notes, tables=tables)

    def _steps(self, step: int) -> Iterator[NDArray[np.int64]]:
        for start in range(0, self.options.samples, step):
            yield np.arange(start, min(start + step, self.options.samples))

    def _patterns(self, size_px: int) -> Iterator[Batch]:
        for rows in self._steps(max(1, _PIXELS_PER_BATCH // size_px**2)):
            labels = rows % self.options.classes
            # A fixed seed: this is one data set, whichever seed the scenario has.
            tiles = _draw_tiles(labels, size_px, random_stream(0, "tiles", int(rows[0])))
            yield Batch(tiles, labels, names=rows.tolist())

    def _scenes(self, size_px: int) -> Iterator[Batch]:
        for scene, rows in enumerate(self._steps(_TILES_PER_SCENE)):
            tiles, masks = draw_scene(scene, len(rows), size_px)
            shares = (masks[..., None] == np.arange(len(COVER_NAMES))).mean(axis=(1, 2))
            forms = {"mask": masks, "classes": shares >= _PRESENT_SHARE, "values": shares[:, CLOUD]}
            yield Batch(tiles, forms[self.settings.targets], names=rows.tolist())


def _draw_tiles(
    labels: NDArray[np.int64], size_px: int, draws: np.random.Generator
) -> NDArray[np.uint8]:
    count = len(labels)

    def each(low: float, high: float) -> Grid:
        return draws.uniform(low, high, (count, 1, 1)).astype(np.float32)

    axis = np.linspace(-1, 1, size_px, dtype=np.float32)
    x, y = axis + each(-0.3, 0.3), axis[:, None] + each(-0.3, 0.3)
    angle, zoom = each(0, 2 * np.pi), each(0.7, 1.3)
    cos, sin = zoom * np.cos(angle), zoom * np.sin(angle)
    u, v = cos * x + sin * y, cos * y - sin * x
    rough = smooth_noise(count, size_px, 12, draws)
    feature = np.empty_like(rough)
    for index, pattern in enumerate(_PATTERNS.values()):
        own = labels % len(_PATTERNS) == index
        feature[own] = np.clip(pattern(u[own], v[own], rough[own]), -1, 1)
    relief = each(4, 32) * feature + each(3, 12) * smooth_noise(count, size_px, 7, draws)
    cloud = np.clip(0.5 * smooth_noise(count, size_px, 3, draws) + each(-1.0, 0.0), 0, 0.9)

    palette = random_stream(0, "tile colours").normal(0, 1, (100, 2, 3))[labels]
    ground = (95, 110, 85) + 7 * palette[:, 0] + draws.normal(0, 11, (count, 3))
    tint = 1 + 0.2 * palette[:, 1] + draws.normal(0, 0.25, (count, 3))
    ground_rgb, tint_rgb = (rgb.T.astype(np.float32)[..., None, None] for rgb in (ground, tint))
    bands = ground_rgb + each(-15, 15) + tint_rgb * relief
    bands += cloud * (215 - bands) + each(10, 40) * (draws.random(bands.shape, np.float32) - 0.5)
    return np.moveaxis(np.clip(bands, 0, 255).astype(np.uint8), 0, 3)
