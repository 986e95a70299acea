"""What a task's author writes. Free of torch, so that scenarios load fast."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from fedorbit.settings import Settings as Section
from fedorbit.state import Array

if TYPE_CHECKING:
    from torch import Tensor


class Task(ABC):
    """It keeps nothing that changes on `self`."""

    class Settings(Section):
        """The keys that a scenario may set beside `task.name`."""

    targets: ClassVar[Literal["class", "classes", "mask", "values"]]
    """What the data give for each sample: a class, a 0 or 1 for each, a mask of them, or values."""
    score_name: ClassVar[str] = "score"

    def __init__(self, settings: Any, class_names: Sequence[str]) -> None:
        self.settings, self.class_names = settings, class_names

    def output_shape(self, height_px: int, width_px: int) -> tuple[int, ...]:
        """Of the model's output for one image."""
        return len(self.class_names), *((height_px, width_px) if self.targets == "mask" else ())

    @abstractmethod
    def loss(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        """The mean over a batch."""

    @abstractmethod
    def tally(self, outputs: Array, targets: Array) -> Array:
        """Counts or sums for some test samples. Those of any parts must add up to the whole's."""

    @abstractmethod
    def score(self, tally: Array) -> float:
        """In percent; higher is better."""

    def predict(self, outputs: Array) -> Array:
        """The targets that a batch of outputs stands for."""
        return outputs

    def recall(self, tally: Array) -> tuple[Array, Array] | None:
        """For each class, how many were found and how many there are."""
        return None

    def prior(self, targets: Array) -> Array | None:
        """The logits that these targets alone suggest. None rules out the two aids that need it."""
        return None

    def smoothed(self, targets: "Tensor", prior: "Tensor", share: float) -> "Tensor":
        """Targets that `loss` takes, with that share of each given to the prior."""
        raise NotImplementedError(f"{type(self).__name__} has a prior, and so needs smoothed")
