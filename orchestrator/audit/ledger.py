"""The rows of transfers.csv as hops, and gathered into their bundles."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from fedorbit.names import GROUND

from ..records.schema import EventRow, TransferRow
from .folder import Run

# What a `Strategy` sends.
GROUND_MODEL, ORBIT_MODEL = "ground_model", "orbit_model"
SATELLITE_UPDATE, ORBIT_UPDATE = "satellite_update", "orbit_update"
REQUEST, ANSWERS = "request", (GROUND_MODEL, "unchanged")
DROPS = ("replaced", "expired", "given_up")


def times_s(row: TransferRow) -> list[float]:
    """The start and end of each hop in turn."""
    return list(map(float, row.hop_times_s.replace("/", " ").split()))


def hops(row: TransferRow) -> Iterator[tuple[tuple[str, str], float, float]]:
    edges_s = times_s(row)
    return zip(pairwise(row.path.split(">")), edges_s[::2], edges_s[1::2], strict=False)


def is_intact(row: TransferRow) -> bool:
    return row.outcome in ("partial", "delivered")


def bundle_name(transfer_id: str) -> str:
    return transfer_id.rpartition("-")[0]


@dataclass(slots=True)
class Bundle:
    name: str
    src: str
    dst: str
    payload: str
    sent: EventRow | None = None
    """Formats 1 and 2 have none, and so give no size."""
    rows: list[TransferRow] = field(default_factory=list)
    events: list[EventRow] = field(default_factory=list)
    """Those after `sent`."""

    @property
    def size_bytes(self) -> int | None:
        return self.sent and int(self.sent.value or 0)

    @property
    def is_carried_over(self) -> bool:
        """Whether format 2 sent it, and a migration logged that later."""
        return self.sent is not None and not self.name.startswith(f"{self.src}-b")

    @property
    def received(self) -> list[TransferRow]:
        """The fragments that reached its destination intact."""
        return [row for row in self.rows if row.dst == self.dst and is_intact(row)]

    @property
    def delivery(self) -> TransferRow | None:
        return next((r for r in self.rows if r.dst == self.dst and r.outcome == "delivered"), None)

    @property
    def drop(self) -> EventRow | None:
        return next((row for row in self.events if row.event in DROPS), None)


def gather_bundles(run: Run) -> dict[str, Bundle]:
    bundles: dict[str, Bundle] = {}
    for event in run.events:
        if bundle := bundles.get(event.bundle):
            bundle.events.append(event)
        elif event.event == "sent":
            ends = event.node, event.subject
            bundles[event.bundle] = Bundle(event.bundle, *ends, event.payload, event)
    for row in run.transfers:
        if (name := bundle_name(row.transfer_id)) not in bundles:
            bundles[name] = Bundle(name, *_ends(run, row), row.payload)
        bundles[name].rows.append(row)
    return bundles


def _ends(run: Run, row: TransferRow) -> tuple[str, str]:
    """Of a bundle with no `sent` event. Those to and from the ground go through a gateway."""
    client = run.client_of(row.dst if row.src == GROUND else row.src)
    by_payload = {GROUND_MODEL: (GROUND, client), ORBIT_UPDATE: (client, GROUND)}
    return by_payload.get(row.payload, (row.src, row.dst))
