"""`fedorbit report` and `fedorbit contacts --plot`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fedorbit.errors import InputError
from fedorbit.orbits.constellation import NO_PLANE

from ..records.outputs import new_output, refuse_existing
from ..records.ownership import is_sweep, require_run
from .chart import Chart
from .comparison import comparison_report
from .facts import counted
from .groups import run_groups, sweep_groups
from .rendering import render_page
from .report import REPORT, Report, run_report
from .timeline import contact_chart

if TYPE_CHECKING:
    from fedorbit.network.passes import Passes

_COMPARISON = Path("comparison.html")
_PAPER_FORMATS = ("pdf", "png")


def write_reports(
    folders: Sequence[Path], out: Path | None, figures: Path | None, force: bool
) -> Iterator[Path]:
    """Gives each file once it is written. A folder's own report is replaced without `force`."""
    folders = list({folder.resolve(): folder for folder in folders}.values())
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder; give the folder of a run or a sweep")
    is_own = out is None and len(folders) == 1
    page = folders[0] / REPORT if is_own else out or _COMPARISON
    refuse_existing([page], "--out", force or is_own)
    report = _report(folders)
    if is_own and not is_sweep(folders[0]):
        require_run(folders[0])
    files = {
        figures / f"{chart.key}.{suffix}": chart
        for chart in report.figures
        for suffix in _PAPER_FORMATS
        if figures
    }
    refuse_existing(files, "--figures", force)
    with new_output(page, "--out") as file:
        file.write(report.html.encode(errors="replace"))
    yield page
    for path, chart in files.items():
        with new_output(path, "--figures") as file:
            file.write(_on_paper(chart, path))
        yield path


def plot_contacts(plan: "Passes", path: Path, force: bool) -> None:
    if path.suffix.lower()[1:] not in ("html", *_PAPER_FORMATS):
        raise InputError(f"--plot: {path} should end in .html, .pdf or .png")
    refuse_existing([path], "--plot", force)
    scenario = plan.scenario
    planes = len(scenario.constellation.plane_sizes)
    # Satellites that are in no plane share a last row.
    rows = [planes if craft.plane == NO_PLANE else craft.plane for craft in plan.fleet]
    names = [*map(str, range(planes)), *(["no plane"] if planes in rows else [])]
    spans = ((rows[each.craft], each.start_s, each.end_s) for each in plan.passes)
    chart = contact_chart(spans, "orbit", names, scenario.rounds * scenario.round_s)
    if path.suffix.lower() == ".html":
        description = (
            f"{counted(len(plan.fleet), 'satellite')} · "
            f"{counted(len(scenario.antennas), 'station')} · "
            f"from {scenario.start:%Y-%m-%d %H:%M:%S} UTC"
        )
        page = render_page("contacts.html", [chart], name="contact plan", description=description)
        content = page.encode()
    else:
        content = _on_paper(chart, path)
    with new_output(path, "--plot") as file:
        file.write(content)


def _report(folders: Sequence[Path]) -> Report:
    sweeps = [folder for folder in folders if is_sweep(folder)]
    if sweeps and len(folders) > 1:
        raise InputError(f"{sweeps[0]} is a sweep; report it alone, or name runs in its cells/")
    if sweeps:
        return comparison_report(sweeps[0].resolve().name, *sweep_groups(sweeps[0]))
    if len(folders) > 1:
        return comparison_report("comparison", run_groups(folders))
    return run_report(folders[0])


def _on_paper(chart: Chart, path: Path) -> bytes:
    # matplotlib takes longer to import than a whole page takes to build.
    from .for_paper import as_file

    return as_file(chart, path.suffix.lower()[1:])
