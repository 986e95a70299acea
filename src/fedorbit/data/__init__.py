"""Data sets, their cache, and their partition over satellites."""
