"""`strategy.running_mean`: any strategy, scored by the running means of its states."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fedorbit.agents.checks import checked_state, checked_weights
from fedorbit.state import State, Weights
from fedorbit.strategies.base import Inbox, Moment, Plan, Strategy, Trained
from fedorbit.strategies.merging import blended

if TYPE_CHECKING:
    from fedorbit.training.learner import Learner

# The names of the wrapper's own extras, which the strategy never sees and no link carries.
_OURS = "running mean:"
_MEAN_MODEL = f"{_OURS}model"
_MEAN_EXTRA = f"{_OURS}extra:"


class RunningMean(Strategy):
    """The relays and the ground keep the means among their extras, for scoring alone."""

    def __init__(self, inner: Strategy) -> None:
        super().__init__(inner.settings, inner.mission)
        self.inner = inner
        self.uses_backhaul = inner.uses_backhaul
        self.is_synchronous = inner.is_synchronous

    def deadline_s(self) -> float | None:
        return self.inner.deadline_s()

    def start_orbit(self, weights: Weights) -> State:
        return checked_state(self.inner.start_orbit(weights), self.inner.start_orbit, weights)

    def adopt(self, orbit: State, ground: State) -> State:
        return _with_ours(_call(self.inner.adopt, orbit, ground), orbit)

    def plan(self, now: Moment) -> Plan | None:
        return self.inner.plan(now)

    def brief(self, orbit: State, plan: Plan, now: Moment) -> State:
        return _call(self.inner.brief, orbit, plan, now)

    def train(self, orbit: State, learner: "Learner") -> State:
        return _call(self.inner.train, orbit, learner)

    def merge_orbit(self, orbit: State, results: Sequence[Trained]) -> State:
        return _with_ours(_call(self.inner.merge_orbit, orbit, results), orbit)

    def finish(self, orbit: State, plan: Plan, now: Moment) -> State:
        new = _call(self.inner.finish, orbit, plan, now)
        restarts = now.visible and now.dark_rounds > self.aids.running_mean_gap
        return self._with_means(new, {} if restarts else orbit.extras)

    def upload(self, orbit: State, plan: Plan, now: Moment) -> State | None:
        sent = self.inner.upload(_theirs(orbit), plan, now)
        if sent is None:
            return None
        return checked_state(sent, self.inner.upload, orbit.model, may_be_partial=True)

    def merge_ground(self, ground: State, inbox: Inbox) -> State:
        return self._with_means(_call(self.inner.merge_ground, ground, inbox), ground.extras)

    def broadcast(self, ground: State) -> State:
        return _call(self.inner.broadcast, ground, may_be_partial=True)

    def personal_model(self, orbit: State, ground: State) -> Weights:
        weights = self.inner.personal_model(_means(orbit), _means(ground))
        return checked_weights(weights, self.inner.personal_model, ground.model)

    def ground_model(self, ground: State) -> Weights:
        weights = self.inner.ground_model(_means(ground))
        return checked_weights(weights, self.inner.ground_model, ground.model)

    def assumptions(self) -> list[str]:
        return self.inner.assumptions()

    def _with_means(self, new: State, old: Mapping[str, Weights]) -> State:
        # Extras too, since a strategy may score one of them.
        sets = {_MEAN_MODEL: new.model} | {_MEAN_EXTRA + k: v for k, v in new.extras.items()}
        share = self.aids.running_mean
        means = {name: blended(old.get(name, {}), arrays, share) for name, arrays in sets.items()}
        return replace(new, extras={**new.extras, **means})


def _theirs(state: State) -> State:
    """The state as the strategy left it."""
    extras = {name: arrays for name, arrays in state.extras.items() if not name.startswith(_OURS)}
    return replace(state, extras=extras)


def _means(state: State) -> State:
    """The strategy's state, with each set of arrays replaced by its mean once it has one."""
    extras = {k: state.extras.get(_MEAN_EXTRA + k, v) for k, v in _theirs(state).extras.items()}
    return State(state.extras.get(_MEAN_MODEL, state.model), extras, state.numbers)


def _with_ours(new: State, old: State) -> State:
    ours = {name: arrays for name, arrays in old.extras.items() if name.startswith(_OURS)}
    return replace(new, extras={**new.extras, **ours})


def _call(
    method: Callable[..., State], state: State, *rest: Any, may_be_partial: bool = False
) -> State:
    """Checked here, so that a slip is named after the strategy and not after this wrapper."""
    return checked_state(method(_theirs(state), *rest), method, state.model, may_be_partial)
