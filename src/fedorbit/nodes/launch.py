"""What the nodes of one process share from before launch."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from fedorbit.agents.method import Agent
from fedorbit.agents.registry import agent_classes
from fedorbit.cache import cache_folder
from fedorbit.errors import InputError
from fedorbit.mission import Mission
from fedorbit.names import GROUND, node_names, spacecraft_of
from fedorbit.network.codecs import ChangeCodec, Codec
from fedorbit.network.codecs.changes import Changes
from fedorbit.network.codecs.registry import build_codec
from fedorbit.network.conditions import Conditions
from fedorbit.network.plan import CONTACT_COLUMNS
from fedorbit.network.planning import run_plan
from fedorbit.network.router import Router
from fedorbit.network.settings import CODEC_SECTIONS, GROUND_CODEC, ISL_CODEC
from fedorbit.nodes.blobs import Blob, Blobs
from fedorbit.plugins import register_source
from fedorbit.scenario.loading import with_sources
from fedorbit.scenario.schema import Scenario
from fedorbit.state import State
from fedorbit.transport.api import Parcel
from fedorbit.watchdog import Watchdog

if TYPE_CHECKING:
    from fedorbit.data.dataset import Dataset


class Launch:
    def __init__(self, briefing: Parcel, data_path: Path | None, watchdog: Watchdog | None) -> None:
        """`briefing` is what `Configure` carries: the setup, the first weights and the plan."""
        self.setup = setup = briefing.header.setup
        self._data_path = data_path
        scenario = Scenario.model_validate_json(setup.scenario_json)
        self.scenario = scenario = with_sources(scenario, setup.plugin_files)
        self.watchdog = watchdog or Watchdog(scenario.recovery.stall_s)
        shared = State.decode(briefing.payload)
        self.arrays = shared.extras["launch"]
        # Copies, since torch takes only arrays that can be written.
        self.frozen = {
            name: array.copy() for name, array in shared.extras.get("frozen", {}).items()
        }
        self.first_state = Blob(State(shared.model))
        satellites = node_names(scenario.constellation.plane_sizes, has_relays=False)[1:]
        self.mission = Mission(
            self.arrays["client_class_counts"],
            frozenset(setup.features),
            frozenset(setup.class_rows),
            frozenset(setup.buffers),
            scenario.seed,
            {name: int(maps) for name, maps in shared.extras.get("maps", {}).items()},
            tuple(scenario.clients),
            dict(zip(satellites, self.arrays["satellite_class_counts"], strict=True)),
            scenario.evaluation.convention == "paper",
        )
        plan = run_plan(scenario, self.arrays["plan"].view(CONTACT_COLUMNS))
        self.router = Router(plan, Conditions(), scenario.links.forecast_s)
        self.blobs = Blobs()

    @cached_property
    def agents(self) -> dict[str, type[Agent]]:
        """Imports the method, so the first use is a guarded one."""
        return agent_classes(self.scenario)

    @cached_property
    def codecs(self) -> dict[str, Codec]:
        """By section, of those that have one. The first use is a guarded one."""
        built = {key: build_codec(key, self.scenario.section(key)) for key in CODEC_SECTIONS}
        return {key: codec for key, codec in built.items() if codec}

    def codec_between(self, one: str, other: str) -> Codec | Changes | None:
        """The hop between a relay and its host is no radio link, and so has none."""
        codec = self.codecs.get(GROUND_CODEC if GROUND in (one, other) else ISL_CODEC)
        if codec is None or spacecraft_of(one) == spacecraft_of(other):
            return None
        if isinstance(codec, ChangeCodec):
            return Changes(codec, self.first_state.state.model, self.scenario.seed)
        return codec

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
        dataset = prepare_dataset(data, stall_s=self.scenario.recovery.stall_s)
        if dataset.digest != digest:
            raise InputError(
                "data: the images here differ from the orchestrator's; check this host's --data"
            )
        return dataset
