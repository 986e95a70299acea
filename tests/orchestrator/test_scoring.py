import numpy as np
import pytest

from fedorbit.orchestrator.engine.scoring import Tallies, recall, score
from fedorbit.training.tasks.built_in import Classification


def test_the_five_metrics_on_six_samples():
    hits = np.array([[1, 1, 1, 0, 0, 0], [1, 1, 1, 1, 1, 1], [0, 1, 1, 0, 1, 1]], bool)
    ground = np.array([1, 0, 0, 0, 0, 1], bool)
    # Orbit 1 has no test data of its own, and orbit 0 none after the redraw.
    owners = np.array([0, 0, 0, 0, 2, 2]), np.array([2, 2, 1, 1, 1, 1])

    def tallies(hits, client):
        parts = hits, *(hits[each == client] for each in owners)
        return Tallies(*(np.array([[x.sum()], [len(x)]]) if len(x) else None for x in parts))

    orbits = [tallies(own, client) for client, own in enumerate(hits)]
    scores = score(Classification(None, "a"), orbits, tallies(ground, -1))
    assert scores.personal == {0: 75, 2: 100}
    assert scores.accuracy == pytest.approx(
        {"personal": 87.5, "spread": 25, "general": 700 / 12, "ground": 100 / 3, "redrawn": 75}
    )


def test_recall_by_class():
    task, outputs = Classification(None, "abcde"), np.eye(5)[[0, 1, 2, 2, 0]]
    tally = task.tally(outputs, np.array([0, 0, 0, 2, 3]))
    assert recall(*task.recall(tally)) == [33.3, None, 100, 0, None]


def test_scoring_follows_its_schedule_and_the_summary_is_the_mean_of_the_last_rounds(run_tiny):
    result = run_tiny({"rounds": 12, "evaluation": {"every": 4, "last_rounds": 3}})
    assert [line["round"] for line in result.rounds if "accuracy" in line] == [3, 7, 9, 10, 11]
    for scope, percent in result.accuracy.items():
        assert percent == pytest.approx(np.mean([r["accuracy"][scope] for r in result.rounds[-3:]]))
