"""The ground hosts its agent and its store. It imports no torch."""

from fedorbit.nodes.hosted import HostedNode


class GroundStation(HostedNode):
    """One node behind every antenna site. It is an end of routes, and forwards nothing."""
