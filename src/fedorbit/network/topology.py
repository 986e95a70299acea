"""Which satellites may ever have a link, known without planning a contact."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from fedorbit.names import node_names
from fedorbit.network.imported import ImportedPlan
from fedorbit.network.rings import ring_hops, rings_of
from fedorbit.orbits.fleet import build_fleet
from fedorbit.orbits.neighbours import cross_links
from fedorbit.scenario.schema import Scenario


def possible_peers(scenario: Scenario) -> Mapping[str, Sequence[str]]:
    """By satellite. Under `in_sight` that is all of them, itself included."""
    names = node_names(scenario.constellation.plane_sizes, has_relays=False)[1:]
    if scenario.links.isl.topology == "in_sight" and not scenario.links.plan:
        return dict.fromkeys(names, names)
    peers: dict[str, list[str]] = {name: [] for name in names}
    for one, other in _pairs(scenario):
        peers[names[one]].append(names[other])
        peers[names[other]].append(names[one])
    return peers


def _pairs(scenario: Scenario) -> list[tuple[int, int]]:
    if scenario.links.plan:
        return ImportedPlan(scenario).pairs()
    sizes, topology = scenario.constellation.plane_sizes, scenario.links.isl.topology
    firsts, pairs = [0, *accumulate(sizes)], list[tuple[int, int]]()
    for first, size in zip(firsts, sizes if topology != "none" else (), strict=False):
        slots, nexts = ring_hops(size)
        pairs += zip(first + slots, first + nexts, strict=True)
    for each in (
        cross_links(scenario, rings_of(build_fleet(scenario))) if topology == "grid" else ()
    ):
        ends = firsts[each.plane] + each.slots, firsts[each.other_plane] + each.other_slots
        pairs += zip(*ends, strict=True)
    return pairs
