"""The contact plan: passes over stations, and the rounds in which they open a link."""

import numpy as np
from numpy.typing import NDArray

from fedorbit.orbits.constellation import walker_delta
from fedorbit.orbits.passes import Pass, find_passes
from fedorbit.scenario.schema import DAY_S, MAX_SPAN_DAYS, Scenario

TAU_MAX_ROUNDS = 400


class ContactPlan:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.fleet = walker_delta(scenario.constellation, scenario.start)
        span_s = scenario.rounds * scenario.round_s
        self.passes = find_passes(self.fleet, scenario.ground, scenario.start, span_s)
        edges_s = scenario.round_s * np.arange(scenario.rounds + 1)
        starts_s = np.array([each.start_s for each in self.passes], np.float64)
        ends_s = np.array([each.end_s for each in self.passes], np.float64)
        # A pass opens a link in the rounds [first, stop).
        if scenario.links.access == "sampled":
            self._first_rounds = np.searchsorted(edges_s, starts_s, side="left")
        else:
            self._first_rounds = np.searchsorted(edges_s, starts_s, side="right") - 1
        self._stop_rounds = np.searchsorted(edges_s, ends_s, side="left")

    def passes_in(self, round_index: int) -> list[Pass]:
        """The passes that open a link in a round."""
        opens = (self._first_rounds <= round_index) & (round_index < self._stop_rounds)
        return [self.passes[index] for index in np.flatnonzero(opens)]

    def in_view(self) -> NDArray[np.bool_]:
        """Whether a ground link opens, as (rounds, planes)."""
        in_view = np.zeros((self.scenario.rounds, self.scenario.constellation.planes), np.bool_)
        for each, first, stop in zip(
            self.passes, self._first_rounds, self._stop_rounds, strict=True
        ):
            in_view[first:stop, self.fleet[each.craft].plane] = True
        return in_view


def longest_gap(in_view: NDArray[np.bool_]) -> int:
    """The longest run of False in one column of rounds."""
    return int(np.diff(np.flatnonzero(np.concatenate([[True], in_view, [True]]))).max()) - 1


def tau_max(scenario: Scenario) -> int:
    """The longest gap of any one orbit in the first 400 rounds, however long the run is."""
    rounds = min(TAU_MAX_ROUNDS, int(MAX_SPAN_DAYS * DAY_S / scenario.round_s))
    in_view = ContactPlan(scenario.model_copy(update={"rounds": rounds})).in_view()
    return max(1, *(longest_gap(plane) for plane in in_view.T))
