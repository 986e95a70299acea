"""A user's own images and their targets: on disk, or in a zip or a tar."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median_low
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from fedorbit.cache import cache_folder
from fedorbit.cores import usable_cores
from fedorbit.data import limits
from fedorbit.data.archives import (
    CLASSES_FILE,
    SourceFile,
    copied_to,
    files_behind,
    is_image_name,
    source_files,
    topmost,
)
from fedorbit.data.form import Form, OpenImage
from fedorbit.data.label_table import read_table_layout
from fedorbit.data.layout import Layout, read_class_layout
from fedorbit.data.mask_layout import read_mask_layout
from fedorbit.data.masks import MaskCode, read_class_names, read_code
from fedorbit.data.pixels import naming_broken, open_image
from fedorbit.data.reading import Reading, alpha_levels
from fedorbit.data.resize import resize_nearest
from fedorbit.data.source import Batch, Contents, DataSource
from fedorbit.data.tables import LABELS_FILE, TABLE_NAMES
from fedorbit.data.targets import IGNORED
from fedorbit.errors import InputError

_BYTES_PER_TASK = 1 << 21
_Seen = TypeVar("_Seen")


@dataclass(frozen=True)
class _Labelled:
    layout: Layout
    class_names: list[str]
    targets: NDArray[Any] | list[SourceFile]
    """For each of the layout's files: its own, or its mask's file."""
    mask_code: MaskCode | None = None


@dataclass(frozen=True, slots=True)
class _Sample:
    file: SourceFile
    data: bytes
    target: Any
    """For a mask, its file and that file's bytes."""


class Folder(DataSource):
    class Settings(DataSource.Settings):
        classes: list[str] | None = Field(None, min_length=1)
        """The names of a mask's classes, or the columns of labels.csv; null reads classes.txt."""
        ignore: int | None = 255
        """The value in masks that is neither trained on nor scored."""

        @field_validator("classes")
        @classmethod
        def _differ(cls, names: list[str] | None) -> list[str] | None:
            if names and len(set(names)) < len(names):
                raise ValueError("a name is there twice")
            return names

    def files(self) -> Iterable[Path]:
        return files_behind(self.path)

    def read(self) -> Contents:
        return self.read_from(self.path)

    def read_from(self, path: Path) -> Contents:
        with ExitStack() as stack:
            files = stack.enter_context(source_files(path))
            labelled = self._label(path, files, stack)
            layout, names = labelled.layout, labelled.class_names
            limits.check_counts(len(layout.files), len(names), self.settings.targets)
            reading, notes = self.choose_reading(path, layout, names)
            limits.check_image_shape(reading.height_px, reading.width_px, reading.channels)
            tables = {f.name: f.read() for name in TABLE_NAMES for f in topmost(files, name)}
            notes = layout.notes + notes
            batches = _batches(labelled, reading, notes, stack.pop_all())
        samples = len(layout.files)
        return Contents(names, batches, samples, layout.rows, notes, tables, asdict(reading))

    def _label(self, path: Path, files: list[SourceFile], stack: ExitStack) -> _Labelled:
        form, images = self.settings.targets, [f for f in files if is_image_name(f.name)]
        if not images:
            raise InputError(
                f"data.path: {path} holds no images; give a folder or archive of JPEG, PNG or TIFF"
                " files"
            )
        needless = {"class": {"classes", "ignore"}, "mask": set()}.get(form, {"ignore"})
        if unused := sorted(self.options.model_fields_set & needless):
            raise InputError(f"data.options.{unused[0]}: this task.name has no use for it")
        if form == "class":
            return _Labelled(*read_class_layout(path, images))
        names = self.options.classes
        if names is None and (found := topmost(files, CLASSES_FILE)):
            names = read_class_names(found[0], self.options.ignore)
        if form != "mask":
            tables = topmost(files, LABELS_FILE)
            return _Labelled(*read_table_layout(path, images, tables, form, names))
        layout, masks = read_mask_layout(path, images)
        self.say(f"Reading the classes of {len(masks):,} masks")
        # Not in a with block, since the batches read it after this returns.
        spool = tempfile.TemporaryFile(dir=cache_folder("staging"))  # noqa: SIM115
        masks = copied_to(stack.enter_context(spool), masks, images)
        is_default = "ignore" not in self.options.model_fields_set
        code = read_code(masks, names, self.options.ignore, is_default)
        layout.notes.extend(code.notes)
        return _Labelled(layout, code.class_names, masks, code)

    def choose_reading(
        self, path: Path, layout: Layout, class_names: list[str]
    ) -> tuple[Reading, list[str]]:
        """The one form that all images are brought to, and notes on it."""
        size_px, files = self.settings.image_size, layout.files
        # The least that they could take, so that a hopeless case need not wait for the headers.
        limits.check_disk_space(cache_folder("datasets"), len(files) * (size_px or 0) ** 2)
        self.say(f"Reading the headers of {len(files):,} images")
        forms = [form_of(file) for file in files]
        keeps_alpha = _alpha_is_a_band(files, forms)
        example = {
            form.channels + (keeps_alpha and form.has_alpha): file
            for form, file in zip(forms, files, strict=True)
        }
        if len(example) > 1 and set(example) != {1, 3}:
            most, fewest = max(example), min(example)
            raise InputError(
                f"data.path: {example[most]} has {most} bands and {example[fewest]} has {fewest};"
                " give all images the same bands"
            )
        height_px = size_px or median_low(form.height_px for form in forms)
        width_px = size_px or median_low(form.width_px for form in forms)
        notes = []
        sizes_px = {(form.height_px, form.width_px) for form in forms}
        if size_px is None and len(sizes_px) > 1:
            notes.append(
                f"The images differ in size, so all are resized to the median, {width_px} x"
                f" {height_px}; data.image_size chooses another"
            )
        with_alpha = {f.name: form for f, form in zip(files, forms, strict=True) if form.has_alpha}
        if with_alpha:
            band = f"band {with_alpha[min(with_alpha)].channels + 1}, which is marked as alpha"
            is_in_all = len(with_alpha) == len(files)
            reason = "it only tells what is transparent" if is_in_all else "the others lack it"
            where = f"in {len(with_alpha):,} images such as {min(with_alpha)}"
            notes.append(f"Kept {band}" if keeps_alpha else f"Dropped {band}, {where}: {reason}")
        types = sorted({form.dtype.name for form in forms})
        reading = Reading(height_px, width_px, max(example), np.result_type(*types).name, types)
        if len(sizes_px) == 1:
            reading = replace(reading, file_size_px=sizes_px.pop())
        drops_alpha = bool(with_alpha) and not keeps_alpha
        return replace(reading, spreads_grey=len(example) > 1, drops_alpha=drops_alpha), notes


def form_of(file: SourceFile) -> Form:
    return _look_at(file, lambda image: image.form)


def _look_at(file: SourceFile, look: Callable[[OpenImage], _Seen]) -> _Seen:
    data = file.read()
    with naming_broken(str(file), "data.path: "):
        return look(open_image(data))


def _alpha_is_a_band(files: list[SourceFile], forms: list[Form]) -> bool:
    """GDAL and tifffile mark a fourth band as alpha unless told not to, whatever it holds."""
    if len({form.channels + form.has_alpha for form in forms}) > 1:
        return False
    if not all(form.has_alpha for form in forms):
        # The other files have as many bands, and call none of them alpha.
        return any(form.has_alpha for form in forms)
    levels: set[float] = set()
    for file in files:
        levels |= _look_at(file, alpha_levels)
        if len(levels) > 1:
            return True
    return False


def _batches(
    labelled: _Labelled, reading: Reading, notes: list[str], open_archive: ExitStack
) -> Iterator[Batch]:
    start, with_gaps, is_test = 0, list[str](), labelled.layout.is_test
    decode = partial(_decode_task, reading, labelled.mask_code)
    with open_archive:
        for batch, found in _in_threads(decode, _read_tasks(labelled, reading)):
            part = slice(start, start := start + len(batch.names or ()))
            with_gaps += found
            yield replace(batch, is_test=None if is_test is None else is_test[part])
    if with_gaps:
        notes.append(
            f"{len(with_gaps):,} images have nodata, such as {min(with_gaps)}; it is filled with"
            " the mean of the image's band, and left out of the statistics"
        )


_Decoded = tuple[Batch, list[str]]


def _in_threads(
    decode: Callable[[list[_Sample]], _Decoded], tasks: Iterator[list[_Sample]]
) -> Iterator[_Decoded]:
    # Threads, since decoders release the GIL: spawn needs a main guard, and gRPC forbids fork.
    cores = usable_cores()
    pending: deque[Future[_Decoded]] = deque()
    with ThreadPoolExecutor(cores) as pool:
        for task in tasks:
            pending.append(pool.submit(decode, task))
            if len(pending) > cores:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _read_tasks(labelled: _Labelled, reading: Reading) -> Iterator[list[_Sample]]:
    # One thread reads, in stored order, because a compressed tar can only be read forwards.
    task, task_bytes, files = [], 0, labelled.layout.files
    for file, target in zip(files, labelled.targets, strict=True):
        data = file.read()
        task.append(_Sample(file, data, (target, target.read()) if labelled.mask_code else target))
        task_bytes += len(data) + reading.height_px * reading.width_px * reading.channels
        if task_bytes >= _BYTES_PER_TASK or file is files[-1]:
            yield task
            task, task_bytes = [], 0


def _decode_task(reading: Reading, mask_code: MaskCode | None, task: list[_Sample]) -> _Decoded:
    """Also returns the names of the images that have gaps."""
    size_px = reading.height_px, reading.width_px
    images = np.empty((len(task), *size_px, reading.channels), reading.stored_type)
    gaps, targets, with_gaps = np.zeros(images.shape, np.bool_), [], []
    for index, sample in enumerate(task):
        with naming_broken(str(sample.file), "data.path: "):
            image = open_image(sample.data)
            if misfit := reading.misfit(image.form):
                raise InputError(f"data.path: {sample.file} {misfit}")
            images[index], own_gaps = reading.fit(reading.decode(image))
        if own_gaps is not None:
            gaps[index] = own_gaps
            with_gaps.append(sample.file.name)
        if mask_code is None:
            targets.append(sample.target)
            continue
        mask, form = mask_code.decode(*sample.target), image.form
        if mask.shape != (form.height_px, form.width_px):
            raise InputError(
                f"data.path: the mask {sample.target[0]} is {mask.shape[1]} x {mask.shape[0]}, and"
                f" its image is {form.width_px} x {form.height_px}; give both one size"
            )
        targets.append(np.where(gaps[index].any(axis=2), IGNORED, resize_nearest(mask, *size_px)))
    names = [sample.file.name for sample in task]
    return Batch(images, np.array(targets), names=names, gaps=gaps), with_gaps
