"""The scenario's `power` section. The defaults are of the order of a 3U CubeSat's."""

from typing import Self

from pydantic import Field, model_validator

from fedorbit.settings import Settings


class PowerSettings(Settings):
    capacity_wh: float = Field(40, gt=0)
    """What each satellite's battery holds."""
    first_charge_ratio: float = Field(0.8, ge=0, le=1)
    """How full it is at `start`."""
    floor_ratio: float = Field(0.3, ge=0, le=1)
    """A satellite that falls below this rests: its training pauses, and it has no ground link."""
    resume_ratio: float | None = Field(None, gt=0, le=1)
    """It goes on at this charge; null is 0.1 above the floor, or half the way to full if less."""
    solar_w: float = Field(15, ge=0)
    """Input while the satellite is in sunlight."""
    idle_w: float = Field(4, ge=0)
    """Drawn at all times."""
    training_w: float = Field(10, ge=0)
    """Drawn besides, while it trains."""
    radio_w: float = Field(8, ge=0)
    """Drawn besides, while it sends to a neighbour or to the ground."""

    @model_validator(mode="after")
    def _resumes_above_the_floor(self) -> Self:
        if self.resume_ratio is not None and self.resume_ratio < self.floor_ratio + 0.001:
            raise ValueError("resume_ratio should lie above floor_ratio, by 0.001 or more")
        return self
