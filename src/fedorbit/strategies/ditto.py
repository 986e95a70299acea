"""Ditto (Li et al., 2021): FedAvg, and beside it a model `v` that never leaves its orbit."""

from typing import TYPE_CHECKING

from pydantic import Field

from fedorbit.state import State, Weights
from fedorbit.strategies.fedavg import FedAvg

if TYPE_CHECKING:
    from fedorbit.training.learner import Learner


class Ditto(FedAvg):
    class Settings(FedAvg.Settings):
        pull: float = Field(0.1, ge=0)
        """λ: `λ · (v − w_downloaded)` is added to each gradient of the orbit's own model."""

    settings: Settings

    def start_orbit(self, weights: Weights) -> State:
        return State(weights, {"own": weights})

    def train(self, orbit: State, learner: "Learner") -> State:
        own = learner.fit(orbit.extras["own"], orbit.model, self.settings.pull, name="own")
        return State(learner.fit(orbit.model), {"own": own})

    def personal_model(self, orbit: State, ground: State) -> Weights:
        return orbit.extras["own"]
