import itertools

import numpy as np
import pytest
from engine.simulation import PLUGINS, POLE, simulate

from fedorbit.names import LINKS
from fedorbit.network.plan import CONTACT_COLUMNS, NO_STATION, ContactPlan
from fedorbit.network.planning import Planner

STATIONS = ["north", "south"]


@pytest.fixture
def cheap(tmp_path):
    """Runs the demo with a small model, each time in a new folder."""
    folders = (tmp_path / f"run-{index}" for index in itertools.count())
    return lambda keys, **options: simulate(next(folders), keys, **options)


@pytest.fixture
def planned(cheap, monkeypatch):
    """Runs four satellites for 1,000 s over these contacts, in place of their orbits'."""

    def planned(contacts, keys):
        def plan(planner, with_backhaul):
            nodes = planner._scenario.nodes
            rows = [
                (
                    *(nodes.index(c.src), nodes.index(c.dst), LINKS.index(c.link)),
                    STATIONS.index(c.station) if c.station else NO_STATION,
                    *(c.start_s, c.end_s, c.rate_mbps, c.delay_s, c.loss),
                )
                for c in contacts
            ]
            return ContactPlan(nodes, STATIONS, np.array(rows, CONTACT_COLUMNS))

        monkeypatch.setattr(Planner, "plan", plan)
        stations = [{"name": name, "lat_deg": 0, "lon_deg": 0} for name in STATIONS]
        return cheap(POLE | {"ground.stations": stations, "rounds": 4, "round_s": 250} | keys)

    return planned


@pytest.fixture
def scripted(planned):
    def scripted(contacts, *script, faults=(), **keys):
        strategy = {"name": str(PLUGINS / "scripted.py"), "script": list(script)}
        return planned(contacts, {"strategy": strategy, "faults": list(faults)} | keys)

    return scripted
