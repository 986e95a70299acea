"""What a model is to predict, in each form: checking it, and each sample's main class."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedorbit.data.settings import TargetForm

IGNORED = -1
"""In a mask, a pixel that is neither trained on nor scored."""
DESCRIPTIONS: dict[TargetForm, str] = {
    "class": "one class for each image",
    "classes": "any number of classes for each image",
    "mask": "a class for each pixel",
    "values": "numbers for each image",
}
_STORED_TYPES = {"class": np.int64, "classes": np.uint8, "mask": np.int16, "values": np.float32}
_VALUES_PER_STEP = 1 << 20


class UnusableError(Exception):
    """What is wrong with a source's output."""


def checked_targets(
    given: NDArray[Any], form: TargetForm, image_shape: tuple[int, ...], classes: int
) -> NDArray[Any]:
    """A batch's labels in the type that is stored. `image_shape` is (N, height, width)."""
    count = image_shape[0]
    shape = {"class": (count,), "mask": image_shape}.get(form, (count, classes))
    if (given.shape == (*shape, 1) and form == "mask") or (*given.shape, 1) == shape:
        given = given.reshape(shape)
    if given.shape != shape:
        raise UnusableError(
            f"labels of shape {given.shape} for {count} images and {classes} class names;"
            f" task.name asks for {DESCRIPTIONS[form]}, as an array of {shape}"
        )
    if given.dtype.kind not in "buif":
        cure = "indices into the class names" if form in ("class", "mask") else "numbers"
        raise UnusableError(f"labels of type {given.dtype}; give {cure}")
    if form == "values":
        is_right = np.abs(given, dtype=np.float64) <= np.finfo(np.float32).max
        rule = "values are finite"
    elif form == "classes":
        is_right, rule = (given == 0) | (given == 1), "give 1 where a class is present, and else 0"
    else:
        lowest = IGNORED if form == "mask" else 0
        is_right = (given >= lowest) & (given < classes) & (given == np.floor(given))
        rule = f"with {classes} class names, labels are whole numbers from 0 to {classes - 1}"
        rule += f", or {IGNORED} for a pixel to ignore" if form == "mask" else ""
    if not is_right.all():
        raise UnusableError(f"the label {given[~is_right][0]}; {rule}")
    return given.astype(_STORED_TYPES[form], order="C")


def main_classes(targets: NDArray[Any], form: TargetForm) -> NDArray[np.int64]:
    """The commonest class of each mask, or the rarest of each sample's classes; else 0."""
    main = np.zeros(len(targets), np.int64)
    if form == "mask":
        for row, mask in enumerate(targets):
            main[row] = np.bincount(mask[mask != IGNORED], minlength=1).argmax()
    elif form == "classes":
        totals = targets.sum(axis=0, dtype=np.int64)
        step = max(1, _VALUES_PER_STEP // len(totals))
        for start in range(0, len(targets), step):
            part = slice(start, start + step)
            main[part] = np.where(targets[part], totals, len(targets) + 1).argmin(axis=1)
    return main
