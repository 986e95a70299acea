"""A run's totals, as `summary.json` gives them."""

import platform
import statistics
from importlib.metadata import version
from typing import Any

from ..engine.experiment import Experiment
from .reader import FORMAT_VERSION
from .totals import Totals

_PACKAGES = ("fedorbit", "torch", "numba", "numpy", "grpcio", "sgp4")
_VERSIONS = {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


class Summary:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._planes = range(len(experiment.plane_sizes))
        tested = set(experiment.partition.test_plane.tolist())
        self._fixed = {
            "assumptions": experiment.assumptions(),
            "orbits_without_test_data": [plane for plane in self._planes if plane not in tested],
            "dataset_digest": experiment.dataset.digest,
            "device": experiment.device,
            "versions": _VERSIONS,
        }
        self.status = "running"
        self.error: str | None = None
        self.model_hash: str | None = None
        self.startup_s: float | None = None

    def content(self, totals: Totals, wall_s: float) -> dict[str, Any]:
        scored = [accuracy for accuracy in totals.last_accuracies if accuracy]
        scopes = scored[0] if scored else ()
        faults = self._experiment.scenario.faults
        return {
            "format_version": FORMAT_VERSION,
            "status": self.status,
            "error": self.error,
            "rounds_done": totals.rounds_done,
            "accuracy": {s: statistics.fmean(each[s] for each in scored) for s in scopes},
            "accuracy_rounds": len(scored),
            "model_hash": self.model_hash,
            "samples_trained": totals.samples_trained,
            "visible_rounds": [totals.visible_rounds.get(plane, 0) for plane in self._planes],
            "wall_s": round(wall_s, 3),
            "startup_s": self.startup_s,
            "bytes": totals.link_bytes,
            "faults": dict(sorted(totals.faults.items())),
            "accidents": [accident.model_dump() for accident in totals.accidents],
            "absent_nodes": sorted({fault.target for fault in faults if fault.origin == "absence"}),
            "recall": totals.recall,
        } | self._fixed
