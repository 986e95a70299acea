"""Everything that is settled before launch. Bad input surfaces here, before any work."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from fedorbit.cores import usable_cores
from fedorbit.data.partition import partition_dataset
from fedorbit.data.prepare import prepare_dataset
from fedorbit.errors import InputError
from fedorbit.mission import Mission
from fedorbit.names import node_names, plane_of, role_of, slot_of
from fedorbit.network.contacts import tau_max
from fedorbit.network.grants import LinkGrants
from fedorbit.plugins import describe_error
from fedorbit.scenario.loading import plugin_sources, with_sources
from fedorbit.scenario.schema import Scenario
from fedorbit.state import Array, encode_arrays
from fedorbit.strategies.registry import build_strategy
from fedorbit.training.device import check_device
from fedorbit.training.inference import warm_up
from fedorbit.training.model import Model, build_model, flattened_maps, layer_roles, weights_of
from fedorbit.transport.api import MAX_PAYLOAD_BYTES, Parcel
from fedorbit.transport.node_pb2 import Header, Setup

from ..clusters.placement import MOST_SATELLITES_APART

_SATELLITES_A_CORE = 16


class Experiment:
    def __init__(self, scenario: Scenario, say: Callable[[str], None], device: str = "cpu") -> None:
        check_device(device)
        self.device = device
        if (scenario.strategy.model_extra or {}).get("tau_max", 0) is None:
            scenario = scenario.with_keys("strategy", tau_max=tau_max(scenario))
        self.scenario = scenario
        self.plugin_sources = plugin_sources(scenario)
        # Later builds must not see edits made to the file while the run goes on.
        self._model_settings = with_sources(scenario, self.plugin_sources).model
        self.grants = LinkGrants(scenario)
        for note in self.grants.notes():
            say(note)
        self.plane_sizes = plane_sizes = scenario.constellation.plane_sizes
        self.nodes = node_names(plane_sizes)
        self._is_crowded = sum(plane_sizes) > MOST_SATELLITES_APART and device == "cpu"
        # Enough to keep every core fed, while the models in flight stay few.
        fed = math.ceil(_SATELLITES_A_CORE * usable_cores() / max(plane_sizes)) + 1
        self.orbits_at_once = min(len(plane_sizes), fed) if self._is_crowded else len(plane_sizes)
        self.satellites_at_work = sum(sorted(plane_sizes)[-self.orbits_at_once :])
        self.dataset = prepare_dataset(scenario.data, say)
        self.partition = partition_dataset(self.dataset, scenario.data, plane_sizes, scenario.seed)
        self.test_samples = self.dataset.samples(
            self.partition.test_rows, self.partition.channel_mean, self.partition.channel_std
        )

        # From the file's own name, so that an error points there.
        classes = len(self.dataset.class_names)
        model = build_model(scenario.model, self.dataset.image_shape, classes, scenario.seed)
        warm_up(model, self.test_samples, scenario.training, device)
        self.first_weights = weights_of(model)
        self._first_payload = encode_arrays(self.first_weights)
        self.model_bytes = len(self._first_payload)
        if self.model_bytes > MAX_PAYLOAD_BYTES:
            raise InputError(
                f"model.name: the model is over {MAX_PAYLOAD_BYTES:,} bytes; shrink it"
            )
        features, class_rows = layer_roles(model)
        parameters = {name for name, _ in model.named_parameters(remove_duplicate=False)}
        self.mission = Mission(
            np.array([counts.sum(axis=0) for counts in self.partition.class_counts]),
            frozenset(features),
            frozenset(class_rows),
            frozenset(model.state_dict().keys() - parameters),
            scenario.seed,
            flattened_maps(model),
        )
        try:
            self.strategy = build_strategy(scenario.strategy, self.mission)
        except Exception as error:
            raise InputError(f"strategy.name: {describe_error(error)}") from error

    def build_model(self) -> Model:
        classes = len(self.dataset.class_names)
        return build_model(
            self._model_settings, self.dataset.image_shape, classes, self.scenario.seed
        )

    def briefing(
        self,
        nodes: Sequence[str],
        addresses: Mapping[str, str] | None = None,
        attempt: str = "",
        cores: int = 0,
    ) -> Parcel:
        """What `Configure` tells the process of these nodes."""
        partition, mission = self.partition, self.mission
        shared: dict[str, Array] = {
            "orbit_class_counts": mission.class_counts,
            "channel_mean": partition.channel_mean,
            "channel_std": partition.channel_std,
        }
        shared |= {f"maps/{name}": np.array(maps) for name, maps in mission.flattened_maps.items()}
        setup = Setup(
            attempt=attempt,
            # A node is told of a fault when it strikes.
            scenario_json=self.scenario.model_dump_json(exclude={"faults"}),
            plugin_files=self.plugin_sources,
            addresses=addresses,
            features=mission.features,
            class_rows=mission.class_rows,
            buffers=mission.buffers,
            dataset_digest=self.dataset.digest,
            arrays=encode_arrays(shared),
            device=self.device,
            nodes={name: encode_arrays(self._arrays_of(name)) for name in nodes},
            cores=cores,
            is_crowded=self._is_crowded,
        )
        return Parcel(Header(setup=setup), self._first_payload)

    def _arrays_of(self, node: str) -> dict[str, Array]:
        match role_of(node):
            case "relay":
                return {"satellite_class_counts": self.partition.class_counts[plane_of(node)]}
            case "satellite":
                return {"rows": self.partition.train_rows[plane_of(node)][slot_of(node)]}
        return {}

    def assumptions(self) -> list[str]:
        """What this run grants that a real constellation would not."""
        links = self.scenario.links
        in_force = {
            "The data are generated, not real imagery.": self.dataset.generated,
            "Backhaul: every orbit reaches the ground in every round, in view or not.": (
                links.backhaul and self.strategy.uses_backhaul
            ),
            "Sampled access: a link that is open as a round starts stays open through it.": (
                links.access == "sampled"
            ),
            "Inter-satellite links are assumed; line of sight is not checked.": (
                links.isl.model == "assumed"
            ),
            "Training takes no simulated time.": not self.scenario.compute.samples_per_s,
            "Channel statistics and sample counts are shared before launch.": True,
        }
        return [text for text, holds in in_force.items() if holds] + self.strategy.assumptions()
