import csv
import math

import numpy as np
import pytest
from skyfield.api import EarthSatellite, load, wgs84

from fedorbit.errors import InputError
from fedorbit.network.conditions import Conditions
from fedorbit.network.planning import Planner
from fedorbit.network.radios import DVB_S2_MODES, Radio
from fedorbit.network.router import Router
from fedorbit.scenario.loading import format_scenario, load_scenario
from support import check_ledger, read_table

TIMESCALE = load.timescale()
# Weak enough to pass through most modes, and to fail low in the sky.
X_BAND = {"frequency_mhz": 8200, "power_dbm": 27, "transmit_gain_dbi": 6, "receive_gain_dbi": 30}
X_BAND |= {"noise_k": 200, "losses_db": 2, "margin_db": 1, "symbol_rate_mbaud": 2}


def x_band_mbps(range_km):
    """In watts, by Friis."""
    wavelength_km = 0.299792458 / 8200
    received_w = 10 ** ((-3 + 6 + 30 - 2 - 1) / 10) * (wavelength_km / 4 / np.pi / range_km) ** 2
    ratio_db = 10 * np.log10(received_w / (1.380649e-23 * 200 * 2e6))
    return np.max([2 * bits * (ratio_db >= needed) for needed, bits in DVB_S2_MODES], axis=0)


def test_floripasats_published_budget():
    radio = Radio.model_validate("FloripaSat-2")
    assert radio.path_loss_db(2705) == pytest.approx(154.2, abs=0.1)
    assert radio.energy_to_noise_db(2705) == pytest.approx(13.4, abs=0.1)


def test_a_fixed_rate_holds_while_the_budget_closes_and_a_margin_shortens_its_reach():
    radio = Radio.model_validate({"name": "floripasat-2", "needed_ebn0_db": 7.39, "margin_db": 6})
    assert list(radio.rates_mbps(np.array([500, 2690, 2730]))) == [0.0096, 0.0096, 0]


@pytest.mark.slow
def test_no_mode_of_the_standard_beats_those_that_are_kept(real_data):
    with (real_data / "radio/dvbs2.csv").open() as file:
        modes = [(float(row[3]), float(row[1])) for row in list(csv.reader(file))[1:]]
    best = [m for m in modes if not any(db <= m[0] and bits > m[1] for db, bits in modes)]
    assert np.array(DVB_S2_MODES) == pytest.approx(np.array(sorted(best)), abs=0.011)


def test_the_bytes_of_a_pass_are_the_integral_of_its_rate():
    keys = {"links.downlink_radio": X_BAND, "links.isl.topology": "none", "rounds": 1}
    planner = Planner(scenario := load_scenario("eurosat", keys))
    plan, site, rates_seen = planner.plan(), wgs84.latlon(51, 13), set()
    router = Router(plan, Conditions(), 86_400)
    satellite = EarthSatellite.from_satrec(planner.fleet[0].elements, TIMESCALE)
    # The uplink has no radio, and so lasts the whole pass.
    for whole in list(plan.link("ground sat-0-0 uplink").ending_after(0))[:4]:
        edges_s = np.linspace(whole.start_s, whole.end_s, 2001)
        times = TIMESCALE.from_datetime(scenario.start) + (edges_s[1:] + edges_s[:-1]) / 2 / 86400
        rates_mbps = x_band_mbps((satellite - site).at(times).distance().km)
        integral_bytes = 125_000 * rates_mbps.mean() * (whole.end_s - whole.start_s)
        size_bytes = int(integral_bytes * 1.01) + 1
        steps = router.every_step("sat-0-0", "ground", 0, size_bytes, ["downlink"], whole.start_s)
        sent_bytes = sum(step.size_bytes for step in steps if step.end_s <= whole.end_s)
        assert sent_bytes == pytest.approx(integral_bytes, rel=0.001)
        rates_seen |= set(rates_mbps)
    assert 0 in rates_seen
    assert len(rates_seen) > 8


def test_the_rate_between_satellites_follows_their_range():
    # 10 dB more, which is a range of √10 times as much.
    radio = X_BAND | {"receive_gain_dbi": 23, "transmit_gain_dbi": 23}
    planner = Planner(load_scenario("crosslink", {"links.isl.radio": radio, "rounds": 1}))
    table = planner.table[planner.table["station"] < 0][::37]
    for src, dst, _, _, start_s, end_s, rate_mbps, delay_s, _ in table.tolist():
        at_s = np.linspace(start_s, end_s, 5) + np.array([0.02, 0, 0, 0, -0.02])
        ends_km = [
            [planner.fleet[end - 1].elements.sgp4_tsince(each / 60)[1] for each in at_s]
            for end in (src, dst)
        ]
        ranges_km = np.linalg.norm(np.subtract(*ends_km), axis=1)
        assert x_band_mbps(ranges_km / 10**0.5) == pytest.approx(np.full(5, rate_mbps))
        assert delay_s == pytest.approx(ranges_km.max() / 299_792.458, abs=2e-6)
    assert len(set(table["rate_mbps"])) > 5


def test_a_run_sends_at_each_modes_rate_and_weather_can_be_a_fault(run_tiny):
    slow = X_BAND | {"symbol_rate_mbaud": 0.002, "power_dbm": -3}
    keys = {"links.downlink_radio": slow, "links.uplink_radio": "ka-uplink", "rounds": 8}
    rain = {"kind": "slow", "target": "station:*", "rate_factor": 0.5, "rounds": None}
    rates = []
    for faults in ([], [rain]):
        folder = run_tiny(keys | {"faults": faults}).folder
        down = [row for row in check_ledger(folder) if row["link"] == "downlink"]
        assert sum(row["outcome"] == "partial" for row in down) > 5
        links = read_table(folder, "links")
        rates.append({float(row["rate_mbps"]) for row in links if row["link"] == "downlink"})
        assert min(float(row["rate_mbps"]) for row in links if row["link"] == "uplink") > 100
    assert rates[0] <= {0.002 * bits for _, bits in DVB_S2_MODES}
    assert rates[1] == {rate / 2 for rate in rates[0]}


def test_a_change_of_mode_is_no_new_contact_to_an_agent(run_tiny, tmp_path):
    (tmp_path / "hears.py").write_text(
        "from fedorbit.agents import Agent, Method\n"
        "class Ear(Agent):\n"
        "    def on_contact(self, node, contact):\n"
        "        node.log('heard', subject=contact.station)\n"
        "class Hears(Method):\n"
        "    satellite = Ear\n"
    )
    keys = {"strategy.name": str(tmp_path / "hears.py"), "links.isl.topology": "none"}
    folder = run_tiny(keys | {"links.downlink_radio": "ka-downlink", "rounds": 12}).folder
    heard = [(row["node"], row["subject"]) for row in read_table(folder, "events")]
    passes = [(row["satellite"], row["station"]) for row in read_table(folder, "contacts")]
    assert sorted(heard) == sorted(passes)


def test_a_named_radio_takes_changes_and_is_written_out_in_full(tmp_path):
    (tmp_path / "named.yaml").write_text("links: {downlink_radio: ka-downlink}")
    scenario = load_scenario(tmp_path / "named.yaml", {"links.downlink_radio.margin_db": 6})
    (tmp_path / "full.yaml").write_text(format_scenario(scenario))
    radio = load_scenario(tmp_path / "full.yaml").links.downlink_radio
    assert radio == scenario.links.downlink_radio
    assert (radio.margin_db, radio.frequency_mhz) == (6, 20_000)
    # A dish of 26 cm, 55% efficient.
    gain_dbi = 10 * math.log10(0.55 * (math.pi * 0.26 * 20e9 / 299_792_458) ** 2)
    assert radio.receive_gain_dbi == pytest.approx(gain_dbi, abs=0.01)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"links.uplink_radio": "ka-uplnk"}, "did you mean ka-uplink"),
        ({"links.uplink_radio": X_BAND | {"rate_mbps": 1}}, "give either symbol_rate_mbaud"),
        ({"links.uplink_radio": {"power_dbm": 3}}, "frequency_mhz: is missing"),
        ({"links.uplink_radio": "ka-uplink", "links.access": "sampled"}, "set access to windows"),
        ({"links.isl.radio": X_BAND}, r"it reaches 1,\d\d\d km, and neighbours in plane 0"),
    ],
)
def test_a_radio_that_cannot_work_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        Planner(load_scenario("ring", keys)).check()
