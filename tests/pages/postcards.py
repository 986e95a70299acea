"""A method of agents, with kinds of message and a cause for dropping that are its own."""

from fedorbit.agents import Agent, Method


class Satellite(Agent):
    def on_start(self, node):
        node.set_timer("work", 10)

    def on_timer(self, node, name):
        node.train(node.state, 1)

    def on_trained(self, node, state):
        node.state = state
        node.send("ground", "postcard", state, replaces=True)
        node.set_timer("work", node.time_s + 400)


class Ground(Agent):
    def on_message(self, node, message):
        if message.src == "sat-0-1":
            node.discard(message, "unwelcome")
        else:
            node.hold(message)
            node.merge(lambda updates: updates[0].state)


class Postcards(Method):
    satellite, ground = Satellite, Ground
