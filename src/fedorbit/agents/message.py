"""What one agent sends another."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from fedorbit.state import State


@dataclass(frozen=True)
class Message:
    kind: str
    src: str
    dst: str
    state: State = field(default_factory=lambda: State({}))
    """Empty in a signal, and in a message that was not delivered."""
    notes: Mapping[str, Any] = field(default_factory=dict)
    size_bytes: int = 0
    sent_s: float = 0.0
    arrived_s: float = 0.0
    trained_s: float | None = None
    """When its content was made, by its sender's word."""
    transfer_id: str = ""
    """That of its last row in the ledger."""
