import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(request, tmp_path_factory):
    """Tests never touch the user's cache. FEDORBIT_TEST_CACHE keeps theirs between sessions."""
    folder = os.environ.get("FEDORBIT_TEST_CACHE") or tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FEDORBIT_CACHE", str(folder))
        yield Path(folder)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("FEDORBIT_TEST_DATA")
    if not folder:
        pytest.skip("set FEDORBIT_TEST_DATA to a folder that holds EuroSAT_RGB.zip")
    return Path(folder).absolute()


@pytest.fixture
def run_tiny(tmp_path):
    """Runs the demo on tiny data, in process unless told otherwise, each time in a new folder."""
    from fedorbit.orchestrator.api import run
    from support import TINY

    folders = (tmp_path / f"run-{index}" for index in range(1000))

    def run_tiny(overrides=None, scenario="demo", in_process=True):
        return run(scenario, TINY | (overrides or {}), out=next(folders), in_process=in_process)

    return run_tiny
