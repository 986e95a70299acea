"""`fedorbit predict`: a model applied to files."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np
from PIL import Image

from fedorbit.data.files import files_under
from fedorbit.data.pixels import is_tiff
from fedorbit.errors import InputError
from fedorbit.state import Array

from ..records.outputs import new_output, refuse_existing
from ..records.schema import write_rows
from .scenes import predictions
from .trained_model import TrainedModel

_IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif"}


def predict_files(
    model: TrainedModel, paths: Sequence[Path], out: Path | None, force: bool, table: TextIO
) -> None:
    """A folder stands for the images below it."""
    form, names = model.task.targets, model.class_names
    if form != "mask" and out:
        raise InputError("--out is for the masks of segmentation; this model's CSV is printed")
    if next(_images(paths), None) is None:
        raise InputError(f"{paths[0]} holds no image")
    masks = out or Path("predictions")
    if form == "mask":
        _check_mask_names(paths, masks, force)
    heads = {"class": ["class"], "classes": ["class"], "mask": ["mask"], "values": names}
    write_rows(table, [["file", *heads[form]]])
    for path, predicted in predictions(model, _images(paths)):
        if form == "mask":
            cells = [str(_write_mask(predicted, path, masks))]
        elif form == "values":
            cells = np.ravel(predicted).tolist()
        else:
            chosen = [predicted] if form == "class" else np.flatnonzero(predicted)
            cells = [";".join(names[index] for index in chosen)]
        write_rows(table, [[str(path), *cells]])


def _images(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.exists():
            raise InputError(f"there is no file {path}")
        is_folder = path.is_dir()
        yield from (
            f for f in files_under(path) if not is_folder or f.suffix.lower() in _IMAGE_SUFFIXES
        )


def _mask_name(image: Path) -> str:
    return image.stem + (".tif" if image.suffix.lower() in (".tif", ".tiff") else ".png")


def _check_mask_names(paths: Sequence[Path], out: Path, force: bool) -> None:
    """Before any is written."""
    sources: dict[str, str] = {}
    for path in _images(paths):
        mask = out / _mask_name(path)
        if (other := sources.setdefault(mask.name, str(path))) != str(path):
            raise InputError(f"{other} and {path} would both give {mask.name}; predict them apart")
        if mask.resolve() == path.resolve():
            raise InputError(f"--out: the mask of {path} would replace it; choose another folder")
        refuse_existing([mask], "--out", force)


def _write_mask(mask: Array, image: Path, out: Path) -> Path:
    with new_output(path := out / _mask_name(image), "--out") as file:
        if path.suffix == ".tif" and is_tiff(content := image.read_bytes()):
            from fedorbit.data.geotiff import tiff_in_place_of

            file.write(tiff_in_place_of(content, mask, nodata=np.iinfo(mask.dtype).max))
        else:
            Image.fromarray(mask).save(file, "TIFF" if path.suffix == ".tif" else "PNG")
    return path
