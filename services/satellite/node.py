"""A satellite hosts its agent and its store, and trains on its own shard in the background."""

import time
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

from fedorbit.agents.checks import storable
from fedorbit.errors import RunError
from fedorbit.faults.damage import irradiated, misshapen, poisoned
from fedorbit.nodes.blobs import Blob
from fedorbit.nodes.hosted import HostedNode
from fedorbit.nodes.launch import Launch
from fedorbit.nodes.memory import Job, Memory
from fedorbit.nodes.trainers import Task, Trainers
from fedorbit.state import State, Weights
from fedorbit.strategies.merging import position_decayed
from fedorbit.training.inference import use_one_thread
from fedorbit.training.learner import Learner
from fedorbit.training.tasks.registry import build_task
from fedorbit.transport.node_pb2 import Actions, CoreClaim, Event

# So few steps are over sooner than asking another process for a core would be.
_FEW_STEPS = 3


class _Result(NamedTuple):
    state: State
    learner_memory: State
    samples: int
    loss: tuple[float, int]


class Satellite(HostedNode):
    def __init__(self, name: str, launch: Launch, arrays: Weights, trainers: Trainers) -> None:
        super().__init__(name, launch, arrays, trainers)
        statistics = launch.arrays["channel_mean"], launch.arrays["channel_std"]
        # Copies, since the kernels are compiled for arrays that can be written.
        self._shard = launch.dataset.samples(arrays["rows"], *(each.copy() for each in statistics))
        self._trainers = trainers
        # A GPU keeps each one's shard and recorded steps; on a CPU, a thread's model serves all.
        self._scratch = trainers.local if launch.setup.device == "cpu" else SimpleNamespace()
        self._running: tuple[Job, Task] | None = None

    def restore(self, memory: Memory) -> None:
        super().restore(memory)
        self._follow_job()

    def close(self) -> None:
        self.memory.job = None
        self._follow_job()

    def handle(self, event: Event) -> Actions:
        if event.HasField("trained_samples") and self._running:
            actions = self._end_training(event, *self._running)
        else:
            actions = super().handle(event)
        self._follow_job()
        return actions

    def _follow_job(self) -> None:
        """Starts the training that the memory names, and stops any other."""
        job = self.memory.job
        if self._running and self._running[0] is not job:
            self._trainers.release(self._running[1])
            self._running = None
        if job and not self._running:
            scenario, samples = self.launch.scenario, job.epochs * len(self._shard)
            due_s = job.started_s + scenario.compute.training_s(samples)
            claim = CoreClaim(node=self.name, due_s=due_s, samples=samples)
            is_brief = samples < _FEW_STEPS * scenario.training.batch_size
            task = Task(partial(self._train, job, self.memory.learner_memory), claim, is_brief)
            self._running = job, task
            self._trainers.submit(task)

    def _end_training(self, event: Event, job: Job, task: Task) -> Actions:
        result: _Result = self._trainers.result(task)
        if result.samples > event.trained_samples:
            return Actions(samples_trained=result.samples)
        self.memory.job = None
        if result.learner_memory.extras or self.memory.learner_memory:
            self.memory.learner_memory = Blob(result.learner_memory)
        faults_on = partial(self.launch.router.conditions.faults_on, self.name)
        seed = self.launch.scenario.seed
        state = irradiated(result.state, faults_on("bitflip"), seed, self.name, *job.key[2:])
        # Poison comes last, since flipped bits could make its NaN finite again.
        state = poisoned(state, job.state.state.model, faults_on("poison"))
        # Agents may keep what they train as their model, so theirs is misshapen as it is sent.
        state = misshapen(state, faults_on("poison") if self.launch.scenario.pacing else ())
        state = state.as_stored()
        actions = self._call(event, lambda node: self.agent.on_trained(node, state))
        actions.samples_trained = result.samples
        actions.loss_total, actions.loss_samples = result.loss
        return actions

    def _train(self, job: Job, learner_memory: Blob | None, task: Task) -> _Result:
        """Its inputs are frozen, and nothing of it is seen before its end."""
        began_s, learner = time.perf_counter(), self._learner()
        learner.begin(job.key, job.epochs, job.learning_rate, lambda: task.is_wanted)
        learner.memory.update(learner_memory.state.copy().extras if learner_memory else {})
        attributes = set(vars(learner))
        with self.launch.watchdog.guard(lambda: learner.samples_trained):
            state = learner.run(self.agent.train, job.state.state.copy())
            state = storable(state, f"what {self.agent.train.__qualname__} returned")
            # A strategy's client does this after its merge.
            if not self.launch.scenario.pacing:
                maps, decay = (
                    self.launch.mission.flattened_maps,
                    self.agent.method.aids.position_decay,
                )
                state = position_decayed(state, maps, decay, job.epochs).as_stored()
            kept = storable(State({}, learner.memory), "learner.memory")
        self._unchanged.check()
        if added := vars(learner).keys() - attributes:
            raise RunError(
                f"train set learner.{min(added)}, but satellites share learners; keep it in"
                " learner.memory"
            )
        wall_s = time.perf_counter() - began_s
        self._trainers.tally.observe("training_duration_seconds", duration_s=wall_s)
        return _Result(state, kept, learner.samples_trained, learner.loss_so_far())

    def _learner(self) -> Learner:
        launch, scratch = self.launch, self._scratch
        if not hasattr(scratch, "learner"):
            use_one_thread()
            scenario, aids = launch.scenario, self.agent.method.aids
            task = build_task(scenario.task, launch.dataset.class_names)
            device = launch.setup.device
            scratch.learner = Learner(scenario, aids, self._shard, task, device, launch.frozen)
        elif scratch.shard is not self._shard:
            scratch.learner.use_samples(self._shard)
        scratch.shard = self._shard
        learner: Learner = scratch.learner
        return learner
