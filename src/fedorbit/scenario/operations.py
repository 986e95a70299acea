"""The scenario's `compute` section, in simulated time, and `recovery`, on the wall clock."""

import math

from pydantic import Field

from fedorbit.settings import Settings


class ComputeSettings(Settings):
    samples_per_s: float | None = Field(None, gt=0)
    """How fast a satellite trains; with null, every training takes `least_training_s`."""
    least_training_s: float = Field(1, ge=0, le=86_400)
    """No training is shorter. At 0, satellites that start at different instants train in turn."""
    wait_s: float = Field(120, ge=0, le=86_400)
    """How long a relay waits for an update after it is due, before it merges the rest."""

    def training_s(self, samples: float) -> float:
        """How long a training of so many samples lasts."""
        return max(self.least_training_s, samples / (self.samples_per_s or math.inf))


class RecoverySettings(Settings):
    grace_s: float = Field(120, ge=1)
    """A node that has not come back after this long is written into the run as a `crash`."""
    stall_s: float = Field(600, ge=1)
    """A plug-in that neither returns nor takes a step of training for this long is an error."""
