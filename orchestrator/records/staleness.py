"""How old the ground's last update from each client is, for the pages and for Prometheus."""

from collections.abc import Mapping, Sequence

from fedorbit.names import GROUND, plane_of
from fedorbit.scenario.schema import Scenario

from .schema import RoundRecord


def client_indices(scenario: Scenario) -> dict[str, int]:
    """Of the client that each relay and satellite is, or belongs to."""
    clients = {name: index for index, name in enumerate(scenario.clients)}
    return {node: clients.get(node, plane_of(node)) for node in scenario.nodes[1:]}


def staleness_after(
    record: RoundRecord, before: Sequence[int], client_of: Mapping[str, int]
) -> list[int]:
    """By client, the rounds since its last merged upload was trained, or else since launch."""
    rounds = [each + 1 for each in before]
    for row in record.merges:
        if row.node == GROUND and row.outcome == "merged" and row.source != GROUND:
            # An agent need not say when it trained what it sends.
            trained = record.round if row.trained_round is None else row.trained_round
            rounds[client_of[row.source]] = record.round - trained
    return rounds
