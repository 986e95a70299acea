"""FedAvg (McMahan et al., 2017) in two tiers: means by sample count, in orbit and on the ground."""

from pydantic import Field

from fedorbit.state import State, Weights
from fedorbit.strategies.base import Inbox, Moment, Plan, Strategy
from fedorbit.strategies.merging import mean_model


class FedAvg(Strategy):
    class Settings(Strategy.Settings):
        epochs: int = Field(5, ge=1)
        """Local epochs in a visible round."""

    settings: Settings

    def plan(self, now: Moment) -> Plan | None:
        return Plan(self.settings.epochs) if now.visible else None

    def upload(self, orbit: State, plan: Plan, now: Moment) -> State | None:
        return State(orbit.model)

    def merge_ground(self, ground: State, inbox: Inbox) -> State:
        """Equation (4): the mean over the orbits heard this round."""
        models = [update.state.model for update in inbox.fresh]
        samples = self.mission.samples[[update.plane for update in inbox.fresh]]
        return State(mean_model(models, samples))

    def personal_model(self, orbit: State, ground: State) -> Weights:
        return ground.model if self.mission.scores_as_the_paper else orbit.model
