"""The cache of compiled kernels, and the kernels on other CPUs."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fedorbit
from fedorbit.errors import InputError
from fedorbit.kernels.compiler import TARGET, compile_kernel, writes

TRANSPOSE = """
import numpy as np
from fedorbit.kernels import blocks
matrices = np.arange(2 * 19 * 21, dtype=np.float32).reshape(2, 19, 21)
assert (blocks.transpose(matrices) == matrices.transpose(0, 2, 1)).all()
print("loaded" if blocks._transpose_kernel().stats.cache_hits else "compiled")
"""


def transpose_in_processes(count, cache, **variables):
    environment = {**os.environ, "FEDORBIT_CACHE": str(cache), **variables}
    command = [sys.executable, "-c", TRANSPOSE]
    processes = [
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
        for _ in range(count)
    ]
    return sorted(process.communicate(timeout=120)[0].strip() for process in processes)


def test_processes_compile_once_until_the_source_or_the_cpu_changes(tmp_path):
    package = tmp_path / "source" / "fedorbit"
    shutil.copytree(Path(fedorbit.__file__).parent, package)
    copy = {"cache": tmp_path / "cache", "PYTHONPATH": str(package.parent)}
    assert transpose_in_processes(3, **copy) == ["compiled", "loaded", "loaded"]
    assert not list(package.rglob("*.nb[ic]"))
    assert transpose_in_processes(1, **copy, NUMBA_CPU_NAME="generic") == ["compiled"]
    with (package / "kernels" / "tiles.py").open("a") as called_by_the_kernel:
        called_by_the_kernel.write("# edited\n")
    assert transpose_in_processes(1, **copy) == ["compiled"]


def test_a_cache_that_cannot_be_written_names_the_mend(tmp_path, monkeypatch):
    def clear(array):
        array[0] = 0

    monkeypatch.setenv("FEDORBIT_CACHE", str(tmp_path))
    compile_kernel(clear, writes(1))
    (lock,) = [path.with_suffix(".lock") for path in tmp_path.glob("kernels/*") if path.is_dir()]
    lock.unlink(missing_ok=True)
    lock.mkdir()
    with pytest.raises(InputError, match="set FEDORBIT_CACHE"):
        compile_kernel(clear, writes(1))


@pytest.mark.parametrize(
    ("cpu", "features", "chosen"),
    [
        ("generic", "", "whole_numbers and (weight_shape1 or dense)"),
        pytest.param("generic", "", "", marks=pytest.mark.slow),
        pytest.param("haswell", "+avx,+avx2,+fma", "", marks=pytest.mark.slow),
    ],
)
def test_layers_are_right_on_other_cpus(cpu, features, chosen):
    if features and not set(features.split(",")) <= set(TARGET[2].split(",")):
        pytest.skip(f"this {platform.machine()} cannot run code for {cpu}")
    tests = Path(__file__).with_name("test_chain.py")
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", tests, "-k", chosen],
        env={**os.environ, "NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stdout
