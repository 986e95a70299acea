import subprocess
import sys
from pathlib import Path

import pytest

from support import REPOSITORY

# No route out, and no process left behind: all end with the first one in the namespace.
ISOLATED = [
    *("unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"),
    *("sh", "-c", 'ip link set lo up && exec "$@"', "-"),
]


@pytest.mark.slow
def test_sweeps_on_a_real_dask_cluster(private_cache, tmp_path, monkeypatch):
    try:
        subprocess.run([*ISOLATED, "true"], check=True, capture_output=True, text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        pytest.skip(f"needs a network namespace: {getattr(error, 'stderr', error)}")
    monkeypatch.setenv("FEDORBIT_TEST_CACHE", str(private_cache))
    checks = Path(__file__).with_name("dask_checks.py")
    command = [*ISOLATED, sys.executable, "-m", "pytest", checks, f"--basetemp={tmp_path / 'in'}"]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skipped" not in done.stdout


def test_the_missing_extra_is_named(tmp_path):
    program = (
        "import sys; sys.modules['distributed'] = None\n"
        "from fedorbit.orchestrator.cli import main; main()"
    )
    arguments = ["sweep", "ablation", "--out", tmp_path / "out", "--scheduler", "tcp://127.0.0.1:1"]
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True)
    assert (done.returncode, b"pip install 'fedorbit[dask]'" in done.stderr) == (2, True)
    assert not (tmp_path / "out").exists()


def test_the_remains_of_a_package_do_not_fail_a_cell(tmp_path):
    pytest.importorskip("importlib_metadata", reason="Dask brings it, before Python 3.12")
    (tmp_path / "gone-1.0.dist-info").mkdir()
    (tmp_path / "my_rates.py").touch()
    program = (
        "import importlib_metadata; from fedorbit.plugin_imports import plugin_imports\n"
        "print(*plugin_imports({}, {'strategy': b'import my_rates'}).modules, end='')"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path) == b"my_rates"
