"""What faults do to weights."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fedorbit.faults.settings import Fault
from fedorbit.seeding import random_stream
from fedorbit.state import Array, State, Weights, read_only


def irradiated(state: State, faults: Sequence[Fault], seed: int, node: str, *when: int) -> State:
    """The state with bits flipped at random among its model's floating-point weights."""
    if not faults:
        return state
    model = {name: np.array(a, order="C") for name, a in sorted(_floats(state.model).items())}
    memory = [array.reshape(-1).view(np.uint8) for array in model.values()]
    ends = np.cumsum([8 * len(each) for each in memory])
    count = min(ends[-1], sum(fault.bits for fault in faults))
    bits = random_stream(seed, f"bitflip {node}", *when).choice(ends[-1], count, replace=False)
    for each, end in zip(memory, ends, strict=True):
        own = bits[(end - 8 * len(each) <= bits) & (bits < end)] - (end - 8 * len(each))
        np.bitwise_xor.at(each, own // 8, (1 << own % 8).astype(np.uint8))
    return replace(state, model={**state.model, **model})


def poisoned(state: State, before: Weights, faults: Sequence[Fault]) -> State:
    """The state with its model's change since `before` scaled, reversed or made NaN."""
    for fault in faults:
        factors = {"nan": math.nan, "scale": fault.factor, "sign_flip": -fault.factor}
        if fault.mode in factors:
            with np.errstate(all="ignore"):
                changed = {
                    name: read_only(before[name] + factors[fault.mode] * (array - before[name]))
                    for name, array in _floats(state.model).items()
                }
            state = replace(state, model={**state.model, **changed})
    return state


def misshapen(state: State, faults: Sequence[Fault]) -> State:
    """The state with an axis added to each tensor of its model, if a fault asks for that."""
    if not any(fault.mode == "wrong_shape" for fault in faults):
        return state
    return replace(state, model={name: array[None] for name, array in state.model.items()})


def _floats(model: Weights) -> dict[str, Array]:
    return {name: array for name, array in model.items() if array.dtype.kind == "f"}
