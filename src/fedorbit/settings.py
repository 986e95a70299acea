"""The base of every section of a scenario."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator, model_validator

from fedorbit.errors import suggest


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
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key {key!r}; {suggest(str(key), cls.model_fields)}")
        return given

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_booleans_as_numbers(cls, given: Any, info: ValidationInfo) -> Any:
        # YAML reads `yes` and `no` as booleans, which pydantic would take for 1 and 0.
        kind = cls.model_fields[str(info.field_name)].annotation
        if isinstance(given, bool) and kind in (int, float, int | None, float | None):
            raise ValueError("should be a number, not true or false")
        return given
