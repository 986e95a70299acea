"""`fedorbit sweep`: run the cells that are not finished, and keep the tables current."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fedorbit.cores import usable_cores
from fedorbit.errors import InputError, RunError

from ..records.files import replace_file
from ..records.ownership import LOCK_FILE, is_sweep, mark_as_sweep, refuse_taken
from .cells import Cell, Job, identify
from .grid import Grid, load_grid
from .tables import (
    DIFFERENCES_NOTE,
    as_latex,
    as_markdown,
    differences,
    means,
    target_notes,
    tidy_csv,
)
from .workers import run_cells

Runner = Callable[[Mapping[Path, Job]], Generator[tuple[Path, str], None, None]]


def run_sweep(
    source: str,
    overrides: Mapping[str, Any],
    out: Path,
    jobs: int | None,
    scheduler: str | None = None,
    device: str = "cpu",
) -> None:
    """Cells run on this machine, or on the Dask cluster whose scheduler has that address."""
    # The check loads torch, and a cluster's GPUs cannot be seen from here.
    if device != "cpu" and not (scheduler and device == "cuda"):
        from fedorbit.training.device import check_device

        check_device(device)
    grid = load_grid(source, overrides)
    _refuse_foreign(out)
    if scheduler is None:
        # One cell already trains all its satellites side by side on a GPU.
        at_once = jobs or (usable_cores() if device == "cpu" else 1)
        _sweep(grid, out, device, partial(run_cells, at_once=at_once))
        return
    from .dask_client import DaskCells

    with closing(DaskCells(scheduler, _say)) as cluster:
        _sweep(grid, out, device, partial(cluster.run_cells, at_once=jobs))


def _sweep(grid: Grid, out: Path, device: str, runner: Runner) -> None:
    cells = identify(grid.points, _say, device)
    if all(cell.error for cell in cells):
        raise InputError(cells[0].error)
    with _claimed(out):
        pending: dict[Path, Job] = {}
        sharing: defaultdict[Path, list[Cell]] = defaultdict(list)
        for cell in cells:
            if cell.job is None:
                _say(f"{cell.point}: failed: {cell.error}")
                continue
            folder = out / cell.job.folder
            cell.look_for_result(out)
            if cell.summary is None:
                pending[folder] = cell.job
                sharing[folder].append(cell)
        finished = sum(cell.summary is not None for cell in cells)
        _say(f"{len(cells)} cells: {finished} finished already, {len(sharing)} to run")
        try:
            _run(out, pending, sharing, runner)
        finally:
            table = _write_tables(out, grid, cells)
    _say(f"\n{table}\nResults: {out / 'results.csv'}, {out / 'table.md'} and {out / 'table.tex'}")
    if failed := [cell for cell in cells if cell.error]:
        raise RunError(
            f"{len(failed)} of {len(cells)} cells failed, the first ({failed[0].point}) with:"
            f" {failed[0].error}"
        )


def _run(
    out: Path, pending: Mapping[Path, Job], sharing: Mapping[Path, Sequence[Cell]], runner: Runner
) -> None:
    """`sharing` gives each run's first folder, with the cells that turned out to be that run."""
    with closing(runner(pending)) as endings:
        for count, (folder, error) in enumerate(endings, 1):
            for cell in sharing[folder]:
                cell.error = error
                cell.look_for_result(out)
                outcome = f"failed: {error}"
                if summary := cell.summary:
                    outcome = f"personal {summary['accuracy']['personal']:.1f}%"
                    outcome += f" in {summary['wall_s']:.0f} s"
                _say(f"[{count}/{len(sharing)}] {cell.point}: {outcome}")


def _refuse_foreign(out: Path) -> None:
    if not is_sweep(out):
        refuse_taken(out)


@contextmanager
def _claimed(out: Path) -> Iterator[None]:
    # Again, since preparing the data may have taken hours.
    _refuse_foreign(out)
    try:
        out.mkdir(parents=True, exist_ok=True)
        lock = FileLock(out / LOCK_FILE).acquire(blocking=False)
        mark_as_sweep(out)
    except Timeout:
        raise InputError(f"--out: another sweep is writing to {out}; wait for it") from None
    except OSError as error:
        raise InputError(f"--out: cannot write to {out}: {error.strerror}") from error
    with lock:
        yield


def _write_tables(out: Path, grid: Grid, cells: Sequence[Cell]) -> str:
    lines = means(grid, cells)
    markdown, latex = as_markdown(lines), as_latex(lines, len(grid.axes))
    for note in target_notes(cells):
        markdown, latex = f"{markdown}\n{note}\n", f"{latex}% {note}\n"
    if len(lines := differences(grid, cells)) > 1:
        markdown += f"\n{DIFFERENCES_NOTE}\n\n{as_markdown(lines)}"
        latex += f"\n% {DIFFERENCES_NOTE}\n{as_latex(lines, len(grid.axes))}"
    replace_file(out / "results.csv", tidy_csv(grid, cells))
    replace_file(out / "table.md", markdown)
    replace_file(out / "table.tex", latex)
    return markdown


def _say(line: str) -> None:
    print(line, flush=True)
