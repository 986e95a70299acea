"""FedProx (Li et al., 2020): FedAvg, with local training pulled toward the downloaded model."""

from typing import TYPE_CHECKING

from pydantic import Field

from fedorbit.state import State
from fedorbit.strategies.fedavg import FedAvg

if TYPE_CHECKING:
    from fedorbit.training.learner import Learner


class FedProx(FedAvg):
    class Settings(FedAvg.Settings):
        mu: float = Field(0.01, ge=0)
        """μ: `μ · (w − w_downloaded)` is added to each gradient."""

    settings: Settings

    def train(self, orbit: State, learner: "Learner") -> State:
        return State(learner.fit(orbit.model, anchor=orbit.model, pull=self.settings.mu))
