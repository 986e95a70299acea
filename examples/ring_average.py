"""Agents with no server: each satellite trains, and averages with its neighbours in the ring.

fedorbit run ring --set strategy.name=examples/ring_average.py
"""

from pydantic import Field

from fedorbit.agents import Agent, Message, Method, Node
from fedorbit.state import State
from fedorbit.strategies.merging import mean_model


class Satellite(Agent):
    def on_start(self, node: Node) -> None:
        node.set_timer("work", node.time_s)

    def on_timer(self, node: Node, name: str) -> None:
        def with_own(updates: list[Message]) -> State:
            models = [node.state.model, *(update.state.model for update in updates)]
            samples = [node.samples, *(update.notes["samples"] for update in updates)]
            return State(mean_model(models, samples))

        if not node.is_training:
            node.merge(with_own)
            if node.samples:
                node.train(node.state, self.settings.epochs)
        node.set_timer("work", node.time_s + self.settings.every_s)

    def on_trained(self, node: Node, state: State) -> None:
        node.state, notes = state, {"samples": node.samples}
        for neighbour in node.neighbours:
            if neighbour != "ground":
                node.send(neighbour, "model", state, notes, replaces=True, trained_s=node.time_s)

    def on_message(self, node: Node, message: Message) -> None:
        node.hold(message)


class RingAverage(Method):
    class Settings(Method.Settings):
        epochs: int = Field(1, ge=1)
        every_s: float = Field(300, ge=1)

    satellite = Satellite
