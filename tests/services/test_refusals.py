"""Real node processes, called over gRPC as a misbehaving peer would."""

import json
import struct
from contextlib import closing

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from fedorbit.errors import NodeLostError, RefusedError
from fedorbit.orchestrator.clusters.processes import ProcessCluster
from fedorbit.orchestrator.engine.experiment import Experiment
from fedorbit.orchestrator.engine.observer import Observer
from fedorbit.orchestrator.engine.running import run_scenario
from fedorbit.scenario.loading import load_scenario
from fedorbit.state import State
from fedorbit.transport.access import Access
from fedorbit.transport.api import Parcel
from fedorbit.transport.client import Connection, RemoteNode
from fedorbit.transport.node_pb2 import Empty, Frame, Grant, Header, Hop, Transfer, Window
from fedorbit.transport.wire import METHODS, to_frames
from support import ALWAYS_IN_VIEW, SMALL_FLEET, TINY, assert_same_run, scrape

OVERRIDES = SMALL_FLEET | ALWAYS_IN_VIEW | {"strategy.name": "fedavg"}
_CLAIM = json.dumps({"model/w": {"dtype": "F32", "shape": [2**40], "data_offsets": [0, 2**42]}})
HUGE_TENSOR = struct.pack("<Q", len(_CLAIM)) + _CLAIM.encode()


@pytest.fixture(scope="module")
def experiment():
    return Experiment(load_scenario("demo", TINY | OVERRIDES), print)


@pytest.fixture(scope="module")
def cluster(experiment):
    with closing(ProcessCluster()) as cluster:
        cluster.launch(experiment)
        cluster.start_processes(experiment.nodes, patience_s=60)
        cluster.brief(experiment.nodes)
        yield cluster


@pytest.fixture
def model(experiment):
    return State(experiment.first_weights).encode()


def window(src, dst, link):
    return Window(src=src, dst=dst, link=link, start_s=100, end_s=200, rate_mbps=16)


def leg(src, dst, link, payload, start_s=150, round_index=0):
    hop = Hop(src=src, dst=dst, start_s=start_s, end_s=start_s + 1)
    sizes = {"bytes": len(payload), "total_bytes": len(payload)}
    return Transfer(src=src, dst=dst, link=link, hops=[hop], round=round_index, **sizes)


def sent(src, dst, link, payload):
    return Parcel.sealed(Header(transfer=leg(src, dst, link, payload)), payload)


def test_the_ground_takes_a_model_only_over_an_open_link(cluster, model):
    ground = cluster.node("ground")

    def upload(src="sat-0-1", link="downlink", payload=model, **terms):
        header = Header(transfer=leg(src, "ground", link, model, **terms))
        ground.upload(Parcel.sealed(header, payload))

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
    assert scrape([cluster.directory["ground"]["metrics_url"]], "refusals_total")[()] == 7


def test_the_ground_serves_nothing_over_a_closed_link(cluster):
    cluster.node("ground").open_round(Grant())
    with pytest.raises(RefusedError, match="no open uplink"):
        cluster.node("ground").download(sent("ground", "sat-0-1", "uplink", b""))


def test_a_satellite_trains_only_what_came_over_an_open_link(cluster, model):
    satellite = cluster.node("sat-0-1")
    satellite.open_round(Grant(windows=[window("relay-0", "sat-0-1", "isl")]))
    with pytest.raises(RefusedError, match="no open isl from relay-1 to sat-0-1"):
        satellite.train(sent("relay-1", "sat-0-1", "isl", model))
    reply = satellite.train(sent("relay-0", "sat-0-1", "isl", model))
    assert State.decode(reply.payload).model.keys() == State.decode(model).model.keys()
    assert len(satellite.close_round(Empty()).received) == 1


@pytest.mark.parametrize(
    ("call", "route"),
    [("train", ("relay-0", "sat-0-1", "isl")), ("upload", ("sat-0-1", "ground", "downlink"))],
)
def test_over_an_open_link_a_false_payload_leaves_no_trace(cluster, model, call, route):
    node = cluster.node(route[1])
    node.open_round(Grant(windows=[window(*route)]))
    with pytest.raises(RefusedError, match="not the tensors that it claims"):
        getattr(node, call)(sent(*route, HUGE_TENSOR))
    with pytest.raises(RefusedError, match="does not match its checksum"):
        getattr(node, call)(Parcel(sent(*route, model).header, model[:-1] + b"?"))
    endless = sent(*route, model)
    endless.header.transfer.total_bytes = 2**50
    with pytest.raises(RefusedError, match="larger than a payload may be"):
        getattr(node, call)(endless)
    assert not node.close_round(Empty()).received


def test_a_gateway_passes_nothing_on_before_it_has_arrived(cluster, model):
    windows = [window("relay-0", "sat-0-1", "isl"), window("sat-0-1", "ground", "downlink")]
    for name in ("sat-0-1", "ground"):
        cluster.node(name).open_round(Grant(windows=windows))
    header = Header(
        transfer=leg("relay-0", "sat-0-1", "isl", model, start_s=150),
        ground_leg=leg("sat-0-1", "ground", "downlink", model, start_s=120),
    )
    with pytest.raises(RefusedError, match="only what has reached it"):
        cluster.node("sat-0-1").upload(Parcel.sealed(header, model))
    assert not cluster.node("ground").close_round(Empty()).received


def test_a_relay_takes_no_pushed_model(cluster, model):
    with pytest.raises(RefusedError, match="another kind of node"):
        cluster.node("relay-0").upload(Parcel(payload=model))


@pytest.mark.parametrize("secret", ["", "guess"])
@pytest.mark.parametrize("name", ["ground", "orchestrator"])
def test_health_needs_no_secret_but_every_other_call_does(cluster, name, secret):
    address = cluster.directory[name]["address"]
    with grpc.insecure_channel(address) as channel:
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    assert answer.status == answer.SERVING
    with closing(Connection(address, Access(lambda: secret), cluster.server.attempt)) as stranger:
        for method in METHODS:
            with pytest.raises(RefusedError, match="lacks this run's secret"):
                stranger.call(name, method, Parcel() if method.streams else method.request())


def test_a_call_from_an_abandoned_attempt_reaches_no_node(cluster):
    address = cluster.directory["ground"]["address"]
    with (
        closing(Connection(address, cluster.access, "earlier")) as old,
        pytest.raises(NodeLostError),
    ):
        RemoteNode("ground", old).open_round(Grant())


def test_nodes_listen_on_loopback_only(cluster):
    for entry in cluster.directory.values():
        sockets = psutil.Process(entry["pid"]).net_connections()
        hosts = {each.laddr.ip for each in sockets if each.status == "LISTEN"}
        assert hosts and hosts <= {"127.0.0.1", "::ffff:127.0.0.1"}


class Pest(Observer):
    """Sends bad streams to the run's own nodes after each round."""

    def __init__(self, cluster, model):
        self.cluster, self.model, self.answers, self.lines = cluster, model, [], []

    def say(self, line):
        self.lines.append(line)

    def committed(self, outcome):
        cluster = self.cluster
        whole = list(to_frames(sent("sat-0-1", "ground", "downlink", self.model)))
        for name in ("ground", "sat-0-1", "relay-1"):
            to_node = [("fedorbit-node", name), ("fedorbit-attempt", cluster.server.attempt)]
            trusted = [*to_node, ("fedorbit-secret", cluster.access.read_secret())]
            with grpc.insecure_channel(cluster.directory[name]["address"]) as channel:
                upload = channel.stream_stream("/fedorbit.Node/Upload", Frame.SerializeToString)
                for frames, metadata in [
                    (whole, to_node),
                    ([Frame(header=whole[0].header, chunk=self.model[:1000])], trusted),
                    ([Frame(header=Header(payload_bytes=2**60))], trusted),
                ]:
                    with pytest.raises(grpc.RpcError) as refusal:
                        list(upload(iter(frames), metadata=metadata))
                    self.answers.append(refusal.value.details())


def test_bad_calls_during_a_run_change_nothing(run_tiny, tmp_path, model):
    scenario, out = load_scenario("demo", TINY | OVERRIDES), tmp_path / "pestered"
    with closing(ProcessCluster()) as cluster:
        run_scenario(scenario, cluster, lambda: out, pest := Pest(cluster, model))
    assert pest.answers == 6 * 3 * [
        "the call lacks this run's secret",
        "the stream does not hold the bytes that its header announced",
        "a payload may hold at most 2,147,483,648 bytes",
    ]
    assert_same_run(out, run_tiny(OVERRIDES).folder)
    written = [path.read_bytes() for path in out.rglob("*") if path.is_file()]
    secret = cluster.access.read_secret().encode()
    assert not any(secret in content for content in [*written, *map(str.encode, pest.lines)])
