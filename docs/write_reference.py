"""Writes reference.md, the tables of scenario keys, from the schema. A test keeps it current."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from fedorbit.agents.registry import BUILT_IN, settings_class
from fedorbit.network.codecs.built_in import TopK
from fedorbit.network.settings import CodecChoice
from fedorbit.scenario.schema import Scenario
from fedorbit.strategies.base import Strategy

PAGE = Path(__file__).with_name("reference.md")
TITLE = "# Scenario reference\n\n<!-- Written by docs/write_reference.py. -->\n"
HEAD = "| Key | Default | Meaning |\n|---|---|---|"


def groups_in(annotation: Any, path: str) -> Iterator[tuple[type[BaseModel], str]]:
    """The groups of keys within an optional value or a list, each with its dotted prefix."""
    if get_origin(annotation) is None and isinstance(annotation, type):
        if issubclass(annotation, BaseModel):
            yield annotation, f"{path}."
        return
    for inner in get_args(annotation):
        yield from groups_in(inner, f"{path}.0" if get_origin(annotation) is list else path)


def rows(section: type[BaseModel], prefix: str) -> Iterator[str]:
    for name, field in section.model_fields.items():
        if prefix + name == "data.targets":
            continue  # It follows from the task.
        value = field.get_default(call_default_factory=True)
        if not isinstance(value, BaseModel) or isinstance(value, CodecChoice):
            default = "required"
            if not field.is_required():
                default = f"`{json.dumps(to_jsonable_python(value)).strip(chr(34))}`"
            yield f"| `{prefix}{name}` | {default} | {' '.join(str(field.description).split())} |"
        # The ground's radios have the keys of links.isl.radio.
        groups = () if name.endswith("_radio") else groups_in(field.annotation, prefix + name)
        for group, inner_prefix in groups:
            yield from rows(group, inner_prefix)


def page() -> str:
    common = list(rows(Strategy.Settings, "strategy."))
    parts = [TITLE, HEAD, *rows(Scenario, ""), "\n## Keys of every strategy\n", HEAD, *common]
    for name in BUILT_IN:
        own = [row for row in rows(settings_class(name), "strategy.") if row not in common]
        parts += [f"\n## Keys of `{name}`\n", HEAD, *own]
    parts += ["\n## Keys of the codec `top_k`\n", HEAD, *rows(TopK.Settings, "links.compression.")]
    return "\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
