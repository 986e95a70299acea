"""What a finished run leaves of its models."""

import hashlib
from dataclasses import replace

import numpy as np

from fedorbit.scenario.copies import naming_copies
from fedorbit.state import Weights, encode_arrays
from fedorbit.training.batches import targets_at
from fedorbit.training.inference import predict
from fedorbit.training.model import load_weights

from ..records.mask_picture import mask_picture
from ..records.model_files import FROZEN_FILE, Card, model_file
from ..records.schema import PICTURE
from .experiment import Experiment
from .scoring import Models

_TILES_SHOWN = 8


def model_hash(experiment: Experiment, models: Models) -> str:
    """SHA-256 over the tensors of each orbit's file and then the ground's, in name order."""
    digest = hashlib.sha256()
    for weights in [*models.orbits, models.ground]:
        for _, array in sorted(_under_every_name(experiment, weights).items()):
            digest.update(array.tobytes())
    return digest.hexdigest()


def result_files(experiment: Experiment, models: Models) -> dict[str, bytes]:
    card, everyone = _card(experiment), [*models.orbits, models.ground]
    priors = experiment.priors if experiment.method.aids.logit_shift else []
    files = {}
    for index, (name, weights) in enumerate(zip(models.names(), everyone, strict=True)):
        prior = priors[index] if index < len(priors) else None
        own = card.model_copy(update={"prior": None if prior is None else prior.tolist()})
        files[f"models/{name}.safetensors"] = model_file(
            _under_every_name(experiment, weights), own
        )
    if experiment.frozen:
        files[f"models/{FROZEN_FILE}"] = encode_arrays(experiment.frozen)
    if experiment.task.targets == "mask":
        files[PICTURE] = _picture(experiment, models)
    return files


def _under_every_name(experiment: Experiment, weights: Weights) -> Weights:
    """So that torch's `load_state_dict` finds each."""
    names = experiment.first_names.items()
    return {**weights, **{name: weights[first] for name, first in names if first in weights}}


def _card(experiment: Experiment) -> Card:
    scenario = naming_copies(experiment.scenario, experiment.plugin_sources)
    dataset, partition = experiment.dataset, experiment.partition
    return Card(
        task=scenario.task,
        model=scenario.model.model_copy(update={"weights": None}),
        seed=scenario.seed,
        class_names=list(dataset.class_names),
        image_shape=dataset.image_shape,
        channel_mean=partition.channel_mean.tolist(),
        channel_std=partition.channel_std.tolist(),
        reading=dataset.reading,
        prior=None,
        frozen_file=FROZEN_FILE if experiment.frozen else None,
    )


def _picture(experiment: Experiment, models: Models) -> bytes:
    """Of test tiles at even steps, and the ground's model unless that is untrained."""
    samples, model = experiment.test_samples, experiment.build_model()
    picks = np.unique(np.linspace(0, len(samples) - 1, _TILES_SHOWN).round().astype(np.int64))
    shown = replace(samples, rows=samples.rows[picks], labels=samples.labels[picks])
    index = 0 if experiment.is_untrained(models.ground) else -1
    load_weights(model, [*models.orbits, models.ground][index])
    masks = targets_at(shown, slice(None)), experiment.task.predict(predict(model, shown))
    classes = len(experiment.dataset.class_names)
    return mask_picture(shown.images[shown.rows], masks, classes, models.names()[index])
