"""What the nodes of one process share from before launch."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from fedorbit.cache import cache_folder
from fedorbit.errors import InputError
from fedorbit.mission import Mission
from fedorbit.plugins import register_source
from fedorbit.scenario.loading import with_sources
from fedorbit.scenario.schema import Scenario
from fedorbit.state import decode_arrays
from fedorbit.transport.api import Parcel

if TYPE_CHECKING:
    from fedorbit.data.dataset import Dataset


class Launch:
    def __init__(self, briefing: Parcel, data_path: Path | None) -> None:
        """`briefing` is what `Configure` carries: the setup, with the first weights."""
        self.setup = setup = briefing.header.setup
        self._data_path = data_path
        scenario = Scenario.model_validate_json(setup.scenario_json)
        self.scenario = with_sources(scenario, setup.plugin_files)
        self.arrays = decode_arrays(setup.arrays)
        self.first_weights = decode_arrays(briefing.payload)
        self.mission = Mission(
            self.arrays["orbit_class_counts"],
            frozenset(setup.features),
            frozenset(setup.class_rows),
            frozenset(setup.buffers),
            scenario.seed,
            {k.removeprefix("maps/"): int(v) for k, v in self.arrays.items() if "maps/" in k},
        )

    @cached_property
    def dataset(self) -> "Dataset":
        """From this machine's cache, or else prepared here. Images never cross the network."""
        from fedorbit.data.dataset import dataset_folder, open_dataset
        from fedorbit.data.prepare import prepare_dataset

        digest, data = self.setup.dataset_digest, self.scenario.data
        if dataset_folder(digest).is_dir():
            return open_dataset(digest)
        if source := self.setup.plugin_files.get("data"):
            file = cache_folder("plugins") / register_source(data.name, source)
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(source)
            data = data.model_copy(update={"name": str(file)})
        if self._data_path and data.name != "synthetic":
            data = data.model_copy(update={"path": self._data_path})
        dataset = prepare_dataset(data)
        if dataset.digest != digest:
            raise InputError(
                "data: the images here differ from the orchestrator's; check this host's --data"
            )
        return dataset
