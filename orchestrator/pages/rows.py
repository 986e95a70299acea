"""The rows of the timeline and of staleness: the clients, or their orbits if they are many."""

import re
from collections import defaultdict

from fedorbit.faults.targets import plane_name
from fedorbit.names import STATION, plane_of
from fedorbit.scenario.schema import Scenario

from ..records.staleness import client_indices

_MOST_SATELLITE_ROWS = 40


class Rows:
    def __init__(self, scenario: Scenario) -> None:
        self.of_node = client_indices(scenario)
        self.noun, self.names = "satellite", scenario.clients
        if scenario.has_relays or len(self.names) > _MOST_SATELLITE_ROWS:
            self.of_node = {node: plane_of(node) for node in self.of_node}
            planes = range(len(scenario.constellation.plane_sizes))
            self.noun, self.names = "orbit", [str(plane) for plane in planes]
        self.ground = len(self.names)
        """A further row, for faults that touch no satellite."""
        self._of_name: defaultdict[str, set[int]] = defaultdict(set)
        for node, row in self.of_node.items():
            self._of_name[node].add(row)
            self._of_name[plane_name(plane_of(node))].add(row)

    def of_target(self, target: str) -> set[int]:
        """Those that a fault on a node, a plane, a link or a station touches."""
        ends = [] if target.startswith(STATION) else re.split("[:>]", target)
        return {row for end in ends for row in self._of_name.get(end, ())} or {self.ground}
