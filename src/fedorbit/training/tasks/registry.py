"""From a scenario's `task` section to a task."""

import inspect
from collections.abc import Sequence

from fedorbit.errors import InputError
from fedorbit.plugins import find_plugin
from fedorbit.scenario.schema import Scenario
from fedorbit.settings import check_settings
from fedorbit.training.settings import TaskChoice
from fedorbit.training.tasks.base import Task

BUILT_IN = {
    "classification": "fedorbit.training.tasks.built_in:Classification",
    "multilabel": "fedorbit.training.tasks.built_in:MultiLabel",
    "segmentation": "fedorbit.training.tasks.built_in:Segmentation",
}
_TARGETS = "class", "classes", "mask", "values"


def build_task(choice: TaskChoice, class_names: Sequence[str]) -> Task:
    kind = find_plugin("task", choice.name, Task, BUILT_IN)  # type: ignore[type-abstract]
    if inspect.isabstract(kind):
        raise InputError(f"task.name: {kind.__name__} needs loss, tally and score")
    if getattr(kind, "targets", None) not in _TARGETS:
        raise InputError(f"task.name: set {kind.__name__}.targets to one of {', '.join(_TARGETS)}")
    return kind(check_settings(kind.Settings, choice.model_extra, "task"), class_names)


def with_task_settings(scenario: Scenario) -> Scenario:
    """The scenario with its task's keys filled in, and its data asked for that task's targets."""
    task = build_task(scenario.task, ())
    filled = scenario.with_keys("task", **task.settings.model_dump(mode="json"))
    return filled.with_keys("data", targets=task.targets)
