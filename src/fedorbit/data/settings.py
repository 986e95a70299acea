"""The scenario's `data` section. Free of numpy and the decoders, so that scenarios load fast."""

from pathlib import Path
from typing import Literal

from pydantic import Field, JsonValue

from fedorbit.data.limits import MAX_SIDE_PX
from fedorbit.settings import Settings


class DataSettings(Settings):
    name: str = "synthetic"
    """`synthetic`, `eurosat`, `so2sat`, `resisc45`, `folder`, a plug-in's name or a Python file."""
    path: Path | None = None
    """The archive or folder that holds the data; null downloads `eurosat` or `resisc45`."""
    partition: Literal["dirichlet", "pathological"] = "dirichlet"
    """`dirichlet` gives every plane a share of each class; `pathological`, classes of its own."""
    alpha: float = Field(0.5, gt=0, le=1e6)
    """The Dirichlet concentration, over planes and within each; smaller is more skewed."""
    image_size: int | None = Field(None, ge=1, le=MAX_SIDE_PX)
    """Resize to this many pixels square; null keeps the source's size (`resisc45`: 32)."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """The source's own keys: `samples` and `classes` for `synthetic`, `classes` for `so2sat`."""
