import threading

import pytest

from fedorbit.errors import InputError
from fedorbit.names import plane_of
from fedorbit.nodes.trainers import Task, Trainers
from fedorbit.orchestrator.clusters.cluster import InProcessCluster
from fedorbit.orchestrator.clusters.placement import place
from fedorbit.scenario.loading import load_scenario
from fedorbit.transport.node_pb2 import CoreClaim


def planes_by_process(plane_sizes):
    placement = place(plane_sizes, hosts=2)
    return [{plane_of(node) for node in placement[f"host-{index}"]} for index in (0, 1)]


def test_few_planes_are_spread_over_all_processes_and_many_are_kept_whole():
    assert planes_by_process([22] * 6) == [set(range(6))] * 2
    assert planes_by_process([4] * 32) == [set(range(0, 32, 2)), set(range(1, 32, 2))]


def test_models_that_would_not_fit_in_memory_are_refused():
    with pytest.raises(InputError, match=r"20 satellites with a model of 1000000\.0 MB need about"):
        InProcessCluster().check_fits(load_scenario("demo", {}), 10**12)


def order_of_work(claims):
    """On one thread, with models so large that only eight results may lie unclaimed."""
    trainers, begun, all_queued = Trainers(1, 2**30, None), [], threading.Event()
    trainers.submit(first := Task(lambda task: all_queued.wait(), CoreClaim(due_s=-1), True))
    tasks = [Task(lambda task: begun.append(task.claim.samples), each, True) for each in claims]
    for task in tasks:
        trainers.submit(task)
    all_queued.set()
    for task in [first, *tasks]:
        trainers.result(task)
        trainers.release(task)
    trainers.close()
    return begun


def test_few_trainings_go_longest_first_and_many_in_the_order_in_which_they_are_due():
    claims = [CoreClaim(due_s=index / 100, samples=index) for index in range(30)]
    assert order_of_work(claims[:5]) == [4, 3, 2, 1, 0]
    assert order_of_work(claims)[:20] == list(range(20))
