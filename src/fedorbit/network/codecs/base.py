"""What a codec's author writes: one tensor to its parts, and back."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fedorbit.settings import Settings as Section
from fedorbit.state import Array, Weights


@dataclass(frozen=True)
class Context:
    name: str
    """The tensor's, as `model/fc1.weight` or `extras/personal/fc1.weight`."""
    random: Callable[[], np.random.Generator]
    """Makes a generator that is keyed by the seed and the tensor's values."""
    memory: dict[str, Array]
    """What a `ChangeCodec` keeps for this tensor, destination and kind of message."""


class Codec(ABC):
    """Codes each float32 tensor of two or more axes. It keeps nothing that changes on `self`."""

    class Settings(Section):
        """The keys that a scenario may set beside the codec's name."""

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @abstractmethod
    def encode(self, array: Array, context: Context) -> Weights:
        """The arrays that are sent in its place, by name. All their bytes count."""

    @abstractmethod
    def decode(self, parts: Weights) -> Array:
        """The tensor that those stand for. Both ends call it, and must get the same."""


class ChangeCodec(Codec):
    """Is given a tensor's change from a reference that both ends hold, always finite."""

    class Settings(Codec.Settings):
        feedback: bool = True
        """Whether what an update leaves out is added to the next (error feedback)."""
