import pytest

from fedorbit.orchestrator.api import run
from pages.drawn import DOVES, EVENTFUL, POSTCARDS


def shared_run(name, keys):
    """Tests copy it before they write."""

    def folder(tmp_path_factory):
        return run("demo", keys, out=tmp_path_factory.mktemp(name), in_process=True).folder

    return pytest.fixture(folder, scope="session", name=name)


# Their stations are named like code.
eventful = shared_run("eventful", EVENTFUL)
doves = shared_run("doves", DOVES)
postcards = shared_run("postcards", POSTCARDS)
