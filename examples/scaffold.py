"""SCAFFOLD (Karimireddy et al., 2020), option II, with each satellite as a client.

Option II's c_i - c + (x - y) / (K * rate) is the mean of the K gradients under plain SGD. Taking
that mean directly stays right under momentum and clipping. Satellites upload c_i, not its change,
so that a lost upload cannot bias c for good.

fedorbit run --set strategy.name=examples/scaffold.py
"""

from typing import Literal

import torch
from pydantic import Field

from fedorbit.state import State
from fedorbit.strategies.base import Inbox, Moment, Plan
from fedorbit.strategies.fedavg import FedAvg
from fedorbit.strategies.merging import mean_model, weighted_sum
from fedorbit.training.learner import Learner


class Scaffold(FedAvg):
    class Settings(FedAvg.Settings):
        clients: Literal["satellites"] = "satellites"
        ground_rate: float = Field(1.0, gt=0)

    settings: Settings

    def adopt(self, orbit: State, ground: State) -> State:
        return State(ground.model, ground.extras)

    def train(self, orbit: State, learner: Learner) -> State:
        descent = learner.descent(orbit.model)

        c, c_i = (
            descent.flatten(each) if each else torch.zeros_like(descent.vector)
            for each in (orbit.extras.get("c"), learner.memory.get("c_i"))
        )
        total, steps = torch.zeros_like(c), 0
        for batch in learner.batches():
            gradient = descent.gradient(batch)
            total, steps = total + gradient, steps + 1
            descent.step(gradient + c - c_i)
        learner.memory["c_i"] = descent.unflatten(total / steps)
        return State(descent.weights(), {"c_i": learner.memory["c_i"]})

    def upload(self, orbit: State, plan: Plan, now: Moment) -> State:
        return orbit

    def merge_ground(self, ground: State, inbox: Inbox) -> State:
        mean = super().merge_ground(ground, inbox).model
        rate = self.settings.ground_rate
        model = mean_model([ground.model, mean], [1 - rate, rate])
        shares = self.mission.samples / self.mission.samples.sum()
        controls = [update.state.extras["c_i"] for update in inbox.latest]
        factors = [shares[update.plane] for update in inbox.latest]
        c = {name: weighted_sum([each[name] for each in controls], factors) for name in controls[0]}
        return State(model, {"c": c})

    def broadcast(self, ground: State) -> State:
        return ground
