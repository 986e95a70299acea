"""What runs in the orchestrator's pod of a Kubernetes deployment."""

import shutil
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from fedorbit.scenario.loading import load_scenario
from fedorbit.transport.access import read_access

from ..cli.display import TerminalDisplay
from .containers import ContainerCluster, wait_for_stop
from .deployment import CREDENTIALS_MOUNT, INPUTS_ARCHIVE, LIVE_VIEW_PORT, RUNS_MOUNT


def orchestrate_pods(run_name: str, speed: float | None) -> None:
    """Begins the run, or goes on with it; then stays, so that the results can be fetched."""
    folder = Path(RUNS_MOUNT, run_name)
    cluster = ContainerCluster(read_access(Path(CREDENTIALS_MOUNT)), one_machine=False)
    # On loopback, which `kubectl port-forward` reaches and no other pod does.
    display = TerminalDisplay({"port": LIVE_VIEW_PORT, "paced": bool(speed)})
    with closing(cluster), closing(display), TemporaryDirectory() as inputs:
        from ..engine.running import resume_folder, run_scenario

        if (folder / "scenario.yaml").exists() or (folder / "checkpoint").exists():
            result = resume_folder(folder, {}, cluster, display, speed=speed)
        else:
            shutil.unpack_archive(INPUTS_ARCHIVE, inputs)
            scenario = load_scenario(Path(inputs, "scenario.yaml"))
            result = run_scenario(scenario, cluster, lambda: folder, display, speed=speed)
        display.show_summary(result)
        display.say(f"Fetch the results with `kubectl cp orchestrator-0:{folder} {run_name}`.")
        wait_for_stop()
