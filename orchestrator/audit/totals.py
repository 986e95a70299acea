"""The rule that the summary follows from the tables and the round log."""

import math
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping

from fedorbit.names import GROUND, ONBOARD

from .findings import Findings, Place
from .folder import Run

Figure = tuple[str, float | None, float | None, str]
"""A key, its claimed and its counted value, and where it was counted."""


def compare(figures: Iterator[Figure], place: Place, found: Findings) -> None:
    for key, claimed, counted, source in figures:
        found.checked["totals"] += 1
        if claimed is None or counted is None:
            agree = claimed is counted
        else:
            agree = math.isclose(claimed, counted, rel_tol=0, abs_tol=1e-9)
        if not agree:
            message = f"{key} is {claimed}, but {source} gives {counted}"
            found.blame("totals", place, message.replace("None", "null"))


def check_summary(run: Run, found: Findings) -> None:
    for figures in (_counts(run), _accuracies(run), _to_target(run)):
        compare(figures, Place("summary.json"), found)
    for place in run.uncommitted if run.is_finished else ():
        found.blame("totals", place, "the run finished before this row's round")


def _counts(run: Run) -> Iterator[Figure]:
    claims = run.claims
    yield "rounds_done", claims.rounds_done, len(run.rounds), "rounds.jsonl"
    samples = sum(line.samples_trained for line in run.rounds)
    yield "samples_trained", claims.samples_trained, samples, "rounds.jsonl"
    sizes: Counter[str] = Counter()
    for row in run.transfers:
        sizes[row.link] += row.bytes
    yield from _by_key("bytes", claims.bytes, sizes, "transfers.csv")
    yield from _by_key("faults", claims.faults, Counter(f.kind for f in run.faults), "faults.csv")
    visible = Counter(client for line in run.rounds for client in line.visible)
    claimed = dict(enumerate(claims.visible_rounds))
    for client in sorted({*range(len(run.clients)), *claimed, *visible}):
        yield f"visible_rounds[{client}]", claimed.get(client), visible[client], "rounds.jsonl"
    if run.has_events:
        outcomes = Counter(row.outcome for row in run.merges)
        yield "merged_updates", claims.merged_updates, outcomes.pop("merged", 0), "merges.csv"
        on_ground = sum(row.node == GROUND and row.outcome == "merged" for row in run.merges)
        yield "merged_on_ground", claims.merged_on_ground, on_ground, "merges.csv"
        yield from _by_key("dropped_updates", claims.dropped_updates, outcomes, "merges.csv")


def _by_key(
    name: str, claimed: Mapping[str, int], counted: Counter[str], source: str
) -> Iterator[Figure]:
    for key in {**claimed, **counted}:
        yield f"{name}.{key}", claimed.get(key, 0), counted[key], source


def _accuracies(run: Run) -> Iterator[Figure]:
    claims = run.claims
    scored = [line.accuracy for line in run.rounds if line.accuracy]
    last = scored[-claims.accuracy_rounds :] if claims.accuracy_rounds else []
    yield "accuracy_rounds", claims.accuracy_rounds, len(last), "rounds.jsonl"
    for scope in {scope: None for each in [claims.accuracy, *last] for scope in each}:
        scores = [score for each in last if (score := each.get(scope)) is not None]
        mean = statistics.fmean(scores) if scores else None
        yield f"accuracy.{scope}", claims.accuracy.get(scope), mean, "rounds.jsonl"


def _to_target(run: Run) -> Iterator[Figure]:
    evaluation, reached = run.terms.evaluation, _rounds_to_target(run)
    counted: dict[str, float] = {}
    if reached:
        sent = (row.bytes for row in run.transfers if row.round < reached and row.link != ONBOARD)
        counted = {
            "time_s": run.span_s(reached)[0],
            "bytes": sum(sent),
            "samples_trained": sum(line.samples_trained for line in run.rounds[:reached]),
        }
    claimed = run.claims.to_target or {}
    for key in claimed | counted:
        yield f"to_target.{key}", claimed.get(key), counted.get(key), "counting up to the target"
    if run.is_finished:
        rounds = reached if reached and evaluation.stop_at_target else run.terms.rounds
        yield "rounds_done", run.claims.rounds_done, rounds, "scenario.yaml"


def _rounds_to_target(run: Run) -> int | None:
    target = run.terms.evaluation.target
    for count, line in enumerate(run.rounds if target else (), 1):
        scores = line.accuracy or {}
        if all((scores.get(scope) or 0) >= least for scope, least in target.items()):
            return count
    return None
