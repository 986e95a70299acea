"""A relay hosts its agent and its store. It imports no torch."""

from fedorbit.nodes.hosted import HostedNode


class OrbitRelay(HostedNode):
    """It rides on its plane's first satellite, and holds that place in the ring."""
