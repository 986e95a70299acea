"""`fedorbit export`: a run's metrics as OpenMetrics, stamped with simulated time."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

from fedorbit.errors import InputError
from fedorbit.metrics import FAMILIES, Family
from fedorbit.scenario.schema import Scenario

from ..records.outputs import new_output, refuse_existing
from ..records.ownership import require_run
from ..records.reader import read_scenario, read_summary, reading
from ..records.schema import PassRow
from ..records.tables import Table, read_rounds
from .counting import RoundCounter, tally_at_launch

HISTORY = "history.om"
# Prometheus forgets a series that has had no sample for five minutes.
_LONGEST_GAP_MS = 300_000
_CONTACT = Family("gauge", ("satellite", "station"), "Whether the station sees the satellite.")

Samples = Iterable[tuple[int, float]]
"""Milliseconds from the scenario's start, and a value."""
Series = tuple[Sequence[str], Samples]


def export_history(folder: Path, out: Path | None, force: bool) -> str:
    """Says what it wrote. The folder's own history is replaced without `force`."""
    path = out or folder / HISTORY
    refuse_existing([path], "--out", force or out is None)
    with reading(folder):
        summary = read_summary(folder)
        rounds_done = summary["rounds_done"]
        require_run(folder)
        if not rounds_done:
            raise InputError(f"{folder} has no committed round yet, and so no history")
        scenario = read_scenario(folder)
        span_s = rounds_done * scenario.round_s
        families = _by_round(folder, summary, scenario)
        passes = Table(folder, PassRow, summary).rows()
        families["contact"] = list(_contacts(passes, scenario, span_s))
    start_ms = round(1000 * scenario.start.timestamp())
    with new_output(path, "--out") as file:
        for name, series in families.items():
            file.writelines(text.encode() for text in _family_text(name, series, start_ms))
        file.write(b"# EOF\n")
    end = scenario.start + timedelta(seconds=span_s)
    return f"Wrote {path}, from {scenario.start:%Y-%m-%d %H:%M:%S} to {end:%Y-%m-%d %H:%M:%S} UTC"


def _by_round(folder: Path, summary: dict[str, Any], scenario: Scenario) -> dict[str, list[Series]]:
    # OpenMetrics wants each series whole, but the folder holds each round whole.
    columns: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))
    tally, counter = tally_at_launch(), RoundCounter(scenario)
    for record in read_rounds(folder, summary):
        counter.add(tally, record)
        for key, value in tally.values.items():
            if FAMILIES[key.partition(" ")[0]].kind != "histogram":
                columns[key].append(value)
    rounds_done, round_ms = summary["rounds_done"], 1000 * scenario.round_s
    repeats = math.ceil(round_ms / _LONGEST_GAP_MS)

    def samples(values: Sequence[float]) -> Samples:
        for edge, value in enumerate(values, rounds_done + 1 - len(values)):
            for repeat in range(repeats if edge < rounds_done else 1):
                yield round((edge + repeat / repeats) * round_ms), value

    families: defaultdict[str, list[Series]] = defaultdict(list)
    for key, values in columns.items():
        name, *labels = key.split(" ")
        if FAMILIES[name].kind == "counter":
            # Else increase() would miss the first round's count.
            values.insert(0, 0)
        families[name].append((labels, samples(values)))
    return families


def _contacts(passes: Iterable[PassRow], scenario: Scenario, span_s: float) -> Iterator[Series]:
    """1 from a pass's first millisecond, and 0 from its end."""
    samples: defaultdict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    for row in passes:
        rise_s, fall_s = row.span_s(scenario.start)
        if rise_s < span_s:
            rise_ms, fall_ms = round(1000 * rise_s), round(1000 * min(fall_s, span_s))
            own = samples[row.satellite, row.station]
            own |= dict.fromkeys(range(rise_ms, fall_ms, _LONGEST_GAP_MS // 5), 1) | {fall_ms: 0}
    return ((labels, own.items()) for labels, own in samples.items())


def _family_text(name: str, series: Iterable[Series], start_ms: int) -> Iterator[str]:
    family = FAMILIES.get(name, _CONTACT)
    base = f"fedorbit_{name.removesuffix('_total')}"
    yield f"# HELP {base} {family.help}\n# TYPE {base} {family.kind}\n"
    for values, samples in series:
        pairs = zip(family.labels, values, strict=True)
        labels = ",".join(f'{label}="{_escaped(value)}"' for label, value in pairs)
        head = f"fedorbit_{name}{{{labels}}}" if labels else f"fedorbit_{name}"
        # promtool truncates to milliseconds, and 0.001 is a little less than that in binary.
        yield "".join(f"{head} {v:.17g} {(start_ms + ms + 0.1) / 1000:.4f}\n" for ms, v in samples)


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
