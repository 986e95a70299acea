"""A method of agents that uses contacts, timers, draws, expiry and declared sizes."""

from fedorbit.agents import Agent, Method
from fedorbit.state import State

PAUSE_S = 200


def mix(node, message):
    def halfway(updates):
        theirs = updates[0].state.model
        return State({name: own / 2 + theirs[name] / 2 for name, own in node.state.model.items()})

    node.hold(message)
    node.merge(halfway)


class Satellite(Agent):
    def on_start(self, node):
        node.set_timer("train", node.time_s + PAUSE_S * node.random("pause").random())

    def on_restart(self, node):
        self.on_start(node)

    def on_timer(self, node, name):
        node.train(node.state, 1)

    def on_trained(self, node, state):
        if state.fits(node.state.model) and state.is_finite():
            node.state = state
        peers = [name for name in self.mission.satellites if name != node.name]
        peer, size_bytes = node.random("peer").choice(peers), node.random("size").integers(1, 3000)
        until_s = node.time_s + 3 * PAUSE_S
        node.send(str(peer), "swap", node.state, size_bytes=size_bytes, expires_s=until_s)
        node.send("ground", "model", node.state, replaces=True)
        node.set_timer("train", node.time_s + PAUSE_S)

    def on_contact(self, node, contact):
        if contact.dst == "ground":
            node.send("ground", "hello", max_wait_s=0)

    def on_message(self, node, message):
        mix(node, message)


class Ground(Agent):
    def on_message(self, node, message):
        if message.kind == "model":
            mix(node, message)
        else:
            node.send(message.src, "model", node.state, replaces=True, max_wait_s=PAUSE_S)


class Swapping(Method):
    satellite, ground = Satellite, Ground
