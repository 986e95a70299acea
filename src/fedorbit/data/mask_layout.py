"""Pairing images with their masks, by the folders that they lie in and by name."""

import re
from pathlib import Path, PurePosixPath

from fedorbit.data.archives import SourceFile
from fedorbit.data.layout import SPLITS, Layout, arrange, shared_depth, split_in
from fedorbit.errors import InputError

_WORDS = {
    "image": "images?|imgs?|imagery|sat",
    "mask": "masks?|labels?|annotations?|ann|gt|ground_?truth|seg|targets?",
}
_FOLDERS = {
    role: re.compile(rf"(?:({'|'.join(SPLITS)})[-_ ])?(?:{words})(?:[-_]dir)?", re.IGNORECASE)
    for role, words in _WORDS.items()
}
_AFFIXES = {
    role: re.compile(rf"^(?:{words})[-_]|[-_.](?:{words})$", re.IGNORECASE)
    for role, words in _WORDS.items()
}
_Key = tuple[str, ...]


def read_mask_layout(container: Path, files: list[SourceFile]) -> tuple[Layout, list[SourceFile]]:
    """Make sense of `[top/...][train|test|val/]images/NAME` beside `masks/NAME`.

    Also returns the mask of each of the layout's files.
    """
    depth = shared_depth(files)
    found: dict[str, dict[_Key, SourceFile]] = {"image": {}, "mask": {}}
    for file in files:
        if placed := _role_and_key(file.parts[depth:]):
            role, key = placed
            if (other := found[role].setdefault(key, file)) is not file:
                raise InputError(
                    f"data.path: {other} and {file} are two {role}s under one name; keep one"
                )
    images, masks = found["image"], found["mask"]
    # The names as they are come first, so that `a_label` and `a` can be two images.
    plain_masks = {_without_affix(key, "mask"): mask for key, mask in masks.items()}
    pairs = {}
    for key, image in images.items():
        guesses = (
            masks.get(key),
            plain_masks.get(key),
            plain_masks.get(_without_affix(key, "image")),
        )
        if mask := next(filter(None, guesses), None):
            pairs[image.parts] = image, mask, split_in(key[:-1])
    if not pairs:
        problem = f"no mask named as its images are, such as {next(iter(images.values()), '')}"
        raise InputError(
            f"data.path: {container} has {problem if images and masks else 'no masks of images'};"
            " this task.name needs images/NAME.tif and masks/NAME.png, or the like"
        )
    layout = arrange(container, files, {parts: split for parts, (_, _, split) in pairs.items()})
    used = [pairs[file.parts][1] for file in layout.files]
    paired = {mask.parts for _, mask, _ in pairs.values()} | pairs.keys()
    if unpaired := [file.parts for file in files if file.parts not in paired]:
        layout.notes.append(
            f"Left out {len(unpaired):,} files that are no image with its mask, such as"
            f" {'/'.join(min(unpaired))}"
        )
    return layout, used


def _role_and_key(parts: tuple[str, ...]) -> tuple[str, _Key] | None:
    """Whether a file is an image or a mask, and what its path shares with the other's."""
    *folders, name = parts
    for index, folder in enumerate(folders):
        for role, pattern in _FOLDERS.items():
            if match := pattern.fullmatch(folder):
                folders[index] = match[1] or ""
                return role, (*folders, PurePosixPath(name).stem)
    return None


def _without_affix(key: _Key, role: str) -> _Key:
    return (*key[:-1], _AFFIXES[role].sub("", key[-1]))
