from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

import pytest

from fedorbit.errors import NodeLostError
from fedorbit.nodes.core_gate import CoreGate
from fedorbit.transport.node_pb2 import CoreClaim
from support import wait_for


@pytest.fixture
def gate():
    gate = CoreGate(cores=2)
    for node in ("a", "b"):
        gate.take_core(CoreClaim(node=node))
    return gate


def test_cores_go_to_what_is_due_first_then_to_the_longest_and_closing_frees_the_rest(gate):
    claims = {"late": (9, 900), "short": (5.1, 2), "long": (5.2, 90), "early": (1, 1)}
    with ThreadPoolExecutor(4) as threads:
        waiting = {
            threads.submit(gate.take_core, CoreClaim(node=node, due_s=due_s, samples=count)): node
            for node, (due_s, count) in claims.items()
        }
        wait_for(lambda: len(gate._waiting) == 4)
        holders = ["a"]
        for _ in range(3):
            gate.return_core(CoreClaim(node=holders[-1]))
            (turn,) = wait(waiting, return_when=FIRST_COMPLETED).done
            holders.append(waiting.pop(turn))
        gate.close()
        with pytest.raises(NodeLostError):
            next(iter(waiting)).result()
    assert holders == ["a", "early", "long", "short"]


def test_a_crashed_satellite_keeps_no_core_and_takes_none(gate):
    with ThreadPoolExecutor(2) as threads:
        for due_s, node in enumerate(("c", "d")):
            threads.submit(gate.take_core, CoreClaim(node=node, due_s=due_s))
        wait_for(lambda: len(gate._waiting) == 2)
        gate.set_dead(["a", "c"], True)
    assert gate._holders == {"b", "d"}
