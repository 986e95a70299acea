"""FedContact, this project's method for real contacts. docs/strategies.md gives its reasons."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from fedorbit.state import State
from fedorbit.strategies.aids import with_default
from fedorbit.strategies.base import Inbox, Moment, Plan, Strategy, Trained
from fedorbit.strategies.merging import (
    discounted,
    mean_by_movement,
    mean_model,
    weighted_mean,
    weighted_sum,
)

if TYPE_CHECKING:
    from fedorbit.training.learner import Learner


class FedContact(Strategy):
    class Settings(Strategy.Settings):
        logit_shift: bool = with_default("logit_shift", True)
        label_smoothing: float = with_default("label_smoothing", 0.15)
        running_mean: float = with_default("running_mean", 0.8)
        position_decay: float = with_default("position_decay", 0.05)
        epochs: int = Field(6, ge=1)
        """Epochs in each intra-orbit round of a visible orbit."""
        intra_rounds: int = Field(1, ge=1)
        """Intra-orbit rounds of a visible orbit."""
        dark_every: int = Field(2, ge=1)
        """A dark orbit trains for one epoch in each this many rounds."""
        dark_pull: float = Field(0.05, ge=0)
        """In the dark, `dark_pull · (w − w_downloaded)` is added to each gradient."""
        rho: float = Field(0.97, gt=0, le=1)
        """The factor on an upload's weight for each round of its age."""
        ground_momentum: float = Field(0.8, ge=0, lt=1)
        """The ground adds this much of its last move to the mean of the uploads."""

    settings: Settings

    def adopt(self, orbit: State, ground: State) -> State:
        return State(ground.model, {"downloaded": ground.model})

    def plan(self, now: Moment) -> Plan | None:
        settings = self.settings
        if now.visible:
            return Plan(settings.epochs, settings.intra_rounds)
        return Plan(1) if (now.dark_rounds + 1) % settings.dark_every == 0 else None

    def brief(self, orbit: State, plan: Plan, now: Moment) -> State:
        """Only a dark orbit is pulled, so only there does the anchor cross the ring."""
        return orbit if self.settings.dark_pull and not now.visible else State(orbit.model)

    def train(self, orbit: State, learner: "Learner") -> State:
        anchor = orbit.extras.get("downloaded")
        return State(learner.fit(orbit.model, anchor, self.settings.dark_pull))

    def merge_orbit(self, orbit: State, results: Sequence[Trained]) -> State:
        """Features by who moved them, as in FedOrbit, and the rest by sample count."""
        samples, merged = [result.samples for result in results], {}
        for name, before in orbit.model.items():
            arrays = [result.state.model[name] for result in results]
            if name in self.mission.features - self.mission.buffers:
                merged[name] = mean_by_movement(arrays, before, samples)
            else:
                merged[name] = weighted_mean(arrays, samples)
        return replace(orbit, model=merged)

    def upload(self, orbit: State, plan: Plan, now: Moment) -> State | None:
        return State(orbit.model)

    def merge_ground(self, ground: State, inbox: Inbox) -> State:
        """The mean of each orbit's last upload by samples and age, and then momentum."""
        latest, settings = inbox.latest, self.settings
        samples = self.mission.samples[[update.plane for update in latest]]
        weights = discounted(samples, np.array([inbox.age(each) for each in latest]), settings.rho)
        model = mean_model([update.state.model for update in latest], weights)
        # The first merge is no move: it only takes the place of the untrained weights.
        if not inbox.earlier:
            return State(model)
        moves, last_moves = {}, ground.extras.get("moves", {})
        # Momentum could take a BatchNorm variance below zero, so buffers keep the plain mean.
        for name in sorted(model.keys() - self.mission.buffers):
            if name in last_moves:
                pair = [model[name], last_moves[name]]
                model[name] = weighted_sum(pair, [1, settings.ground_momentum])
            moves[name] = weighted_sum([model[name], ground.model[name]], [1, -1])
        return State(model, {"moves": moves})
