"""Changing the default of a setting that every strategy has."""

from copy import copy
from typing import Any

from fedorbit.strategies.base import Strategy


def with_default(key: str, default: object) -> Any:
    """One of `Strategy.Settings`, with its limits and description, under another default."""
    field = copy(Strategy.Settings.model_fields[key])
    field.default = default
    return field
