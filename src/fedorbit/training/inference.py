"""Running a model on samples, and readying a process to do so."""

import numpy as np
import torch
from numpy.typing import NDArray

from fedorbit.data.samples import Samples
from fedorbit.training.batches import load_batch
from fedorbit.training.descent import Descent
from fedorbit.training.model import Model
from fedorbit.training.settings import TrainingSettings

BATCH_SIZE = 64


def predict(model: Model, samples: Samples) -> NDArray[np.float32]:
    """The logits of every sample, as (samples, classes)."""
    model.eval()
    logits = []
    with torch.no_grad():
        for start in range(0, len(samples), BATCH_SIZE):
            images, _ = load_batch(samples, np.arange(start, min(start + BATCH_SIZE, len(samples))))
            logits.append(model(images.contiguous()).numpy())
    return np.concatenate(logits)


def warm_up(model: Model, samples: Samples, settings: TrainingSettings) -> None:
    """Take one throwaway step, and leave the model as it was."""
    import copy

    descent = Descent(copy.deepcopy(model), settings)
    descent.step(descent.gradient(load_batch(samples, np.arange(min(2, len(samples))))))


def use_one_thread() -> None:
    """Make torch compute on the calling thread alone, so that sums run in one order."""
    torch.set_num_threads(1)
