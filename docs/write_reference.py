"""Rewrites the tables of keys in scenarios.md from the schema. A test keeps them current."""

import json
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from fedorbit.scenario.schema import Scenario
from fedorbit.strategies.registry import BUILT_IN, find_strategy

PAGE = Path(__file__).with_name("scenarios.md")
MARK = "<!-- The rest is written by docs/write_reference.py. -->\n"
HEAD = "| Key | Default | Meaning |\n|---|---|---|"


def rows(section: BaseModel, prefix: str) -> Iterator[str]:
    defaults = section.model_dump(mode="json")
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if isinstance(value, BaseModel):
            yield from rows(value, f"{prefix}{name}.")
            continue
        is_group = isinstance(value, list) and isinstance(value[0], BaseModel)
        default = "one, as below" if is_group else f"`{json.dumps(defaults[name]).strip(chr(34))}`"
        yield f"| `{prefix}{name}` | {default} | {' '.join(str(field.description).split())} |"
        if is_group:
            yield from rows(value[0], f"{prefix}{name}.0.")


def page() -> str:
    parts = [PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK, "## Keys\n", HEAD]
    parts += rows(Scenario(), "")
    for name in BUILT_IN:
        parts += [
            f"\n## Keys of `{name}`\n",
            HEAD,
            *rows(find_strategy(name).Settings(), "strategy."),
        ]
    return "\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
