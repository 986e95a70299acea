"""What a run's committed rounds rest on, so that `resume` can tell whether it has changed."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from fedorbit.errors import InputError
from fedorbit.faults.schedule import span_s
from fedorbit.faults.settings import Fault
from fedorbit.scenario.copies import naming_copies
from fedorbit.scenario.schema import Scenario

if TYPE_CHECKING:
    from .experiment import Experiment


def inputs_of(experiment: "Experiment", rounds_done: int) -> dict[str, Any]:
    """By dotted key. Files count by their content, and the wall clock's settings not at all."""
    scenario = experiment.scenario.with_keys("data", locations=None)
    scenario = naming_copies(scenario, experiment.plugin_sources)
    files = {
        key: hashlib.sha256(text).hexdigest() for key, text in experiment.plugin_sources.items()
    }
    for section, digest in files.items():
        scenario = scenario.with_keys(section, name=digest)
    tree = scenario.model_dump(mode="json", exclude={"rounds", "recovery", "faults"})
    tree["data"]["path"] = experiment.dataset.digest
    tree["data"]["locations"] = experiment.partition.groups_digest
    tree["model"]["weights"] = experiment.weights_digest
    # Stations and faults can be thousands, and this is written at every commit.
    lists = {
        "ground.stations": tree["ground"].pop("stations"),
        "links.plan_planes": tree["links"].pop("plan_planes"),
        "faults": [
            past for fault in scenario.faults if (past := _past(fault, scenario, rounds_done))
        ],
    }
    digests = {key: hashlib.sha256(repr(each).encode()).hexdigest() for key, each in lists.items()}
    # fedorbit and installed libraries are left out, so that a run goes on under a newer release.
    modules = {f"the module {name}": digest for name, digest in sorted(experiment.modules.items())}
    plugins = {f"{section}.name": digest for section, digest in files.items()}
    return plugins | dict(_flattened(tree)) | digests | modules | {"--device": experiment.device}


def refuse_changes(committed: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    # Keys that a later release added are not in `committed`, and keep their defaults.
    for key, before in committed.items():
        if now.get(key) != before:
            is_digest = isinstance(before, str) and len(before) >= 32
            what = (
                "has other content than" if is_digest else f"is {now.get(key)!r}, not {before!r} as"
            )
            raise InputError(
                f"{key} {what} when the run began; put it back, or start a new run. Only rounds"
                " and recovery may change"
            )


def _past(fault: Fault, scenario: Scenario, rounds_done: int) -> dict[str, Any] | None:
    """What the run itself adds to the scenario counts only as far as it has been committed."""
    keys = fault.model_dump(mode="json")
    if fault.origin == "scenario":
        return keys
    if span_s(fault, scenario)[0] >= rounds_done * scenario.round_s:
        return None
    so_far = rounds_done - fault.round
    return (
        keys | {"rounds": min(fault.rounds or so_far, so_far)}
        if "round" in keys and "rounds" in keys
        else keys
    )


def _flattened(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        # A codec is a word, or else a name with keys.
        if isinstance(value, dict) and value and key not in ("options", "compression"):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
