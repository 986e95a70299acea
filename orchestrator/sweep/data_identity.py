"""The data of a sweep's cell, by content."""

from collections.abc import Callable
from dataclasses import dataclass

from fedorbit.data.groups import groups_digest, read_groups
from fedorbit.data.prepare import prepare_dataset
from fedorbit.scenario.schema import Scenario


@dataclass(frozen=True)
class DataIdentity:
    """The digests of the samples, of what their source says of them, and of their groups."""

    digest: str
    origin: str
    groups: str | None

    @classmethod
    def of(cls, scenario: Scenario, say: Callable[[str], None] = lambda _: None) -> "DataIdentity":
        dataset = prepare_dataset(scenario.data, say, scenario.recovery.stall_s)
        groups = groups_digest(read_groups(dataset, scenario.data))
        return cls(dataset.digest, dataset.origin, groups)

    def is_met_by(self, scenario: Scenario) -> bool:
        found = self.of(scenario)
        return (found.digest, found.groups) == (self.digest, self.groups)
