"""Real node processes, called over loopback with transfers that the simulator would never make."""

import json
import struct
from contextlib import closing

import grpc
import numpy as np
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
from fedorbit.transport.api import NodeApi, Parcel, checksum
from fedorbit.transport.client import Connection, RemoteNode
from fedorbit.transport.node_pb2 import Envelope, Event, Frame, Header, Hop, Transfer
from fedorbit.transport.server import Server
from fedorbit.transport.wire import METHODS, to_frames
from support import ALWAYS_IN_VIEW, SMALL_FLEET, TINY, assert_same_run, scrape

OVERRIDES = SMALL_FLEET | ALWAYS_IN_VIEW | {"strategy.name": "fedavg"}
_CLAIM = json.dumps({"model/w": {"dtype": "F32", "shape": [2**40], "data_offsets": [0, 2**42]}})
HUGE_TENSOR = struct.pack("<Q", len(_CLAIM)) + _CLAIM.encode()
COURIER = """
from fedorbit.agents import Agent, Method
from fedorbit.state import State

class Courier(Agent):
    def on_timer(self, node, name):
        node.send("ground", "update", State({"w": node.random("w").random(100_000)}))

    def on_message(self, node, message):
        node.log("got", message.state.model["w"].size)

class Post(Method):
    satellite = ground = Courier
"""


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    (plugin := tmp_path_factory.mktemp("plugin") / "courier.py").write_text(COURIER)
    keys = TINY | OVERRIDES | {"strategy.name": plugin, "rounds": 30}
    return Experiment(load_scenario("demo", keys), print)


class StandIn(NodeApi):
    """Takes the place of sat-1-1, and answers every fetch with `reply`."""

    def fetch(self, parcel):
        return self.reply


@pytest.fixture(scope="module")
def cluster(experiment):
    nodes = [name for name in experiment.nodes if name != "sat-1-1"]
    with closing(ProcessCluster()) as cluster:
        cluster.launch(experiment)
        cluster.start_processes(nodes, patience_s=60)
        cluster.locate("sat-1-1", (server := Server(cluster.access)).directory_entry())
        cluster.stand_in = StandIn()
        server.serving = cluster.attempt, cluster.stand_in
        cluster.brief(nodes)
        yield cluster
        server.stop()


def last_pass(experiment, satellite):
    plan = experiment.plan
    passes = [each for each in plan.contacts_of(plan.rows_from(satellite)) if each.dst == "ground"]
    return next(each for each in reversed(passes) if each.end_s - each.start_s > 100)


def way_down(contact, envelope):
    """800 kB take 0.4 s at 16 Mbit/s."""
    times = {"start_s": contact.start_s + 10, "end_s": contact.start_s + 11}
    hop = Hop(src=contact.src, dst="ground", link="downlink", station=contact.station, **times)
    sizes = {"size_bytes": envelope.size_bytes, "stop_byte": envelope.payload_bytes}
    names = {"bundle": envelope.bundle, "src": envelope.src, "dst": "ground"}
    return Transfer(hops=[hop], checksum=envelope.checksum, **sizes, **names)


@pytest.fixture
def sent(cluster, experiment):
    """A new bundle that sat-0-1 holds, and a true transfer of it to the ground."""
    (action,) = cluster.process("sat-0-1").handle(Event(node="sat-0-1", timer="send")).actions
    return action.send.envelope, way_down(last_pass(experiment, "sat-0-1"), action.send.envelope)


def deliver(cluster, envelope, transfer=None, **more):
    event = Event(node="ground", transfer=transfer, delivery={"envelope": envelope}, **more)
    return [action.log.value for action in cluster.process("ground").handle(event).actions]


def fetch(cluster, transfer):
    return cluster.process("sat-0-1").fetch(Parcel(Header(transfer=transfer))).payload


def assert_left_no_trace(cluster, envelope):
    wanted = Parcel(Header(snapshot={"nodes": {"ground": {}}}))
    saved = cluster.process("ground").save(wanted).header.snapshot.nodes["ground"]
    assert envelope.bundle not in json.loads(saved.notes)["store"]


def refusals(cluster, node):
    return scrape([cluster.directory[node]["metrics_url"]], "refusals_total")[()]


def hop_from(hop, **changes):
    changed = Hop(**changes)
    return Hop.FromString(hop.SerializeToString() + changed.SerializeToString())


def ring_hop(src, dst, start_s):
    return Hop(src=src, dst=dst, link="isl", start_s=start_s, end_s=start_s + 1)


CLOSED, BROKEN, SHORT = "no open", "do not follow each other", "do not reach ground"
FALSE_HOPS = {
    "before the pass": (lambda h, c: [hop_from(h, start_s=c.start_s - 0.01)], CLOSED),
    "past its end": (lambda h, c: [hop_from(h, end_s=c.end_s + 0.01)], CLOSED),
    "faster than the link": (lambda h, c: [hop_from(h, end_s=h.start_s + 0.39)], CLOSED),
    "another station": (lambda h, c: [hop_from(h, station="elsewhere")], CLOSED),
    "no such link": (lambda h, c: [hop_from(h, link="backhaul")], CLOSED),
    "no time": (lambda h, c: [hop_from(h, end_s=np.nan)], CLOSED),
    "across planes": (lambda h, c: [ring_hop("sat-0-1", "sat-1-0", 0), h], CLOSED),
    "from another node": (lambda h, c: [hop_from(h, src="sat-0-0")], BROKEN),
    "with a gap": (lambda h, c: [ring_hop("sat-0-1", "sat-0-0", 0), h], BROKEN),
    "leaving before it came": (
        lambda h, c: [
            ring_hop("sat-0-1", "sat-0-0", 0),
            ring_hop("sat-0-0", "sat-0-1", h.start_s - 0.5),
            h,
        ],
        BROKEN,
    ),
    "ending elsewhere": (lambda h, c: [ring_hop("sat-0-1", "sat-0-0", 0)], SHORT),
    "none": (lambda h, c: [], SHORT),
}


@pytest.mark.parametrize("case", FALSE_HOPS)
def test_both_ends_refuse_a_closed_link_or_false_hops(cluster, experiment, sent, case):
    (envelope, true), (falsify, cause), false = sent, FALSE_HOPS[case], Transfer()
    false.CopyFrom(true)
    false.ClearField("hops")
    false.hops.extend(falsify(true.hops[0], last_pass(experiment, "sat-0-1")))
    before = refusals(cluster, "ground"), refusals(cluster, "sat-0-1")
    with pytest.raises(RefusedError, match=f"^ground refused: (?!sat).*{cause}"):
        deliver(cluster, envelope, false)
    with pytest.raises(RefusedError, match=f"^sat-0-1 refused: .*{cause}"):
        fetch(cluster, false)
    assert refusals(cluster, "ground") - before[0] == refusals(cluster, "sat-0-1") - before[1] == 1
    assert_left_no_trace(cluster, envelope)
    assert deliver(cluster, envelope, true) == [100_000]


def test_a_receiver_refuses_a_link_that_a_fault_had_closed(cluster, sent):
    envelope, transfer = sent
    start_s, fault = transfer.hops[0].start_s, '{"kind": "link_down", "target": "plane-0"}'
    down = {"target": "plane-0", "fault_json": fault, "time_s": start_s + 0.5}
    back = {"target": "plane-0", "is_over": True, "time_s": start_s + 0.6}
    with pytest.raises(RefusedError, match="no open downlink from sat-0-1 to ground"):
        deliver(cluster, envelope, transfer, news={"changes": [down, back]})
    assert_left_no_trace(cluster, envelope)
    transfer.hops[0].start_s, transfer.hops[0].end_s = start_s + 1, start_s + 2
    assert deliver(cluster, envelope, transfer) == [100_000]
    # Only the last outage is remembered, so this clears the way for the other tests.
    earlier = {"changes": [down | {"time_s": 0}, back | {"time_s": 1}]}
    cluster.process("ground").handle(Event(node="ground", news=earlier))


def test_a_prefetch_needs_an_open_link_and_hands_the_node_nothing(cluster, sent):
    (envelope, transfer), ground = sent, cluster.process("ground")
    ground.prefetch(transfer)
    with pytest.raises(RefusedError, match="has not arrived whole"):
        deliver(cluster, envelope)
    transfer.hops[0].station = "elsewhere"
    with pytest.raises(RefusedError, match="no open downlink"):
        ground.prefetch(transfer)
    with pytest.raises(RefusedError, match="no open downlink"):
        deliver(cluster, envelope, transfer)
    assert_left_no_trace(cluster, envelope)


def test_a_holder_gives_only_what_it_holds(cluster, sent):
    envelope, transfer = sent
    assert checksum(fetch(cluster, transfer)) == envelope.checksum
    transfer.stop_byte = 2**50
    with pytest.raises(RefusedError, match="does not hold those bytes"):
        fetch(cluster, transfer)
    transfer.stop_byte = envelope.payload_bytes
    release = {"releases": [{"node": "sat-0-1", "bundle": envelope.bundle}]}
    cluster.process("sat-0-1").handle(Event(node="sat-0-1", news=release))
    with pytest.raises(RefusedError, match=r"ground refused: sat-0-1 refused: .* does not hold"):
        deliver(cluster, envelope, transfer)


def test_a_message_is_handed_over_only_whole_and_to_its_destination(cluster, sent):
    envelope, transfer = sent
    with pytest.raises(RefusedError, match="is bound for ground"):
        cluster.process("sat-0-0").handle(Event(node="sat-0-0", transfer=transfer))
    with pytest.raises(RefusedError, match="is for ground"):
        cluster.process("sat-0-1").handle(Event(node="sat-0-1", delivery={"envelope": envelope}))
    transfer.stop_byte = 1000
    cluster.process("ground").handle(Event(node="ground", transfer=transfer))
    with pytest.raises(RefusedError, match="has not arrived whole"):
        deliver(cluster, envelope)
    transfer.first_byte, transfer.stop_byte = 1000, envelope.payload_bytes
    assert deliver(cluster, envelope, transfer) == [100_000]


SOUND = State({"w": np.ones(3)}).encode()
FLIPPED = SOUND[:-1] + b"\0"


@pytest.mark.parametrize(
    ("at_source", "at_holder", "received", "cause"),
    [
        (SOUND, SOUND, FLIPPED, "does not match its checksum"),
        (SOUND, SOUND[:-1], SOUND[:-1], "does not match its checksum"),
        (SOUND, FLIPPED, FLIPPED, "has not arrived whole and intact"),
        (HUGE_TENSOR, HUGE_TENSOR, HUGE_TENSOR, "not the tensors that it claims"),
    ],
    ids=["on the wire", "cut short", "in the holder", "at its source"],
)
def test_a_damaged_payload_is_refused(cluster, experiment, at_source, at_holder, received, cause):
    sizes = {"size_bytes": len(at_source), "payload_bytes": len(at_source)}
    ends = {"bundle": "sat-1-1-b0", "src": "sat-1-1", "dst": "ground"}
    envelope = Envelope(checksum=checksum(at_source), notes_json="{}", **sizes, **ends)
    cluster.stand_in.reply = Parcel(Header(checksum=checksum(at_holder)), received)
    with pytest.raises(RefusedError, match=cause):
        deliver(cluster, envelope, way_down(last_pass(experiment, "sat-1-1"), envelope))
    assert_left_no_trace(cluster, envelope)


def test_the_orchestrator_hands_out_no_payload(cluster, sent):
    with pytest.raises(RefusedError, match="another kind of process"):
        cluster.process("orchestrator").fetch(Parcel(Header(transfer=sent[1])))


@pytest.mark.parametrize("secret", ["", "guess"])
@pytest.mark.parametrize("name", ["ground", "orchestrator"])
def test_health_needs_no_secret_but_every_other_call_does(cluster, name, secret):
    address = cluster.directory[name]["address"]
    with grpc.insecure_channel(address) as channel:
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    assert answer.status == answer.SERVING
    with closing(Connection(address, Access(lambda: secret), cluster.attempt)) as stranger:
        for method in METHODS:
            with pytest.raises(RefusedError, match="lacks this run's secret"):
                stranger.call(name, method, Parcel() if method.streams else method.request())


def test_a_call_from_an_abandoned_attempt_reaches_no_node(cluster):
    address = cluster.directory["ground"]["address"]
    with (
        closing(Connection(address, cluster.access, "earlier")) as old,
        pytest.raises(NodeLostError),
    ):
        RemoteNode("ground", old).handle(Event(node="ground"))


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

    def committed(self, record):
        cluster = self.cluster
        whole = list(to_frames(Parcel(payload=self.model)))
        for name in ("ground", "sat-0-1", "relay-1"):
            to_node = [("fedorbit-attempt", cluster.attempt)]
            trusted = [*to_node, ("fedorbit-secret", cluster.access.read_secret())]
            with grpc.insecure_channel(cluster.directory[name]["address"]) as channel:
                fetch = channel.stream_stream("/fedorbit.Node/Fetch", Frame.SerializeToString)
                for frames, metadata in [
                    (whole, to_node),
                    ([Frame(header=whole[0].header, chunk=self.model[:1000])], trusted),
                    ([Frame(header=Header(payload_bytes=2**60))], trusted),
                ]:
                    with pytest.raises(grpc.RpcError) as refusal:
                        list(fetch(iter(frames), metadata=metadata))
                    self.answers.append(refusal.value.details())


def test_bad_calls_during_a_run_change_nothing(run_tiny, tmp_path):
    scenario, out = load_scenario("demo", TINY | OVERRIDES), tmp_path / "pestered"
    with closing(ProcessCluster()) as cluster:
        run_scenario(scenario, cluster, lambda: out, pest := Pest(cluster, bytes(5000)))
    assert pest.answers == 6 * 3 * [
        "the call lacks this run's secret",
        "the stream does not hold the bytes that its header announced",
        "a payload may hold at most 2,147,483,648 bytes",
    ]
    assert_same_run(out, run_tiny(OVERRIDES).folder)
    written = [path.read_bytes() for path in out.rglob("*") if path.is_file()]
    secret = cluster.access.read_secret().encode()
    assert not any(secret in content for content in [*written, *map(str.encode, pest.lines)])
