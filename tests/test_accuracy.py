"""Full-size runs that must learn."""

import pytest

from fedorbit.orchestrator.api import run
from support import check_ledger

pytestmark = pytest.mark.slow


def test_the_demo_learns_and_every_orbit_makes_contact(tmp_path):
    result = run(out=tmp_path)
    check_ledger(result.folder)
    first = next(line["accuracy"] for line in result.rounds if "accuracy" in line)
    assert result.accuracy["personal"] > first["personal"] + 15
    assert result.accuracy["general"] > first["general"] + 15
    assert result.accuracy["personal"] < 95
    assert min(result.summary["visible_rounds"]) >= 2


@pytest.mark.parametrize(
    ("partition", "floors"),
    [("dirichlet", {"personal": 72, "general": 58}), ("pathological", {"personal": 90})],
)
def test_twenty_rounds_of_the_papers_setting(tmp_path, real_data, partition, floors):
    overrides = {
        "rounds": 20,
        "data.path": real_data / "EuroSAT_RGB.zip",
        "data.partition": partition,
    }
    result = run("paper-eurosat", overrides | {"evaluation.last_rounds": 1}, out=tmp_path)
    check_ledger(result.folder)
    print(result.accuracy)
    for scope, floor in floors.items():
        assert result.accuracy[scope] >= floor
