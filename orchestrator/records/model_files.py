"""A model's file: its tensors, and a card that says how to use them."""

from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open

from fedorbit.errors import InputError
from fedorbit.state import Array, Weights
from fedorbit.training.settings import ModelSettings, TaskChoice

FROZEN_FILE = "frozen.safetensors"
# One key, since safetensors writes several in any order.
_CARD_KEY = "fedorbit"


class Card(BaseModel):
    task: TaskChoice
    model: ModelSettings
    """A plug-in's file is named as the run's folder has it."""
    seed: int
    class_names: list[str]
    image_shape: tuple[int, int, int]
    """Height, width and channels."""
    channel_mean: list[float]
    channel_std: list[float]
    reading: dict[str, Any]
    """How files were brought to that shape."""
    prior: list[float] | None
    """The logits that were added to a client's model for `personal`."""
    frozen_file: str | None
    """Beside this one, with the tensors that all models of the run share."""


def model_file(weights: Weights, card: Card) -> bytes:
    tensors = {name: np.asarray(array, order="C") for name, array in weights.items()}
    return safetensors.numpy.save(tensors, {_CARD_KEY: card.model_dump_json()})


def read_model_file(path: Path) -> tuple[dict[str, Array], Card]:
    try:
        with safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(_CARD_KEY)
        if text is None:
            raise InputError(
                f"{path} was written before fedorbit 0.3.0, and lacks the normalisation, image"
                " size, classes and task that its tensors need; run its scenario.yaml again"
            )
        card = Card.model_validate_json(text)
        return safetensors.numpy.load_file(path), card
    except (OSError, SafetensorError, ValidationError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
