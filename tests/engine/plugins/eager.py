"""Satellites that train once, as they start."""

from fedorbit.agents import Agent, Method


class Satellite(Agent):
    def on_start(self, node):
        node.train(node.state, 1)


class Eager(Method):
    satellite = Satellite
