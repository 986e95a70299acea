"""From a scenario's `strategy` section to a method and its agents."""

import functools
from typing import Any, cast

from fedorbit.agents.checks import refuse_misspelt_methods
from fedorbit.agents.method import Agent, Method
from fedorbit.agents.two_tier.client import Client
from fedorbit.agents.two_tier.ground import Ground
from fedorbit.agents.two_tier.member import Member
from fedorbit.agents.two_tier.running_mean import RunningMean
from fedorbit.errors import InputError
from fedorbit.mission import Mission
from fedorbit.plugins import find_plugin
from fedorbit.scenario.schema import Scenario, StrategyChoice
from fedorbit.settings import check_settings
from fedorbit.strategies.base import Strategy

BUILT_IN = {
    "fedorbit": "fedorbit.strategies.fedorbit:FedOrbit",
    "fedcontact": "fedorbit.strategies.fedcontact:FedContact",
    "fedavg": "fedorbit.strategies.fedavg:FedAvg",
    "fedavg-sync": "fedorbit.strategies.fedavg_sync:FedAvgSync",
    "fedprox": "fedorbit.strategies.fedprox:FedProx",
    "ditto": "fedorbit.strategies.ditto:Ditto",
    "apfl": "fedorbit.strategies.apfl:Apfl",
    "fedasync": "fedorbit.strategies.fedasync:FedAsync",
    "fedbuff": "fedorbit.strategies.fedbuff:FedBuff",
    "fedsat": "fedorbit.strategies.fedsat:FedSat",
    "isolated": "fedorbit.strategies.isolated:Isolated",
}
_ROLES = ("satellite", "relay", "ground")


def find_method(name: str) -> type[Method]:
    kind = find_plugin("strategy", name, Method, BUILT_IN)
    refuse_misspelt_methods(kind, _base_of(kind))
    if not issubclass(kind, Strategy):
        _check_agents(kind)
    return kind


def settings_class(name: str) -> type[Method.Settings]:
    kind = find_method(name)
    return cast(type[Method.Settings], _with_common_keys(kind.Settings, _base_of(kind).Settings))


def method_settings(choice: StrategyChoice) -> Method.Settings:
    return check_settings(settings_class(choice.name), choice.model_extra, "strategy")


def with_method_settings(scenario: Scenario) -> Scenario:
    """The scenario with every key of its method filled in, and its clients settled."""
    kind, settings = find_method(scenario.strategy.name), method_settings(scenario.strategy)
    keys = settings.model_dump(mode="json")
    possible, why = ["planes", "satellites"], ""
    if not issubclass(kind, Strategy):
        possible = ["planes" if kind.relay else "satellites"]
        why = f"{kind.__name__} has {'an' if kind.relay else 'no'} agent for relays"
        if "pacing" in keys:
            raise InputError(f"strategy.name: {kind.__name__}'s key pacing is taken; rename it")
        if {scenario.defence.orbit, scenario.defence.ground} != {"none"}:
            raise InputError(
                f"defence: it wraps a Strategy's merges, and {kind.__name__}'s agents have rules of"
                " their own; leave it out, and call fedorbit.faults.defence.robust_state in those"
            )
    if scenario.links.isl.topology == "none":
        if "satellites" not in possible:
            raise InputError(f"links.isl.topology: {why}, and those need a ring; set it to ring")
        possible, why = ["satellites"], "links.isl.topology is none"
    knows_no_planes = scenario.links.plan and max(scenario.constellation.plane_sizes) == 1
    if knows_no_planes and "clients" not in settings.model_fields_set:
        keys["clients"] = "satellites"
    if keys["clients"] not in possible:
        if "clients" in settings.model_fields_set:
            raise InputError(
                f"strategy.clients: {why}, so set it to {possible[0]}, or leave it out"
            )
        keys["clients"] = possible[0]
    choice = StrategyChoice(name=scenario.strategy.name, **keys)
    return scenario.model_copy(update={"strategy": choice})


def agent_classes(scenario: Scenario) -> dict[str, type[Agent]]:
    """By role, for the roles that the run has."""
    kind = find_method(scenario.strategy.name)
    if not issubclass(kind, Strategy):
        return {role: agent for role in _ROLES if (agent := getattr(kind, role))}
    if scenario.has_relays:
        return {"satellite": Member, "relay": Client, "ground": Ground}
    return {"satellite": Client, "ground": Ground}


def build_method(choice: StrategyChoice, mission: Mission) -> Method:
    method = find_method(choice.name)(method_settings(choice), mission)
    return (
        RunningMean(method) if isinstance(method, Strategy) and method.aids.running_mean else method
    )


def _base_of(kind: type[Method]) -> type[Method]:
    return Strategy if issubclass(kind, Strategy) else Method


@functools.cache
def _with_common_keys(own: Any, common: Any) -> Any:
    """Every method has those, whatever its own settings derive from."""
    if issubclass(own, common):
        return own
    bases = (common,) if issubclass(common, own) else (own, common)
    return type("Settings", bases, {"__module__": own.__module__})


def _check_agents(kind: type[Method]) -> None:
    if kind.satellite is Agent:
        raise InputError(
            f"strategy.name: {kind.__name__} names no agent for satellites; add satellite = NAME,"
            " with your subclass of fedorbit.agents.Agent"
        )
    for role in _ROLES:
        if (agent := getattr(kind, role)) is None and role == "relay":
            continue
        if not (isinstance(agent, type) and issubclass(agent, Agent)):
            raise InputError(
                f"strategy.name: {kind.__name__}.{role} should be a subclass of"
                f" fedorbit.agents.Agent, not {agent!r}"
            )
        refuse_misspelt_methods(agent, Agent)
