"""The scenario's `constellation` section: a Walker pattern, several, or a file of elements."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from fedorbit.errors import InputError
from fedorbit.scenario.text_files import read_limited
from fedorbit.settings import Settings

MAX_SATELLITES = 20_000
FOUND = "found"
"""Not for users: in a dump, what loading found in the file, so that nodes need not read it."""

Entries = Annotated[list[Annotated[str, Field(min_length=1, max_length=200)]], Field(min_length=1)]


class Shell(Settings):
    pattern: Literal["delta", "star"] = "delta"
    """Walker Delta spreads the planes' ascending nodes over 360°, and Walker Star over 180°."""
    planes: int = Field(5, ge=1)
    """Orbital planes."""
    per_plane: int = Field(4, ge=1)
    """Satellites in each plane."""
    altitude_km: float = Field(550, ge=160, le=40_000)
    """Height of the circular orbits above a sphere of 6,371 km."""
    inclination_deg: float = Field(53, ge=0, le=180)
    """Inclination of every plane."""
    phasing: int = Field(1, ge=0)
    """Walker's F: each plane leads the last by F / (planes × per_plane) of a turn."""


class Selection(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    select: Entries | None = None
    """Of `elements`, only these names or catalogue numbers; in a name, `*` stands for any text."""
    exclude: Entries | None = None
    """Of `elements`, not these."""
    plane_members: list[Entries] | None = Field(None, min_length=1)
    """Planes of your own: for each, its names or numbers in ring order, the relay's host first."""
    min_per_plane: int | None = Field(None, ge=1)
    """Smaller planes stay out of a run; null is half the largest plane, but at most 6."""
    shell_depth_km: float = Field(10, gt=0)
    """The mean altitudes in one shell span at most this."""
    plane_gap_deg: float = Field(1, gt=0, le=180)
    """A gap this wide, in inclination or between neighbouring orbits, separates two planes."""
    max_age_days: float = Field(30, gt=0)
    """A satellite is left out if its nearest epoch is further than this from `start`."""

    @field_validator("select", "exclude", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | int) else given


@dataclass(frozen=True)
class Found:
    """A file of elements, or a contact plan, as it was when the scenario was loaded."""

    sha256: str
    plane_sizes: list[int]
    content: bytes | None = field(default=None, compare=False, repr=False)

    def read(self, key: str, path: Path, max_bytes: int) -> bytes:
        """That content. A scenario that came as JSON has to read the file again."""
        if self.content is not None:
            return self.content
        content = read_limited(path, max_bytes)
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise InputError(f"{key}: {path} has changed; start again")
        return content


KEYS_OF = {
    "elements": ("elements", "verify_checksums", *Selection.model_fields),
    "shells": ("shells",),
    "walker": tuple(Shell.model_fields),
}


class ConstellationSettings(Selection, Shell):
    elements: Path | None = None
    """A file of TLEs or OMMs, in place of a Walker pattern."""
    verify_checksums: bool = True
    """Leaves out a TLE whose checksum is wrong. Turn it off for a generator that computes none."""
    shells: list[Shell] | None = Field(None, min_length=1, max_length=100)
    """Several Walker patterns in place of one. Planes are numbered on from shell to shell."""

    _found: Found | None = PrivateAttr(None)

    @model_validator(mode="wrap")
    @classmethod
    def _of_one_kind(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(given, dict):
            return validate(given)
        self = validate({key: value for key, value in given.items() if key != FOUND})
        stated = {key for key in self.model_fields_set if given[key] is not None}
        if foreign := stated - set(KEYS_OF[self.kind]):
            key = min(foreign)
            if key in KEYS_OF["elements"]:
                raise ValueError(
                    f"{key} needs `elements`, the path of a file; add it or drop {key}"
                )
            raise ValueError(f"{key} does not go with {self.kind}; keep one of the two")
        if sum(shell.planes * shell.per_plane for shell in self.walker_shells) > MAX_SATELLITES:
            raise ValueError(f"planes × per_plane may be at most {MAX_SATELLITES:,}")
        self._found = Found(**given[FOUND]) if FOUND in given else None
        return self

    @model_serializer(mode="wrap")
    def _keys_in_use(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        every = dump(self)
        # With a contact plan, none is in use.
        used = () if self._found and not self.elements else KEYS_OF[self.kind]
        keys = {key: every[key] for key in used if key in every}
        if self._found:
            keys[FOUND] = {"sha256": self._found.sha256, "plane_sizes": self._found.plane_sizes}
        return keys

    @property
    def kind(self) -> str:
        return "elements" if self.elements else "shells" if self.shells else "walker"

    @property
    def walker_shells(self) -> list[Shell]:
        return [] if self.elements else self.shells or [self]

    @property
    def found(self) -> Found:
        if self._found is None:
            raise ValueError("the elements have not been read; use load_scenario")
        return self._found

    def with_found(self, found: Found) -> Self:
        copy = self.model_copy()
        copy._found = found
        return copy

    @property
    def plane_sizes(self) -> list[int]:
        if self.elements or self._found:
            return list(self.found.plane_sizes)
        return [shell.per_plane for shell in self.walker_shells for _ in range(shell.planes)]
