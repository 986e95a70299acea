"""What can be shown of Windows on another system: its name, its paths, and what it lacks."""

import subprocess
import sys

import pytest

from fedorbit.errors import InputError
from fedorbit.orchestrator import api
from fedorbit.orchestrator.cli import deploying, runs
from support import REPOSITORY, SMALL_FLEET

# The command line, once the names that only POSIX has are gone.
WITHOUT_POSIX = """
import importlib, os, pathlib, shlex, signal, sys
import filelock, psutil
for module, names in [
    (os, "fork getuid killpg sched_getaffinity setgid setgroups setuid sysconf waitid WNOHANG"),
    (signal, "SIGKILL SIGSTOP SIGHUP pause"),
]:
    for name in names.split():
        vars(module).pop(name, None)

from fedorbit.orchestrator.deploy import deployment
native, pathlib.Path = pathlib.Path, pathlib.PureWindowsPath
importlib.reload(deployment)
pathlib.Path = native

from fedorbit.orchestrator.cli import app
for command in sys.argv[1:]:
    assert not app(shlex.split(command), standalone_mode=False), command
"""


@pytest.mark.parametrize(
    "command",
    [
        lambda folder: api.run(out=folder),
        lambda folder: api.run(out=folder, in_process=True),
        lambda folder: api.resume(folder),
        lambda folder: runs.sweep("ablation", folder),
        lambda folder: deploying.host("127.0.0.1:0", folder),
    ],
    ids=["run", "in-process", "resume", "sweep", "host"],
)
def test_nodes_are_refused_before_any_work(tmp_path, monkeypatch, command):
    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"WSL.*docker compose"):
        patch.setattr(sys, "platform", "win32")
        command(tmp_path / "out")
    assert list(tmp_path.iterdir()) == []


def test_other_commands_need_no_posix_and_write_forward_slashes(run_tiny, tmp_path):
    folder = run_tiny(SMALL_FLEET).folder
    commands = [
        "show",
        "contacts",
        f"audit {folder}",
        f"export {folder}",
        f"report {folder} --out page.html",
        f"deploy compose --out compose --checkout {REPOSITORY}",
        "deploy kubernetes eurosat --image fedorbit --data tiles/eurosat.zip",
        "deploy credentials --out credentials",
    ]
    subprocess.run([sys.executable, "-c", WITHOUT_POSIX, *commands], cwd=tmp_path, check=True)
    for name in ("compose/compose.yaml", "kubernetes/fedorbit.yaml"):
        text = (tmp_path / name).read_text()
        assert "/var/lib/fedorbit/cache" in text and "\\" not in text
