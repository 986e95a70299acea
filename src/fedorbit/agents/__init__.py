"""The interface for methods, and the agents that run a two-tier strategy."""
