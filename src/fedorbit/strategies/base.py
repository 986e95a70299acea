"""The short way to write a two-tier method: functions of state, with no transport, clock or disk.

An *orbit* is a client: a plane behind its relay, or a single satellite. `plane` is its index.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fedorbit.agents.method import Method
from fedorbit.state import State, Weights
from fedorbit.strategies.merging import mean_state

if TYPE_CHECKING:
    from fedorbit.training.learner import Learner


@dataclass(frozen=True)
class Moment:
    """Where an orbit stands in a round."""

    plane: int
    round: int
    visible: bool
    dark_rounds: int
    """τ: the dark rounds just before this one."""


@dataclass(frozen=True)
class Plan:
    """An orbit's work in one round."""

    epochs: int
    intra_rounds: int = 1
    """Times that the satellites train for `epochs`, each followed by a merge in the relay."""
    rate_scale: float = 1.0
    """A factor on the round's learning rate."""

    def __post_init__(self) -> None:
        counts = (self.epochs, self.intra_rounds)
        if not all(isinstance(count, int | np.integer) and count >= 0 for count in counts):
            raise ValueError(f"a Plan needs whole numbers of epochs and intra_rounds, not {counts}")


@dataclass(frozen=True)
class Trained:
    """What one satellite sent back to its relay."""

    state: State
    class_counts: NDArray[np.int64]

    @property
    def samples(self) -> int:
        return int(self.class_counts.sum())


@dataclass(frozen=True)
class Update:
    """An orbit's upload, as the ground holds it."""

    plane: int
    state: State
    trained_round: int


@dataclass(frozen=True)
class Inbox:
    """What the ground has as it merges."""

    round: int
    arrivals: Sequence[Update]
    """The uploads since the last merge, in order of arrival; never empty."""
    earlier: Mapping[int, Update]
    """Each plane's last upload before these."""

    @property
    def fresh(self) -> list[Update]:
        """The last upload of each plane among `arrivals`, in plane order."""
        return _last_of_each_plane(self.arrivals)

    @property
    def latest(self) -> list[Update]:
        """The last upload of each plane ever heard, in plane order."""
        return _last_of_each_plane([*self.earlier.values(), *self.arrivals])

    def age(self, update: Update) -> int:
        """σ: rounds since the update was trained."""
        return self.round - update.trained_round


def _last_of_each_plane(updates: Sequence[Update]) -> list[Update]:
    last = {update.plane: update for update in updates}
    return [last[plane] for plane in sorted(last)]


class Strategy(Method, ABC):
    """A two-tier method. Keep all that changes in a State, and nothing on `self`.

    The defaults describe orbits that train on their own and never send anything to the ground.
    """

    class Settings(Method.Settings):
        """The keys that a scenario may set beside `strategy.name`."""

        pacing: Literal["rounds", "arrivals"] = "rounds"
        """`rounds`: a client works once a round, and the ground merges at its end. `arrivals`: a
        client works when it can reach the ground, which merges each upload as it comes."""
        interval_s: float = Field(300, ge=1)
        """Under `arrivals`, a client begins its work at most once in this time."""

    is_synchronous = False
    """Whether the ground merges only once every client has answered its last model."""

    def deadline_s(self) -> float | None:
        """How long after its last merge a synchronous ground stops waiting for the rest."""
        return None

    def start_orbit(self, weights: Weights) -> State:
        """An orbit's state at launch."""
        return State(weights)

    def adopt(self, orbit: State, ground: State) -> State:
        """In the relay: the orbit's state once a download has arrived."""
        return replace(orbit, model=ground.model)

    @abstractmethod
    def plan(self, now: Moment) -> Plan | None:
        """In the relay: what to train this round, if anything."""

    def brief(self, orbit: State, plan: Plan, now: Moment) -> State:
        """In the relay, before each intra-orbit round: what its satellites are sent."""
        return orbit

    def train(self, orbit: State, learner: "Learner") -> State:
        """On a satellite: local training from the orbit's state."""
        return replace(orbit, model=learner.fit(orbit.model))

    def merge_orbit(self, orbit: State, results: Sequence[Trained]) -> State:
        """In the relay, after each intra-orbit round. `results` is in slot order, never empty."""
        return mean_state([each.state for each in results], [each.samples for each in results])

    def finish(self, orbit: State, plan: Plan, now: Moment) -> State:
        """In the relay, after a round's last merge and before any upload: the state to keep."""
        return orbit

    def upload(self, orbit: State, plan: Plan, now: Moment) -> State | None:
        """In the relay, after training in a round with a way down: what to send, if anything."""
        return None

    def merge_ground(self, ground: State, inbox: Inbox) -> State:
        """On the ground, once something has arrived: at once, or at the end of its round."""
        return ground

    def broadcast(self, ground: State) -> State:
        """On the ground: what orbits download."""
        return State(ground.model)
