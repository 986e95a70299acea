"""The rows that bear on one orbit in one round, and how an explanation quotes them."""

from fedorbit.errors import InputError
from fedorbit.names import GROUND

from ..records.schema import EventRow, PassRow, TransferRow
from .folder import Run
from .ledger import gather_bundles
from .outages import Outages


class OrbitRound:
    """An orbit is a client: a plane behind its relay, or a single satellite."""

    def __init__(self, run: Run, orbit: int, round_index: int) -> None:
        if orbit not in range(len(run.clients)):
            last = len(run.clients) - 1
            raise InputError(f"--orbit: this run has orbits 0 to {last}, not {orbit}")
        if round_index not in range(len(run.rounds)):
            raise InputError(
                f"--round: this run has {len(run.rounds)} committed rounds, counted from 0, so no"
                f" round {round_index}"
            )
        self.run, self.round, self.outages = run, round_index, Outages(run)
        self.span_s, self.client = run.span_s(round_index), run.clients[orbit]
        self.nodes = run.groups[
            f"plane-{list(run.planes)[orbit]}" if run.has_relays else self.client
        ]
        nodes = set(self.nodes)
        self.events = [row for row in run.events if row.node in nodes]
        """Of all rounds, as are the bundles and the ground's merges."""
        self.bundles = {
            n: b for n, b in gather_bundles(run).items() if not nodes.isdisjoint((b.src, b.dst))
        }
        self.ground_merges = [r for r in run.merges if r.node == GROUND and r.source in nodes]
        self.own_merges = [r for r in run.merges if r.node in nodes and r.round <= round_index]

    def quote(self, row: EventRow) -> str:
        words = [f"{row.node} at {row.time_s:.1f} s:", row.event, row.payload, row.bundle]
        words += ["-", row.reason] if row.reason else []
        if row.value is not None and row.event in _VALUES:
            words.append(_VALUES[row.event].format(row.value))
        # Escaped, since a method's words may hold a terminal's control codes.
        text = "".join(
            c if c.isprintable() else repr(c)[1:-1] for c in " ".join(filter(None, words))
        )
        return f"{text} ({self.run.place(row)})"

    def quote_transfer(self, row: TransferRow) -> str:
        return (
            f"{row.bytes:,} bytes over {row.path or 'no path'} from {row.start_s:.1f} s to"
            f" {row.end_s:.1f} s: {row.outcome} ({self.run.place(row)})"
        )

    def quote_pass(self, start_s: float, end_s: float, row: PassRow) -> str:
        span = f"from {start_s:.1f} s to {end_s:.1f} s"
        return f"{row.satellite} over {row.station!r} {span} ({self.run.place(row)})"


_VALUES = {"waiting": "until {:.1f} s", "delayed": "by {:g} s"}
