"""An exported model as a torch module that takes pixels."""

from pathlib import Path
from typing import TypeVar

import safetensors.numpy
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from fedorbit.data.reading import Reading
from fedorbit.errors import InputError, suggest
from fedorbit.names import GROUND
from fedorbit.plugins import names_file
from fedorbit.state import Array
from fedorbit.training.building import build_model
from fedorbit.training.model import as_input, layout_of, load_weights, main_output
from fedorbit.training.settings import ModelSettings, TaskChoice
from fedorbit.training.tasks.registry import build_task

from ..records.model_files import FROZEN_FILE, Card, read_model_file
from ..records.reader import read_summary

Section = TypeVar("Section", ModelSettings, TaskChoice)


class TrainedModel(nn.Module):
    """Takes (N, channels, height, width) in the data's own units, and gives the task's outputs."""

    mean: Tensor
    scale: Tensor
    prior: Tensor

    def __init__(self, module: nn.Module, card: Card, with_prior: bool) -> None:
        super().__init__()
        self.module, self.card = module, card
        self.class_names, self.image_shape = card.class_names, card.image_shape
        self.reading = Reading.of(card.reading)
        self.task = build_task(card.task, card.class_names)
        self.register_buffer("mean", torch.tensor(card.channel_mean)[:, None, None])
        self.register_buffer("scale", 1 / torch.tensor(card.channel_std)[:, None, None])
        self.register_buffer(
            "prior", torch.tensor(card.prior if with_prior and card.prior else [0.0])
        )

    def read(self, path: str | Path) -> Tensor:
        """A file as a batch of one, resized and with its nodata filled as in training."""
        pixels = self.reading.fit(self.reading.read(Path(path))).values
        return torch.tensor(pixels[None]).permute(0, 3, 1, 2)

    def forward(self, given: Tensor | Array) -> Tensor:
        pixels = torch.as_tensor(given)
        if pixels.ndim != 4 or pixels.shape[1] != len(self.mean):
            height, width, channels = self.image_shape
            raise ValueError(f"give (N, {channels}, {height}, {width}), not {tuple(pixels.shape)}")
        images = ((pixels.float() - self.mean) * self.scale).contiguous(
            memory_format=torch.channels_last
        )
        outputs: Tensor = main_output(self.module(as_input(self.module, images)))
        return outputs + self.prior.view(-1, *[1] * (outputs.ndim - 2))


def open_model(run: Path, name: str, with_prior: bool) -> TrainedModel:
    path = _model_path(run, name)
    weights, card = read_model_file(path)
    folder = path.parent.parent
    card = card.model_copy(
        update={key: _within(getattr(card, key), folder) for key in ("task", "model")}
    )
    try:
        frozen = (
            safetensors.numpy.load_file(path.with_name(FROZEN_FILE)) if card.frozen_file else {}
        )
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path} needs {FROZEN_FILE} beside it: {error}") from error
    try:
        module = build_model(card.model, card.image_shape, len(card.class_names), card.seed, frozen)
        load_weights(module, weights)
        if missing := set(layout_of(module).frozen) - frozen.keys():
            raise KeyError(min(missing))
    except (KeyError, ValueError) as error:
        raise InputError(
            f"{path} does not fit the model that {card.model.name} makes: {error}"
        ) from error
    return TrainedModel(module, card, with_prior).eval()


def _model_path(run: Path, name: str) -> Path:
    if run.is_file():
        return run
    summary = read_summary(run)
    names = {path.stem for path in run.glob("models/*.safetensors") if path.name != FROZEN_FILE}
    if not names:
        raise InputError(f"{run} has no models, as its run is {summary['status']}; resume it first")
    if (name := name.lower().removesuffix(".safetensors")) not in names:
        raise InputError(f"{run} has no model {name!r}; {suggest(name, names)}")
    if name == GROUND and summary["accuracy"].get(GROUND, 0) is None:
        raise InputError(f"the ground's model in {run} was never trained; name another, as orbit-0")
    return run / "models" / f"{name}.safetensors"


def _within(section: Section, folder: Path) -> Section:
    name = str(folder / section.name) if names_file(section.name) else section.name
    return section.model_copy(update={"name": name})
