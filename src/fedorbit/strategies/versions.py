"""What FedAsync and FedBuff share: staleness, counted in versions of the ground's model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pydantic import Field

from fedorbit.state import State, Weights
from fedorbit.strategies.aids import with_default
from fedorbit.strategies.base import Moment, Plan, Trained, Update
from fedorbit.strategies.fedavg import FedAvg


class Versioned(FedAvg):
    """The ground counts its updates, and each upload says which version it was trained from."""

    class Settings(FedAvg.Settings):
        pacing: Literal["rounds", "arrivals"] = with_default("pacing", "arrivals")
        staleness_exponent: float = Field(0.5, ge=0)
        """a: an upload that missed `s` updates of the ground's model is scaled by `(1 + s)^−a`."""

    settings: Settings

    def start_orbit(self, weights: Weights) -> State:
        return State(weights, numbers={"version": 0})

    def adopt(self, orbit: State, ground: State) -> State:
        return ground

    def brief(self, orbit: State, plan: Plan, now: Moment) -> State:
        return State(orbit.model)

    def merge_orbit(self, orbit: State, results: Sequence[Trained]) -> State:
        return replace(orbit, model=super().merge_orbit(orbit, results).model)

    def upload(self, orbit: State, plan: Plan, now: Moment) -> State | None:
        return orbit

    def broadcast(self, ground: State) -> State:
        return State(ground.model, numbers={"version": ground.numbers["version"]})

    def freshness(self, update: Update, version: float) -> float:
        """The factor on `update` while the ground's model is at `version`."""
        staleness = max(version - update.state.numbers["version"], 0)
        return float((1 + staleness) ** -self.settings.staleness_exponent)
