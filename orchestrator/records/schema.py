"""The tables of a run's folder: a type for each one's rows, in the order of its columns.

A column with a default is missing from folders of an earlier format.
"""

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple, TextIO

from pydantic import AwareDatetime, Field, FiniteFloat, NonNegativeInt, PositiveFloat

FORMAT_VERSION = 3
ROUNDS_FILE = "rounds.jsonl"
PICTURE = "predictions.png"

_NODE = r"(ground|relay-[0-9]{1,9}|sat-[0-9]{1,9}-[0-9]{1,9})"
_TIME = r"-?[0-9]{1,20}(\.[0-9]+)?([eE]-[0-9]+)?"
Node = Annotated[str, Field(pattern=f"^{_NODE}$")]
Satellite = Annotated[str, Field(pattern="^sat-[0-9]{1,9}-[0-9]{1,9}$")]
Name = Annotated[str, Field(pattern="^[A-Za-z0-9.-]*$")]
Word = Annotated[str, Field(pattern="^[a-z][a-z0-9_]*$")]
Link = Annotated[str, Field(pattern="^(isl|uplink|downlink|backhaul|onboard)$")]
Count = Annotated[int, Field(ge=0, lt=2**63)]
Seconds = Annotated[float, Field(gt=-1e12, lt=1e12)]
Outcome = Literal["partial", "delivered", "corrupt", "no_route"]

FLAWED = ("input_not_finite", "input_malformed", "merge_not_finite")
"""The outcomes of an update that arrived, and was dropped for what it held."""
ENGINE_EVENTS = frozenset(
    {"sent", "arrived", "waiting", "no_route", "sent_again", "replaced", "expired", "given_up"}
    | {f"training_{what}" for what in ("started", "ended", "stopped", "lost", "paused", "resumed")}
    | {"no_antenna", "resting", "recharged", "delayed"}
)
"""Those that no method may log."""


class TransferRow(NamedTuple):
    round: NonNegativeInt
    start_s: Seconds
    end_s: Seconds
    src: Node
    dst: Node
    link: Link
    bytes: Count
    outcome: Outcome
    transfer_id: Name
    offset: Count
    path: Annotated[str, Field(pattern=f"^({_NODE}(>{_NODE})+)?$")]
    payload: Word
    trained_round: NonNegativeInt | None
    station: str
    hop_times_s: Annotated[str, Field(pattern=f"^({_TIME}/{_TIME}( {_TIME}/{_TIME})*)?$")]
    resent_bytes: Count = 0


class LinkRow(NamedTuple):
    round: NonNegativeInt
    src: Node
    dst: Node
    link: Link
    start_s: Seconds
    end_s: Seconds
    rate_mbps: PositiveFloat
    light_s: Annotated[FiniteFloat, Field(ge=0)]
    station: str
    loss: Annotated[float, Field(ge=0, lt=1)] = 0.0
    corruption: Annotated[float, Field(ge=0, le=1)] = 0.0


class MergeRow(NamedTuple):
    round: NonNegativeInt
    time_s: Seconds
    node: Node
    merge: NonNegativeInt
    source: Node
    transfer_id: Name
    trained_round: NonNegativeInt | None
    outcome: Word


class FaultRow(NamedTuple):
    round: NonNegativeInt
    kind: str
    target: str
    origin: str
    detail: str
    start_s: Seconds | None = None
    end_s: Seconds | None = None

    def span_s(self, round_s: float) -> tuple[float, float]:
        """In format 2, whose rows have no times, a fault took whole rounds."""
        if self.start_s is None or self.end_s is None:
            return self.round * round_s, (self.round + 1) * round_s
        return self.start_s, self.end_s


class PowerRow(NamedTuple):
    round: NonNegativeInt
    satellite: Satellite
    charge_ratio: FiniteFloat
    sunlit_ratio: FiniteFloat
    resting: Annotated[int, Field(ge=0, le=1)]


class EventRow(NamedTuple):
    round: NonNegativeInt
    time_s: Seconds
    node: Node
    event: Word
    subject: str
    bundle: Name
    payload: str
    value: float | None
    reason: str


class PassRow(NamedTuple):
    satellite: Satellite
    station: str
    start: AwareDatetime
    end: AwareDatetime
    max_elevation_deg: FiniteFloat | None
    name: str = ""

    def span_s(self, start: datetime) -> tuple[float, float]:
        return (self.start - start).total_seconds(), (self.end - start).total_seconds()


class ShardRow(NamedTuple):
    satellite: Satellite
    class_: str
    samples: Count


TABLES: dict[str, Any] = {
    "transfers": TransferRow,
    "links": LinkRow,
    "merges": MergeRow,
    "faults": FaultRow,
    "power": PowerRow,
    "events": EventRow,
    "contacts": PassRow,
    "partition": ShardRow,
}
COLUMNS = {name: [each.rstrip("_") for each in row._fields] for name, row in TABLES.items()}
GROWING_TABLES = ("transfers", "links", "merges", "faults", "power", "events")
FIRST_FORMATS = {"faults": 2, "power": 2, "events": 3}
"""Of the tables that format 1 lacks."""


@dataclass
class RoundRecord:
    """What one round adds to the folder."""

    round: int
    line: dict[str, Any] = field(default_factory=dict)
    """Its line of `rounds.jsonl`."""
    transfers: list[TransferRow] = field(default_factory=list)
    links: list[LinkRow] = field(default_factory=list)
    merges: list[MergeRow] = field(default_factory=list)
    faults: list[FaultRow] = field(default_factory=list)
    power: list[PowerRow] = field(default_factory=list)
    events: list[EventRow] = field(default_factory=list)


def write_rows(file: TextIO, rows: Iterable[Iterable[object]]) -> None:
    csv.writer(file, lineterminator="\n").writerows(map(_as_text, row) for row in rows)


def csv_text(rows: Iterable[Iterable[object]]) -> bytes:
    write_rows(text := io.StringIO(), rows)
    return text.getvalue().encode()


def _as_text(cell: object) -> object:
    """A spreadsheet would run text such as `=1+1` as a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula else cell
