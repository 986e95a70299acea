"""The paper's other data sets, end to end on generated files in their official formats."""

import pytest
from safetensors.numpy import load_file

from data.official_formats import write_resisc45, write_so2sat
from fedorbit.orchestrator.api import run
from support import check_ledger, read_table


def run_preset(name, path, tmp_path, **options):
    overrides = {"rounds": 2, "data.path": path, "data.options": options}
    result = run(name, overrides, out=tmp_path / "run")
    check_ledger(result.folder)
    model = load_file(result.folder / "models" / "ground.safetensors")
    samples = sum(int(row["samples"]) for row in read_table(result.folder, "partition"))
    return (
        model["conv1.weight"].shape[1],
        model["fc1.weight"].shape[1],
        len(model["fc3.bias"]),
        samples,
    )


@pytest.mark.slow
def test_paper_resisc45(tmp_path):
    write_resisc45(tmp_path / "NWPU-RESISC45.zip", per_class=5)
    assert run_preset("paper-resisc45", tmp_path / "NWPU-RESISC45.zip", tmp_path) == (
        3,
        400,
        45,
        180,
    )


@pytest.mark.parametrize(("options", "classes"), [({}, 10), ({"classes": "all"}, 17)])
@pytest.mark.slow
def test_paper_so2sat(tmp_path, options, classes):
    (tmp_path / "so2sat").mkdir()
    write_so2sat(tmp_path / "so2sat", train_rows=170, test_rows=34)
    found = run_preset("paper-so2sat", tmp_path / "so2sat", tmp_path, **options)
    assert found == (10, 400, classes, 10 * classes)
