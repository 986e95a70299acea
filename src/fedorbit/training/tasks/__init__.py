"""Tasks: what a model's outputs mean, what training minimises, and how they are scored."""

from fedorbit.training.tasks.base import Task

__all__ = ["Task"]
