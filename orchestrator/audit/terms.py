"""What the audit needs of scenario.yaml, summary.json and rounds.jsonl.

The product's own `Scenario` would bring in the code that is being audited. Defaults stand for the
keys that earlier formats lack.
"""

from pydantic import AwareDatetime, BaseModel, NonNegativeInt, PositiveFloat


class Station(BaseModel):
    name: str
    antennas: int | None = None


class Ground(BaseModel):
    antennas: int | None = None
    stations: list[Station]


class Radio(BaseModel):
    symbol_rate_mbaud: float | None = None
    rate_mbps: float | None = None


class Isl(BaseModel):
    topology: str = "ring"
    model: str
    radio: Radio | None = None
    rate_mbps: float
    loss: float = 0.0


class Links(BaseModel):
    access: str
    backhaul: bool
    uplink_mbps: float
    downlink_mbps: float
    uplink_radio: Radio | None = None
    downlink_radio: Radio | None = None
    loss: float = 0.0
    through_ground: bool = False
    plan: str | None = None
    plan_ground: dict[str, str] | None = None
    plan_planes: list[list[str]] | None = None
    isl: Isl


class PlannedFault(BaseModel):
    kind: str
    target: str
    round: NonNegativeInt = 0
    rounds: int | None = 1
    at_s: float | None = None
    at: AwareDatetime | None = None
    duration_s: float | None = None
    rate: float | None = None
    one_way: bool = False


class Method(BaseModel):
    name: str
    clients: str = "planes"
    pacing: str | None = None


class Evaluation(BaseModel):
    target: dict[str, float] = {}
    stop_at_target: bool = False


class Terms(BaseModel):
    start: AwareDatetime
    rounds: int
    round_s: PositiveFloat
    ground: Ground
    links: Links
    strategy: Method
    evaluation: Evaluation = Evaluation()
    faults: list[PlannedFault] = []

    @property
    def stations(self) -> list[str]:
        if self.links.plan:
            return list((self.links.plan_ground or {}).values())
        return [station.name for station in self.ground.stations]


class Claims(BaseModel):
    """The summary's."""

    format_version: int
    status: str
    rounds_done: NonNegativeInt
    samples_trained: int
    visible_rounds: list[int]
    bytes: dict[str, int]
    accuracy: dict[str, float | None]
    accuracy_rounds: NonNegativeInt
    model_hash: str | None
    faults: dict[str, int] = {}
    merged_updates: int | None = None
    merged_on_ground: int | None = None
    dropped_updates: dict[str, int] = {}
    to_target: dict[str, float] | None = None
    migrated_at_round: NonNegativeInt | None = None


class RoundLine(BaseModel):
    round: int
    visible: list[int]
    samples_trained: int
    time_s: float | None = None
    queued_bytes: dict[str, int] = {}
    accuracy: dict[str, float | None] | None = None
    orbits: dict[str, dict[int, float]] = {}
