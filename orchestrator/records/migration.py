"""Resuming a folder of format 2, which makes it one of format 3. Its rows stay as they are.

Replacing the commit is the one step that does it; everything before that can be done again.
"""

from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from fedorbit.names import ONBOARD

from ..engine.checkpoint import COMMIT_FILE, Checkpoint, Commit, Draft, damaged
from ..engine.experiment import Experiment
from ..engine.format_2 import OldNode, convert_nodes, read_part
from ..engine.inputs import inputs_of
from ..monitoring.counting import RoundCounter, tally_at_launch
from .reader import reading
from .schema import COLUMNS, csv_text
from .tables import read_rounds
from .totals import Totals, ground_outcomes
from .writer import RunFolder

OLD_BEHAVIOUR = {
    "strategy.pacing": "rounds",
    "strategy.clients": "planes",
    "links.isl.topology": "ring",
    "model.send_frozen": True,
    "compute.least_training_s": 0.0,
    "evaluation.convention": "paper",
}
"""The keys that format 2 lacked, with the values that it implied."""


class OldCommit(BaseModel):
    inputs: dict[str, Any]
    totals: dict[str, Any]
    file_bytes: dict[str, int]
    nodes: dict[str, OldNode]

    def as_commit(self) -> Commit:
        """Enough of one to check the inputs and the tables against."""
        totals = Totals.model_validate(self.totals)
        return Commit(inputs=self.inputs | OLD_BEHAVIOUR, totals=totals, file_bytes=self.file_bytes)


def old_commit(checkpoint: Checkpoint) -> OldCommit | None:
    """The last commit, if format 2 wrote it."""
    if (found := checkpoint.last_json()) is None or "format_version" in found:
        return None
    try:
        old = OldCommit.model_validate(found)
        old.as_commit()
    except ValidationError as error:
        raise damaged(checkpoint.folder / COMMIT_FILE) from error
    for node in old.nodes.values():
        for part in node.parts.values():
            read_part(checkpoint, part)
    return old


def migrate(folder: RunFolder, experiment: Experiment, old: OldCommit, totals: Totals) -> Commit:
    checkpoint, done = Checkpoint(folder.path), totals.rounds_done
    tally, counter = tally_at_launch(), RoundCounter(experiment.scenario)
    updates, on_ground = Counter[str](), Counter[str]()
    faults: list[Any] = [COLUMNS["faults"]]
    as_read = {"format_version": 2, "status": "running", "rounds_done": done}
    with reading(folder.path):
        for record in read_rounds(folder.path, as_read):
            counter.add(tally, record)
            updates.update(row.outcome for row in record.merges)
            on_ground += ground_outcomes(record)
            faults += record.faults
    changes = {
        "link_bytes": totals.link_bytes | {ONBOARD: 0},
        "updates": updates,
        "ground_updates": on_ground,
        "migrated_at_round": done,
        "metrics": totals.metrics | tally.values,
    }
    commit = Commit(
        inputs=inputs_of(experiment, done), totals=totals.model_copy(update=changes), file_bytes={}
    )
    draft, charge_wh = Draft(checkpoint, commit), old.totals["charge_wh"]
    world, events = convert_nodes(experiment, checkpoint, old.nodes, charge_wh, done, draft)
    tables = {"faults.csv": csv_text(faults), "events.csv": csv_text([COLUMNS["events"], *events])}
    folder.write_files(tables, is_durable=True)
    file_bytes = old.file_bytes | {name: len(content) for name, content in tables.items()}
    commit = commit.model_copy(update={"file_bytes": file_bytes, "world": world} | draft.fields())
    checkpoint.commit(commit)
    for node in old.nodes.values():
        for part in node.parts.values():
            (checkpoint.folder / Path(part.file).name).unlink(missing_ok=True)
    return commit
