"""The three kinds of node."""
