"""Finding a plug-in, such as a strategy: built in, an entry point, or a user's file."""

import hashlib
import importlib.util
import pkgutil
import sys
import threading
import traceback
from collections.abc import Mapping, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from fedorbit.errors import InputError, suggest

Plugin = TypeVar("Plugin")
MODULE_PREFIX = "fedorbit_plugin_"
_LOCKS: "dict[str, threading.RLock]" = {}
_WHOLE_MODULES: dict[str, ModuleType] = {}
_REGISTERED_SOURCES: dict[str, bytes] = {}
_IMPORTED_FILES: set[str] = set()
_BASES = {
    "Method": "fedorbit.strategies.base.Strategy or fedorbit.agents.Method",
    "Task": "fedorbit.training.tasks.Task",
    "Codec": "fedorbit.network.codecs.Codec or ChangeCodec",
}


def lock_around_plugins(purpose: str) -> "threading.RLock":
    """A lock that is held while a plug-in's code runs."""
    return _LOCKS.setdefault(purpose, threading.RLock())


def abandon_locks() -> None:
    """A thread that hangs never gives its locks back, so later runs in this process get new."""
    _LOCKS.clear()


def names_file(name: str) -> bool:
    """Whether a scenario's `name` is the path of a plug-in file."""
    return name.lower().endswith(".py")


def entry_point_group(section: str) -> str:
    return "fedorbit.codec" if section.endswith(".compression") else f"fedorbit.{section}"


def find_plugin(
    section: str, name: str, base: type[Plugin], built_in: Mapping[str, str]
) -> type[Plugin]:
    """The subclass of `base` that `<section>.name` names.

    `built_in` maps names to `module:Class`, so that only the chosen one is imported. Installed
    packages add names through the section's entry point group.
    """
    if names_file(name):
        return _only_subclass(import_file(section, name), section, name, base)
    found = find_installed(section, name, built_in)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{section}.name: {name!r} is not a subclass of {base.__name__}")
    return found


def find_installed(section: str, name: str, built_in: Mapping[str, str]) -> Any:
    """Whatever a built-in name or an entry point stands for."""
    if name in built_in:
        return pkgutil.resolve_name(built_in[name])
    group = entry_points(group=entry_point_group(section))
    installed = {each.name.lower(): each for each in group}
    if name not in installed:
        files = [f"{name}.py"] if Path(f"{name}.py").is_file() else []
        hint = suggest(name, files or [*built_in, *installed])
        raise InputError(f"{section}.name: {name!r} is no known name or .py file; {hint}")
    try:
        return installed[name].load()
    except (Exception, SystemExit) as error:
        raise InputError(f"{section}.name: {name}: {describe_error(error)}") from error


def register_source(name: str, source: bytes) -> str:
    """A name under which `find_plugin` finds this text, whatever becomes of its file."""
    alias = str(Path(_digest(source), Path(name).name))
    _REGISTERED_SOURCES[alias] = source
    return alias


def _digest(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()[:16]


def read_source(section: str, path: Path) -> bytes:
    """The text of a plug-in file, or of one registered under that name."""
    try:
        return _REGISTERED_SOURCES.get(str(path)) or path.read_bytes()
    except OSError as error:
        raise InputError(f"{section}.name: cannot read {path}: {error.strerror}") from error


def import_file(section: str, name: str) -> ModuleType:
    source = read_source(section, path := Path(name))
    # Named by content, so that a file edited between two runs in one notebook is read again.
    module_name = MODULE_PREFIX + _digest(source)
    with lock_around_plugins("import"):
        if module_name not in _WHOLE_MODULES:
            module = sys.modules[module_name] = ModuleType(module_name)
            module.__file__ = str(path)
            _IMPORTED_FILES.add(str(path))
            try:
                exec(compile(importlib.util.decode_source(source), path, "exec"), vars(module))
            except (Exception, SystemExit) as error:
                del sys.modules[module_name]
                failure = describe_failure(error, path)
                if isinstance(error, ModuleNotFoundError):
                    failure += "; a plug-in can import installed packages, but not files beside it"
                raise InputError(f"{section}.name: {failure}") from error
            _WHOLE_MODULES[module_name] = module
        return _WHOLE_MODULES[module_name]


def describe_failure(error: BaseException, path: Path | str) -> str:
    """An error raised by a user's file, with the line of that file that it came from."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if Path(frame.filename).name == Path(path).name]
    place = f"{path}, line {lines[-1]}" if lines else str(path)
    if isinstance(error, SystemExit):
        return f"{place} called sys.exit(); a plug-in returns, or raises an error"
    hint = "; return new arrays rather than changing those given" * ("read-only" in str(error))
    return f"{place}: {type(error).__name__}: {error}{hint}"


def describe_error(error: BaseException) -> str:
    """One line on an unexpected error, placed in a user's file if it passed through one."""
    files = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
    in_plugins = [file for file in files if file in _IMPORTED_FILES]
    return describe_failure(error, Path((in_plugins or files)[-1]).name)


def describe_place(stacks: Sequence[traceback.StackSummary]) -> str:
    """The line of a user's file that is nearest the top of a stack, or else the first's top.

    The other threads may only be waiting for a lock that this one holds.
    """
    frames = [(depth, frame) for stack in stacks for depth, frame in enumerate(reversed(stack))]
    in_plugins = [each for each in frames if each[1].filename in _IMPORTED_FILES]
    _, frame = min(in_plugins or frames, key=lambda each: each[0])
    return f"{Path(frame.filename).name}, line {frame.lineno}, in {frame.name},"


def _only_subclass(module: ModuleType, section: str, name: str, base: type[Plugin]) -> type[Plugin]:
    own = {
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, base)
        if value.__module__ == module.__name__
    }
    leaves = [kind for kind in own if not any(kind in other.__mro__[1:] for other in own)]
    if len(leaves) != 1:
        raise InputError(
            f"{section}.name: {name} must define one subclass of"
            f" {_BASES.get(base.__name__) or f'{base.__module__}.{base.__name__}'}, and it defines"
            f" {len(leaves)}"
        )
    return leaves[0]
