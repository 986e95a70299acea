from importlib.resources import files

import numpy as np
import pytest
from skyfield.api import EarthSatellite, load, load_file

from fedorbit.errors import InputError
from fedorbit.orbits.fleet import build_fleet
from fedorbit.orbits.sunlight import sunlit_shares
from fedorbit.orchestrator.engine.batteries import Batteries
from fedorbit.scenario.loading import load_scenario
from fedorbit.transport.node_pb2 import Hop, Transfer


def batteries(power, **keys):
    scenario = load_scenario("demo", {"power": power, "compute.samples_per_s": 50, **keys})
    return Batteries(scenario, build_fleet(scenario))


def transfer(*hops):
    return Transfer(hops=[Hop(src=a, dst=b, start_s=5, end_s=5 + length) for a, b, length in hops])


def test_eclipses_agree_with_skyfield_and_jpls_sun():
    # Skyfield ships these few days of DE430 for its own tests.
    planets = load_file(str(files("skyfield") / "tests/data/de430-2015-03-02.bsp"))
    scenario = load_scenario("demo", {"start": "2015-03-02T00:00Z"})
    fleet, timescale = build_fleet(scenario)[::4], load.timescale()
    ours = sunlit_shares(fleet, scenario.start, np.arange(0, 6001, 30.0))
    times = timescale.utc(2015, 3, 2, 0, 0, np.arange(6000) + 0.5)
    # The full nutation series is most of Skyfield's time here, and moves nothing that matters.
    times._nutation_angles_radians = np.zeros((2, 6000))
    for craft, shares in zip(fleet, ours, strict=True):
        lit = EarthSatellite.from_satrec(craft.elements, timescale).at(times).is_sunlit(planets)
        assert 0.5 < lit.mean() < 0.9
        assert 30 * shares == pytest.approx(lit.reshape(-1, 30).sum(axis=1), abs=2)
    planets.close()


def test_the_eclipse_of_an_equatorial_orbit_at_the_equinox():
    period_s = 2 * np.pi * np.sqrt(6921**3 / 398_600)
    keys = {"start": "2026-03-20T14:46Z", "round_s": period_s, "constellation.inclination_deg": 0}
    reading = batteries({}, **keys).advance(0, [], {})["sat-0-0"]
    assert 1 - reading.sunlit_ratio == pytest.approx(np.arcsin(6378 / 6921) / np.pi, abs=0.003)


def test_each_load_is_paid_by_the_right_satellite():
    cells = batteries({"solar_w": 0, "idle_w": 12, "training_w": 36, "radio_w": 72})
    transfers = [
        transfer(("relay-0", "sat-0-1", 50), ("sat-0-1", "sat-0-2", 100)),
        transfer(("relay-1", "sat-1-0", 50)),
        transfer(("sat-1-0", "relay-1", 50)),
        transfer(("ground", "sat-2-0", 50)),
        transfer(("sat-2-1", "ground", 200)),
    ]
    readings = cells.advance(0, transfers, {"sat-0-1": 100, "sat-3-3": 600})
    spent_wh = {name: 32 - charge_wh for name, charge_wh in cells.charge_wh.items()}
    beyond_idle = {"sat-0-0": 1, "sat-0-1": 2 + 1, "sat-2-1": 4, "sat-3-3": 6}
    assert spent_wh == pytest.approx({name: 1 + beyond_idle.get(name, 0) for name in spent_wh})
    assert readings["sat-3-3"].charge_ratio == pytest.approx(25 / 40)


def test_the_sun_charges_by_the_sunlit_share_up_to_the_capacity():
    cells = batteries({"first_charge_ratio": 0.5, "solar_w": 24, "idle_w": 0})
    readings = cells.advance(3, [], {})
    assert {0, 1} < {reading.sunlit_ratio for reading in readings.values()}
    for name, reading in readings.items():
        assert cells.charge_wh[name] == pytest.approx(20 + 2 * reading.sunlit_ratio)
    full = batteries({"solar_w": 1e4}, round_s=7000).advance(0, [], {})
    assert max(reading.charge_ratio for reading in full.values()) == 1


def test_a_drained_satellite_rests_until_it_has_recharged():
    cells = batteries({})
    assert cells.resting() == frozenset()
    cells.advance(0, [], {"sat-1-1": 1e6})
    assert (cells.resting(), cells.charge_wh["sat-1-1"]) == ({"sat-1-1"}, 0)
    restored = batteries({})
    restored.charge_wh = dict(cells.charge_wh)
    for index in range(1, 40):
        assert restored.advance(index, [], {}) == cells.advance(index, [], {})
    assert cells.resting() == frozenset()


def test_power_needs_a_compute_rate():
    with pytest.raises(InputError, match=r"power needs compute\.samples_per_s"):
        load_scenario("demo", {"power.capacity_wh": 20})
