"""The errors that users see. The command line prints them as one line, without a traceback."""

import difflib
from collections.abc import Iterable, Sequence


class InputError(Exception):
    """Bad input. The message names the key or file, and the mend."""


class RunError(Exception):
    """A run that started and could not go on."""


class NodeLostError(RunError):
    """An accident: a node died, stopped or was cut off. The round can be done again."""


class StallError(NodeLostError):
    """A process made no progress for `recovery.stall_s`. Twice in one round is no accident."""


class RefusedError(Exception):
    """A node turned a call down, such as a model sent over a closed link."""


def suggest(given: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else all of them."""
    names = sorted(known)
    nearest = difflib.get_close_matches(given.lower(), names, n=1)
    return f"did you mean {nearest[0]}?" if nearest else f"choose from {', '.join(names)}"


def some_of(names: Sequence[str], most: int = 20) -> str:
    """A list for a message, cut short if it is long."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
