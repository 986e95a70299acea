"""Everything that is settled before launch. Bad input surfaces here, before any work."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial

import numpy as np
from torch import nn

from fedorbit.agents.checks import checked_state
from fedorbit.agents.registry import agent_classes, build_method
from fedorbit.data.partition import partition_dataset
from fedorbit.data.prepare import prepare_dataset
from fedorbit.errors import InputError
from fedorbit.faults.schedule import remarks, span_s
from fedorbit.faults.targets import Targets
from fedorbit.mission import Mission
from fedorbit.names import node_names, plane_of, role_of, slot_of
from fedorbit.network.imported import ImportedPlan
from fedorbit.network.passes import Passes, tau_max
from fedorbit.network.planning import Planner
from fedorbit.scenario.loading import plugin_sources, scenario_imports, with_sources
from fedorbit.scenario.schema import Scenario
from fedorbit.state import Array, State, Weights, encode_arrays, read_only
from fedorbit.training.batches import targets_at
from fedorbit.training.building import build_model
from fedorbit.training.device import check_device
from fedorbit.training.inference import use_one_thread, warm_up
from fedorbit.training.model import frozen_of, layout_of, weights_of
from fedorbit.training.pretrained import weights_digest
from fedorbit.training.roles import find_roles
from fedorbit.training.start_weights import load_start_weights
from fedorbit.training.tasks.registry import build_task
from fedorbit.transport.api import MAX_PAYLOAD_BYTES, Parcel
from fedorbit.transport.node_pb2 import Header, Setup
from fedorbit.watchdog import Watchdog


class Experiment:
    def __init__(self, scenario: Scenario, say: Callable[[str], None], device: str = "cpu") -> None:
        check_device(device)
        self.device, self.watchdog = device, Watchdog(scenario.recovery.stall_s)
        if scenario.needs_tau_max:
            scenario = scenario.with_keys("strategy", tau_max=tau_max(scenario))
        if scenario.training.schedule == "cosine" and not scenario.training.cosine_s:
            scenario = scenario.with_keys("training", cosine_s=scenario.rounds * scenario.round_s)
        self.scenario = scenario
        self.check_faults(scenario)
        self.plugin_sources = plugin_sources(scenario)
        # Later builds must not see edits made to the file while the run goes on.
        self._model_settings = with_sources(scenario, self.plugin_sources).model
        self.modules = scenario_imports(scenario, self.plugin_sources).modules
        """The digests of the user's own modules that the plug-ins import."""
        self.agents = agent_classes(scenario)
        self.plane_sizes, self.nodes = scenario.constellation.plane_sizes, scenario.nodes
        planner = Planner(scenario)
        self.fleet, self.passes = planner.fleet, Passes(scenario)
        for note in [*planner.check(), *remarks(scenario)]:
            say(note)
        self.dataset = dataset = prepare_dataset(scenario.data, say, scenario.recovery.stall_s)
        self.partition = partition = partition_dataset(
            dataset, scenario.data, self.plane_sizes, scenario.seed, not scenario.has_relays
        )
        statistics = partition.channel_mean, partition.channel_std
        self.test_samples = dataset.samples(partition.test_rows, *statistics)
        self.task = build_task(scenario.task, dataset.class_names)
        # Before the watchdog starts, since it may be a download.
        self.weights_digest = scenario.model.weights and weights_digest(scenario.model.weights)
        model = self.watchdog.before_launch("model.name", partial(self._try_model, say))
        self.frozen, self.first_names = frozen_of(model), layout_of(model).first_names
        self.first_weights = State(weights_of(model)).as_stored().model
        self.model_bytes = len(encode_arrays(self.first_weights))
        self.frozen_bytes = sum(array.nbytes for array in self.frozen.values())
        if self.model_bytes + self.frozen_bytes > MAX_PAYLOAD_BYTES:
            raise InputError(
                f"model.name: the model is over {MAX_PAYLOAD_BYTES:,} bytes; shrink it"
            )
        self.mission = self._mission()
        self.watchdog.before_launch("strategy.name", self._try_method)
        self.watchdog.before_launch("task.name", self._try_task)
        self.has_backhaul = scenario.links.backhaul and self.method.uses_backhaul
        self.plan = planner.plan(self.has_backhaul)
        isl = scenario.links.isl
        self._assumes_isls = isl.model == "assumed" and isl.topology in ("ring", "grid")
        if scenario.links.plan:
            self._assumes_isls = ImportedPlan(scenario).assumes_rings

    @staticmethod
    def check_faults(scenario: Scenario) -> None:
        """Only a Strategy's relay is known to upload, so only there can a fault poison that."""
        poisons = [(n, fault) for n, fault in enumerate(scenario.faults) if fault.kind == "poison"]
        for number, fault in poisons if scenario.pacing is None else ():
            if any(
                role_of(node) == "relay" for nodes in Targets(scenario).of(fault) for node in nodes
            ):
                raise InputError(
                    f"faults.{number}.target: under a method of agents, poison acts only on what"
                    " satellites train; name satellites or a plane"
                )

    @property
    def has_damaging_faults(self) -> bool:
        """Whether the scenario has a fault that can make an update unfit to merge."""
        scenario = self.scenario
        faults = (f for f in scenario.faults if f.kind in ("poison", "bitflip") and f.rate != 0)
        end_s = scenario.rounds * scenario.round_s
        return any(span_s(fault, scenario)[0] < end_s for fault in faults)

    def is_untrained(self, weights: Weights) -> bool:
        return all(
            np.array_equal(weights[name], first) for name, first in self.first_weights.items()
        )

    def build_model(self) -> nn.Module:
        shape, classes = self.dataset.image_shape, len(self.dataset.class_names)
        return build_model(self._model_settings, shape, classes, self.scenario.seed, self.frozen)

    @cached_property
    def priors(self) -> list[Array | None]:
        """Of each client's training targets."""
        by_plane, statistics = self.partition.train_rows, self.test_samples
        shards = [rows for plane in by_plane for rows in plane]
        if self.scenario.has_relays:
            shards = list(map(np.concatenate, by_plane))
        own = (
            self.dataset.samples(r, statistics.channel_mean, statistics.channel_std) for r in shards
        )
        return [self.task.prior(targets_at(samples, slice(None))) for samples in own]

    def briefing(
        self,
        nodes: Sequence[str],
        addresses: Mapping[str, str] | None = None,
        attempt: str = "",
        cores: int = 0,
    ) -> Parcel:
        """What `Configure` tells the process of these nodes."""
        mission = self.mission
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
            device=self.device,
            nodes={name: self._arrays_of(name) for name in nodes},
            cores=cores,
        )
        return Parcel(Header(setup=setup), self._shared_payload)

    def assumptions(self) -> list[str]:
        """What this run grants that a real constellation would not."""
        scenario, links, compute = self.scenario, self.scenario.links, self.scenario.compute
        least_s = compute.least_training_s
        in_force = {
            "The data are generated, not real imagery.": self.dataset.generated,
            f"Rounds set the pace: a client works, and the ground merges, at most once in round_s"
            f" ({scenario.round_s:g} s), so times depend on it; strategy.pacing: arrivals frees"
            " them.": scenario.pacing == "rounds",
            "Backhaul: every orbit reaches the ground in every round, in view or not.": (
                self.has_backhaul
            ),
            "Sampled access: a link that is open as a round starts stays open through it.": (
                links.access == "sampled"
            ),
            "Inter-satellite links are assumed; line of sight is not checked.": self._assumes_isls,
            "Terminals are unlimited: a satellite has a link to every other in sight, all at once"
            " and with no time to point.": links.isl.topology == "in_sight" and not links.plan,
            "Contacts are those of a plan file; no orbit was checked.": links.plan is not None,
            "The paper's scoring: FedAvg and its kin score the ground's model as every orbit's,"
            " though no link has brought it there.": self.mission.scores_as_the_paper,
            f"Training takes {f'{least_s:g} s of' if least_s else 'no'} simulated time, whatever"
            " its size.": not compute.samples_per_s,
            "Channel statistics and sample counts are shared before launch.": True,
        }
        return [text for text, holds in in_force.items() if holds] + self._method_assumptions

    def _try_model(self, say: Callable[[str], None]) -> nn.Module:
        use_one_thread()
        scenario, settings = self.scenario, self.scenario.model
        shape, classes = self.dataset.image_shape, len(self.dataset.class_names)
        # From the file's own name, so that an error points there.
        model = build_model(settings, shape, classes, scenario.seed)
        for line in load_start_weights(model, settings.weights) if settings.weights else ():
            say(line)
        warm_up(model, self.test_samples, scenario.training, self.task, self.device)
        self.roles = find_roles(model, settings, shape, classes)
        if self.roles.remark:
            say(self.roles.remark)
        return model

    def _try_task(self) -> None:
        """So that a slip in a plug-in shows now, and not at the first scoring."""
        task, targets = self.task, targets_at(self.test_samples, slice(2))
        outputs = np.zeros(
            (len(targets), *task.output_shape(*self.dataset.image_shape[:2])), np.float32
        )
        with np.errstate(all="ignore"):
            float(task.score(np.asarray(task.tally(outputs, targets))))
        if self.method.aids.needs_prior and task.prior(targets) is None:
            raise InputError(
                f"strategy: logit_shift and label_smoothing need class shares, which"
                f" {type(task).__name__} does not have; set strategy.logit_shift to false and"
                " strategy.label_smoothing to 0"
            )

    def _try_method(self) -> None:
        self.method = build_method(self.scenario.strategy, self.mission)
        self._method_assumptions = list(self.method.assumptions())
        self.first_states = {}
        for role, kind in self.agents.items():
            first_state, weights = kind(self.method).first_state, self.first_weights
            self.first_states[role] = checked_state(
                first_state(dict(weights)), first_state, weights
            )

    def _mission(self) -> Mission:
        scenario, by_plane = self.scenario, self.partition.class_counts
        features, class_rows, buffers, flattened_maps, _ = self.roles
        by_satellite = read_only(np.vstack(by_plane))
        satellites = node_names(self.plane_sizes, has_relays=False)[1:]
        return Mission(
            read_only([each.sum(axis=0) for each in by_plane])
            if scenario.has_relays
            else by_satellite,
            frozenset(features),
            frozenset(class_rows),
            frozenset(buffers),
            scenario.seed,
            flattened_maps,
            tuple(scenario.clients),
            dict(zip(satellites, by_satellite, strict=True)),
            scenario.evaluation.convention == "paper",
        )

    @cached_property
    def _shared_payload(self) -> bytes:
        arrays: dict[str, Array] = {
            "client_class_counts": self.mission.class_counts,
            "satellite_class_counts": np.vstack(self.partition.class_counts),
            "channel_mean": self.partition.channel_mean,
            "channel_std": self.partition.channel_std,
            "plan": self.plan.table.view(np.uint8),
        }
        maps = {name: np.array(count) for name, count in self.mission.flattened_maps.items()}
        extras = {"launch": arrays, "maps": maps, "frozen": self.frozen}
        return State(self.first_weights, extras).encode()

    def _arrays_of(self, node: str) -> bytes:
        if role_of(node) != "satellite":
            return encode_arrays({})
        return encode_arrays({"rows": self.partition.train_rows[plane_of(node)][slot_of(node)]})
