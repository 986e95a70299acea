"""From a scenario's `compression` keys to a codec."""

import inspect

from fedorbit.errors import InputError
from fedorbit.network.codecs.base import ChangeCodec, Codec
from fedorbit.network.settings import CodecChoice
from fedorbit.plugins import find_plugin
from fedorbit.scenario.schema import Scenario
from fedorbit.settings import check_settings

BUILT_IN = {
    "float16": "fedorbit.network.codecs.built_in:Float16",
    "int8": "fedorbit.network.codecs.built_in:Int8",
    "top_k": "fedorbit.network.codecs.built_in:TopK",
}


def build_codec(section: str, choice: CodecChoice) -> Codec | None:
    """None for `none`."""
    if choice.name == "none":
        check_settings(Codec.Settings, choice.model_extra, section)
        return None
    names = {"none": ""} | BUILT_IN
    kind = find_plugin(section, choice.name, Codec, names)  # type: ignore[type-abstract]
    base = ChangeCodec if issubclass(kind, ChangeCodec) else Codec
    if inspect.isabstract(kind):
        raise InputError(f"{section}.name: {kind.__name__} needs both encode and decode")
    if not issubclass(kind.Settings, base.Settings):
        raise InputError(
            f"{section}.name: derive {kind.__name__}.Settings from {base.__name__}.Settings"
        )
    return kind(check_settings(kind.Settings, choice.model_extra, section))


def with_codec_settings(scenario: Scenario, section: str) -> Scenario:
    """The scenario with every key of that section's codec filled in."""
    codec = build_codec(section, scenario.section(section))
    keys = codec.settings.model_dump(mode="json") if codec else {}
    return scenario.with_keys(section, **keys)
