"""The scenario's `task`, `model` and `training` sections. Free of torch, so that they load fast."""

import math
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, JsonValue, model_validator

from fedorbit.settings import Settings

# Above zero, so that a run that is extended past its schedule still learns.
_LAST_RATE_RATIO = 0.01


class TaskChoice(Settings):
    """The task's name. The keys beside it belong to that task, which checks them."""

    model_config = ConfigDict(extra="allow")

    name: str = "classification"
    """`classification`, `multilabel`, `segmentation`, an installed plug-in or a Python file."""

    @model_validator(mode="before")
    @classmethod
    def _read_word(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given


class ModelSettings(Settings):
    name: str = "lenet"
    """`lenet`, `unet`, an installed plug-in's name, or the path of a Python file."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for the model's constructor."""
    entry: str | None = None
    """The class or function of that file that makes the model; null finds it."""
    weights: str | None = None
    """To start from: a `.safetensors` file, or a Hugging Face name with an optional `@revision`."""
    feature_layers: list[str] | None = None
    """The submodules that FedOrbit personalises; null takes the model's word, or infers them."""
    class_layer: str | None = None
    """The submodule with a row for each class; null takes the model's word, or infers it."""
    send_frozen: bool = False
    """Whether frozen parameters travel with the rest, as in a system that sends whole models."""


class TrainingSettings(Settings):
    optimizer: Literal["sgd", "adam", "adamw"] = "sgd"
    """As torch defines them. Its momentum or moments start from zero at each local training."""
    batch_size: int = Field(64, ge=1, le=65_536)
    """Samples in a step; the last, short batch of an epoch is kept."""
    learning_rate: float = Field(0.01, gt=0)
    """The rate in round 0."""
    schedule: Literal["exponential", "cosine"] = "exponential"
    """How the rate falls from round to round: by `learning_rate_decay`, or over `cosine_s`."""
    learning_rate_decay: float = Field(0.998, gt=0, le=1)
    """Under `exponential`, the factor on the rate from one round to the next."""
    cosine_s: float | None = Field(None, gt=0)
    """Under `cosine`, the simulated time in which the rate falls to 1%; null is the whole run."""
    momentum: float = Field(0.9, ge=0, lt=1)
    """SGD's momentum, or Adam's β₁."""
    beta2: float = Field(0.999, ge=0, lt=1)
    """Adam's β₂."""
    weight_decay: float = Field(5e-4, ge=0)
    """L2 decay, added after clipping; under `adamw`, decoupled from the gradient."""
    clip_norm: float | None = Field(1.0, gt=0)
    """The gradient's norm is clipped to this; null turns clipping off."""

    @model_validator(mode="after")
    def _cosine_has_its_schedule(self) -> Self:
        if self.cosine_s and self.schedule != "cosine":
            raise ValueError("cosine_s needs schedule: cosine; set that, or cosine_s to null")
        return self

    def rate_after(self, periods: int, period_s: float) -> float:
        if not self.cosine_s:
            return self.learning_rate * self.learning_rate_decay**periods
        left = (1 + math.cos(math.pi * min(periods * period_s / self.cosine_s, 1))) / 2
        return self.learning_rate * (_LAST_RATE_RATIO + (1 - _LAST_RATE_RATIO) * left)
