"""A user's own images, in a folder for each class: on disk, or in a zip or a tar."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import UnidentifiedImageError

from fedorbit.cache import cache_folder
from fedorbit.cores import usable_cores
from fedorbit.data import limits
from fedorbit.data.archives import ImageFile, files_behind, image_files
from fedorbit.data.layout import Layout, read_layout
from fedorbit.data.pixels import Form, open_image
from fedorbit.data.resize import resize
from fedorbit.data.source import Batch, Contents, DataSource
from fedorbit.errors import InputError

_BYTES_PER_TASK = 1 << 21


class Folder(DataSource):
    def files(self) -> Iterable[Path]:
        return files_behind(self.path)

    def read(self) -> Contents:
        return self.read_from(self.path)

    def read_from(self, path: Path) -> Contents:
        with ExitStack() as stack:
            layout = read_layout(path, stack.enter_context(image_files(path)))
            limits.check_counts(len(layout.files), len(layout.class_names), self.settings.targets)
            form, notes = self.choose_form(path, layout)
            limits.check_image_shape(form.height_px, form.width_px, form.channels)
            batches = _batches(layout, form, stack.pop_all())
        samples = len(layout.files)
        return Contents(layout.class_names, batches, samples, layout.rows, layout.notes + notes)

    def choose_form(self, path: Path, layout: Layout) -> tuple[Form, list[str]]:
        """The one form that all images are brought to, and notes on it.

        Its type is the deepest among the images; any but uint8 is stored as float32.
        """
        size_px = self.settings.image_size
        # The least that they could take, so that a hopeless case need not wait for the headers.
        limits.check_disk_space(cache_folder("datasets"), len(layout.files) * (size_px or 0) ** 2)
        self.say(f"Reading the headers of {len(layout.files):,} images")
        forms = [form_of(file) for file in layout.files]
        example = {form.channels: file for form, file in zip(forms, layout.files, strict=True)}
        if len(example) > 1 and set(example) != {1, 3}:
            most, fewest = max(example), min(example)
            raise InputError(
                f"data.path: {example[most]} has {most} bands and {example[fewest]} has {fewest};"
                " give all images the same bands"
            )
        height_px = size_px or median_low(form.height_px for form in forms)
        width_px = size_px or median_low(form.width_px for form in forms)
        notes = []
        if size_px is None and len({(form.height_px, form.width_px) for form in forms}) > 1:
            notes.append(
                f"The images differ in size, so all are resized to the median, {width_px} x"
                f" {height_px}; data.image_size chooses another"
            )
        dtype = np.result_type(*{form.dtype for form in forms})
        return Form(height_px, width_px, max(example), dtype), notes


def form_of(file: ImageFile) -> Form:
    data = file.read()
    with _naming_broken(file):
        return open_image(data)[0]


@contextmanager
def _naming_broken(file: ImageFile) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Decoders raise nearly every kind on damaged input.
        is_unknown = isinstance(error, UnidentifiedImageError)
        reason = "not a JPEG, PNG, TIFF, BMP, WebP or GIF image" if is_unknown else error
        mend = "pip install imagecodecs" if "imagecodecs" in str(error) else "replace or remove it"
        raise InputError(f"data.path: cannot decode {file} ({reason}); {mend}") from error


def _batches(layout: Layout, form: Form, open_archive: ExitStack) -> Iterator[Batch]:
    start = 0
    with open_archive:
        for images in _decode_in_threads(layout.files, form):
            part = slice(start, start := start + len(images))
            is_test = None if layout.is_test is None else layout.is_test[part]
            yield Batch(images, layout.labels[part], is_test)


def _decode_in_threads(files: list[ImageFile], form: Form) -> Iterator[NDArray[Any]]:
    # Threads, since Pillow releases the GIL: spawn needs a main guard, and gRPC forbids fork.
    cores = usable_cores()
    pending: deque[Future[NDArray[Any]]] = deque()
    with ThreadPoolExecutor(cores) as pool:
        for task in _read_tasks(files, form):
            pending.append(pool.submit(_decode_task, task, form))
            if len(pending) > cores:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _read_tasks(files: list[ImageFile], form: Form) -> Iterator[list[tuple[ImageFile, bytes]]]:
    # One thread reads, in stored order, because a compressed tar can only be read forwards.
    task, task_bytes = [], 0
    for file in files:
        data = file.read()
        task.append((file, data))
        task_bytes += len(data) + form.height_px * form.width_px * form.channels
        if task_bytes >= _BYTES_PER_TASK or file is files[-1]:
            yield task
            task, task_bytes = [], 0


def _decode_task(task: list[tuple[ImageFile, bytes]], form: Form) -> NDArray[Any]:
    shape = (len(task), form.height_px, form.width_px, form.channels)
    images = np.empty(shape, np.uint8 if form.dtype == np.uint8 else np.float32)
    for index, (file, data) in enumerate(task):
        with _naming_broken(file):
            pixels = open_image(data)[1]()
            if not np.can_cast(pixels.dtype, form.dtype):
                raise ValueError(f"{pixels.dtype} among images of {form.dtype}")
            if form.dtype != np.uint8:
                pixels = _as_float(pixels, white=1 if form.dtype.kind == "f" else 65_535)
            # Grey spreads over the three channels of a colour set.
            images[index] = resize(pixels, form.height_px, form.width_px)
    return images


def _as_float(pixels: NDArray[Any], white: int) -> NDArray[np.float32]:
    """Deep images keep their values; an 8-bit one among them is stretched to their range."""
    values = pixels.astype(np.float32) * (white / 255 if pixels.dtype == np.uint8 else 1)
    if not np.isfinite(values).all():
        raise ValueError("it has pixels that are NaN or infinite")
    return values
