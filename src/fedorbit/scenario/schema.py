"""The keys of a scenario, with their defaults and limits."""

from datetime import UTC, datetime
from operator import attrgetter
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from fedorbit.data.settings import DataSettings
from fedorbit.faults.settings import MAX_FAULTS, DefenceSettings, Fault
from fedorbit.names import node_names, role_of
from fedorbit.network.settings import LinkSettings
from fedorbit.scenario.constellation import ConstellationSettings
from fedorbit.scenario.ground import GroundSettings
from fedorbit.scenario.operations import ComputeSettings, RecoverySettings
from fedorbit.scenario.power import PowerSettings
from fedorbit.settings import Settings, read_instant
from fedorbit.training.settings import ModelSettings, TaskChoice, TrainingSettings

MAX_SPAN_DAYS = 366
DAY_S = 86_400
FIXED_PERIOD_S = 300.0
"""What stands for a round where rounds do not set the pace."""


def whole_steps(time_s: float, step_s: float) -> int:
    """The greatest `k` with `k * step_s <= time_s`, which division alone can miss by one."""
    steps = int(time_s / step_s)
    return steps + ((steps + 1) * step_s <= time_s) - (steps * step_s > time_s)


class StrategyChoice(Settings):
    """The strategy's name. The keys beside it belong to that strategy, which checks them."""

    model_config = ConfigDict(extra="allow")

    name: str = "fedorbit"
    """A built-in strategy, an installed plug-in's name, or the path of a Python file."""


Scope = Literal["personal", "general", "ground", "redrawn"]


class EvaluationSettings(Settings):
    every: int = Field(10, ge=1)
    """Models are scored after every this many rounds."""
    last_rounds: int = Field(10, ge=1)
    """They are also scored in each of this many last rounds, whose mean is the run's accuracy."""
    convention: Literal["on_board", "paper"] = "on_board"
    """`paper` scores the ground's model as every orbit's under FedAvg and its kin, link or none."""
    target: dict[Scope, Annotated[float, Field(gt=0, le=100)]] = Field(default={})
    """Percents to reach, as `{general: 70}`. Until all are, models are scored in every round."""
    stop_at_target: bool = False
    """The run ends with the round in which it reaches `target`."""

    @field_validator("target", mode="before")
    @classmethod
    def _read_target(cls, given: Any) -> Any:
        if isinstance(given, int | float):
            raise ValueError(f"say which score, as in {{general: {given}}}")
        return given or {}

    @field_validator("target")
    @classmethod
    def _is_in_percent(cls, target: dict[Scope, float]) -> dict[Scope, float]:
        for scope, least in target.items():
            if least <= 1:
                raise ValueError(f"scores are in percent, so write {{{scope}: {100 * least:g}}}")
        return target

    @model_validator(mode="after")
    def _stop_has_a_target(self) -> Self:
        if self.stop_at_target and not self.target:
            raise ValueError("stop_at_target needs a target, as in target: {general: 70}")
        return self


class Scenario(Settings):
    seed: int = Field(0, ge=0, lt=2**63)
    """Decides the split, the partition, the first weights and the order of batches."""
    start: datetime = datetime(2026, 1, 1, tzinfo=UTC)
    """The first instant, in ISO 8601; UTC unless offset. With `elements`: their newest epoch."""
    rounds: int = Field(200, ge=1, le=1_000_000)
    """Rounds to run."""
    round_s: float = Field(300.0, ge=1)
    """Simulated length of a round."""
    constellation: ConstellationSettings = ConstellationSettings()
    ground: GroundSettings = GroundSettings()
    links: LinkSettings = LinkSettings()
    data: DataSettings = DataSettings()
    task: TaskChoice = TaskChoice()
    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()
    strategy: StrategyChoice = StrategyChoice()
    evaluation: EvaluationSettings = EvaluationSettings()
    compute: ComputeSettings = ComputeSettings()
    power: PowerSettings | None = None
    """Eclipse and batteries; `{}` turns them on with the defaults below."""
    faults: list[Fault] = Field(default=[], max_length=MAX_FAULTS)
    """Faults that act in simulated time, the same way in every run."""
    defence: DefenceSettings = DefenceSettings()
    recovery: RecoverySettings = RecoverySettings()

    @field_validator("faults", mode="before")
    @classmethod
    def _read_faults(cls, given: Any) -> Any:
        # A heading whose entries are commented out, or one fault without its dash.
        return [] if given is None else [given] if isinstance(given, dict) else given

    @field_validator("start", mode="before")
    @classmethod
    def _read_start(cls, given: Any) -> datetime:
        return read_instant(given)

    @model_validator(mode="after")
    def _within_span_limit(self) -> Self:
        if self.rounds * self.round_s > MAX_SPAN_DAYS * DAY_S:
            raise ValueError(f"rounds × round_s may be at most {MAX_SPAN_DAYS} days; lower either")
        return self

    @model_validator(mode="after")
    def _power_has_a_compute_rate(self) -> Self:
        if self.power and self.compute.samples_per_s is None:
            raise ValueError(
                "power needs compute.samples_per_s, since training that takes no time would take"
                " no energy; set it, as in compute: {samples_per_s: 50}"
            )
        return self

    @property
    def has_relays(self) -> bool:
        """Whether the clients are planes, each behind a relay, rather than single satellites."""
        default = "satellites" if self.links.isl.topology == "none" else "planes"
        return bool((self.strategy.model_extra or {}).get("clients", default) == "planes")

    @property
    def nodes(self) -> list[str]:
        return node_names(self.constellation.plane_sizes, self.has_relays)

    @property
    def clients(self) -> list[str]:
        """The node of each client, in the order of their indices."""
        role = "relay" if self.has_relays else "satellite"
        return [name for name in self.nodes if role_of(name) == role]

    @property
    def antennas(self) -> dict[str, int | None]:
        """Each station of the run, with how many it has; None is unlimited."""
        ground = self.ground
        own = {station.name: station.antennas for station in ground.stations}
        names = (self.links.plan_ground or {}).values() if self.links.plan else own
        return {name: own.get(name) or ground.antennas for name in names}

    @property
    def pacing(self) -> str | None:
        """`rounds` or `arrivals`; None for a method of agents, which keep their own time."""
        return (self.strategy.model_extra or {}).get("pacing")

    @property
    def needs_tau_max(self) -> bool:
        """Whether the strategy has such a key, and leaves it to be found from the passes."""
        return (self.strategy.model_extra or {}).get("tau_max", 0) is None

    @property
    def period_s(self) -> float:
        """The unit of rate decay, of ages, and of faults that are drawn at a rate."""
        return self.round_s if self.pacing == "rounds" else FIXED_PERIOD_S

    def round_span_s(self, round_index: int) -> tuple[float, float]:
        """The start and end of a round, in seconds from `start`."""
        return round_index * self.round_s, (round_index + 1) * self.round_s

    def section(self, dotted_key: str) -> Any:
        return attrgetter(dotted_key)(self)

    def with_keys(self, section: str, **values: object) -> Self:
        """A copy with some keys of one section replaced. The values are not checked."""
        outer, _, name = section.rpartition(".")
        update = {name: self.section(section).model_copy(update=values)}
        return self.with_keys(outer, **update) if outer else self.model_copy(update=update)
