"""The ground asks the satellites that the forecast says can answer in time, longest idle first.

It merges on the deadline whatever has come, and records who was missing in merges.csv.

fedorbit run --set strategy.name=examples/scheduler.py --set strategy.deadline_s=900
"""

from pydantic import Field

from fedorbit.agents import Agent, Message, Method, Node
from fedorbit.state import State
from fedorbit.strategies.merging import mean_model


class Satellite(Agent):
    def on_message(self, node: Node, message: Message) -> None:
        node.stop_training()
        node.notes["job"] = message.notes
        node.train(message.state, self.settings.epochs)

    def on_trained(self, node: Node, state: State) -> None:
        node.state = state
        notes = {"cycle": node.notes["job"]["cycle"], "samples": node.samples}
        node.send("ground", "update", state, notes, replaces=True, trained_s=node.time_s)


class Ground(Agent):
    def on_start(self, node: Node) -> None:
        node.notes.update(cycle=0, asked=[], last_asked={})
        self.ask(node)

    def on_message(self, node: Node, message: Message) -> None:
        if message.notes["cycle"] == node.notes["cycle"]:
            node.hold(message)
        else:
            node.discard(message, "late")

    def on_timer(self, node: Node, name: str) -> None:
        def mean(updates: list[Message]) -> State:
            samples = [update.notes["samples"] for update in updates]
            return State(mean_model([update.state.model for update in updates], samples))

        heard = {update.src for update in node.held}
        node.merge(mean, missing={s: "no_answer" for s in node.notes["asked"] if s not in heard})
        self.ask(node)

    def ask(self, node: Node) -> None:
        """Begins a cycle: sends the model to the chosen satellites, and sets the deadline."""
        notes, due_s = node.notes, node.time_s + self.settings.deadline_s
        size = len(node.state.encode())
        able = []
        for name, counts in self.mission.satellites.items():
            there_s = node.forecast.arrival_s("ground", name, size)
            if sum(counts) and there_s is not None:
                ready_s = there_s + self.settings.work_s
                back_s = node.forecast.arrival_s(name, "ground", size, ready_s)
                if back_s is not None and back_s <= due_s:
                    able.append((notes["last_asked"].get(name, 0), back_s, name))
        notes["cycle"] += 1
        notes["asked"] = []
        for _, back_s, name in sorted(able)[: self.settings.cohort]:
            notes["asked"].append(name)
            notes["last_asked"][name] = notes["cycle"]
            node.log("asked", back_s, subject=name)
            node.send(name, "model", node.state, {"cycle": notes["cycle"]}, expires_s=due_s)
        node.set_timer("deadline", due_s, before_scoring=True)


class Scheduler(Method):
    class Settings(Method.Settings):
        epochs: int = Field(5, ge=1)
        cohort: int = Field(4, ge=1)  # the most satellites asked in a cycle
        deadline_s: float = Field(900, gt=0)
        work_s: float = Field(30, ge=0)  # the time allowed for a training

    satellite, ground = Satellite, Ground
