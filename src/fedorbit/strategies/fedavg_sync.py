"""FedAvg as McMahan et al. (2017) run it: the ground waits for every client before it merges."""

from typing import Literal

from pydantic import Field

from fedorbit.strategies.aids import with_default
from fedorbit.strategies.fedavg import FedAvg


class FedAvgSync(FedAvg):
    class Settings(FedAvg.Settings):
        pacing: Literal["rounds", "arrivals"] = with_default("pacing", "arrivals")
        deadline_s: float | None = Field(None, gt=0)
        """This long after its last merge, the ground merges what it has, or else the next upload
        to come. Uploads that miss their merge are dropped. null waits for all."""

    settings: Settings
    is_synchronous = True

    def deadline_s(self) -> float | None:
        return self.settings.deadline_s
