"""A strategy plug-in: FedAvg with momentum on the ground (Hsu, Qi and Brown, 2019).

fedorbit run --set strategy.name=examples/fedavgm.py --set strategy.ground_momentum=0.3
"""

from pydantic import Field

from fedorbit.state import State
from fedorbit.strategies.base import Inbox
from fedorbit.strategies.fedavg import FedAvg


class FedAvgM(FedAvg):
    class Settings(FedAvg.Settings):
        ground_momentum: float = Field(0.5, ge=0, lt=1)

    settings: Settings

    def merge_ground(self, ground: State, inbox: Inbox) -> State:
        model = dict(super().merge_ground(ground, inbox).model)
        last_moves = ground.extras.get("moves", {})
        moves = {}
        # Momentum could take a BatchNorm variance below zero, so buffers keep the plain mean.
        for name in model.keys() - self.mission.buffers:
            model[name] = model[name] + self.settings.ground_momentum * last_moves.get(name, 0)
            moves[name] = model[name] - ground.model[name]
        return State(model, extras={"moves": moves})
