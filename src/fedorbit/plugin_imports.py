"""The code that plug-ins rest on, found by reading their imports and running none of them."""

import ast
import hashlib
import importlib.util
import pkgutil
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from importlib.metadata import Distribution, distributions, entry_points
from pathlib import Path

from fedorbit.plugins import entry_point_group

_IMPORTERS = ("import_module", "__import__")


@dataclass
class Imports:
    modules: dict[str, str] = field(default_factory=dict)
    """The digest of each of the user's own modules, by its name."""
    installed: dict[str, str] = field(default_factory=dict)
    """The version of each library, and the target of each entry point."""


def plugin_imports(names: Mapping[str, str], sources: Mapping[str, bytes]) -> Imports:
    """All that the plug-ins import, at any depth and in any function, but fedorbit and Python.

    `names` gives each section's `name`, and `sources` the text of those that are files.
    """
    # Python remembers what its folders held, and a module may have been added since.
    importlib.invalidate_caches()
    found = Imports()
    pending = [module for source in sources.values() for module in _imported_by(source, "")]
    for section in names.keys() - sources.keys():
        for entry in entry_points(group=entry_point_group(section)):
            if entry.name.lower() == names[section]:
                found.installed[f"fedorbit.{section}"] = entry.value
                pending.append(entry.module)
    seen = set()
    while pending:
        if (name := pending.pop()) not in seen:
            seen.add(name)
            pending += _add_module(name, found)
    return found


def _add_module(name: str, found: Imports) -> Iterator[str]:
    """Adds it and the packages around it, and gives the names that they import."""
    for spec in _specs(name):
        if spec.name in found.modules or not (spec.has_location and spec.origin):
            continue
        if spec.name == "fedorbit" or _is_standard(spec.name, Path(spec.origin)):
            return
        if library := _library_of(spec, Path(spec.origin)):
            _add_library(library, found)
            return
        content = spec.loader.get_data(spec.origin)  # type: ignore[union-attr]
        found.modules[spec.name] = hashlib.sha256(content).hexdigest()
        if spec.origin.endswith(".py"):
            yield from _imported_by(content, spec.parent or "")


def _specs(name: str) -> Iterator[ModuleSpec]:
    """For `a.b.c`, those of `a`, `a.b` and `a.b.c`, as far as they exist.

    `find_spec` on the whole name would run the packages.
    """
    top, *parts = name.split(".")
    if top == "__main__":
        # That is whatever started this process, which may be another program each time.
        return
    try:
        specs = [spec] if (spec := importlib.util.find_spec(top)) else []
    except ValueError:
        # It was made at run time, and has no file.
        return
    yield from specs
    for part in parts:
        finders = [
            (pkgutil.get_importer(folder), f"{package.name}.{part}")
            for package in specs
            for folder in package.submodule_search_locations or ()
        ]
        specs = [spec for finder, full in finders if finder and (spec := finder.find_spec(full))]
        yield from specs


def _imported_by(source: bytes, package: str) -> Iterator[str]:
    """In `from a import b`, `b` may or may not be a module."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        # Whoever imports it reports that.
        return
    for node in ast.walk(tree):
        names = []
        match node:
            case ast.Import():
                names = [alias.name for alias in node.names]
            case ast.ImportFrom():
                stem = "." * node.level + (f"{node.module}." if node.module else "")
                names = [stem + alias.name for alias in node.names]
            case ast.Call(
                func=ast.Name(id=function) | ast.Attribute(attr=function),
                args=[ast.Constant(value=str(name)), *_],
            ) if function in _IMPORTERS:
                names = [name]
        for name in names:
            with suppress(ImportError):
                yield importlib.util.resolve_name(name, package)


def _is_standard(name: str, file: Path) -> bool:
    """A user's `statistics.py` hides Python's."""
    folder = Path(sysconfig.get_path("stdlib")).parent
    return name in sys.stdlib_module_names and file.is_relative_to(folder)


def _library_of(spec: ModuleSpec, file: Path) -> Distribution | None:
    """One installed from the user's own folder is none: it changes while its version stays."""
    root = file.parents[spec.name.count(".") + (spec.submodule_search_locations is not None)]
    for library in distributions(path=[str(root)]):
        if record := library.read_text("RECORD"):
            holds_it = f"\n{file.relative_to(root).as_posix()}," in f"\n{record}"
        elif not any(map(library.read_text, ("METADATA", "PKG-INFO", ""))):
            # What is left of a removed package. Once Dask is imported, asking its name raises.
            continue
        else:
            # Debian strips the list of files from its packages.
            tops = (library.read_text("top_level.txt") or library.name or "").lower().split()
            holds_it = root.name.endswith("-packages") and spec.name.lower() in tops
        if holds_it:
            return None if _is_from_a_folder(library) else library
    return None


def _is_from_a_folder(library: Distribution) -> bool:
    # conda's packages keep the note of the folder that they were built in.
    is_conda = (library.read_text("INSTALLER") or "").strip() == "conda"
    return '"dir_info"' in (library.read_text("direct_url.json") or "") and not is_conda


def _add_library(library: Distribution, found: Imports) -> None:
    """With the libraries that it requires."""
    if library.name in found.installed or library.name == "fedorbit":
        return
    found.installed[library.name] = library.version
    for requirement in library.requires or ():
        if not re.search(r";.*\bextra\b", requirement):
            name = re.split(r"[^\w.-]", requirement)[0]
            if required := next(iter(distributions(name=name)), None):
                _add_library(required, found)
