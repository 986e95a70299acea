"""Seeded random scenarios, with faults of every kind at arbitrary instants."""

from datetime import UTC, datetime, timedelta

from engine.simulation import PLUGINS

from fedorbit.agents.registry import BUILT_IN

AGENTS = str(PLUGINS / "swapping.py")
METHODS = [*sorted(BUILT_IN), AGENTS]
START = datetime(2026, 1, 1, tzinfo=UTC)
# The small model has about 1 kB, so at this rate it needs some 200 s.
SLOW_MBPS = 4e-5
TOP_K = {"name": "top_k", "share": 0.2}
CODECS = ["none", "none", "float16", "int8", TOP_K, TOP_K, TOP_K | {"feedback": False}]


# At SLOW_MBPS or so, and out of reach beyond 4,000 km.
SLOW_RADIO = {"frequency_mhz": 8200, "power_dbm": -18, "transmit_gain_dbi": 6, "noise_k": 200}
SLOW_RADIO |= {"receive_gain_dbi": 30, "symbol_rate_mbaud": 2e-5}
# A satellite sees the two beside it, both of the other plane, except far from the equator.
MESH = {"altitude_km": 1500, "inclination_deg": 10, "phasing": 0}


def random_fault(draw, has_relays, topology):
    nodes = ["sat-0-0", "sat-0-1", "sat-1-2", "sat-*", "plane-1"]
    nodes += ["relay-0", "relay-*"] * has_relays
    links = ["ground:sat-0-*", "plane-0:ground"]
    links += ["sat-0-1:sat-0-2", "sat-*:sat-*"] * (topology != "none")
    links += ["relay-1:sat-1-0"] * has_relays
    links += ["plane-0:plane-1", "sat-1-*:sat-0-0"] * (topology in ("grid", "in_sight"))
    on_links = draw.choice([*nodes, *links, "ground", "station:e[0-1]"])
    link = {"target": on_links, "one_way": on_links in links and draw.random() < 0.5}
    anywhere = {"target": draw.choice([*nodes, "ground", "station:*"])}
    node = {"target": draw.choice(nodes)}
    return draw.choice(
        [
            {"kind": "crash", **anywhere},
            {"kind": "crash", **node},
            {"kind": "hang", **anywhere},
            {"kind": "straggle", "delay_s": draw.choice([1, 100, 700]), **node},
            {"kind": "link_down", **link},
            {"kind": "loss", "share": draw.choice([0.1, 0.9, 0.99999]), **link},
            {
                "kind": "slow",
                "rate_factor": draw.choice([0.5, 1e-4, 1e-7]),
                "latency_s": draw.choice([0, 5, 400]),
                **link,
            },
            {"kind": "corrupt", "share": draw.choice([0.1, 0.6, 1]), **link},
            {
                "kind": "bitflip",
                "bits": draw.choice([1, 40, 5000]),
                "target": draw.choice([*nodes, "ground"]),
            },
            {
                "kind": "poison",
                "mode": draw.choice(["nan", "scale", "sign_flip", "wrong_shape"]),
                "factor": draw.choice([1, 1e3, 1e38]),
                **node,
            },
        ]
    )


def random_times(draw, span_s, may_last, may_be_in_rounds):
    """Some fall on the edge of a round, where much else happens at the same instant."""
    at_s = draw.choice([draw.uniform(0, span_s)] * 3 + [300 * draw.randrange(span_s // 300)])
    starts = [{"at_s": at_s}, {"at_s": at_s}, {"at": (START + timedelta(0, at_s)).isoformat()}]
    lengths_s = [draw.uniform(0.001, 5), draw.uniform(5, 300), draw.uniform(300, 900), 300]
    times = draw.choice(starts) | {"duration_s": draw.choice(lengths_s + [None] * may_last)}
    if may_be_in_rounds and draw.random() < 0.2:
        times = {"round": int(at_s // 300), "rounds": draw.choice([1, 2])}
    return times | {"rate": draw.choice([None, None, 0.3]) if may_last else None}


def random_scenario(draw, method, span_s, follows_rounds=True):
    """Unless it `follows_rounds`, nothing in it is given in rounds."""
    clients = "satellites" if method == AGENTS else draw.choice(["planes", "planes", "satellites"])
    topology = draw.choice(["ring", "ring", "grid", "in_sight"] + ["none"] * (clients != "planes"))
    is_mesh = topology in ("grid", "in_sight")
    strategy = {"name": method, "clients": clients}
    if method != AGENTS:
        strategy["pacing"] = draw.choice(["rounds", "arrivals"]) if follows_rounds else "arrivals"
        keys = ["base_epochs", "max_epochs", "dark_epochs"] if method == "fedorbit" else ["epochs"]
        strategy |= dict.fromkeys(keys, 1)
    if method == "fedavg-sync":
        strategy["deadline_s"] = draw.choice([None, 200, 700])
    # A defence wraps a Strategy's merges, and is refused for agents.
    defences = ["none"] * 4 if method == AGENTS else ["none", "none", "median", "trimmed_mean"]
    may_last = draw.random() < 0.4
    faults = [
        random_fault(draw, clients == "planes", topology)
        | random_times(draw, span_s, may_last, follows_rounds)
        for _ in range(draw.randint(1, 8))
    ]
    # Equatorial orbits over a belt of stations: passes are short and frequent, and some overlap.
    stations = [{"name": f"e{n}", "lat_deg": 0, "lon_deg": (0, 25, 200)[n]} for n in range(3)]
    can_sample = follows_rounds and draw.random() < 0.2
    return {
        "seed": draw.randrange(1000),
        "constellation": {"planes": 2, "per_plane": 3, "inclination_deg": 0, "phasing": 0}
        | (MESH if is_mesh else draw.choice([{}, {"phasing": 1}])),
        "ground.stations": stations,
        "ground.min_elevation_deg": draw.choice([0, 0, 25]),
        "ground.antennas": draw.choice([None, 1]),
        "strategy": strategy,
        "links.backhaul": draw.random() < 0.3,
        "links.access": "sampled" if can_sample else "windows",
        "links.uplink_mbps": draw.choice([16, SLOW_MBPS]),
        "links.downlink_mbps": draw.choice([16, SLOW_MBPS]),
        "links.compression": draw.choice(CODECS),
        "links.isl.compression": draw.choice(CODECS),
        "links.isl.topology": topology,
        "links.isl.max_latitude_deg": draw.choice([None, 7]) if is_mesh else None,
        "links.through_ground": draw.random() < 0.2,
        "links.downlink_radio": None if can_sample else draw.choice([None, None, SLOW_RADIO]),
        "links.range_step_km": None if can_sample else draw.choice([None, None, None, 400]),
        "links.isl.rate_mbps": draw.choice([100, 100, 5 * SLOW_MBPS]),
        "links.isl.loss": draw.choice([0, 0, 0.2]),
        "compute.least_training_s": draw.choice([0, 1, 1]),
        "compute.wait_s": draw.choice([120, 120, 10, 0]),
        "defence": {"orbit": draw.choice(defences), "ground": draw.choice(defences)},
        "faults": faults,
    } | draw.choice([{}, {"compute.samples_per_s": 0.1}, _drained(draw)])


def _drained(draw):
    power = {"capacity_wh": draw.choice([0.5, 3]), "first_charge_ratio": draw.uniform(0.2, 0.6)}
    return {"compute.samples_per_s": 0.1, "power": power}
