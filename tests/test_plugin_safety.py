"""A plug-in cannot go wrong quietly: exits, hangs, hidden state, shared arrays, lost updates."""

import re
import textwrap

import pytest

from fedorbit.errors import InputError, RunError
from fedorbit.orchestrator.api import resume, run
from fedorbit.orchestrator.clusters import processes
from fedorbit.orchestrator.engine.observer import Observer
from support import (
    ALWAYS_IN_VIEW,
    SMALL_FLEET,
    TINY,
    as_options,
    assert_same_run,
    cli,
    read_nodes,
    read_summary,
    read_table,
    scrape,
)

SMALL = TINY | SMALL_FLEET | ALWAYS_IN_VIEW | {"rounds": 3, "data.alpha": 100}
IMPORTS = """
import collections, functools, random, sys, time
import numpy as np
from fedorbit.agents import Agent, Method
from fedorbit.state import State
from fedorbit.strategies.fedavg import FedAvg
"""
# Each `# at NAME` is a place where a test can put a line of its own.
STRATEGY = """
# at import
class Mine(FedAvg):
    def __init__(self, *given):
        super().__init__(*given)
        # at constructor
    def start_orbit(self, weights):
        # at start_orbit
        return State(weights)
    def adopt(self, orbit, ground):
        # at adopt
        return super().adopt(orbit, ground)
    def train(self, orbit, learner):
        # at train
        return super().train(orbit, learner)
    def merge_orbit(self, orbit, results):
        # at merge_orbit
        return super().merge_orbit(orbit, results)
    def merge_ground(self, ground, inbox):
        # at merge_ground
        return super().merge_ground(ground, inbox)
    def personal_model(self, orbit, ground):
        # at scoring
        return orbit.model
"""
AGENTS = """
class Satellite(Agent):
    def __init__(self, method):
        super().__init__(method)
        # at constructor
    def on_start(self, node):
        node.train(node.state, 1)
    def on_trained(self, node, state):
        # at on_trained
        node.send("ground", "update", state)
class Ground(Agent):
    def on_message(self, node, message):
        # at on_message
        node.state = message.state
class Mine(Method):
    satellite, ground = Satellite, Ground
"""
MODEL = """
from torch import nn
from fedorbit.training.model import Model
# at import
class Net(Model):
    feature_layers, class_layer = (), "head"
    def __init__(self, image_shape, classes):
        super().__init__()
        self.head = nn.Linear(3, classes)
        nn.init.zeros_(self.head.bias)
        # at constructor
    def forward(self, images):
        # at first_forward
        # Only training moves the bias, and so the trial before launch passes.
        if self.head.bias.any() and self.training:
            pass
            # at training
        elif self.head.bias.any():
            pass
            # at scoring
        return self.head(images.mean((2, 3)))
"""
DATA = """
from fedorbit.data.source import Batch, Contents, DataSource
# at import
class Tiles(DataSource):
    def __init__(self, *given):
        super().__init__(*given)
        # at constructor
    def read(self):
        # at read
        return Contents(["a", "b"], self.batches())
    def batches(self):
        for seed in range(8):
            yield Batch(np.random.default_rng(seed).random((10, 16, 16, 3)), np.arange(10) % 2)
            # at batches
"""
SOURCES = {"strategy": STRATEGY, "agents": AGENTS, "model": MODEL, "data": DATA}
BEFORE_LAUNCH = ("import", "constructor", "start_orbit", "first_forward", "read", "batches")
PLACES = {
    "strategy": ["import", "constructor", "start_orbit", "adopt", "train", "scoring"],
    "agents": ["constructor", "on_trained", "on_message"],
    "model": ["import", "constructor", "first_forward", "training", "scoring"],
    "data": ["import", "constructor", "read", "batches"],
}
# The others run in the orchestrator, whatever the transport.
ON_NODES = ["strategy.adopt", "strategy.train", "agents.on_message", "model.training"]
EVERY_PLACE = [f"{kind}.{place}" for kind, places in PLACES.items() for place in places]
TRANSPORTS = [True, pytest.param(False, marks=pytest.mark.slow)]


def on_both_transports(quick, slow=(), as_processes=ON_NODES):
    return [
        *(pytest.param(place, True) for place in quick),
        *(pytest.param(place, True, marks=pytest.mark.slow) for place in slow),
        *(pytest.param(place, False, marks=pytest.mark.slow) for place in as_processes),
    ]


@pytest.fixture
def plugin(tmp_path):
    """The keys of a run whose plug-in has these lines added, by place."""

    def plugin(kind="strategy", **lines):
        source = IMPORTS + SOURCES[kind]
        for place, line in lines.items():
            source, found = re.subn(
                rf"( *)# at {place}$",
                lambda match, line=line: textwrap.indent(line, match[1]) + "  # added",
                source,
                flags=re.MULTILINE,
            )
            assert found == 1
        (tmp_path / "mine.py").write_text(source)
        section = "strategy" if kind == "agents" else kind
        keys = SMALL | {"strategy.name": "fedavg", f"{section}.name": str(tmp_path / "mine.py")}
        return keys | ({"data.options": {}} if kind == "data" else {})

    return plugin


def added_line(tmp_path):
    lines = (tmp_path / "mine.py").read_text().splitlines()
    return f"mine.py, line {[line.endswith('# added') for line in lines].index(True) + 1}"


@pytest.mark.parametrize(("where", "in_process"), on_both_transports(EVERY_PLACE))
def test_an_exit_is_named(run_tiny, plugin, tmp_path, where, in_process):
    kind, place = where.split(".")
    keys, error = plugin(kind, **{place: "sys.exit()"}), (RunError, InputError)
    with pytest.raises(error[place in BEFORE_LAUNCH], match=f"{added_line(tmp_path)} called sys"):
        run_tiny(keys, in_process=in_process)


QUICK_HANGS = ["strategy.train", "model.constructor", "data.batches"]


@pytest.mark.parametrize(
    ("where", "in_process"),
    on_both_transports(QUICK_HANGS, [each for each in EVERY_PLACE if each not in QUICK_HANGS]),
)
def test_a_hang_is_named_and_holds_up_no_later_run(run_tiny, plugin, tmp_path, where, in_process):
    kind, place = where.split(".")
    keys, error = plugin(kind, **{place: "time.sleep(1e6)"}), (RunError, InputError)
    message = rf"{added_line(tmp_path)}, in \S+ made no progress for 1 s"
    with pytest.raises(error[place in BEFORE_LAUNCH], match=message):
        run_tiny(keys | {"recovery.stall_s": 1}, in_process=in_process)
    assert run_tiny(plugin(kind) | {"rounds": 1}).summary["status"] == "finished"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "line", "message"),
    [
        ("agents", "time.sleep(1e6)", "{}, in __init__, made no progress"),
        ("agents", "sys.exit()", "{} called sys.exit"),
        ("model", "time.sleep(1e6)", "the model was not built in 1 s"),
    ],
)
def test_a_constructor_that_fails_only_on_nodes_is_named(
    run_tiny, plugin, tmp_path, monkeypatch, kind, line, message
):
    if kind == "model":
        monkeypatch.setattr(processes, "_LOAD_TIMEOUT_S", 0)
    keys = plugin(kind, constructor=f"if 'fork_server' in sys.argv[0]: {line}")
    with pytest.raises(RunError, match=message.format(added_line(tmp_path))):
        run_tiny(keys | {"recovery.stall_s": 1}, in_process=False)


@pytest.mark.slow
def test_slow_work_that_gets_somewhere_is_no_hang(run_tiny, plugin):
    brief = {"recovery.stall_s": 1, "rounds": 1, "constellation.planes": 1}
    assert run_tiny(plugin("data", batches="time.sleep(0.3)") | brief).rounds
    slow_loop = plugin(train="for _ in learner.batches(): time.sleep(0.25)")
    assert run_tiny(slow_loop | brief).summary["samples_trained"]


def test_an_exit_gives_status_1_and_a_failed_summary(plugin, tmp_path):
    options = as_options(plugin(merge_ground="if inbox.round == 1: sys.exit(0)"))
    said = cli("run", *options, "--in-process", "--out", tmp_path / "run", status=1).stderr
    assert f"{added_line(tmp_path)} called sys.exit()" in said and "(in round 1)" in said
    summary = read_summary(tmp_path / "run")
    assert (summary["status"], summary["rounds_done"]) == ("failed", 1)


@pytest.mark.parametrize("in_process", TRANSPORTS)
def test_an_error_that_is_no_exception_is_named(run_tiny, plugin, tmp_path, in_process):
    keys = plugin(adopt="raise KeyboardInterrupt")
    with pytest.raises(RunError, match=f"{added_line(tmp_path)}: KeyboardInterrupt"):
        run_tiny(keys, in_process=in_process)


HIDDEN_STATE = {
    "on the ground": ({"merge_ground": "self.velocity = ground.model"}, "self.velocity"),
    "on a satellite": ({"train": "self.control = orbit.model"}, "self.control"),
    "in scoring": ({"scoring": "self.best = orbit"}, "self.best"),
    "in a list": ({"constructor": "self.seen = [[]]", "adopt": "self.seen[0] += [1]"}, "self.seen"),
    "in an array": ({"constructor": "self.n = np.zeros(2)", "adopt": "self.n[1] += 1"}, "self.n"),
    "in a generator": (
        {"constructor": "self.rng = np.random.default_rng(0)", "adopt": "self.rng.random()"},
        "self.rng",
    ),
    "in the settings": ({"adopt": "self.settings = self.settings.model_copy()"}, "self.settings"),
    "on the class": ({"adopt": "Mine.last = 1"}, "self.last"),
    "in the module": ({"import": "SEEN = []", "train": "SEEN.append(1)"}, "the global SEEN"),
    "in a cached property": ({"adopt": "self.log.append(1)"}, "self.log"),
    "on the learner": ({"train": "learner.control = 1"}, "learner.control"),
}
CACHED = """
    @functools.cached_property
    def log(self):
        return [self.mission.samples / 2]
"""


@pytest.mark.parametrize(
    ("case", "in_process"), on_both_transports(HIDDEN_STATE, as_processes=list(HIDDEN_STATE)[:2])
)
def test_hidden_state_is_refused_and_told_where_it_belongs(
    run_tiny, plugin, tmp_path, case, in_process
):
    lines, name = HIDDEN_STATE[case]
    keys = plugin(**lines)
    with (tmp_path / "mine.py").open("a") as file:
        file.write(CACHED)
    with pytest.raises(RunError, match=rf"{name},.* learner\.memory"):
        run_tiny(keys, in_process=in_process)


def test_an_agent_may_keep_nothing_on_itself(run_tiny, plugin):
    with pytest.raises(RunError, match=r"Ground changed self\.last.* node\.notes"):
        run_tiny(plugin("agents", on_message="self.last = message.src"))


def test_a_cached_property_or_function_is_not_state(run_tiny, plugin, tmp_path):
    use = "assert self.log[0].size == half(4)"
    uses = dict.fromkeys(["adopt", "train", "merge_ground", "scoring"], use)
    keys = plugin(**uses, **{"import": "half = functools.cache(lambda n: n // 2)"})
    with (tmp_path / "mine.py").open("a") as file:
        file.write(CACHED)
    assert_same_run(run_tiny(keys).folder, run_tiny(SMALL | {"strategy.name": "fedavg"}).folder)


@pytest.mark.parametrize("in_process", TRANSPORTS)
def test_a_satellites_memory_is_its_own_and_outlasts_a_resume(run_tiny, plugin, in_process):
    counting = (
        "count = learner.memory.get('own', {'n': 0})['n'] + 1\n"
        "learner.memory['own'] = {'n': np.array(count)}\n"
        "return State({name: 0 * array + count for name, array in orbit.model.items()})"
    )
    check = "assert {r.state.model['fc3.bias'][0] for r in results} == {orbit.numbers['n'] + 1}"
    merged = "return State(results[0].state.model, numbers={'n': orbit.numbers['n'] + 1})"
    first = "return State(weights, numbers={'n': 0})"
    keys = plugin(start_orbit=first, train=counting, merge_orbit=f"{check}\n{merged}")
    result = resume(run_tiny(keys).folder, {"rounds": 5}, in_process=in_process)
    assert result.summary["merged_updates"] == 5 * (4 + 2)


@pytest.mark.parametrize("in_process", TRANSPORTS)
def test_a_loop_of_ones_own_is_counted_and_takes_its_time(run_tiny, plugin, in_process):
    twice = "for _ in [*learner.batches(), *learner.batches()]: pass\nreturn orbit"
    keys = {"rounds": 1, "strategy.epochs": 3, "compute.samples_per_s": 10}
    result = run_tiny(plugin(train=twice) | keys, in_process=in_process)
    held, began_s, lasted_s = {}, {}, {}
    for row in read_table(result.folder, "partition"):
        held[row["satellite"]] = held.get(row["satellite"], 0) + int(row["samples"])
    for row in read_table(result.folder, "events"):
        if row["event"] == "training_started":
            began_s[row["node"]] = float(row["time_s"])
        elif row["event"] == "training_ended":
            lasted_s[row["node"]] = float(row["time_s"]) - began_s[row["node"]]
    assert result.summary["samples_trained"] == 2 * 3 * sum(held.values()) > 0
    assert lasted_s == pytest.approx({name: 2 * 3 * count / 10 for name, count in held.items()})


GIVEN_ARRAYS = {
    "strategy.start_orbit": "weights['fc3.weight']",
    "strategy.train": "orbit.model['fc3.weight']",
    "strategy.adopt": "ground.model['fc3.weight']",
    "strategy.merge_orbit": "results[0].state.model['fc3.weight']",
    "strategy.merge_ground": "inbox.fresh[0].state.model['fc3.weight']",
    "strategy.scoring": "orbit.model['fc3.weight']",
    "strategy.constructor": "self.mission.class_counts",
    "agents.on_trained": "node.class_counts",
    "agents.on_message": "message.state.model['fc3.weight']",
}


@pytest.mark.parametrize(
    ("where", "in_process"), on_both_transports(GIVEN_ARRAYS, as_processes=["strategy.adopt"])
)
def test_the_arrays_given_are_read_only(run_tiny, plugin, tmp_path, where, in_process):
    kind, place = where.split(".")
    keys = plugin(kind, **{place: f"{GIVEN_ARRAYS[where]}[0] = 0"})
    # These make new arrays on the way.
    keys["links.compression"] = "int8"
    if kind == "strategy":
        keys["defence"] = {"orbit": "median", "ground": "median"}
    with pytest.raises((InputError, RunError), match=f"{added_line(tmp_path)}.*return new arrays"):
        run_tiny(keys, in_process=in_process)


NOT_FINITE = "return State({name: array * np.nan for name, array in orbit.model.items()})"


def test_dropped_updates_are_counted_by_cause(plugin, tmp_path):
    class Scraper(Observer):
        def committed(self, record):
            url = read_nodes(tmp_path / "run")["orchestrator"]["metrics_url"]
            self.updates = scrape([url], "updates_total", "outcome")

    faults = [
        {"kind": "poison", "target": "sat-0-1", "mode": "nan", "rounds": 2},
        {"kind": "poison", "target": "sat-1-1", "mode": "wrong_shape", "round": 2},
    ]
    keys, scraper = plugin() | {"faults": faults}, Scraper()
    summary = run("demo", keys, out=tmp_path / "run", processes=1, observer=scraper).summary
    # Four satellites' updates and two uploads in each of three rounds.
    dropped = {"input_malformed": 1, "input_not_finite": 2}
    assert (summary["dropped_updates"], summary["merged_updates"]) == (dropped, 15)
    assert scraper.updates == {("merged",): 15} | {(cause,): n for cause, n in dropped.items()}
    shown = cli("resume", tmp_path / "run", "--in-process").stdout
    assert "Dropped or missed 3 of 18 updates: input_malformed 1, input_not_finite 2" in shown


@pytest.mark.parametrize(
    "faults",
    [
        [],
        [{"kind": "poison", "target": "sat-*", "mode": "nan", "rate": 0}],
        [{"kind": "poison", "target": "sat-*", "mode": "nan", "round": 3}],
    ],
    ids=["no fault", "rate 0", "past the end"],
)
def test_a_run_that_drops_every_update_fails(run_tiny, plugin, tmp_path, faults):
    with pytest.raises(RunError, match=r"every update was dropped .*\(12 input_not_finite\)"):
        run_tiny(plugin(train=NOT_FINITE) | {"faults": faults})
    summary = read_summary(tmp_path / "run-0")
    assert (summary["status"], summary["dropped_updates"]) == ("failed", {"input_not_finite": 12})
    with pytest.raises(RunError, match="every update was dropped"):
        resume(tmp_path / "run-0", in_process=True)


def test_unless_a_fault_causes_it(run_tiny, plugin):
    faults = [{"kind": "poison", "target": "sat-*", "mode": "nan", "rounds": None}]
    summary = run_tiny(plugin() | {"faults": faults}).summary
    assert (summary["status"], summary["merged_updates"]) == ("finished", 0)


def test_an_agent_whose_model_is_not_finite_fails(run_tiny, plugin):
    spoil = "state = State({name: array * np.nan for name, array in state.model.items()})"
    with pytest.raises(RunError, match="the model ground is not finite"):
        run_tiny(plugin("agents", on_trained=spoil))
