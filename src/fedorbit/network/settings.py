"""The scenario's `links` section."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from fedorbit.network.radios import Radio
from fedorbit.settings import Settings

NodeName = Annotated[str, Field(min_length=1, max_length=200)]
GROUND_CODEC, ISL_CODEC = CODEC_SECTIONS = "links.compression", "links.isl.compression"


class CodecChoice(Settings):
    """A codec's name, with its own keys beside it. Without any, it is written as a word."""

    model_config = ConfigDict(extra="allow")

    name: str
    """`none`, `float16`, `int8`, `top_k`, an installed plug-in's name, or a Python file's path."""

    @model_validator(mode="before")
    @classmethod
    def _read_word(cls, given: Any) -> Any:
        if not isinstance(given, str | dict | cls):
            raise ValueError("give a codec's name, such as none, or {name: top_k, share: 0.05}")
        return {"name": given} if isinstance(given, str) else given

    @model_serializer(mode="wrap")
    def _write_word(self, as_keys: SerializerFunctionWrapHandler) -> Any:
        return as_keys(self) if self.model_extra else self.name


class IslSettings(Settings):
    topology: Literal["ring", "grid", "in_sight", "none"] = "ring"
    """`ring` joins neighbours in a plane, and `grid` neighbouring planes too. `in_sight` joins any
    pair with a clear line. With `none`, each satellite is a client of its own."""
    model: Literal["line_of_sight", "assumed"] = "line_of_sight"
    """For `ring` and `grid`: `line_of_sight` needs 80 km of clearance; `assumed` needs none."""
    max_range_km: float | None = Field(None, gt=0)
    """Wherever sight is checked, a link also closes beyond this distance."""
    max_latitude_deg: float | None = Field(None, gt=0, le=90)
    """A link of `in_sight`, or of `grid` between planes, closes while either end is above this."""
    pairing: Literal["nearest", "same_slot"] = "nearest"
    """Whom `grid` links to in the next plane: the nearest over an orbit, or the same slot."""
    rate_mbps: float = Field(100, gt=0)
    """The rate of each hop, each way, and of the hop on board."""
    radio: Radio | None = None
    """A [radio](radios.md)'s name or keys. The rate between satellites then follows the range."""
    loss: float = Field(0, ge=0, lt=1)
    """The share of packets that are lost on each hop, and sent again."""
    compression: CodecChoice = CodecChoice(name="none")
    """The codec of messages between spacecraft: its name, or a name with keys."""


class LinkSettings(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    access: Literal["windows", "sampled"] = "windows"
    """`sampled` opens a ground link for a whole round if it is open as the round starts."""
    backhaul: bool = False
    """A permanent link between each client and the ground, for methods that ask for one."""
    uplink_mbps: float = Field(16, gt=0)
    """Ground to space."""
    downlink_mbps: float = Field(16, gt=0)
    """Space to ground."""
    uplink_radio: Radio | None = None
    """In place of `uplink_mbps`: a radio, with the keys of `links.isl.radio`."""
    downlink_radio: Radio | None = None
    """In place of `downlink_mbps`: a radio, with the keys of `links.isl.radio`."""
    loss: float = Field(0, ge=0, lt=1)
    """The share of packets that are lost on a ground link, and sent again."""
    compression: CodecChoice = CodecChoice(name="none")
    """The codec of messages to and from the ground: its name, or a name with keys."""
    forecast_s: float = Field(86_400, ge=60, le=30 * 86_400)
    """How far ahead the router and the methods know the contacts."""
    through_ground: bool = False
    """Whether the ground forwards bundles from one satellite to another."""
    range_step_km: float | None = Field(None, ge=1)
    """Cuts contacts at multiples of this range, so that light time follows it; null cuts none."""
    plan: Path | None = None
    """A [contact plan](plans.md) from ION, HDTN or STK, or a CSV file, in place of orbits."""
    plan_ground: dict[NodeName, Annotated[str, Field(max_length=200)]] | None = None
    """The plan's nodes that are stations: a list, or each with a name. Null asks the file."""
    plan_planes: list[Annotated[list[NodeName], Field(min_length=1)]] | None = Field(
        None, min_length=1
    )
    """The plan's satellites, a list for each plane. Null asks the file, or gives each a plane."""
    isl: IslSettings = IslSettings()

    @field_validator("plan_ground", mode="before")
    @classmethod
    def _one_many_or_named(cls, given: Any) -> Any:
        nodes = [given] if isinstance(given, str | int) else given
        return dict.fromkeys(map(str, nodes), "") if isinstance(nodes, list) else nodes

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        if not self.plan and (self.plan_ground or self.plan_planes):
            raise ValueError("plan_ground and plan_planes need `plan`, the path of a file")
        has_ground_steps = self.uplink_radio or self.downlink_radio or self.range_step_km
        if self.access == "sampled" and has_ground_steps:
            raise ValueError(
                "sampled access keeps a link open after its pass, where it has no range; with a"
                " radio or range_step_km, set access to windows"
            )
        return self
