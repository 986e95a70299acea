"""APFL (Deng et al., 2020): FedAvg's `w`, mixed with an orbit's own `v` by a learned `α`."""

from typing import TYPE_CHECKING

from pydantic import Field

from fedorbit.state import State, Weights
from fedorbit.strategies.fedavg import FedAvg
from fedorbit.strategies.merging import mean_model

if TYPE_CHECKING:
    from fedorbit.training.learner import Learner


class Apfl(FedAvg):
    class Settings(FedAvg.Settings):
        first_alpha: float = Field(0.5, ge=0, le=1)
        """α at launch: the share of the orbit's own model in `α·v + (1 − α)·w`."""

    settings: Settings

    def start_orbit(self, weights: Weights) -> State:
        return State(weights, {"own": weights}, {"alpha": self.settings.first_alpha})

    def train(self, orbit: State, learner: "Learner") -> State:
        """Each batch moves `w`, `v` and `α`, all from their values before that batch."""
        shared, own = learner.descent(orbit.model), learner.descent(orbit.extras["own"], "own")
        alpha = orbit.numbers["alpha"]
        for batch in learner.batches():
            apart = own.vector - shared.vector
            at_mix = own.gradient(batch, at=shared.vector.add(apart, alpha=alpha))
            slope = float(apart @ at_mix)
            own.step(at_mix.mul_(alpha))
            shared.step(shared.gradient(batch))
            alpha = min(max(alpha - learner.learning_rate * slope, 0.0), 1.0)
        return State(shared.weights(), {"own": own.weights()}, {"alpha": alpha})

    def personal_model(self, orbit: State, ground: State) -> Weights:
        own, alpha = orbit.extras["own"], orbit.numbers["alpha"]
        # The buffers of `v` were gathered on the mixed model, so they are not mixed again.
        buffers = {name: own[name] for name in self.mission.buffers}
        return mean_model([own, orbit.model], [alpha, 1 - alpha]) | buffers
