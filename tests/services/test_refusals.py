"""Real node processes, called over gRPC as a misbehaving peer would."""

from contextlib import closing
from urllib.request import urlopen

import psutil
import pytest

from fedorbit.errors import RefusedError
from fedorbit.orchestrator.experiment import Experiment
from fedorbit.orchestrator.processes import ProcessCluster
from fedorbit.scenario.loading import load_scenario
from fedorbit.state import State
from fedorbit.transport.api import Parcel
from fedorbit.transport.client import RemoteNode
from fedorbit.transport.node_pb2 import Empty, Grant, Header, Hop, Transfer, Window
from support import SMALL_FLEET, TINY


@pytest.fixture(scope="module")
def cluster():
    overrides = TINY | SMALL_FLEET | {"strategy.name": "fedavg"}
    with closing(ProcessCluster()) as cluster:
        cluster.launch(Experiment(load_scenario("demo", overrides), print))
        yield cluster


@pytest.fixture
def model(cluster):
    return cluster.node("relay-0").read_state(Parcel()).payload


def window(src, dst, link):
    return Window(src=src, dst=dst, link=link, start_s=100, end_s=200, rate_mbps=16)


def leg(src, dst, link, payload, start_s=150, round_index=0):
    hop = Hop(src=src, dst=dst, start_s=start_s, end_s=start_s + 1)
    sizes = {"bytes": len(payload), "total_bytes": len(payload)}
    return Transfer(src=src, dst=dst, link=link, hops=[hop], round=round_index, **sizes)


def test_the_ground_takes_a_model_only_over_an_open_link(cluster, model):
    ground = cluster.node("ground")

    def upload(src="sat-0-1", link="downlink", payload=model, **terms):
        ground.upload(Parcel(Header(transfer=leg(src, "ground", link, model, **terms)), payload))

    ground.open_round(Grant(windows=[window("sat-0-1", "ground", "downlink")]))
    for closed in [
        {"start_s": 50},
        {"start_s": 199.5},
        {"src": "sat-1-1"},
        {"src": "relay-0", "link": "backhaul"},
        {"round_index": 1},
        {"payload": model + model},
    ]:
        with pytest.raises(RefusedError, match="ground refused"):
            upload(**closed)
    upload()
    assert [row.src for row in ground.close_round(Empty()).received] == ["sat-0-1"]
    with pytest.raises(RefusedError, match="no open downlink from sat-0-1 to ground"):
        upload()
    with urlopen(cluster.directory["ground"]["metrics_url"]) as page:
        assert b"fedorbit_refusals_total 7.0" in page.read()


def test_the_ground_serves_nothing_over_a_closed_link(cluster):
    cluster.node("ground").open_round(Grant())
    with pytest.raises(RefusedError, match="no open uplink"):
        cluster.node("ground").download(
            Parcel(Header(transfer=leg("ground", "sat-0-1", "uplink", b"")))
        )


def test_a_satellite_trains_only_what_came_over_an_open_link(cluster, model):
    satellite = cluster.node("sat-0-1")
    satellite.open_round(Grant(windows=[window("relay-0", "sat-0-1", "isl")]))
    with pytest.raises(RefusedError, match="no open isl from relay-1 to sat-0-1"):
        satellite.train(Parcel(Header(transfer=leg("relay-1", "sat-0-1", "isl", model)), model))
    reply = satellite.train(Parcel(Header(transfer=leg("relay-0", "sat-0-1", "isl", model)), model))
    assert State.decode(reply.payload).model.keys() == State.decode(model).model.keys()
    assert len(satellite.close_round(Empty()).received) == 1


def test_a_gateway_passes_nothing_on_before_it_has_arrived(cluster, model):
    windows = [window("relay-0", "sat-0-1", "isl"), window("sat-0-1", "ground", "downlink")]
    for name in ("sat-0-1", "ground"):
        cluster.node(name).open_round(Grant(windows=windows))
    header = Header(
        transfer=leg("relay-0", "sat-0-1", "isl", model, start_s=150),
        ground_leg=leg("sat-0-1", "ground", "downlink", model, start_s=120),
    )
    with pytest.raises(RefusedError, match="only what has reached it"):
        cluster.node("sat-0-1").upload(Parcel(header, model))
    assert not cluster.node("ground").close_round(Empty()).received


def test_a_relay_takes_no_pushed_model(cluster, model):
    with pytest.raises(RefusedError, match="another kind of node"):
        cluster.node("relay-0").upload(Parcel(payload=model))


@pytest.mark.parametrize("secret", ["", "guess"])
def test_health_needs_no_secret_but_every_other_call_does(cluster, secret):
    with closing(RemoteNode("ground", cluster.directory["ground"]["address"], secret)) as stranger:
        stranger.wait_until_healthy(timeout_s=30)
        with pytest.raises(RefusedError, match="lacks this run's secret"):
            stranger.read_state(Parcel())
        with pytest.raises(RefusedError, match="lacks this run's secret"):
            stranger.open_round(Grant())


def test_nodes_listen_on_loopback_only(cluster):
    for entry in cluster.directory.values():
        sockets = psutil.Process(entry["pid"]).net_connections()
        hosts = {each.laddr.ip for each in sockets if each.status == "LISTEN"}
        assert hosts and hosts <= {"127.0.0.1", "::ffff:127.0.0.1"}
