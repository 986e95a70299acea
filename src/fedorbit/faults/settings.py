"""The scenario's `faults` and `defence` sections."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_serializer, model_validator

from fedorbit.settings import Settings, read_instant

# Written out in full, this many stay within the limits on a scenario file.
MAX_FAULTS = 4000

Kind = Literal[
    "crash", "hang", "straggle", "link_down", "loss", "slow", "corrupt", "bitflip", "poison"
]
OWN_KEYS: dict[Kind, tuple[str, ...]] = {
    "crash": (),
    "hang": (),
    "straggle": ("delay_s",),
    "link_down": ("one_way",),
    "loss": ("share", "one_way"),
    "slow": ("rate_factor", "latency_s", "one_way"),
    "corrupt": ("share", "one_way"),
    "bitflip": ("bits",),
    "poison": ("mode", "factor"),
}
_STARTS, _LENGTHS = ("round", "at_s", "at"), ("rounds", "duration_s")
_COMMON_KEYS = ("kind", "target", *_STARTS, *_LENGTHS, "rate", "origin")


class Fault(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    kind: Kind
    """One of the [kinds](faults.md#kinds), such as `crash`, `loss` or `poison`."""
    target: str = Field(min_length=1, max_length=300)
    """A node (`sat-2-*` names several), `plane-2`, `station:NAME`, or a link as `NODE:NODE`."""
    round: int = Field(0, ge=0, lt=2**31)
    """The round in which it starts; with `rate`, the first in which it may."""
    rounds: int | None = Field(1, ge=1, lt=2**31)
    """How many rounds it lasts; null is to the end of the run."""
    at_s: float | None = Field(None, ge=0, le=1e9)
    """In place of `round`: when it starts, in seconds from the scenario's `start`."""
    at: datetime | None = None
    """In place of `round`: when it starts, in ISO 8601; UTC unless offset."""
    duration_s: float | None = Field(300.0, ge=0.001, le=1e9)
    """In place of `rounds`, and the default with `at_s` or `at`; null is to the end of the run."""
    rate: float | None = Field(None, ge=0, le=1)
    """If set, the chance that it starts, drawn for each round and each node that `target` names."""
    origin: Literal["scenario", "live", "absence"] = "scenario"
    """Written by the run, for a fault that was injected live or a node that stayed away."""
    delay_s: float = Field(60.0, ge=0, le=86_400)
    """`straggle`: simulated seconds added to a satellite's training, or to a relay's timers."""
    one_way: bool = False
    """On a link: only from its first node to its second."""
    share: float = Field(0.3, ge=0, le=1)
    """`loss`: the share of packets lost. `corrupt`: the chance that a transfer is damaged."""
    rate_factor: float = Field(0.1, ge=1e-9, le=1)
    """`slow`: the factor on the link's rate."""
    latency_s: float = Field(0.0, ge=0, le=86_400)
    """`slow`: seconds added to each hop."""
    bits: int = Field(1, ge=1, le=1_000_000)
    """`bitflip`: bits flipped in each trained model, or in a held one in each round."""
    mode: Literal["nan", "scale", "sign_flip", "wrong_shape"] = "sign_flip"
    """`poison`: what becomes of the update."""
    factor: float = Field(10.0, ge=0)
    """`poison`: `scale` multiplies the change to the model by this, `sign_flip` by its negative."""

    @field_validator("at", mode="before")
    @classmethod
    def _read_at(cls, given: Any) -> datetime | None:
        return None if given is None else read_instant(given)

    @model_validator(mode="after")
    def _has_one_start_and_one_length(self) -> Self:
        starts = [k for k in _STARTS if k in self.model_fields_set and getattr(self, k) is not None]
        for given in (starts, [key for key in _LENGTHS if key in self.model_fields_set]):
            if len(given) > 1:
                raise ValueError(f"{given[0]} and {given[1]} say the same thing; give one")
        return self

    @property
    def start_key(self) -> str:
        return "at" if self.at else "round" if self.at_s is None else "at_s"

    @property
    def length_key(self) -> str:
        usual = "rounds" if self.start_key == "round" else "duration_s"
        return next((key for key in _LENGTHS if key in self.model_fields_set), usual)

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> Self:
        own = OWN_KEYS[self.kind]
        if foreign := self.model_fields_set - {*_COMMON_KEYS, *own}:
            raise ValueError(
                f"{self.kind} has no key {min(foreign)!r}; its own are {', '.join(own) or 'none'}"
            )
        if self.kind == "loss" and self.share == 1:
            raise ValueError("a link that loses every packet is down; use kind: link_down")
        return self

    @property
    def terms(self) -> str:
        """Its own keys, as `key=value` words."""
        keys = (key for key in OWN_KEYS[self.kind] if key != "one_way")
        return " ".join(f"{key}={getattr(self, key)}" for key in keys)

    @model_serializer
    def _keys_in_use(self) -> dict[str, Any]:
        keys = "kind", "target", self.start_key, self.length_key, "rate", "origin"
        return {key: getattr(self, key) for key in (*keys, *OWN_KEYS[self.kind])}

    def without_times(self) -> "Fault":
        """What a node may know of it."""
        own = {key: getattr(self, key) for key in OWN_KEYS[self.kind]}
        return Fault(kind=self.kind, target=self.target, **own)


class DefenceSettings(Settings):
    orbit: Literal["none", "median", "trimmed_mean"] = "none"
    """In a relay: satellites' updates give way to this statistic of them, element by element."""
    ground: Literal["none", "median", "trimmed_mean"] = "none"
    """On the ground: uploads give way to this statistic of the last from every orbit."""
    trim: float = Field(0.25, gt=0, lt=0.5)
    """`trimmed_mean` drops this share of the values at each end, rounded up."""
