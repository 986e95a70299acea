"""Prometheus metrics of links, and the endpoint that serves a process's metrics."""

from collections.abc import Iterable, Sequence

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Metric,
    disable_created_metrics,
    start_http_server,
)

from fedorbit.links.transfers import end_s, outcome, start_s
from fedorbit.transport.node_pb2 import Transfer, Window

DURATION_BUCKETS_S = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300)
_LINK_LABELS = ("src", "dst", "link")

disable_created_metrics()  # type: ignore[no-untyped-call]


class MetricsEndpoint:
    """Serves whichever registry it holds, so that a new run starts with no series of the last."""

    def __init__(self, host: str, port: int) -> None:
        self.registry = CollectorRegistry()
        served = CollectorRegistry()
        served.register(self)
        self._server, _ = start_http_server(port, host, served)
        self.url = f"http://{host}:{self._server.server_port}/metrics"

    def collect(self) -> Iterable[Metric]:
        return self.registry.collect()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


class LinkMetrics:
    """A node counts only what comes toward it, so every link and byte is counted once."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self._up = Gauge(
            "fedorbit_link_up",
            "Whether the link was open at some time in the last committed round.",
            _LINK_LABELS,
            registry=registry,
        )
        self._open_seconds = Counter(
            "fedorbit_link_open_seconds",
            "Simulated seconds for which the link was open.",
            _LINK_LABELS,
            registry=registry,
        )
        self._bytes = Counter(
            "fedorbit_link_bytes",
            "Bytes that arrived, between the two ends of a transfer.",
            _LINK_LABELS,
            registry=registry,
        )
        self._transfers = Counter(
            "fedorbit_transfers", "Rows of the ledger.", ("link", "outcome"), registry=registry
        )
        self._durations = Histogram(
            "fedorbit_transfer_duration_seconds",
            "Simulated duration of a row of the ledger.",
            ("link",),
            buckets=DURATION_BUCKETS_S,
            registry=registry,
        )
        self.refusals = Counter(
            "fedorbit_refusals", "Calls that this node turned down.", registry=registry
        )
        self._were_up: set[tuple[str, str, str]] = set()

    def commit(
        self, inbound: Sequence[Window], received: Sequence[Transfer], round_end_s: float
    ) -> None:
        """`inbound` is in order of start."""
        counted_until_s: dict[tuple[str, str, str], float] = {}
        for window in inbound:
            # Two stations that see one satellite at once open the same link.
            link = window.src, window.dst, window.link
            from_s = max(window.start_s, counted_until_s.get(link, 0))
            counted_until_s[link] = max(from_s, min(window.end_s, round_end_s))
            self._open_seconds.labels(*link).inc(counted_until_s[link] - from_s)
        for link in self._were_up ^ set(counted_until_s):
            self._up.labels(*link).set(link in counted_until_s)
        self._were_up = set(counted_until_s)
        for transfer in received:
            self._bytes.labels(transfer.src, transfer.dst, transfer.link).inc(transfer.bytes)
            self._transfers.labels(transfer.link, outcome(transfer)).inc()
            self._durations.labels(transfer.link).observe(end_s(transfer) - start_s(transfer))
