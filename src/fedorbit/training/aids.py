"""Settings that every method has. They act without any code in the method."""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fedorbit.settings import Settings


class Aids(Settings):
    logit_shift: bool = False
    """Satellites train with the log of their class shares added to the logits, so the weights learn
    no local prior; `personal` is scored with the orbit's added."""
    label_smoothing: float = Field(0.0, ge=0, lt=1)
    """The part of each training target that is spread over the satellite's class shares."""
    running_mean: float = Field(0.0, ge=0, lt=1)
    """The scored and exported models become this much of themselves, and the rest of each new
    model. Training never starts from them. 0 turns it off."""
    running_mean_gap: int = Field(12, ge=0)
    """An orbit's running mean starts again on return from more dark rounds than this."""
    augment: bool = False
    """Each training image is flipped and turned at random, in one of the 8 ways of a square (4 if
    it is not square)."""
    position_decay: float = Field(0.0, ge=0, le=1)
    """For each epoch, a client takes away this much of what tells one position from another in a
    dense layer that reads feature maps. Leave it 0 if a class depends on where things are."""

    @property
    def needs_prior(self) -> bool:
        return self.logit_shift or self.label_smoothing > 0


def log_shares(class_counts: NDArray[np.int64]) -> NDArray[np.float32]:
    """Along the last axis, with one added to each count so that an absent class stays possible."""
    counts = class_counts + 1
    return np.asarray(np.log(counts / counts.sum(axis=-1, keepdims=True)), np.float32)
