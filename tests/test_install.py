"""The package as users get it: in a clean venv, away from the checkout."""

import subprocess
import sys
from importlib.metadata import version

import pytest

from support import TINY, as_options, copy_project, read_summary

pytestmark = pytest.mark.slow


def call(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


def test_a_wheel_and_a_git_url_install_and_run(tmp_path):
    source = copy_project(tmp_path / "source")
    call("git", "init", "-q", cwd=source)
    call("git", "add", ".", cwd=source)
    call("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-qm", "copy", cwd=source)
    call(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", source)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    call(sys.executable, "-m", "venv", tmp_path / "venv")
    tools = tmp_path / "venv" / "bin"
    torch = f"torch=={version('torch').partition('+')[0]}"

    hashes = []
    for index, requirement in enumerate([wheel, f"git+{source.as_uri()}"]):
        call(tools / "pip", "install", "--quiet", torch, requirement)
        (installed,) = (tmp_path / "venv").glob("lib/*/site-packages/fedorbit-*/top_level.txt")
        assert installed.read_text().split() == ["fedorbit"]
        call(tools / "fedorbit", "run", *as_options(TINY), "--out", f"out-{index}", cwd=tmp_path)
        hashes.append(read_summary(tmp_path / f"out-{index}")["model_hash"])
        call(tools / "pip", "uninstall", "--yes", "fedorbit")
    assert hashes[0] == hashes[1]
