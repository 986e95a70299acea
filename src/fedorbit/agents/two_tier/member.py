"""A satellite that trains for its client: for its relay, or for itself."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from fedorbit.agents import Agent, Message, Node
from fedorbit.agents.checks import checked_state
from fedorbit.agents.two_tier import LOW_BATTERY, ORBIT_MODEL, SATELLITE_UPDATE
from fedorbit.state import State
from fedorbit.strategies.base import Strategy

if TYPE_CHECKING:
    from fedorbit.training.learner import Learner


class Trainer(Agent):
    method: Strategy

    def train(self, state: State, learner: "Learner") -> State:
        return checked_state(self.method.train(state, learner), self.method.train, state.model)

    def _start_training(self, node: Node, state: State, order: Mapping[str, Any]) -> None:
        rate = node.learning_rate(order["round"]) * order["rate_scale"]
        node.train(state, order["epochs"], learning_rate=rate, key=order["turn"])


class Member(Trainer):
    def on_message(self, node: Node, message: Message) -> None:
        # The relay has given up on any earlier order.
        node.stop_training()
        if node.battery and node.battery.is_resting:
            node.send(message.src, LOW_BATTERY, notes={"turn": message.notes["turn"]})
            return
        node.notes["order"] = {"relay": message.src, **message.notes}
        self._start_training(node, message.state, message.notes)

    def on_trained(self, node: Node, state: State) -> None:
        order = node.notes.pop("order")
        node.send(
            order["relay"],
            SATELLITE_UPDATE,
            state,
            {"turn": order["turn"]},
            replaces=True,
            trained_s=order["trained_s"],
            update_of=ORBIT_MODEL,
        )
