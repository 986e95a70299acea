"""Agents that send a row of numbers when a script says so, and log each row that they get."""

import json
from typing import Any

import numpy as np

from fedorbit.agents import Agent, Method
from fedorbit.state import State


def as_state(row):
    return None if row is None else State({}, {"set": {"row": np.float32([row])}})


class Actor(Agent):
    def on_start(self, node):
        for number, step in enumerate(self.settings.script):
            if step["node"] == node.name:
                node.set_timer(str(number), step["at_s"])

    def on_timer(self, node, name):
        keys = dict(self.settings.script[int(name)]["send"])
        state, start = as_state(keys.pop("row", None)), as_state(keys.pop("started_from", None))
        if state:
            coding = {key: keys[key] for key in ("exact", "update_of") if key in keys}
            preview = node.preview(keys["dst"], keys["kind"], state, started_from=start, **coding)
            node.log("previewed", preview.size_bytes)
        node.send(state=state, started_from=start, **keys)

    def on_message(self, node, message):
        if message.state.extras:
            node.log("got", reason=json.dumps(message.state.extras["set"]["row"][0].tolist()))


class Coded(Method):
    class Settings(Method.Settings):
        script: list[dict[str, Any]] = []  # noqa: RUF012

    satellite = ground = Actor
