"""Classification of five classes, for tests of a model on its own."""

from fedorbit.training import descent, inference
from fedorbit.training.aids import Aids
from fedorbit.training.loss import Loss
from fedorbit.training.tasks.built_in import Classification

TASK = Classification(None, "abcde")


def descent_of(model, settings):
    return descent.Descent(model, settings, Loss(TASK, Aids()))


def warm_up(model, samples, settings):
    inference.warm_up(model, samples, settings, TASK)
