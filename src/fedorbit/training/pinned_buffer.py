"""Weights to a GPU and back, in as few calls as can be.

Each call into torch hands the interpreter to another satellite's thread, so a copy for each tensor
would cost more than the bytes do.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from fedorbit.state import Array, Weights
from fedorbit.training.model import check_shape, layout_of, load_tensor, sent_tensors


class PinnedBuffer:
    def __init__(self, model: nn.Module, parameters: Mapping[str, Tensor], vector: Tensor) -> None:
        """`parameters` lie end to end in `vector`."""
        self._model, self._vector = model, vector
        self._pinned = torch.empty(len(vector), dtype=vector.dtype, pin_memory=True)
        ends = np.cumsum([parameter.numel() for parameter in parameters.values()])
        parts = zip(parameters.items(), np.split(self._pinned.numpy(), ends[:-1]), strict=True)
        self._views = {name: part.reshape(parameter.shape) for (name, parameter), part in parts}
        self._names = layout_of(model).sent
        # Blocking, so that a waiting thread sleeps and does not spin on a core.
        self._copied = torch.cuda.Event(blocking=True)  # type: ignore[no-untyped-call]

    def load(self, weights: Weights) -> None:
        self._copied.synchronize()
        for name, view in self._views.items():
            check_shape(name, weights[name], view.shape)
            np.copyto(view, weights[name])
        self._vector.copy_(self._pinned, non_blocking=True)
        self._copied.record()
        for name, tensor in self._others().items():
            load_tensor(name, weights[name], tensor)

    def fetch(self) -> dict[str, Array]:
        self._pinned.copy_(self._vector, non_blocking=True)
        self._copied.record()
        self._copied.synchronize()
        arrays = self._views | {name: each.cpu().numpy() for name, each in self._others().items()}
        return {name: arrays[name].copy(order="C") for name in self._names}

    def _others(self) -> dict[str, Tensor]:
        """Buffers, and any frozen parameters that are sent."""
        if len(self._names) == len(self._views):
            return {}
        return {k: v for k, v in sent_tensors(self._model).items() if k not in self._views}
