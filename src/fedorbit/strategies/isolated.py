"""The control: every orbit trains on its own and never talks to the ground."""

from pydantic import Field

from fedorbit.strategies.base import Moment, Plan, Strategy


class Isolated(Strategy):
    class Settings(Strategy.Settings):
        epochs: int = Field(2, ge=0)
        """Local epochs in every round."""

    settings: Settings

    def plan(self, now: Moment) -> Plan | None:
        return Plan(self.settings.epochs)
