import pytest

from fedorbit.errors import InputError
from fedorbit.orchestrator.api import Observer, resume, run
from fedorbit.orchestrator.sweep.cells import identify
from fedorbit.orchestrator.sweep.grid import Point
from fedorbit.scenario.loading import load_scenario
from support import SMALL_FLEET, TINY

KEYS = TINY | SMALL_FLEET | {"rounds": 1, "data.partition": "column", "data.options.samples": 60}


def write_table(path, tiles_per_scene):
    path.write_text("file,scene\n" + "".join(f"{n},{n // tiles_per_scene}\n" for n in range(60)))
    return {"data.locations": str(path)}


def test_a_run_resumes_from_its_own_copy_of_the_table(tmp_path):
    keys = KEYS | write_table(tmp_path / "scenes.csv", 6)

    class Deleting(Observer):
        def launched(self, *_):
            (tmp_path / "scenes.csv").unlink()

    folder = run("demo", keys, out=tmp_path / "run", in_process=True, observer=Deleting()).folder
    assert not (tmp_path / "scenes.csv").exists()
    folder = folder.rename(tmp_path / "moved")
    assert resume(folder, {"rounds": 2}, in_process=True).summary["rounds_done"] == 2
    write_table(folder / "locations/scenes.csv", 4)
    with pytest.raises(InputError, match=r"data\.locations has other content"):
        resume(folder, {"rounds": 3}, in_process=True)


def test_a_sweep_knows_the_table_by_its_content(tmp_path):
    tables = [write_table(tmp_path / f"{n}.csv", size) for n, size in enumerate([6, 6, 4])]
    points = [Point({}, load_scenario("demo", KEYS | table)) for table in tables]
    first, moved, changed = (cell.job.folder for cell in identify(points, print))
    assert first == moved != changed
