"""ION's contact plans: the commands of ionrc(5), with rates in bytes a second."""

import json
import math
import re
from array import array
from collections.abc import Callable, Iterator
from typing import TextIO

import numpy as np

from fedorbit.scenario.text_files import lines_of

from .fields import number, unix_time_s
from .ion_ranges import ranges_of, with_delays
from .plan_file import PlanBuilder, PlanFile, rows_of, table_of
from .whole_numbers import NumberedNodes, numbered, rounded

_BYTES_PER_MEGABIT = 125_000
_NAME = re.compile(r'# fedorbit node (\d+) (\+ )?(".*")')
_SECTION = re.compile(r"## *(begin|end) +(\w+)")
_IDLE_COMMANDS = {*"?h1evilbmsxt^"}
_USAGES = {
    ("a", "contact"): "START STOP FROM TO BYTES_A_SECOND [CONFIDENCE]",
    ("a", "range"): "START STOP FROM TO LIGHT_SECONDS",
    ("c", "contact"): "START FROM TO BYTES_A_SECOND [CONFIDENCE]",
    ("d", "contact"): "START FROM TO",
    ("d", "range"): "START FROM TO",
}
_WORD_COUNTS = {
    command: (2 + len(usage.split()) - usage.count("["), 2 + len(usage.split()))
    for command, usage in _USAGES.items()
}
# ionadmin reads 256 bytes at a time, and would take the rest of a longer comment for a command.
_LONGEST_QUOTED_NAME = 200
_LONGEST_ESCAPE = len(r"\ud83d\ude00")


def recognises(text: str) -> bool:
    """Unless the command is only a name in a table."""
    command = "contact" in text and re.search(r"(?:^|[\r\n])[ \t]*a[ \t]+contact[ \t]", text)
    header = r"(?im)^[^#\r\n]{0,999}start[^\r\n]{0,999}(?:end|stop)"
    return not re.search(header, text[: min(command.start(), 10_000)]) if command else False


def read(text: str, origin: str) -> PlanFile:
    builder = PlanBuilder(origin)
    builder.check_size_at_once(text, r"contact[ \t]+[-+0-9]")
    builder.check_size_at_once(text, r"range[ \t]+[-+0-9]")
    commands = _Commands(builder)
    for line, content in enumerate(lines_of(text), 1):
        try:
            commands.take(line, content)
        except ValueError as flaw:
            raise builder.error(line, flaw) from None
    return commands.finish()


class _Commands:
    """Deletions and changes wait for the end, and there apply to what earlier lines added."""

    def __init__(self, builder: PlanBuilder) -> None:
        self._builder, self._nodes = builder, NumberedNodes(builder)
        self._reference_s, self._has_date = 0.0, False
        self._is_for_ionadmin, self._has_quit = True, False
        self._added = {"contact": array("d"), "range": array("d")}
        self._deleted: dict[tuple[str, float, float, float | None], int] = {}
        self._changed: dict[tuple[float, float, float], tuple[int, float]] = {}
        self._names: list[tuple[int, str, list[str]]] = []
        self._actions: dict[str, Callable[..., None]]
        self._actions = {"a": self._add, "c": self._change, "d": self._delete}

    def take(self, line: int, content: str) -> None:
        words = content.partition("#")[0].split()
        if not words:
            self._take_comment(line, content.strip())
        elif not self._is_for_ionadmin or words[0] in _IDLE_COMMANDS:
            return
        elif self._has_quit:
            self._builder.remark("the commands after `q` are not read, as ION quits there")
        elif counts := _WORD_COUNTS.get(command := (words[0], words[1] if words[1:] else "")):
            if len(words) not in counts:
                raise ValueError(f"write `{' '.join(command)} {_USAGES[command]}`")
            self._actions[words[0]](line, *words[1:])
        elif words == ["@", "0"]:
            self._reference_s, self._has_date = 0.0, False
        elif words[0] == "@" and len(words) == 2:
            self._reference_s, self._has_date = self._time(words[1])
        elif words[0] == "r":
            self._builder.remark(f"the command that line {line} runs is not followed")
        elif words == ["q"]:
            self._has_quit = True
        else:
            raise ValueError(f"ionadmin has no command {' '.join(words[:2])[:40]!r}")

    def _take_comment(self, line: int, comment: str) -> None:
        if section := _SECTION.match(comment):
            self._is_for_ionadmin = section[1] == "end" or section[2] == "ionadmin"
        elif name := _NAME.fullmatch(comment):
            if not (name[2] and self._names):
                self._names.append((line, name[1], []))
            self._names[-1][2].append(json.loads(name[3]))

    def _time(self, word: str) -> tuple[float, bool]:
        if word[0] == "+":
            return self._reference_s + number(word, "time"), self._has_date
        if ":" not in word:
            raise ValueError(f"the time {word[:40]!r} is not like +60 or 2026/01/31-12:00:00")
        return unix_time_s(word, "time"), True

    def _time_s(self, word: str) -> float:
        time_s, is_date = self._time(word)
        try:
            self._builder.note_time(is_date)
        except ValueError as flaw:
            raise ValueError(f"{flaw}, or start with a line like `@ 2026/01/31-12:00:00`") from None
        return time_s

    def _add(
        self, line: int, kind: str, start: str, end: str, src: str, dst: str, *amounts: str
    ) -> None:
        pair = self._nodes[src], self._nodes[dst]
        if kind == "range":
            amount = number(amounts[0], "range")
        elif start == "-1" and pair[0] == pair[1]:
            return  # It only registers the node.
        elif end == "0" or (start == "0" and end[0] == "+"):
            self._builder.leave_out(line, *pair, "a time of 0, unlike +0, makes it hypothetical")
            return
        else:
            amount = self._rate_mbps(*amounts)
        if amount < 0:
            raise ValueError("the range is negative")
        self._added[kind].fromlist([line, *pair, self._time_s(start), self._time_s(end), amount])

    def _rate_mbps(self, rate: str, confidence: str = "") -> float:
        if (bytes_per_s := number(rate, "rate")) < 0:
            raise ValueError("the rate is negative")
        chance = number(confidence, "confidence") if confidence else 1
        if not 0 <= chance <= 1:
            raise ValueError(f"the confidence is {confidence}, and must be from 0 to 1")
        if 0 < chance < 1:
            self._builder.remark("contacts with a confidence below 1 are taken as certain")
        return bytes_per_s / _BYTES_PER_MEGABIT if chance else math.nan

    def _change(self, line: int, _: str, start: str, src: str, dst: str, *amounts: str) -> None:
        key = self._nodes[src], self._nodes[dst], self._time_s(start)
        self._changed[key] = line, self._rate_mbps(*amounts)

    def _delete(self, line: int, kind: str, start: str, src: str, dst: str) -> None:
        if start not in ("0", "-1"):
            start_s = None if start == "*" else self._time_s(start)
            self._deleted[kind, self._nodes[src], self._nodes[dst], start_s] = line

    def _kept(self, kind: str) -> Iterator[tuple[int, int, int, float, float, float]]:
        numbers = iter(self._added.pop(kind))
        for line, src, dst, start_s, end_s, amount in zip(*[numbers] * 6, strict=True):
            keys = (kind, src, dst, start_s), (kind, src, dst, None)
            if not self._deleted or all(self._deleted.get(key, 0) < line for key in keys):
                yield int(line), int(src), int(dst), start_s, end_s, amount

    def finish(self) -> PlanFile:
        builder, ranges = self._builder, array("d")
        for line, node_number, parts in self._names:
            try:
                self._nodes.name(node_number, "".join(parts))
            except ValueError as flaw:
                raise builder.error(line, flaw) from None
        for line, src, dst, start_s, end_s, rate_mbps in self._kept("contact"):
            if (change := self._changed.get((src, dst, start_s))) and change[0] > line:
                rate_mbps = change[1]
            if math.isnan(rate_mbps):
                builder.leave_out(line, src, dst, "its confidence is 0")
            else:
                builder.add(line, src, dst, (start_s, end_s, rate_mbps, 0.0))
        for line, src, dst, start_s, end_s, delay_s in self._kept("range"):
            if end_s > start_s:
                ranges.fromlist([src, dst, start_s, end_s, 0.0, delay_s])
            else:
                builder.leave_out(line, src, dst, "this range does not end after it starts")
        return builder.finish(with_delays(builder.take_table(), table_of(ranges), builder))


def write(plan: PlanFile, out: TextIO) -> list[str]:
    table, remarks = rounded(plan.table, _BYTES_PER_MEGABIT, "bytes a second")
    numbers, names = numbered(plan)
    since = f", from {plan.epoch.isoformat()}" if plan.epoch else ""
    out.write(f"# A contact plan for ionadmin. Times are seconds{since}.\n")
    for node_number, name in names.items():
        is_short = len(json.dumps(name)) <= _LONGEST_QUOTED_NAME
        size = _LONGEST_QUOTED_NAME // (1 if is_short else _LONGEST_ESCAPE)
        for first in range(0, len(name), size):
            part = json.dumps(name[first : first + size])
            out.write(f"# fedorbit node {node_number} {'+ ' if first else ''}{part}\n")
    # A range holds both ways only if its lower number is first.
    ranks, numbers = np.argsort(np.argsort(np.array(numbers, object))), sorted(numbers)
    table["src"], table["dst"] = ranks[table["src"]], ranks[table["dst"]]
    out.writelines(
        f"a contact +{int(start_s)} +{int(end_s)} {numbers[src]} {numbers[dst]}"
        f" {round(rate_mbps * _BYTES_PER_MEGABIT)}\n"
        for src, dst, start_s, end_s, rate_mbps, _ in rows_of(table)
    )
    out.writelines(
        f"a range +{int(start_s)} +{int(end_s)} {numbers[src]} {numbers[dst]} {int(delay_s)}\n"
        for src, dst, start_s, end_s, delay_s in ranges_of(table)
    )
    return remarks
