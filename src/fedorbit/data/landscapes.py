"""Generated scenes of land and water under cloud, with the class of every pixel.

The tiles of a scene share their weather, their light and their amount of water.
"""

import numpy as np
from numpy.typing import NDArray

from fedorbit.data.noise import smooth_noise
from fedorbit.seeding import random_stream

COVER_NAMES = ("land", "water", "shadow", "cloud")
LAND, WATER, SHADOW, CLOUD = range(4)
_LAND_RGB, _WATER_RGB, _CLOUD_RGB = (110, 125, 80), (45, 80, 135), (215, 215, 220)


def draw_scene(scene: int, tiles: int, size_px: int) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Images (tiles, size, size, 3) and their masks."""
    draws = random_stream(0, "scene", scene)

    def patches(knots: int, margin_px: int = 0) -> NDArray[np.bool_]:
        level = draws.uniform(-0.2, 1.2) + draws.normal(0, 0.6, (tiles, 1, 1))
        return np.asarray(smooth_noise(tiles, size_px + margin_px, knots, draws) > level)

    offset_px = max(1, size_px // 5)
    water, sky = patches(3), patches(4, offset_px)
    cloud, shadow = sky[:, offset_px:, offset_px:], sky[:, :size_px, :size_px]
    masks = np.select([cloud, shadow, water], [CLOUD, SHADOW, WATER], LAND)

    pixels = np.where(water[..., None], _WATER_RGB, _LAND_RGB) + draws.normal(0, 8, 3)
    pixels += (np.where(water, 4, 16) * smooth_noise(tiles, size_px, 9, draws))[..., None]
    pixels[shadow] *= 0.45
    opacity = draws.uniform(0.55, 1, (tiles, 1, 1)) * cloud
    pixels += opacity[..., None] * (_CLOUD_RGB - pixels)
    pixels = pixels * draws.uniform(0.85, 1.15) + draws.normal(0, 10, pixels.shape)
    return np.clip(pixels, 0, 255).astype(np.uint8), masks
