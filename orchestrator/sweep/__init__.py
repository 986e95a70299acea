"""Sweeps: a grid of scenarios and seeds, run across the cores and tabulated."""
