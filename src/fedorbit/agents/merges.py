"""A merge at either tier: which inputs may enter it, and the record of it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fedorbit.state import State
from fedorbit.transport.node_pb2 import MergeInput, Record, Transfer


class Arrival(NamedTuple):
    source: str
    """The satellite or relay that made it."""
    transfer: Transfer
    """Its last part."""
    state: State
    is_well_formed: bool


class Absence(NamedTuple):
    source: str
    reason: str


def merge(
    record: Record,
    before: State,
    inputs: Sequence[Arrival | Absence],
    time_s: float,
    rule: Callable[[list[Arrival]], State],
) -> tuple[State, list[Arrival]]:
    """Applies `rule` to the sound arrivals, and adds every input to the record.

    Returns the new state with what went into it, or `before` alone if it is not finite.
    """
    flaws = [_flaw(each) for each in inputs]
    sound = [
        a for a, flaw in zip(inputs, flaws, strict=True) if isinstance(a, Arrival) and not flaw
    ]
    with np.errstate(all="ignore"):
        after = rule(sound) if sound else before
    succeeded = after.is_finite()
    number = record.merged[-1].merge + 1 if record.merged else 0
    for each, flaw in zip(inputs, flaws, strict=True):
        outcome = flaw or ("merged" if succeeded else "merge_not_finite")
        row = MergeInput(merge=number, time_s=time_s, source=each.source, outcome=outcome)
        if isinstance(each, Arrival):
            row.transfer_id, row.trained_round = each.transfer.id, each.transfer.trained_round
        record.merged.append(row)
    return (after, sound) if succeeded else (before, [])


def _flaw(given: Arrival | Absence) -> str:
    if isinstance(given, Absence):
        return given.reason
    if not given.is_well_formed:
        return "input_malformed"
    return "" if given.state.is_finite() else "input_not_finite"
