"""A run across machines, each with a `fedorbit host` that the orchestrator reaches by address."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fedorbit.errors import InputError
from fedorbit.faults.targets import Targets
from fedorbit.names import GROUND, plane_of
from fedorbit.scenario.schema import Scenario
from fedorbit.transport.access import read_access

from .grpc_cluster import GrpcCluster
from .placement import Placement

if TYPE_CHECKING:
    from ..engine.experiment import Experiment


def split_address(address: str, option: str) -> tuple[str, int]:
    found = re.fullmatch(r"([\w.-]+|\[[\da-fA-F:.]+\]):(\d{1,5})", address)
    if not found or int(found[2]) > 65_535:
        raise InputError(f"{option} {address}: write HOST:PORT, as in 10.0.0.2:50051")
    return found[1], int(found[2])


class HostsCluster(GrpcCluster):
    def __init__(self, hosts: Sequence[str], credentials: Path) -> None:
        """Each of `hosts` is `HOST:PORT`, or `HOST:PORT=ground,plane-0` to say what runs there."""
        self._wishes: dict[str, list[str]] = {}
        for host in hosts:
            address, _, wishes = (text.strip() for text in host.partition("="))
            split_address(address, "--host")
            self._wishes.setdefault(address, []).extend(wishes.replace(",", " ").split())
        super().__init__(read_access(credentials))

    def check_fits(self, scenario: Scenario, model_bytes: int = 0) -> None:
        self._place(scenario)

    def launch(self, experiment: "Experiment") -> None:
        self.connect(experiment, self._place(experiment.scenario), one_machine=False)
        for address in self.placement:
            self.locate(address, {"pid": None, "address": address, "metrics_url": None})

    def _place(self, scenario: Scenario) -> Placement:
        """Nodes that nobody asked for go, a plane at a time, to the hosts that asked for none."""
        targets = Targets(scenario)
        homes: dict[str, str] = {}
        for address, wishes in self._wishes.items():
            try:
                nodes = [node for wish in wishes for node in targets.nodes(wish)]
            except InputError as error:
                raise InputError(f"--host {address}: {error}") from None
            for node in nodes:
                if homes.setdefault(node, address) != address:
                    raise InputError(f"--host: {node} is given to {homes[node]} and to {address}")
        free = [address for address, wishes in self._wishes.items() if not wishes]
        placement: Placement = {}
        for node in scenario.nodes:
            if node not in homes and not free:
                raise InputError(f"--host: no host has {node}; name it, or add a bare HOST:PORT")
            home = homes.get(node) or free[-1 if node == GROUND else plane_of(node) % len(free)]
            placement.setdefault(home, []).append(node)
        return placement
