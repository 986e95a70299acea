import hashlib
import sys
from importlib.metadata import version

import pytest

from fedorbit.data.prepare import prepare_dataset
from fedorbit.data.settings import DataSettings
from fedorbit.errors import InputError
from fedorbit.orchestrator.api import resume
from fedorbit.plugin_imports import plugin_imports
from support import SMALL_FLEET

STRATEGY = """
from fedorbit.strategies.base import Plan, Strategy

class Mine(Strategy):
    def plan(self, now):
        import my_rates, my_library
        return Plan(1, rate_scale=my_rates.SCALE)
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes files into a folder that Python imports from."""
    (folder := tmp_path / "lib").mkdir()
    monkeypatch.syspath_prepend(folder)

    def write(files):
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        return folder

    yield write
    for name in [name for name in sys.modules if name.startswith("my_")]:
        del sys.modules[name]


def library(release, more=None):
    return {
        "my_library.py": f"RELEASE = {release}",
        "my_library-0.dist-info/METADATA": f"Name: my-library\nVersion: {release}\n"
        "Requires-Dist: xxhash>=1\nRequires-Dist: torch; extra == 'gpu'\n",
        "my_library-0.dist-info/RECORD": "my_library.py,,\n",
    } | {f"my_library-0.dist-info/{name}": text for name, text in (more or {}).items()}


def imports_of(text):
    return plugin_imports({"strategy": "mine.py"}, {"strategy": text.encode()})


def test_imports_are_followed_to_any_depth_and_none_is_run(write):
    write(
        {
            "my_kit/__init__.py": "raise SystemExit",
            "my_kit/rates.py": "from . import base, NAME\ndef f():\n from .deep.er import x",
            "my_kit/base.py": "from my_kit import rates\nimportlib.import_module('my_named')",
            "my_kit/deep/er.py": "from ..tables import *",
            "my_kit/tables.py": "not Python",
            "my_kit/unused.py": "",
            "my_named.py": "X = 1",
        }
    )
    found = imports_of("import os.path, absent, __main__, fedorbit.state, my_kit.rates")
    parts = ("rates", "base", "deep.er", "tables")
    assert found.modules.keys() == {"my_kit", "my_named", *(f"my_kit.{part}" for part in parts)}
    assert found.modules["my_named"] == hashlib.sha256(b"X = 1").hexdigest()
    assert found.installed == {}


def test_a_library_counts_by_version_unless_it_came_from_a_folder(write):
    write(library(3))
    found = imports_of("from my_library import RELEASE")
    assert (found.modules, found.installed) == (
        {},
        {"my-library": "3", "xxhash": version("xxhash")},
    )
    write(library(3, {"direct_url.json": '{"url": "file:///mine", "dir_info": {}}'}))
    assert imports_of("import my_library").modules.keys() == {"my_library"}


def test_an_entry_point_is_followed(write):
    write(
        {
            "my_method.py": "import my_rates",
            "my_rates.py": "",
            "mine-1.dist-info/METADATA": "Name: mine\nVersion: 1\n",
            "mine-1.dist-info/entry_points.txt": "[fedorbit.strategy]\nMine = my_method:Mine\n",
        }
    )
    found = plugin_imports({"strategy": "mine", "model": "lenet"}, {})
    assert found.modules.keys() == {"my_method", "my_rates"}
    assert found.installed == {"fedorbit.strategy": "my_method:Mine"}


def test_resume_names_a_changed_module_and_accepts_a_newer_library(write, run_tiny):
    files = write({"mine.py": STRATEGY, "my_rates.py": "SCALE = 1.0"} | library(1))
    folder = run_tiny(SMALL_FLEET | {"rounds": 1, "strategy.name": files / "mine.py"}).folder
    write({"my_rates.py": "SCALE = 0.25"})
    with pytest.raises(InputError, match=r"the module my_rates has other content.*put it back"):
        resume(folder, {"rounds": 2}, in_process=True)
    write({"my_rates.py": "SCALE = 1.0"} | library(2))
    assert len(resume(folder, {"rounds": 2}, in_process=True).rounds) == 2


def test_data_are_read_again_when_a_module_of_their_plug_in_changes(write):
    source = (
        "import numpy as np\nfrom fedorbit.data.source import Batch, Contents, DataSource\n"
        "class Mine(DataSource):\n    def read(self):\n        from my_shades import SHADE\n"
        "        return Contents(['a', 'b'], [Batch(np.full((2, 4, 4, 1), SHADE, 'u1'), [0, 1])])"
    )
    for shade in (1, 20):
        folder = write({"mine.py": source, "my_shades.py": f"SHADE = {shade}"})
        sys.modules.pop("my_shades", None)
        assert prepare_dataset(DataSettings(name=str(folder / "mine.py"))).images.max() == shade
