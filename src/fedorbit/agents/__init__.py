"""The interface for methods: an agent for each role, whose handlers act through a `Node`."""

from fedorbit.agents.message import Message
from fedorbit.agents.method import Agent, Method
from fedorbit.agents.node import Node
from fedorbit.network.plan import Contact

__all__ = ["Agent", "Contact", "Message", "Method", "Node"]
