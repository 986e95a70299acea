import os
import signal
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from fedorbit.orchestrator.clusters.process_supervisor import (
    ChildEndedError,
    ProcessSupervisor,
    wait_until_killed,
)
from support import is_alive, wait_for

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def serve(reply):
    reply(os.getpid())
    wait_until_killed()


@pytest.fixture
def children(monkeypatch):
    # As on macOS before Python 3.13.
    monkeypatch.delattr(os, "waitid", raising=False)
    with closing(ProcessSupervisor("fork")) as children:
        yield children


def served(children, name):
    children.start(name, serve)
    return psutil.Process(children.wait_for_reply(name))


@pytest.mark.parametrize("how", [signal.SIGSTOP, signal.SIGKILL, signal.SIGTERM])
def test_a_stopped_or_dead_child_is_noticed_and_replaced(children, how):
    assert not children.is_running("a")
    first, other = served(children, "a"), served(children, "b")
    assert children.is_running("a")
    first.send_signal(how)
    wait_for(lambda: not children.is_running("a"))
    second = served(children, "a")
    assert [each.is_running() for each in (first, second, other)] == [False, True, True]
    children.close()
    assert not (second.is_running() or other.is_running() or children)


def test_ctrl_c_is_left_to_the_parent(children):
    child = served(children, "a")
    child.send_signal(signal.SIGINT)
    child.terminate()
    assert children.wait_for_end("a") == -signal.SIGTERM


@pytest.mark.parametrize(
    ("end", "status"),
    [(lambda _: sys.exit(3), 3), (lambda _: signal.raise_signal(9), -9), (lambda _: None, 0)],
)
def test_an_end_without_a_reply_is_reported_with_its_status(children, end, status):
    children.start("silent", lambda _: wait_until_killed())
    children.start("ending", end)
    assert children.wait_for_any() == "ending"
    with pytest.raises(ChildEndedError) as ended:
        children.wait_for_reply("ending")
    assert ended.value.status == status


def test_children_end_when_their_parent_is_killed():
    script = f"""
from {ProcessSupervisor.__module__} import ProcessSupervisor, wait_until_killed
children = ProcessSupervisor("fork")
for name in "abc":
    children.start(name, lambda _: wait_until_killed())
print(flush=True)
wait_until_killed()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        family = psutil.Process(parent.pid).children()
        parent.kill()
    assert len(family) == 3
    wait_for(lambda: not any(map(is_alive, family)))
