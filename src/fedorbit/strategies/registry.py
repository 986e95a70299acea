"""From a scenario's `strategy` section to a strategy."""

from fedorbit.mission import Mission
from fedorbit.plugins import find_plugin
from fedorbit.scenario.schema import StrategyChoice
from fedorbit.settings import Settings, check_settings
from fedorbit.strategies.base import Strategy
from fedorbit.strategies.checks import refuse_misspelt_methods

BUILT_IN = {
    "fedorbit": "fedorbit.strategies.fedorbit:FedOrbit",
    "fedavg": "fedorbit.strategies.fedavg:FedAvg",
    "fedprox": "fedorbit.strategies.fedprox:FedProx",
    "ditto": "fedorbit.strategies.ditto:Ditto",
    "apfl": "fedorbit.strategies.apfl:Apfl",
    "isolated": "fedorbit.strategies.isolated:Isolated",
}


def find_strategy(name: str) -> type[Strategy]:
    kind = find_plugin("strategy", name, Strategy, BUILT_IN)  # type: ignore[type-abstract]
    refuse_misspelt_methods(kind)
    return kind


def strategy_settings(choice: StrategyChoice) -> Settings:
    return check_settings(find_strategy(choice.name).Settings, choice.model_extra, "strategy")


def build_strategy(choice: StrategyChoice, mission: Mission) -> Strategy:
    return find_strategy(choice.name)(strategy_settings(choice), mission)
