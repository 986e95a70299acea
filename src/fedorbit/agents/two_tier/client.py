"""When a client asks the ground for its model, adopts it, and works."""

import numpy as np

from fedorbit.agents import Message, Node
from fedorbit.agents.checks import checked_state
from fedorbit.agents.two_tier import DELAYED, GROUND_MODEL, REQUEST
from fedorbit.agents.two_tier.work import WAIT_TIMER, Worker, is_within_period, period_end_s
from fedorbit.names import GROUND, LINKS, REAL_LINKS
from fedorbit.state import State, Weights
from fedorbit.strategies.base import Moment

BEGIN_TIMER, RELEASE_TIMER = "begin", "release"
DOWNLOADED = "downloaded"


class Client(Worker):
    """A plane's relay, or a satellite on its own. Its notes, besides the work in hand:

    `begun_s` and `round`: when it last began. `last_visible`: its last round with the ground.
    `is_asking`: a request has had no answer yet. `is_waiting`: its work is held up for that.
    `due_s`: when a slow download should be whole. `has_answer`: an answer is not yet adopted.
    `digest` and `version`: of the ground's model that it has.
    """

    def first_state(self, weights: Weights) -> State:
        return checked_state(self.method.start_orbit(weights), self.method.start_orbit, weights)

    def on_start(self, node: Node) -> None:
        node.set_timer(BEGIN_TIMER, node.time_s)

    def on_timer(self, node: Node, name: str) -> None:
        if name == WAIT_TIMER:
            self._merge(node)
        elif name == RELEASE_TIMER:
            self._release(node)
        elif node.scenario.pacing == "arrivals":
            self._ask(node)
        elif node.notes.pop("is_waiting", False):
            self._begin(node, dark_because="the ground's answer did not come within the round")
        else:
            node.notes["round"] = node.period
            self._begin_round(node)

    def on_message(self, node: Node, message: Message) -> None:
        if message.src != GROUND:
            self._on_member_message(node, message)
        elif message.kind == DELAYED:
            self._on_delay(node, message.notes["due_s"])
        else:
            self._on_answer(node, message)

    def _release(self, node: Node) -> None:
        """Ends work that a checkpoint of format 2 had done ahead of its time."""
        work = node.notes.pop("work")
        node.state = node.states.pop("working", node.state)
        if update := node.states.pop("upload", None):
            self._upload(node, update, work["round"], work["round"] * node.scenario.period_s)
        self._rest(node)

    def _adopts_every_round(self, node: Node) -> bool:
        return self._has_backhaul(node) and node.scenario.pacing == "rounds"

    def _begin_round(self, node: Node) -> None:
        forecast, notes = node.forecast, node.notes
        if self._adopts_every_round(node):
            is_in_view = is_within_period(node, forecast.arrival_s(GROUND, node.name))
            self._begin(node, dark_because="" if is_in_view else _NO_CONTACT)
            return
        if notes.get("has_answer"):
            self._begin(node)
            return
        asked_s = node.time_s if notes.get("is_asking") else forecast.arrival_s(node.name, GROUND)
        if not (
            is_within_period(node, asked_s)
            and is_within_period(node, forecast.arrival_s(GROUND, node.name, ready_s=asked_s))
        ):
            self._begin(node, dark_because=_NO_CONTACT)
        elif not is_within_period(node, notes.get("due_s", 0)):
            self._begin(node, dark_because=_SLOW_DOWNLOAD)
        else:
            self._ask(node)
            node.set_timer(BEGIN_TIMER, period_end_s(node))

    def _ask(self, node: Node) -> None:
        notes = node.notes
        notes["is_waiting"] = True
        if not notes.get("is_asking"):
            notes["is_asking"] = True
            about = {key: notes.get(key) for key in ("digest", "uploads", "uploaded_for")}
            links = LINKS if self._has_backhaul(node) else REAL_LINKS
            node.send(GROUND, REQUEST, notes=about, links=links)

    def _on_delay(self, node: Node, due_s: float) -> None:
        if node.notes.get("is_asking"):
            node.notes["due_s"] = due_s
            if not is_within_period(node, due_s) and node.notes.pop("is_waiting", False):
                self._begin(node, dark_because=_SLOW_DOWNLOAD)

    def _on_answer(self, node: Node, message: Message) -> None:
        notes = node.notes
        if message.kind == GROUND_MODEL:
            node.states[DOWNLOADED], notes["digest"] = message.state, message.notes["digest"]
        notes.update(is_asking=False, has_answer=True, version=message.notes["version"], due_s=0)
        if self._adopts_every_round(node):
            if "work" not in notes:
                self._adopt(node)
        elif notes.pop("is_waiting", False):
            # It may have been down since the round in which it asked.
            notes["round"] = node.period
            self._begin(node)

    def _adopt(self, node: Node) -> None:
        """Its own copy again, if the ground had nothing newer."""
        if node.notes.pop("has_answer", False) and DOWNLOADED in node.states:
            adopt, orbit = self.method.adopt, node.state
            with np.errstate(all="ignore"):
                adopted = checked_state(adopt(orbit, node.states[DOWNLOADED]), adopt, orbit.model)
            self._keep(node, adopted, "adopt")

    def _begin(self, node: Node, dark_because: str = "") -> None:
        notes, index = node.notes, node.notes["round"]
        node.cancel_timer(BEGIN_TIMER)
        dark_rounds = max(0, index - notes.get("last_visible", -1) - 1)
        if dark_because:
            node.log("dark", index, reason=dark_because)
        else:
            node.log("visible", index)
            notes["last_visible"] = index
            self._adopt(node)
        now = Moment(self.mission.client_index(node.name), index, not dark_because, dark_rounds)
        notes["begun_s"] = node.time_s
        if node.scenario.pacing == "rounds":
            self._work(node, now, index, trained_s=index * node.scenario.period_s)
        else:
            notes["works"] = notes.get("works", 0) + 1
            self._work(node, now, notes["works"] - 1, trained_s=node.time_s)

    def _rest(self, node: Node) -> None:
        if self._adopts_every_round(node):
            self._adopt(node)
        next_s = node.notes["begun_s"] + self.settings.interval_s
        if node.scenario.pacing == "rounds":
            next_s = (node.notes["round"] + 1) * node.scenario.period_s
        node.set_timer(BEGIN_TIMER, next_s)


_NO_CONTACT = "no contact with the ground is forecast within the round"
_SLOW_DOWNLOAD = "the ground's model is on its way, and will not be whole within the round"
