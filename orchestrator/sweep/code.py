"""The code that a cell runs, as far as it does not travel with the cell."""

import hashlib
import importlib.util
import json
from collections.abc import Mapping
from pathlib import Path

from fedorbit.errors import InputError
from fedorbit.scenario.loading import scenario_imports
from fedorbit.scenario.schema import Scenario

# In a checkout these are folders side by side, and once installed the first holds the others.
_PACKAGES = ("fedorbit", "fedorbit.orchestrator", "fedorbit.services")


def own_source_digest() -> str:
    """The same for a checkout and for what was installed from it."""
    digests = {}
    for package in _PACKAGES:
        spec = importlib.util.find_spec(package)
        assert spec and spec.origin
        folder = Path(spec.origin).parent
        for path in folder.rglob("*.py"):
            parts = path.relative_to(folder).with_suffix("").parts
            # Editors keep files such as `.#fedavg.py` and `.ipynb_checkpoints` there.
            if all(part.isidentifier() for part in parts):
                digests[".".join([package, *parts])] = hashlib.sha256(path.read_bytes()).hexdigest()
    return hashlib.sha256(json.dumps(digests, sort_keys=True).encode()).hexdigest()


def refuse_other_code(
    scenario: Scenario, sources: Mapping[str, bytes], own_source: str, modules: Mapping[str, str]
) -> None:
    """Or a result would be filed under the key of code that did not give it."""
    cure = "start the sweep again, with the same code wherever its cells run"
    if own_source_digest() != own_source:
        raise InputError(f"fedorbit's source is not that which the sweep began with; {cure}")
    found = scenario_imports(scenario, sources).modules
    if differing := {name for name, _ in found.items() ^ modules.items()}:
        raise InputError(f"the module {min(differing)} is not as the sweep found it; {cure}")
