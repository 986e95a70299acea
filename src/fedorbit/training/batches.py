"""Stored images as a batch that a model can take."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fedorbit.data.samples import Samples
from fedorbit.errors import RunError
from fedorbit.kernels.gather import gather

Batch = tuple[Tensor, Tensor]
"""Standardised images, as (N, C, H, W), and their targets."""
TURNS = 8
_ROWS_IN_A_COPY = 1024


def load_batch(samples: Samples, picks: NDArray[np.int64]) -> Batch:
    """The batch at `picks` among the samples, on the CPU."""
    images = gather(samples.images, samples.rows[picks], samples.channel_mean, samples.channel_std)
    return torch.from_numpy(images).permute(0, 3, 1, 2), torch.from_numpy(samples.labels[picks])


def targets_at(samples: Samples, picks: NDArray[np.int64] | slice) -> NDArray[Any]:
    """As they are stored."""
    return (
        samples.labels[picks] if samples.targets is None else samples.targets[samples.rows[picks]]
    )


class Shard:
    """Samples on a device. A GPU gets a copy of them, as stored, when they are first loaded."""

    def __init__(self, samples: Samples, device: str = "cpu") -> None:
        self.samples, self.device = samples, device
        self.batches_loaded = 0
        self.is_wanted: Callable[[], bool] = lambda: True

    def __len__(self) -> int:
        return len(self.samples)

    def batches(self, draws: Tensor, size: int, with_targets: bool = True) -> Iterator[Batch]:
        """`draws` has a row of picks among the samples, and may have a row of their turns."""
        for part in draws.split(size, dim=1):  # type: ignore[no-untyped-call]
            # Not on a GPU, where this may be recorded as a graph.
            if self.device == "cpu" and not self.is_wanted():
                raise RunError("the training was stopped")
            images, targets = self._load(part[0])
            if with_targets and self.samples.targets is not None:
                stored = torch.from_numpy(targets_at(self.samples, part[0].cpu().numpy()))
                targets = stored.to(self.device, torch.int64 if stored.ndim == 3 else torch.float32)
            if len(part) > 1:
                images = self._turned(images, part[1])
                # A mask turns with its image.
                targets = (
                    self._turned(targets[:, None], part[1])[:, 0] if targets.ndim == 3 else targets
                )
            self.batches_loaded += 1
            yield images, targets

    def _load(self, picks: Tensor) -> Batch:
        if self.device == "cpu":
            return load_batch(self.samples, picks.numpy())
        from fedorbit.kernels.cuda import batches as on_cuda

        stored, labels, mean, scale = self._copies
        images, labels = on_cuda.gather(stored, labels, mean, scale, picks)
        return images.permute(0, 3, 1, 2), labels

    def _turned(self, images: Tensor, turns: Tensor) -> Tensor:
        count, channels, height, width = images.shape
        firsts = torch.arange(count, device=self.device)[:, None] * (height * width)
        pixels = images.permute(0, 2, 3, 1).reshape(-1, channels)
        pixels = pixels.index_select(0, (self._pixel_orders[turns] + firsts).flatten())
        return pixels.view(count, height, width, channels).permute(0, 3, 1, 2)

    @cached_property
    def _pixel_orders(self) -> Tensor:
        """For each turn, where an image's pixels come from. Only a square is transposed."""
        height, width = self.samples.images.shape[1:3]
        grid = torch.arange(height * width, device=self.device).view(height, width)
        flips = torch.stack([grid, grid.flip(0), grid.flip(1), grid.flip(0, 1)])
        return torch.cat([flips, flips.mT if height == width else flips]).flatten(1)

    @cached_property
    def _copies(self) -> list[Tensor]:
        samples = self.samples
        kind = torch.uint8 if samples.images.dtype == np.uint8 else torch.float32
        images = torch.empty(len(self), *samples.images.shape[1:], dtype=kind, device=self.device)
        for first in range(0, len(self), _ROWS_IN_A_COPY):
            part = slice(first, first + _ROWS_IN_A_COPY)
            images[part] = torch.from_numpy(samples.images[samples.rows[part]])
        small = samples.labels, samples.channel_mean, 1 / samples.channel_std
        return [images, *(torch.tensor(array, device=self.device) for array in small)]
