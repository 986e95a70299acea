"""A run's totals, as `summary.json` gives them."""

import platform
import statistics
from importlib.metadata import version
from typing import Any

from ..engine.experiment import Experiment
from .schema import FORMAT_VERSION
from .totals import Totals

_PACKAGES = ("fedorbit", "torch", "numba", "numpy", "grpcio", "sgp4")
_VERSIONS = {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
_GROUNDS_MODEL_SCORED = (
    "The method scores the ground's own weights as an orbit's, though no link has brought them."
)


class Summary:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._clients = range(len(experiment.mission.clients))
        tested = set(experiment.partition.test_client.tolist())
        self._fixed = {
            "clients": "planes" if experiment.scenario.has_relays else "satellites",
            "score": experiment.task.score_name,
            "roles": {
                "features": experiment.roles.features,
                "class_rows": experiment.roles.class_rows,
                "frozen_bytes": experiment.frozen_bytes,
                "sent_bytes": experiment.model_bytes,
            },
            "pacing": experiment.scenario.pacing,
            "orbits_without_test_data": [
                client for client in self._clients if client not in tested
            ],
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
        by_scope = {s: [x for a in scored if (x := a[s]) is not None] for s in (scored or [{}])[0]}
        assumptions = self._experiment.assumptions()
        if totals.scores_ground_as_clients and not self._experiment.mission.scores_as_the_paper:
            assumptions.append(_GROUNDS_MODEL_SCORED)
        dropped = {cause: n for cause, n in sorted(totals.updates.items()) if cause != "merged"}
        faults = self._experiment.scenario.faults
        return {
            "format_version": FORMAT_VERSION,
            "status": self.status,
            "error": self.error,
            "rounds_done": totals.rounds_done,
            "accuracy": {
                s: statistics.fmean(each) if each else None for s, each in by_scope.items()
            },
            "accuracy_rounds": len(scored),
            "to_target": totals.to_target and totals.to_target.model_dump(),
            "model_hash": self.model_hash,
            "samples_trained": totals.samples_trained,
            "visible_rounds": [totals.visible_rounds.get(client, 0) for client in self._clients],
            "wall_s": round(wall_s, 3),
            "startup_s": self.startup_s,
            "bytes": totals.link_bytes,
            "merged_updates": totals.updates.get("merged", 0),
            "merged_on_ground": totals.ground_updates.get("merged", 0),
            "dropped_updates": dropped,
            "faults": dict(sorted(totals.faults.items())),
            "accidents": [accident.model_dump() for accident in totals.accidents],
            "absent_nodes": sorted({fault.target for fault in faults if fault.origin == "absence"}),
            "recall": totals.recall,
            "migrated_at_round": totals.migrated_at_round,
            "assumptions": assumptions,
        } | self._fixed
