"""FedAsync (Xie, Koyejo and Gupta, arXiv 1903.03934), with its polynomial staleness function."""

from typing import TYPE_CHECKING

from pydantic import Field

from fedorbit.state import State
from fedorbit.strategies.base import Inbox
from fedorbit.strategies.merging import mean_model
from fedorbit.strategies.versions import Versioned

if TYPE_CHECKING:
    from fedorbit.training.learner import Learner


class FedAsync(Versioned):
    class Settings(Versioned.Settings):
        mixing: float = Field(0.8, gt=0, le=1)
        """α: the share of a fresh upload in the ground's next model."""
        pull: float = Field(0.1, ge=0)
        """ρ: `ρ · (w − w_downloaded)` is added to each gradient."""

    settings: Settings

    def train(self, orbit: State, learner: "Learner") -> State:
        return State(learner.fit(orbit.model, anchor=orbit.model, pull=self.settings.pull))

    def merge_ground(self, ground: State, inbox: Inbox) -> State:
        """`x ← (1 − α·s)·x + α·s·x_new` for each upload, in order of arrival."""
        model, version = ground.model, ground.numbers.get("version", 0)
        for update in inbox.arrivals:
            share = self.settings.mixing * self.freshness(update, version)
            model = mean_model([model, update.state.model], [1 - share, share])
            version += 1
        return State(model, numbers={"version": version})
