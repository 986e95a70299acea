"""FedAvg that trains in the first round alone, so that the ground's model changes once."""

from fedorbit.strategies.fedavg import FedAvg


class Once(FedAvg):
    def plan(self, now):
        return super().plan(now) if now.round == 0 else None
