"""A real Prometheus, started by the manual's own commands."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

from support import FEDORBIT, REPOSITORY, wait_for

needs_prometheus = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")),
    reason="install prometheus and promtool",
)


def manual(page):
    return (REPOSITORY / "docs" / page).read_text(encoding="utf-8")


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def queries(text):
    return [query for block in blocks(text, "promql") for query in block.split("\n\n")]


def shell(script, folder):
    path = os.pathsep.join([str(Path(FEDORBIT).parent), os.environ["PATH"]])
    options = {"cwd": folder, "env": os.environ | {"PATH": path}, "timeout": 900}
    done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextmanager
def prometheus(command, folder):
    """Runs a command from the manual on a free port, and gives a function that queries it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    # Not 9090, which the service of Debian's package takes.
    assert "127.0.0.1:9092" in command

    def ask(query, **times):
        kind = "query_range" if "step" in times else "query"
        with urlopen(
            f"http://{address}/api/v1/{kind}?{urlencode({'query': query} | times)}"
        ) as reply:
            return json.load(reply)["data"]["result"]

    def is_ready():
        assert server.poll() is None
        try:
            return ask("1")
        except OSError:
            return False

    with subprocess.Popen(
        shlex.split(command.replace("127.0.0.1:9092", address)), cwd=folder
    ) as server:
        try:
            wait_for(is_ready)
            yield ask
        finally:
            server.kill()
