"""What every method is told before launch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from fedorbit.names import plane_of
from fedorbit.state import read_only


@dataclass(frozen=True)
class Mission:
    class_counts: NDArray[np.int64]
    """Training samples of each class at each client, as (clients, classes)."""
    features: frozenset[str]
    """The tensors of the feature extractor. The rest are the classifier."""
    class_rows: frozenset[str]
    """The classifier's tensors that have one row for each class."""
    buffers: frozenset[str] = frozenset()
    """The tensors that SGD does not train, such as BatchNorm's statistics."""
    seed: int = 0
    """The scenario's."""
    flattened_maps: Mapping[str, int] = field(default_factory=dict)
    """The weight of each dense layer that reads flattened feature maps, with how many maps."""
    clients: Sequence[str] = ()
    """The node of each client: a plane's relay, or a satellite."""
    satellites: Mapping[str, NDArray[np.int64]] = field(default_factory=dict)
    """Training samples of each class on each satellite, by its name and in node order."""
    scores_as_the_paper: bool = False
    """Whether `evaluation.convention` is `paper`."""

    def client_index(self, node: str) -> int:
        """The index of the client that a relay or satellite is, or belongs to."""
        return self._client_indices[node] if node in self._client_indices else plane_of(node)

    def members(self, client: str) -> list[str]:
        """The satellites of a client, in slot order."""
        return list(self._members[self.client_index(client)])

    @cached_property
    def _client_indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.clients)}

    @cached_property
    def _members(self) -> list[list[str]]:
        return [list(names) for _, names in groupby(self.satellites, self.client_index)]

    @cached_property
    def samples(self) -> NDArray[np.int64]:
        """Training samples at each client."""
        return read_only(self.class_counts.sum(axis=1))

    @cached_property
    def affinity(self) -> NDArray[np.float64]:
        """Each client's share of each class, as (clients, classes): equation (8)."""
        return read_only(self.class_counts / np.maximum(self.class_counts.sum(axis=0), 1))
