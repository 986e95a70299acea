"""The settings that every strategy has."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from fedorbit.agents.registry import BUILT_IN, build_method, method_settings
from fedorbit.data.samples import Samples
from fedorbit.errors import RunError
from fedorbit.mission import Mission
from fedorbit.orchestrator.engine.experiment import Experiment
from fedorbit.scenario.loading import load_scenario
from fedorbit.scenario.schema import StrategyChoice
from fedorbit.state import State
from fedorbit.strategies.base import Inbox, Moment, Plan, Trained, Update
from fedorbit.training.aids import Aids
from fedorbit.training.inference import predict
from fedorbit.training.learner import Learner
from fedorbit.training.loss import Loss
from fedorbit.training.tasks.built_in import Classification
from support import REPOSITORY, TINY

PLUG_IN = str(REPOSITORY / "examples/fedavgm.py")


def strategy(name, **keys):
    mission = Mission(np.array([[10], [30]]), frozenset(), frozenset())
    return build_method(StrategyChoice(name=name, **keys), mission)


def model(w):
    return {"w": np.float32([w])}


def test_they_are_off_in_all_but_fedcontact():
    for name in BUILT_IN.keys() - {"fedcontact"}:
        settings = method_settings(StrategyChoice(name=name))
        assert settings.model_dump(include=set(Aids.model_fields)) == Aids().model_dump()


@pytest.mark.parametrize(
    ("keys", "slopes"),
    [
        ({}, [1 / 3 - 1, 1 / 3, 1 / 3]),
        ({"logit_shift": True}, [0.5 - 1, 0.4, 0.1]),
        ({"label_smoothing": 0.5}, [1 / 3 - 0.75, 1 / 3 - 0.2, 1 / 3 - 0.05]),
        ({"logit_shift": True, "label_smoothing": 0.5}, [-0.25, 0.2, 0.05]),
    ],
)
def test_the_loss_at_equal_logits_with_shares_of_5_4_and_1_tenths(keys, slopes):
    logits = torch.zeros(1, 3, requires_grad=True)
    task, aids = Classification(None, "abc"), Aids(**keys)
    prior = task.prior(np.repeat([0, 1], [4, 3])) if aids.needs_prior else None
    (found,) = torch.autograd.grad(Loss(task, aids, prior)(logits, torch.tensor([0])), [logits])
    assert found[0].tolist() == pytest.approx(slopes, abs=1e-6)


def test_only_personal_is_scored_with_the_orbits_prior(run_tiny):
    keys = {"strategy": {"name": "isolated", "logit_shift": True}, "rounds": 1}
    result, experiment = run_tiny(keys), Experiment(load_scenario("demo", TINY | keys), print)
    net, labels = experiment.build_model(), experiment.test_samples.labels
    found, expected = result.rounds[-1]["orbits"], {"personal": {}, "general": {}}
    for plane, counts in enumerate(experiment.mission.class_counts):
        net.load_state_dict(load_file(result.folder / f"models/orbit-{plane}.safetensors"))
        logits, own = (
            predict(net, experiment.test_samples),
            experiment.partition.test_client == plane,
        )
        shifted_hits = (logits + np.log(counts + 1)).argmax(axis=1) == labels
        expected["personal"][str(plane)] = pytest.approx(100 * shifted_hits[own].mean())
        expected["general"][str(plane)] = pytest.approx(100 * (logits.argmax(1) == labels).mean())
    assert found == expected


@pytest.mark.parametrize("name", ["isolated", "ditto"])
def test_an_orbits_running_mean_restarts_after_a_long_gap_and_is_never_sent(name):
    chosen = strategy(name, running_mean=0.75, running_mean_gap=2)
    orbit, scored = chosen.start_orbit(model(0)), []
    for value, visible, dark_rounds in [(8, False, 0), (0, False, 9), (2, True, 2), (1, True, 3)]:
        now = Moment(0, 0, visible, dark_rounds)
        # Ditto scores its own model, and not the shared one.
        trained = (
            State(model(-1), {"own": model(value)}) if name == "ditto" else State(model(value))
        )
        orbit = chosen.merge_orbit(orbit, [Trained(trained, np.array([1]))])
        orbit = State.decode(chosen.finish(orbit, Plan(1), now).encode())
        assert chosen.brief(orbit, Plan(1), now).encode() == trained.encode()
        scored.append(chosen.personal_model(orbit, State(model(99)))["w"].item())
    assert scored == [8, 6, 5, 1]


def test_the_ground_scores_its_running_mean_and_broadcasts_its_newest_model():
    chosen, ground, found = strategy("fedavg", running_mean=0.75), State(model(99)), []
    for value in (8, 0, 2):
        ground = chosen.merge_ground(ground, Inbox(0, [Update(0, State(model(value)), 0)], {}))
        assert chosen.broadcast(ground).encode() == State(model(value)).encode()
        personal = chosen.personal_model(State(model(-1)), ground)
        assert ground.model["w"] == value
        found.append((chosen.ground_model(ground)["w"].item(), personal["w"].item()))
    assert found == [(8, -1), (6, -1), (5, -1)]


def test_a_plug_in_has_them_with_no_code_and_no_more_bytes(run_tiny):
    aids = [
        {},
        {"logit_shift": True},
        {"label_smoothing": 0.1},
        {"augment": True},
        {"position_decay": 0.3},
    ]
    cases = [*aids, {"running_mean": 0.5}]
    runs = [
        run_tiny({"rounds": 3, "data.image_size": 20, "strategy": {"name": PLUG_IN} | keys})
        for keys in cases
    ]
    assert len({run.summary["model_hash"] for run in runs}) == len(cases)
    assert all(run.summary["bytes"] == runs[0].summary["bytes"] for run in runs)


def test_the_grounds_running_mean_is_what_a_run_exports(run_tiny):
    keys = {"name": "fedavg", "running_mean": 0.5}
    result = run_tiny({"strategy": keys, "evaluation.convention": "paper"})
    ground, orbit = (result.folder / f"models/{name}.safetensors" for name in ("ground", "orbit-0"))
    plain = run_tiny({"strategy.name": "fedavg"}).folder / "models/ground.safetensors"
    assert orbit.read_bytes() == ground.read_bytes() != plain.read_bytes()


def test_a_slip_under_the_running_mean_is_named_after_the_strategy():
    chosen = strategy("fedavg", running_mean=0.5)
    with pytest.raises(RunError, match=r"Strategy\.adopt gave a model without 'w'"):
        chosen.adopt(State(model(0)), State({}))


@pytest.mark.parametrize(("width", "ways"), [(3, 8), (4, 4)])
def test_augmenting_shows_an_image_in_every_way_that_keeps_its_shape(width, ways):
    scenario, aids = load_scenario("demo", TINY), Aids(augment=True)
    image = np.arange(3 * width * 2, dtype=np.uint8).reshape(3, width, 2)
    rows, zeros, ones = np.zeros(100, np.int64), np.zeros(2, np.float32), np.ones(2, np.float32)
    learner = Learner(
        scenario, aids, Samples(image[None], rows, rows, zeros, ones), Classification(None, "ab")
    )
    learner.begin((0, 0, 0, 0), epochs=1, learning_rate=0.1)
    shown = torch.cat([images for images, _ in learner.batches()]).permute(0, 2, 3, 1)
    turned = [np.rot90(each, turns) for each in (image, image[::-1]) for turns in range(4)]
    expected = {tuple(each.flatten()) for each in turned if each.shape == image.shape}
    assert {tuple(each.flatten().tolist()) for each in shown} == expected
    assert len(expected) == ways
