"""What a data source provides. The built-in sources and users' plug-ins share this base."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import ValidationError

from fedorbit.data.files import files_under
from fedorbit.data.settings import DataSettings, TargetForm
from fedorbit.data.targets import DESCRIPTIONS
from fedorbit.errors import InputError
from fedorbit.settings import Settings as SettingsBase


@dataclass(frozen=True)
class Batch:
    """Any number of images, with their targets."""

    images: ArrayLike
    """(N, height, width, channels), or (N, height, width). All but uint8 is stored as float32."""
    labels: ArrayLike
    """As `settings.targets` asks. `class`: (N) indices into the class names. `classes`: (N, C) of
    0 and 1. `mask`: (N, height, width) indices, -1 to ignore a pixel. `values`: (N, K) numbers."""
    is_test: ArrayLike | None = None
    """The source's own split, for the batch or for each image. None leaves it to the seed."""
    names: Sequence[str | int] | None = None
    """Each image's file or id, by which a table's `file` column finds it."""
    gaps: ArrayLike | None = None
    """True where a pixel of `images` is only filled in, so that the statistics leave it out."""


@dataclass(frozen=True)
class Contents:
    """A data set on its way into the cache."""

    class_names: Sequence[str]
    batches: Iterable[Batch]
    """Read once. A generator keeps memory flat however large the data set is."""
    samples: int | None = None
    """The number of images, if known: disk space is then checked at the start."""
    rows: NDArray[np.int64] | None = None
    """The row for each image, in the order of `batches`, where the two orders differ."""
    notes: Sequence[str] = ()
    """What the user should know, such as files left out. Repeated at every run."""
    tables: Mapping[str, bytes] = field(default_factory=dict)
    """The data's own CSV tables, by their path among `Batch.names`; see `data.locations`."""
    reading: Mapping[str, Any] = field(default_factory=dict)
    """How image files were brought to one form, as in `fedorbit.data.reading.Reading`."""


class DataSource(ABC):
    """Reads one kind of data set. `read` runs once; later runs use the cache."""

    class Settings(SettingsBase):
        """The keys of `data.options`. A source that has some extends this class."""

    generated: ClassVar[bool] = False
    """Whether the images are made up, so that summaries can say so."""
    target_forms: ClassVar[tuple[TargetForm, ...]] = tuple(DESCRIPTIONS)
    """The values of `settings.targets` that the source can meet."""

    def __init__(self, settings: DataSettings, say: Callable[[str], None]) -> None:
        self.settings = settings
        self.say = say
        if settings.targets not in self.target_forms:
            has = " or ".join(DESCRIPTIONS[form] for form in self.target_forms)
            raise InputError(
                f"task.name: this task needs {DESCRIPTIONS[settings.targets]}, and {settings.name}"
                f" has {has}; choose another task, or another data.name"
            )
        try:
            self.options: Any = self.Settings.model_validate(settings.options)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(["data.options", *map(str, first["loc"])])
            reason = first["msg"].removeprefix("Value error, ")
            if not self.Settings.model_fields:
                reason = f"{settings.name} takes no options; remove {', '.join(settings.options)}"
            raise InputError(f"{key}: {reason}") from error

    @property
    def path(self) -> Path:
        """`data.path`, which must be set and exist."""
        path = self.settings.path
        if path is None:
            raise InputError(f"data.path: {self.settings.name} needs it; set it to where data are")
        if not path.exists():
            raise InputError(f"data.path: {path} does not exist; give an archive or a folder")
        return path

    def files(self) -> Iterable[Path]:
        """The files that `read` depends on; a change in any of them makes it run again."""
        return [] if self.settings.path is None else files_under(self.path)

    @abstractmethod
    def read(self) -> Contents:
        """The class names and the images. The cache applies `data.image_size` to them."""
