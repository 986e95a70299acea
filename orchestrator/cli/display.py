"""What the terminal shows of a run: progress, and the closing summary."""

import time
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.filesize import decimal
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from fedorbit.scenario.schema import Scenario

from ..engine.observer import Observer
from ..pages.chart import titled
from ..pages.facts import counted
from ..pages.live import LiveView
from ..records.reader import RunResult
from ..records.schema import RoundRecord

_MEANINGS = {
    "personal": "each orbit's model on its own test data",
    "spread": "best orbit minus worst",
    "general": "each orbit's model on all test data",
    "ground": "the ground's model on all test data",
    "redrawn": "personal, with test shares drawn afresh",
}
_MOST_ORBITS_LISTED = 8


def plain_console() -> Console:
    """Users' names and paths are printed as they are, never read as markup."""
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


class TerminalDisplay(Observer):
    """A line for each scored round; on a terminal, also a bar that follows every round."""

    def __init__(self, view: Mapping[str, Any], url: str | None = None) -> None:
        """`view` holds the live view's options, and `url` its address if that is not its own."""
        self._view_options, self._url = view, url
        self._view: LiveView | None = None
        self._rounds_seen = 0
        self._console = plain_console()
        self._bar = Live(console=self._console, transient=True, auto_refresh=False)
        self._scenario = Scenario()
        self._launched_s = 0.0

    def say(self, line: str) -> None:
        self._console.print(line)

    def launched(self, scenario: Scenario, folder: Path, processes: int) -> None:
        self._scenario, self._launched_s = scenario, time.monotonic()
        sizes = scenario.constellation.plane_sizes
        self.say(
            f"Running {Path(scenario.strategy.name).name} on {Path(scenario.data.name).name} with"
            f" {sum(sizes):,} satellite{'s' * (sum(sizes) > 1)} in"
            f" {len(sizes)} plane{'s' * (len(sizes) > 1)},"
            f" {f'as {processes} processes' if processes else 'in one process'}, into {folder}"
        )
        self._view = LiveView(folder, **self._view_options)
        self.say(f"Live view: {self._url or self._view.url}")
        if self._console.is_terminal:
            self._bar.start()

    def committed(self, record: RoundRecord) -> None:
        visible = record.line["visible"]
        rounds, done = self._scenario.rounds, record.round + 1
        self._rounds_seen += 1
        left_s = (time.monotonic() - self._launched_s) / self._rounds_seen * (rounds - done)
        in_view, noun = ",".join(map(str, visible)), self._client_noun
        if len(visible) > (_MOST_ORBITS_LISTED if noun == "orbit" else 0):
            in_view = counted(len(visible), noun)
        hours = done * self._scenario.round_s / 3600
        width = len(str(rounds))
        place = f"round {record.round:>{width}}  {done:>{width}}/{rounds}  {hours:5.2f} h"
        place += f"  in view [{in_view}]".ljust(21)
        left = f"{timedelta(seconds=round(left_s))} left"
        if accuracy := record.line.get("accuracy"):
            scores = "personal {personal:4.1f}%  general {general:4.1f}%"
            self.say(f"{place} {scores.format(**accuracy)}  {left}")
        bar = Table.grid(padding=(0, 1))
        bar.add_row(place, ProgressBar(rounds, done, width=30), f" {left}")
        self._bar.update(bar, refresh=True)

    @property
    def _client_noun(self) -> str:
        return "orbit" if self._scenario.has_relays else "satellite"

    def close(self) -> None:
        self._bar.stop()
        if self._view:
            self._view.close()

    def show_summary(self, result: RunResult) -> None:
        self._bar.stop()
        summary, noun = result.summary, self._client_noun
        traffic = ", ".join(f"{link} {decimal(size)}" for link, size in summary["bytes"].items())
        count = summary["accuracy_rounds"]
        basis = f"the mean of the last {count} rounds" if count > 1 else "in the last round"
        lines = [
            f"\nFinished {summary['rounds_done']} rounds in {summary['wall_s']:.0f} s,"
            f" training on {summary['samples_trained']:,} samples.",
            f"{titled(summary.get('score', 'accuracy'))} in percent, {basis}:",
            *(_accuracy_line(scope, value, noun) for scope, value in result.accuracy.items()),
            *self._target_lines(result),
            f"Rounds in contact, by {noun}: {', '.join(map(str, summary['visible_rounds']))}",
            f"Traffic: {traffic}",
        ]
        if (on_ground := summary.get("merged_on_ground")) is not None:
            in_orbit = summary["merged_updates"] - on_ground
            lines.append(f"Updates merged: {on_ground:,} on the ground, {in_orbit:,} in orbit")
        if result.accuracy["ground"] is None and not any(summary["visible_rounds"]):
            lines.append("No station came into view; `fedorbit contacts` lists the passes.")
        if not summary["samples_trained"]:
            lines.append("Nothing was trained; events.csv says what each node did instead.")
        if dropped := summary.get("dropped_updates"):
            count, causes = sum(dropped.values()), ", ".join(f"{k} {n}" for k, n in dropped.items())
            total = count + summary["merged_updates"]
            lines.append(f"Dropped or missed {count} of {total} updates: {causes}")
        if untested := summary["orbits_without_test_data"]:
            lines.append(f"Left out for lack of test data: {noun}s {', '.join(map(str, untested))}")
        if faults := ", ".join(f"{kind} {count}" for kind, count in summary["faults"].items()):
            lines.append(f"Faults, in rounds × targets: {faults}")
        if accidents := summary["accidents"]:
            lines.append(f"Restarts and resumes, which changed no result: {len(accidents)}")
        if absent := summary["absent_nodes"]:
            lines.append(f"Stayed away, and were written in as crashes: {', '.join(absent)}")
        lines += ["Assumptions:", *(f"  - {text}" for text in summary["assumptions"])]
        lines += [f"Model hash: {summary['model_hash']}", f"Results: {result.folder}"]
        lines.append(f"Report: {result.folder / 'report.html'}")
        self.say("\n".join(lines))

    def _target_lines(self, result: RunResult) -> list[str]:
        target = self._scenario.evaluation.target
        wanted = ", ".join(f"{scope} {least:g}%" for scope, least in target.items())
        if reached := result.summary.get("to_target"):
            return [
                f"Reached {wanted or 'the target'} after"
                f" {timedelta(seconds=round(reached['time_s']))} of simulated time,"
                f" {decimal(reached['bytes'])} and {reached['samples_trained']:,} samples."
            ]
        scorings = [line["accuracy"] for line in result.rounds if line.get("accuracy")]
        best = ", ".join(f"{max(each[scope] or 0 for each in scorings):.1f}%" for scope in target)
        return [f"Did not reach {wanted}; the best was {best}."] if target else []


def _accuracy_line(scope: str, percent: float | None, noun: str) -> str:
    if percent is None:
        return f"  {scope:<9}    -  none: its model is untrained"
    return f"  {scope:<9}{percent:5.1f}  {_MEANINGS[scope].replace('orbit', noun)}"
