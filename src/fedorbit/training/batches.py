"""Stored images as a batch that a model can take."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fedorbit.data.samples import Samples
from fedorbit.kernels.gather import gather


def load_batch(samples: Samples, picks: NDArray[np.int64]) -> tuple[Tensor, Tensor]:
    """The standardised images, as (N, C, H, W), and the labels at `picks` among the samples."""
    images = gather(samples.images, samples.rows[picks], samples.channel_mean, samples.channel_std)
    return torch.from_numpy(images).permute(0, 3, 1, 2), torch.from_numpy(samples.labels[picks])
