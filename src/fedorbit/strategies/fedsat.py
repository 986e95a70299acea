"""FedSat (Razmi, Matthiesen, Dekorsy and Popovski, arXiv 2109.01348): FedAvg, unrolled."""

from typing import Literal

from fedorbit.state import State
from fedorbit.strategies.aids import with_default
from fedorbit.strategies.base import Inbox
from fedorbit.strategies.fedavg import FedAvg
from fedorbit.strategies.merging import mean_model


class FedSat(FedAvg):
    class Settings(FedAvg.Settings):
        pacing: Literal["rounds", "arrivals"] = with_default("pacing", "arrivals")

    def merge_ground(self, ground: State, inbox: Inbox) -> State:
        """Their (7), `θ ← θ + (n_k / n) · (θ_k − θ_k_before)`, with the first weights before any.

        The differences telescope to the mean of every orbit's last upload. Taken that way, neither
        rounding nor one wild upload outlasts that orbit's next.
        """
        first = ground.extras.get("first", ground.model)
        samples = self.mission.samples[[update.plane for update in inbox.latest]].tolist()
        unheard = int(self.mission.samples.sum()) - sum(samples)
        models = [update.state.model for update in inbox.latest]
        return State(mean_model([*models, first], [*samples, unheard]), {"first": first})
