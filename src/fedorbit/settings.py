"""The base of every section of a scenario."""

import reprlib
from datetime import UTC, datetime
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from fedorbit.errors import InputError, suggest

Section = TypeVar("Section", bound=BaseModel)


class Settings(BaseModel):
    """A frozen group of scenario keys that refuses keys it does not know."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and cls.model_config.get("extra") == "forbid":
            for key in given:
                section, dot, rest = str(key).partition(".")
                if dot and section in cls.model_fields:
                    raise ValueError(f"unknown key {key!r}; nest it, as {section}: {{{rest}: ...}}")
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key {key!r}; {_meant(str(key), cls)}")
        return given

    @field_validator("*", mode="before")
    @classmethod
    def _read_as_meant(cls, given: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[str(info.field_name)].annotation
        if isinstance(given, str) and get_origin(kind) is Literal:
            return next((c for c in get_args(kind) if str(c).lower() == given.lower()), given)
        # pydantic would take them for 1 and 0.
        if isinstance(given, bool) and kind in (int, float, int | None, float | None):
            raise ValueError("should be a number, not true or false")
        return given


def read_instant(given: object) -> datetime:
    """A time in ISO 8601, in UTC unless it gives an offset."""
    # pydantic alone would take a bare year for seconds since 1970.
    try:
        instant = datetime.fromisoformat(str(given).upper())
    except ValueError:
        raise ValueError(f"{given!r} is not a time like 2026-01-01T00:00:00Z") from None
    if not 1957 <= instant.year <= 2200:
        raise ValueError("the year should lie between 1957 and 2200")
    return instant.astimezone(UTC) if instant.tzinfo else instant.replace(tzinfo=UTC)


def _meant(key: str, section: type[BaseModel]) -> str:
    """A key that belongs one level down, or else the nearest at this level."""
    below = [
        f"{name}.{key}"
        for name, field in section.model_fields.items()
        if isinstance(field.default, BaseModel) and key in type(field.default).model_fields
    ]
    return f"did you mean {' or '.join(below)}?" if below else suggest(key, section.model_fields)


def check_settings(kind: type[Section], given: Any, section: str = "") -> Section:
    """`given` as a `kind`, or an InputError that names the first wrong key, under `section`."""
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(
            str(part) for part in (section, *problem["loc"]) if part not in ("", "[key]")
        )
        match problem["type"]:
            case "value_error":
                cause = str(problem["ctx"]["error"])
            case "missing":
                cause = "is missing; add it"
            case "model_type" | "dict_type":
                cause = f"should hold keys, as in {{key: value}}, not {problem['input']!r:.60}"
                if key in ("data", "model", "strategy") and isinstance(problem["input"], str):
                    cause += f"; did you mean {key}.name?"
            case _:
                rule = problem["msg"].removeprefix("Input ")
                cause = f"{rule} (given: {reprlib.repr(problem['input'])})"
        raise InputError(f"{key}: {cause}" if key else cause) from None
