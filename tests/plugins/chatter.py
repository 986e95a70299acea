"""A method of agents that uses every kind of lasting state, so that a restart has much to lose."""

from fedorbit.agents import Agent, Method
from fedorbit.state import State
from fedorbit.strategies.merging import mean_state


def mean_with(own):
    return lambda updates: mean_state([own, *(u.state for u in updates)], [1] * (len(updates) + 1))


class Satellite(Agent):
    def on_start(self, node):
        node.set_timer("train", node.time_s + node.random("pause").uniform(0, 100))

    on_restart = on_start

    def on_timer(self, node, name):
        node.merge(mean_with(node.state))
        node.notes["trainings"] = node.notes.get("trainings", 0) + 1
        if not node.is_training:
            node.train(node.state, 1 + node.notes["trainings"] % 3)

    def train(self, state, learner):
        trained, before = learner.fit(state.model), learner.memory.get("last", state.model)
        learner.memory["last"] = trained
        return State({name: 0.9 * trained[name] + 0.1 * before[name] for name in trained})

    def on_trained(self, node, state):
        node.state = state
        node.send(f"relay-{node.name.split('-')[1]}", "update", state, replaces=True)
        self.on_start(node)

    def on_message(self, node, message):
        node.hold(message)


class Relay(Agent):
    def on_start(self, node):
        node.set_timer("merge", node.time_s + 700)

    def on_message(self, node, message):
        node.hold(message)

    def on_timer(self, node, name):
        if node.merge(mean_with(node.state)):
            node.send("ground", "update", node.state, expires_s=node.time_s + 2000)
            member = node.random("member").choice(self.mission.members(node.name))
            node.send(str(member), "model", node.state)
        self.on_start(node)


class Ground(Agent):
    def on_message(self, node, message):
        node.hold(message)
        node.merge(mean_with(node.state))
        node.send(message.src, "model", node.state, replaces=True)


class Chatter(Method):
    satellite, relay, ground = Satellite, Relay, Ground
