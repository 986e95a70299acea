"""The scenario's `links` section."""

from typing import Literal

from pydantic import Field

from fedorbit.settings import Settings


class IslSettings(Settings):
    topology: Literal["ring", "none"] = "ring"
    """`ring` joins neighbours in a plane. With `none`, each satellite is a client of its own."""
    model: Literal["line_of_sight", "assumed"] = "line_of_sight"
    """`line_of_sight` needs 80 km of clearance above the Earth; `assumed` checks nothing."""
    max_range_km: float | None = Field(None, gt=0)
    """Under `line_of_sight`, a hop also closes beyond this distance."""
    rate_mbps: float = Field(100, gt=0)
    """The rate of each hop, each way."""
    loss: float = Field(0, ge=0, lt=1)
    """The share of packets that are lost on each hop, and sent again."""


class LinkSettings(Settings):
    access: Literal["windows", "sampled"] = "windows"
    """`sampled` opens a ground link for a whole round if it is open as the round starts."""
    backhaul: bool = False
    """A permanent link between each client and the ground, for methods that ask for one."""
    uplink_mbps: float = Field(16, gt=0)
    """Ground to space."""
    downlink_mbps: float = Field(16, gt=0)
    """Space to ground."""
    loss: float = Field(0, ge=0, lt=1)
    """The share of packets that are lost on a ground link, and sent again."""
    compression: Literal["none", "float16", "int8"] = "none"
    """How weights are rounded for the way to and from the ground."""
    forecast_s: float = Field(86_400, ge=60, le=30 * 86_400)
    """How far ahead the router and the methods know the contacts."""
    isl: IslSettings = IslSettings()
