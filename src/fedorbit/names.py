"""The names of nodes and links, as users see them in the ledger and in metrics."""

from collections.abc import Sequence

GROUND = "ground"
ORCHESTRATOR = "orchestrator"
STATION = "station:"
"""Before a station's name, where a node's could stand."""

ISL = "isl"
UPLINK = "uplink"
DOWNLINK = "downlink"
BACKHAUL = "backhaul"
ONBOARD = "onboard"
"""Between a relay and the satellite that it rides on."""
LINKS = (ISL, UPLINK, DOWNLINK, BACKHAUL, ONBOARD)
REAL_LINKS = (ISL, UPLINK, DOWNLINK, ONBOARD)


def satellite_name(plane: int, slot: int) -> str:
    return f"sat-{plane}-{slot}"


def relay_name(plane: int) -> str:
    return f"relay-{plane}"


def node_names(plane_sizes: Sequence[int], has_relays: bool = True) -> list[str]:
    """Every node but the orchestrator: the ground, then each relay with its satellites."""
    names = [GROUND]
    for plane, size in enumerate(plane_sizes):
        names += [relay_name(plane)] if has_relays else []
        names += [satellite_name(plane, slot) for slot in range(size)]
    return names


def role_of(node: str) -> str:
    """`satellite`, `relay`, `ground` or `orchestrator`."""
    prefix = node.partition("-")[0]
    return "satellite" if prefix == "sat" else prefix


def plane_of(node: str) -> int:
    return int(node.split("-")[1])


def spacecraft_of(node: str) -> str:
    """A relay rides on its plane's first satellite; any other node stands for itself."""
    return satellite_name(plane_of(node), 0) if role_of(node) == "relay" else node


def slot_of(satellite: str) -> int:
    return int(satellite.split("-")[2])
