"""What nodes hold and send: named arrays and numbers, stored as safetensors."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Weights = Mapping[str, Array]


@dataclass(frozen=True)
class State:
    """A model, with whatever else a strategy keeps beside it. Its arrays are never changed."""

    model: Weights
    extras: Mapping[str, Weights] = field(default_factory=dict)
    """Further sets of arrays, such as a personal model. Their names hold no `/`."""
    numbers: Mapping[str, float] = field(default_factory=dict)

    def is_finite(self) -> bool:
        return all(np.isfinite(array).all() for _, array in self.arrays())

    def fits(self, like: Weights) -> bool:
        """Whether each tensor of its model is one of `like`, in the same shape."""
        return all(name in like and like[name].shape == a.shape for name, a in self.model.items())

    def as_stored(self) -> "State":
        """Read-only, and as a checkpoint gives it back, so a restored node computes the same."""
        return self.of_arrays({key: read_only(array) for key, array in self.arrays()})

    def copy(self) -> "State":
        """The same arrays in dictionaries of its own."""
        extras = {name: dict(arrays) for name, arrays in self.extras.items()}
        return State(dict(self.model), extras, dict(self.numbers))

    def is_copy_of(self, other: "State") -> bool:
        """Whether it holds the very same arrays, and equal numbers."""
        return (
            self.numbers == other.numbers
            and self.extras.keys() == other.extras.keys()
            and are_same_arrays(self.model, other.model)
            and all(are_same_arrays(each, other.extras[name]) for name, each in self.extras.items())
        )

    def encode(self) -> bytes:
        return encode_arrays(dict(self.arrays()))

    @classmethod
    def decode(cls, payload: bytes) -> "State":
        return cls.of_arrays(decode_arrays(payload))

    @classmethod
    def of_arrays(cls, arrays: Weights) -> "State":
        model: dict[str, Array] = {}
        extras: dict[str, dict[str, Array]] = {}
        numbers: dict[str, float] = {}
        for key, array in sorted(arrays.items()):
            match key.split("/", 1):
                case ["model", name]:
                    model[name] = array
                case ["numbers", name]:
                    numbers[name] = float(array)
                case [_, path]:
                    extra, name = path.split("/", 1)
                    extras.setdefault(extra, {})[name] = array
        return cls(model, extras, numbers)

    def arrays(self) -> Iterator[tuple[str, Array]]:
        """Everything that it holds, under the names that it is stored by."""
        yield from ((f"model/{name}", array) for name, array in self.model.items())
        for extra, arrays in self.extras.items():
            yield from ((f"extras/{extra}/{name}", array) for name, array in arrays.items())
        for name, number in self.numbers.items():
            yield f"numbers/{name}", np.array(number, np.float64)


def are_same_arrays(one: Weights, other: Weights) -> bool:
    return len(one) == len(other) and all(other.get(name) is each for name, each in one.items())


def read_only(given: ArrayLike) -> Array:
    """In C order. A view of memory that others can still write to is copied."""
    array = np.asarray(given, order="C")
    if array.flags.writeable:
        array = array if array.flags.owndata else array.copy()
        array.flags.writeable = False
    return array


def encode_arrays(arrays: Weights) -> bytes:
    # safetensors writes an array's memory as it lies, whatever its strides.
    return safetensors.numpy.save({name: np.asarray(a, order="C") for name, a in arrays.items()})


def decode_arrays(payload: bytes) -> dict[str, Array]:
    """Read-only, since the nodes of a process share them."""
    # Sorted, because the library's order differs from one process to the next.
    arrays = dict(sorted(safetensors.numpy.load(payload).items()))
    for array in arrays.values():
        array.flags.writeable = False
    return arrays
