from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

import pytest

from fedorbit.errors import RunError
from fedorbit.nodes.core_gate import CoreGate
from fedorbit.transport.node_pb2 import CoreClaim, Empty
from support import wait_for


def test_cores_go_to_the_longest_work_first_and_closing_frees_the_rest():
    gate = CoreGate(cores=2)
    for _ in range(2):
        gate.take_core(CoreClaim(samples_ahead=1))
    with ThreadPoolExecutor(4) as threads:
        waiting = {
            threads.submit(gate.take_core, CoreClaim(samples_ahead=n)): n for n in (5, 90, 2, 40)
        }
        wait_for(lambda: len(gate._waiting) == 4)
        admitted = []
        for _ in range(3):
            gate.return_core(Empty())
            (turn,) = wait(waiting, return_when=FIRST_COMPLETED).done
            admitted.append(waiting.pop(turn))
        gate.close()
        with pytest.raises(RunError, match="has stopped"):
            next(iter(waiting)).result()
    assert admitted == [90, 40, 5]
