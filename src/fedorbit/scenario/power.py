"""The scenario's `power` section. The defaults are of the order of a 3U CubeSat's."""

from pydantic import Field

from fedorbit.settings import Settings


class PowerSettings(Settings):
    capacity_wh: float = Field(40, gt=0)
    """What each satellite's battery holds."""
    first_charge_ratio: float = Field(0.8, ge=0, le=1)
    """How full it is at `start`."""
    floor_ratio: float = Field(0.3, ge=0, le=1)
    """A satellite that begins a round below this neither trains nor talks to the ground in it."""
    solar_w: float = Field(15, ge=0)
    """Input while the satellite is in sunlight."""
    idle_w: float = Field(4, ge=0)
    """Drawn at all times."""
    training_w: float = Field(10, ge=0)
    """Drawn besides, while it trains."""
    radio_w: float = Field(8, ge=0)
    """Drawn besides, while it sends to a neighbour or to the ground."""
