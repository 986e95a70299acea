"""Reading classes and the split from the folders that images lie in."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fedorbit.data.archives import SourceFile
from fedorbit.errors import InputError

SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["test", "testing"], "test"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
}
_VALIDATION_NOTE = "There is no labelled test folder, so the validation folder is tested on"


@dataclass(frozen=True)
class Layout:
    """The images that are used, in the order given."""

    files: list[SourceFile]
    is_test: NDArray[np.bool_] | None
    rows: NDArray[np.int64]
    """Each file's place when sorted by split, class and name, whatever order it was stored in."""
    notes: list[str]


@dataclass(frozen=True, slots=True)
class _Placed:
    file: SourceFile
    below: tuple[str, ...]
    """The file's path below the folder being looked at."""


def shared_depth(files: list[SourceFile]) -> int:
    """How many folders lie on top of all the files, and so say nothing about any."""
    levels = zip(*(file.parts[:-1] for file in files), strict=False)
    return len(list(takewhile(lambda names: len(set(names)) == 1, levels)))


def split_in(folders: Iterable[str]) -> str | None:
    return next((SPLITS[name.lower()] for name in folders if name.lower() in SPLITS), None)


def arrange(
    container: Path, files: list[SourceFile], splits: Mapping[tuple[str, ...], str | None]
) -> Layout:
    """The layout of the files that have targets, from the split that each is in, if any."""
    inside = {
        split: sorted(parts for parts, own in splits.items() if own == split)
        for split in (None, "train", "test", "val")
    }
    test = inside["test"] or inside["val"]
    train = inside["train"] if test and inside["train"] else inside["train"] + inside[None]
    if not train:
        raise InputError(f"data.path: {container} has targets only for test and validation images")
    row_of = {parts: row for row, parts in enumerate(train + test)}
    used = [file for file in files if file.parts in row_of]
    rows = np.array([row_of[file.parts] for file in used], np.int64)
    notes = [_VALIDATION_NOTE] if test and not inside["test"] else []
    if left_out := [parts for parts in splits if parts not in row_of]:
        notes.append(
            f"Left out {len(left_out):,} images that are for neither training nor testing, such as"
            f" {'/'.join(min(left_out))}"
        )
    return Layout(used, rows >= len(train) if test else None, rows, notes)


def read_class_layout(
    container: Path, files: list[SourceFile]
) -> tuple[Layout, list[str], NDArray[np.int64]]:
    """Make sense of `[top/...][train|test|val/]class/[...]image`; with class names and labels."""
    folders = _descend([_Placed(file, file.parts) for file in files])
    splits = _by_split(folders)
    notes = []
    if "train" not in splits:
        train, test = [placed for inside in folders.values() for placed in inside], []
    else:
        train = splits["train"]
        # A test folder with no class folders is unlabelled, as in most competitions.
        test = splits.get("test") or splits.get("val", [])
        if test and not splits.get("test"):
            notes.append(_VALIDATION_NOTE)
    train_classes = {placed.below[0] for placed in train}
    if {name.lower() for name in train_classes} == {"images", "masks"}:
        raise InputError(
            f"data.path: {container} holds images and masks, not classes; set task.name to"
            " segmentation"
        )
    if len(train_classes) < 2:
        raise InputError(
            f"data.path: {container} has fewer than two class folders; put each class's images in"
            " a folder of its own, and give the folder above those; with a labels.csv or masks, set"
            " task.name, as to multilabel or segmentation"
        )
    if unknown := [placed for placed in test if placed.below[0] not in train_classes]:
        raise InputError(
            f"data.path: {unknown[0].file} is of the class {unknown[0].below[0]!r}, which has no"
            " training images; give the test folders the same names as the training ones"
        )
    if nested := [placed.below for placed in train if len(placed.below) > 2]:
        class_name, subfolder, *_ = min(nested)
        notes.append(
            f"The {len(train_classes):,} classes are the folders such as {class_name}; those below,"
            f" such as {class_name}/{subfolder}, are neither classes nor a split"
        )
    class_names = sorted(train_classes)
    label_of = {name: label for label, name in enumerate(class_names)}
    place_of = {
        placed.file.parts: (row, label_of[placed.below[0]], row >= len(train))
        for row, placed in enumerate([*_in_order(train), *_in_order(test)])
    }
    used = [file for file in files if file.parts in place_of]
    rows, labels, is_test = np.array([place_of[file.parts] for file in used], np.int64).T
    if left_out := [file.parts for file in files if file.parts not in place_of]:
        notes.append(
            f"Left out {len(left_out):,} images that are in no training or test class, such as"
            f" {'/'.join(min(left_out))}"
        )
    layout = Layout(used, is_test.astype(np.bool_) if test else None, rows, notes)
    return layout, class_names, labels


def _in_order(images: list[_Placed]) -> list[_Placed]:
    return sorted(images, key=lambda placed: placed.below)


def _descend(images: list[_Placed]) -> dict[str, list[_Placed]]:
    """The images by folder, at the first level that has several. Loose images are dropped."""
    while True:
        folders: dict[str, list[_Placed]] = {}
        for placed in images:
            if len(placed.below) > 1:
                folders.setdefault(placed.below[0], []).append(placed)
        if len(folders) != 1:
            return folders
        images = _step_down(*folders.values())


def _step_down(images: list[_Placed]) -> list[_Placed]:
    return [_Placed(placed.file, placed.below[1:]) for placed in images if len(placed.below) > 2]


def _by_split(folders: dict[str, list[_Placed]]) -> dict[str, list[_Placed]]:
    """The labelled images of each split; nothing where `train` is a class, beside `bus`."""
    names = {name: SPLITS[name.lower()] for name in sorted(folders) if name.lower() in SPLITS}
    splits = {split: _step_down(folders[name]) for name, split in names.items()}
    if len(splits) < 2 and not splits.get("train"):
        return {}
    [(commonest, count)] = Counter(names.values()).most_common(1)
    if count > 1 or not splits.get("train"):
        problem = f"{count} {commonest} folders" if count > 1 else "no class folders for training"
        raise InputError(
            f"data.path: the folders {', '.join(names)} make {problem}; lay the images out as"
            " train/<class>/ and test/<class>/"
        )
    return splits
