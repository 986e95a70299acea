"""Prometheus metrics as plain numbers, so that they are checkpointed with what they count."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Metric, start_http_server

DURATION_BUCKETS_S = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0)
_LINK = ("src", "dst", "link")


class Family(NamedTuple):
    kind: str
    labels: tuple[str, ...]
    help: str


FAMILIES = {
    "link_up": Family("gauge", _LINK, "Whether the link was open in the last committed round."),
    "link_open_seconds_total": Family("counter", _LINK, "Simulated seconds of open link."),
    "link_bytes_total": Family("counter", _LINK, "Bytes that arrived, between a transfer's ends."),
    "hop_bytes_total": Family("counter", _LINK, "Bytes over one hop, forwarded ones included."),
    "transfers_total": Family("counter", ("link", "outcome"), "Rows of the ledger."),
    "transfer_duration_seconds": Family("histogram", ("link",), "Simulated duration of a row."),
    "training_duration_seconds": Family("histogram", (), "Wall time of one local training."),
    "refusals_total": Family("counter", (), "Calls that this process turned down."),
    "queued_bytes": Family("gauge", ("holder",), "Bytes of bundles at a node, on their way on."),
    "oldest_bundle_age_seconds": Family("gauge", ("holder",), "Since the oldest of them was sent."),
    "updates_total": Family("counter", ("outcome",), "Inputs of merges: merged, or why not."),
    "staleness_rounds": Family(
        "gauge", ("orbit",), "Rounds since the orbit's last merged upload was trained, or launch."
    ),
    "round": Family("gauge", (), "The last committed round, from 0."),
    "rounds_planned": Family("gauge", (), "Rounds in the scenario."),
    "sim_time_seconds": Family("gauge", (), "Simulated time at the end of that round."),
    "accuracy_ratio": Family("gauge", ("orbit", "scope"), "Accuracy at the last scoring."),
    "faults_total": Family("counter", ("kind",), "Rounds of a fault in force on one target."),
    "node_up": Family("gauge", ("target",), "0 if a fault had the node down in that round."),
    "restarts_total": Family("counter", (), "Nodes restarted after an accident."),
    "compute_seconds_total": Family("counter", ("orbit",), "Simulated seconds of training."),
    "battery_ratio": Family("gauge", ("satellite",), "Charge after the last committed round."),
    "sunlit_ratio": Family("gauge", ("satellite",), "The share of that round spent in sunlight."),
}


class Tally:
    """Samples by their family's name and label values, which hold no space."""

    def __init__(self, values: Mapping[str, float] | None = None) -> None:
        self.values = dict(values or {})

    def get(self, name: str, *labels: object) -> float:
        return self.values.get(_key(name, *labels), 0)

    def set(self, name: str, *labels: object, to: float) -> None:
        self.values[_key(name, *labels)] = to

    def add(self, name: str, *labels: object, amount: float = 1) -> None:
        key = _key(name, *labels)
        self.values[key] = self.values.get(key, 0) + amount

    def observe(self, name: str, *labels: object, duration_s: float) -> None:
        self.add(name, *labels, bisect.bisect_left(DURATION_BUCKETS_S, duration_s))
        self.add(name, *labels, "sum", amount=duration_s)

    def zero(self, name: str) -> None:
        self.values.update({key: 0 for key in self.values if key.partition(" ")[0] == name})


def _key(*words: object) -> str:
    return " ".join(map(str, words))


class MetricsEndpoint:
    """Serves the sum of whichever tallies it is pointed at."""

    def __init__(self, host: str, port: int) -> None:
        self.tallies: Callable[[], Iterable[Tally]] = list
        registry = CollectorRegistry()
        registry.register(self)
        self._server, _ = start_http_server(port, host.strip("[]"), registry)
        self.port = self._server.server_port
        self.url = f"http://{host}:{self.port}/metrics"

    def collect(self) -> Iterator[Metric]:
        sums: defaultdict[str, defaultdict[tuple[str, ...], float]]
        sums = defaultdict(lambda: defaultdict(float))
        for tally in self.tallies():
            for key, value in list(tally.values.items()):
                name, *labels = key.split(" ")
                sums[name][tuple(labels)] += value
        return (_metric(f"fedorbit_{name}", FAMILIES[name], sums[name]) for name in sums)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


def _metric(name: str, family: Family, sums: Mapping[tuple[str, ...], float]) -> Metric:
    metric = Metric(name.removesuffix("_total"), family.help, family.kind)
    for key, value in sums.items():
        labels = dict(zip(family.labels, key, strict=False))
        if family.kind != "histogram":
            metric.add_sample(name, labels, value)
        elif key[-1] == "sum":
            bounds = [*map(str, DURATION_BUCKETS_S), "+Inf"]
            within = (sums.get((*key[:-1], str(index)), 0.0) for index in range(len(bounds)))
            counts = list(itertools.accumulate(within))
            for bound, count in zip(bounds, counts, strict=True):
                metric.add_sample(f"{name}_bucket", labels | {"le": bound}, count)
            metric.add_sample(f"{name}_count", labels, counts[-1])
            metric.add_sample(f"{name}_sum", labels, value)
    return metric
