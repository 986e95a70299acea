"""The scenario's `data` section. Free of numpy and the decoders, so that scenarios load fast."""

from pathlib import Path
from typing import Literal

from pydantic import Field, JsonValue

from fedorbit.data.limits import MAX_SIDE_PX
from fedorbit.settings import Settings

TargetForm = Literal["class", "classes", "mask", "values"]


class DataSettings(Settings):
    name: str = "synthetic"
    """`synthetic`, `eurosat`, `so2sat`, `resisc45`, `folder`, a plug-in's name or a Python file."""
    path: Path | None = None
    """The archive or folder that holds the data; null downloads `eurosat` or `resisc45`."""
    partition: Literal["dirichlet", "pathological", "iid", "column"] = "dirichlet"
    """Skewed shares of each class, whole classes by plane, even shares, or whole groups."""
    alpha: float = Field(0.5, gt=0, le=1e6)
    """The Dirichlet concentration, over planes and within each; smaller is more skewed."""
    locations: Path | None = None
    """A CSV file with a `file` column; null takes the data's own locations.csv or labels.csv."""
    column: str = Field("scene", min_length=1)
    """Under the `column` partition, samples that share a value in this column stay together."""
    image_size: int | None = Field(None, ge=1, le=MAX_SIDE_PX)
    """Resize to this many pixels square; null keeps the source's size (`resisc45`: 32)."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """The source's own keys, such as `samples` for `synthetic` and `ignore` for `folder`."""
    targets: TargetForm = "class"
    """What the task predicts for an image: a class, several, one for each pixel, or numbers."""
