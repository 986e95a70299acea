"""Agents that send and train when a script says so, and log all that happens to them."""

from typing import Any

from fedorbit.agents import Agent, Method


class Actor(Agent):
    def on_start(self, node):
        node.log("started")
        for number, step in enumerate(self.settings.script):
            if step["node"] == node.name:
                node.set_timer(str(number), step["at_s"])

    def on_timer(self, node, name):
        step = self.settings.script[int(name)]
        if "epochs" in step:
            node.train(node.state, step["epochs"])
        elif "send" in step:
            node.send(state=node.state if "size_bytes" in step["send"] else None, **step["send"])
        else:
            node.log("woke", node.battery and node.battery.charge_ratio)

    def on_message(self, node, message):
        node.log("got", message.arrived_s, subject=message.kind)

    def on_undelivered(self, node, message):
        node.log("undelivered", subject=message.kind)

    def on_contact(self, node, contact):
        node.log("contact", contact.end_s, subject=contact.dst)

    def on_trained(self, node, state):
        node.log("trained")

    def on_restart(self, node):
        node.log("restarted")


class Scripted(Method):
    class Settings(Method.Settings):
        script: list[dict[str, Any]] = []  # noqa: RUF012

    satellite = ground = Actor
