"""A sweep's file, and the scenarios that it spans."""

import itertools
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import Field, JsonValue, model_validator

from fedorbit.errors import InputError, suggest
from fedorbit.names import LINKS
from fedorbit.scenario import loading
from fedorbit.scenario.schema import Scenario
from fedorbit.scenario.yaml_text import read_yaml_mapping
from fedorbit.settings import Settings, check_settings

PRESETS = {path.stem: path for path in (Path(__file__).parent / "presets").glob("*.yaml")}
SCOPES = ("personal", "redrawn", "spread", "general", "ground")
MAX_CELLS = 10_000
SEED = "seed"
MEASURES = ("samples_trained", *(f"{link}_bytes" for link in LINKS), "wall_s", "model_hash")
UPDATES = ("merged_updates", "dropped_updates")
TO_TARGET = ("to_target_time_s", "to_target_bytes", "to_target_samples_trained")
RESULT_COLUMNS = (SEED, "status", *SCOPES, *MEASURES, "folder", "error", *UPDATES, *TO_TARGET)

Labels = dict[str, str]
"""A place in the grid: for each axis, the text that tables show."""


class Reference(Settings):
    name: str
    """Whose figures these are."""
    figures: list[dict[str, JsonValue]]
    """Each gives a value for every axis, and any of the accuracies."""


class SweepFile(Settings):
    scenario: str = "demo"
    set: dict[str, JsonValue] = Field(default_factory=dict)
    grid: dict[str, Any] = Field(default_factory=dict)
    seeds: list[int] | None = Field(None, min_length=1)
    baseline: dict[str, JsonValue] = Field(default_factory=dict)
    reference: Reference | None = None

    @model_validator(mode="after")
    def _axes_are_unambiguous(self) -> Self:
        if sum([self.seeds is not None, SEED in self.grid, SEED in self.set]) > 1:
            raise ValueError("seeds: the seed is also under `grid` or `set`; keep one")
        for axis, cases in self.grid.items():
            if isinstance(cases, list) and axis.partition(".")[0] not in Scenario.model_fields:
                raise ValueError(
                    f"grid.{axis} is no scenario key, so it needs named cases that set keys, not a"
                    f" list; as for keys, {suggest(axis, Scenario.model_fields)}"
                )
            if axis != SEED and axis in (*RESULT_COLUMNS, "seeds"):
                raise ValueError(f"grid.{axis}: {axis} is a column of the results; rename the axis")
            for keys in cases.values() if isinstance(cases, dict) else ():
                if isinstance(keys, dict) and SEED in keys:
                    raise ValueError(f"grid.{axis}: give seeds only under `seeds`")
        return self


@dataclass(frozen=True)
class Point:
    labels: Labels
    scenario: Scenario

    def __str__(self) -> str:
        return ", ".join([*self.labels.values(), f"seed {self.scenario.seed}"])


@dataclass(frozen=True)
class Grid:
    axes: list[str]
    points: list[Point]
    baseline: Labels
    reference_name: str
    reference: list[tuple[Labels, dict[str, float]]]


def load_grid(source: str, overrides: Mapping[str, Any]) -> Grid:
    """Checks every cell's scenario. An override of an axis narrows it to that value, or values."""
    path = loading.find_file(source, PRESETS)
    tree = read_yaml_mapping(path)
    if misplaced := [key for key in tree if key in Scenario.model_fields and key != SEED]:
        raise InputError(f"{misplaced[0]}: in a sweep, put scenario keys under `set` or `grid`")
    file = check_settings(SweepFile, tree)
    given = file.grid | ({"seeds": file.seeds} if file.seeds else {})
    axes = {name: _cases(name, values) for name, values in given.items()}
    baseline = _place(file.baseline, axes, "baseline")
    reference = [_figures(row, axes) for row in file.reference.figures] if file.reference else []

    overrides = dict(overrides)
    seeds = axes.pop("seeds", None) or axes.pop(SEED, None) or {"": {}}
    for name in ("seeds", SEED):
        if name in overrides:
            seeds = _cases(name, _as_list(overrides.pop(name)))
    narrowed = axes.keys() & overrides.keys()
    for name in narrowed:
        axes[name] = _narrowed(name, given[name], _as_list(overrides.pop(name)))
    if (count := math.prod(map(len, [*axes.values(), seeds]))) > MAX_CELLS:
        raise InputError(f"grid: {count:,} cells are over the limit of {MAX_CELLS:,}; split it")

    base = loading.find_file(file.scenario, loading.PRESETS, path.parent)
    points = []
    for *chosen, seed in itertools.product(*axes.values(), seeds):
        labels = dict(zip(axes, chosen, strict=True))
        cases = [*(axes[axis][label] for axis, label in labels.items()), seeds[seed]]
        keys = {key: value for case in cases for key, value in case.items()}
        typed = {key: keys.pop(key) for key in narrowed & keys.keys()} | overrides
        layers = [(file.set, path.parent), (keys, path.parent), (typed, Path.cwd())]
        try:
            points.append(Point(labels, loading.load_layers(base, layers)))
        except InputError as error:
            raise InputError(f"{error} (in the cell {', '.join(labels.values())})") from error
    return Grid(
        list(axes), points, baseline, file.reference.name if file.reference else "", reference
    )


def _label(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _cases(axis: str, values: Any) -> dict[str, dict[str, Any]]:
    """Each label of an axis, with the scenario keys that it sets."""
    if values and isinstance(values, list):
        key = SEED if axis == "seeds" else axis
        cases = {_label(value): {key: value} for value in values}
        if len(cases) < len(values):
            raise InputError(f"{axis}: a value is listed twice; keep one")
        return cases
    named = values if isinstance(values, dict) else {}
    if named and all(isinstance(keys, dict | None) for keys in named.values()):
        return {
            _label(name): {str(key): value for key, value in (keys or {}).items()}
            for name, keys in named.items()
        }
    raise InputError(
        f"grid.{axis}: give a list of values for this key, or named cases that each set keys"
    )


def _narrowed(axis: str, values: Any, chosen: list[Any]) -> dict[str, dict[str, Any]]:
    if isinstance(values, list):
        return _cases(axis, chosen)
    cases = _cases(axis, values)
    return {
        name: cases[name]
        for value in chosen
        for name in _place({axis: value}, {axis: cases}, "--set").values()
    }


def _place(given: Mapping[str, Any], axes: Mapping[str, Mapping[str, Any]], key: str) -> Labels:
    labels = {axis: _label(value) for axis, value in given.items()}
    for axis, label in labels.items():
        if axis not in axes or axis in ("seeds", SEED):
            raise InputError(f"{key}: {axis} is no axis of the grid; {suggest(axis, axes)}")
        if label not in axes[axis]:
            raise InputError(f"{key}: {axis} has no {label!r}; {suggest(label, axes[axis])}")
    return labels


def _figures(
    row: Mapping[str, Any], axes: Mapping[str, Mapping[str, Any]]
) -> tuple[Labels, dict[str, float]]:
    figures = {scope: row[scope] for scope in SCOPES if scope in row}
    if not all(isinstance(figure, int | float) for figure in figures.values()):
        raise InputError(f"reference.figures: accuracies should be numbers, not {figures}")
    place = {axis: value for axis, value in row.items() if axis not in figures}
    return _place(place, axes, "reference.figures"), figures
