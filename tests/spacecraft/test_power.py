from importlib.resources import files

import numpy as np
import pytest
from skyfield.api import EarthSatellite, load, load_file

from fedorbit.errors import InputError
from fedorbit.orbits.fleet import build_fleet
from fedorbit.orbits.sunlight import sunlit_shares
from fedorbit.scenario.loading import load_scenario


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
    keys = {"start": "2026-03-20T14:46Z", "constellation.inclination_deg": 0}
    scenario = load_scenario("demo", keys)
    lit = sunlit_shares(build_fleet(scenario)[:1], scenario.start, np.linspace(0, period_s, 192))
    assert 1 - lit.mean() == pytest.approx(np.arcsin(6378 / 6921) / np.pi, abs=0.003)


def test_work_resumes_only_above_the_floor():
    with pytest.raises(InputError, match="resume_ratio should lie above floor_ratio"):
        load_scenario("demo", {"power.resume_ratio": 0.3, "compute.samples_per_s": 50})


def test_power_needs_a_compute_rate():
    with pytest.raises(InputError, match=r"power needs compute\.samples_per_s"):
        load_scenario("demo", {"power.capacity_wh": 20})
