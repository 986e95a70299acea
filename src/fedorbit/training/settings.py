"""The scenario's `model` and `training` sections. Free of torch, so that scenarios load fast."""

from pydantic import Field, JsonValue

from fedorbit.settings import Settings


class ModelSettings(Settings):
    name: str = "lenet"
    """`lenet`, an installed plug-in's name, or the path of a Python file."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for a plug-in model's constructor."""


class TrainingSettings(Settings):
    batch_size: int = Field(64, ge=1, le=65_536)
    """Samples in a step of SGD; the last, short batch of an epoch is kept."""
    learning_rate: float = Field(0.01, gt=0)
    """The rate in round 0."""
    learning_rate_decay: float = Field(0.998, gt=0, le=1)
    """The factor on the rate from one round to the next."""
    momentum: float = Field(0.9, ge=0, lt=1)
    """SGD momentum; it starts from zero at each local training."""
    weight_decay: float = Field(5e-4, ge=0)
    """L2 decay, added after clipping."""
    clip_norm: float | None = Field(1.0, gt=0)
    """The gradient's norm is clipped to this; null turns clipping off."""
