"""The rules by name, and what checking them found."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

RULES = {
    "pass": "contacts lie within their round and, with the ground, a pass",
    "grant": "contacts keep to the scenario's links and rates",
    "antennas": "ground links find a free antenna at their station",
    "window": "hops lie within an open contact",
    "rate": "hops keep to their contact's rate and loss",
    "overlap": "hops have their link to themselves",
    "hops": "transfers go hop by hop from source to destination",
    "parts": "fragments make up their bundle without gap or repeat",
    "forwarding": "transfers carry only what their sender had",
    "dead_node": "rows avoid crashed and hung nodes",
    "link_down": "rows avoid downed links",
    "resting": "rows leave resting satellites alone",
    "impairment": "contacts show the slowness, loss and corruption in force",
    "merged_once": "merge inputs are merged only once",
    "arrival": "merge inputs had arrived, and arrivals reach a merge",
    "checksum": "merge inputs had passed their checksum",
    "poison": "merge inputs of NaN or the wrong shape are left out",
    "schedule": "faults agree between scenario.yaml and faults.csv",
    "totals": "totals agree between the tables, the round log and the summary",
    "model_hash": "model files give the summary's hash",
    "finite": "model files hold only finite numbers",
}
_SHOWN_PER_RULE = 5


class Place(NamedTuple):
    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class Violation(NamedTuple):
    rule: str
    file: str
    line: int | None
    message: str

    def __str__(self) -> str:
        return f"{Place(self.file, self.line)}: {self.rule}: {self.message}"


@dataclass
class Findings:
    rounds: int
    """The committed rounds, which are the ones audited."""
    status: str
    violations: list[Violation] = field(default_factory=list)
    checked: Counter[str] = field(default_factory=Counter)
    """For each rule, how many things it was applied to."""

    def blame(self, rule: str, place: Place, message: str) -> None:
        self.violations.append(Violation(rule, *place, message))

    def __str__(self) -> str:
        scope = f"{self.rounds:,} committed rounds (status: {self.status})"
        if not self.violations:
            lines = [f"{self.checked[r]:>11,}  {r:<12} {text}" for r, text in RULES.items()]
            return "\n".join([*lines, f"No violations in {scope}."])
        lines = []
        for rule in RULES:
            broken = [each for each in self.violations if each.rule == rule]
            lines += map(str, broken[:_SHOWN_PER_RULE])
            if len(broken) > _SHOWN_PER_RULE:
                lines.append(f"... and {len(broken) - _SHOWN_PER_RULE:,} more of rule {rule}")
        return "\n".join([*lines, f"Violations: {len(self.violations):,} in {scope}."])
