"""What a figure shows, apart from any library: `for_browser` and `for_paper` draw it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

HOUR_S = 3600
HOURS = "Simulated time (h)"

# Okabe and Ito's palette for colour-blind readers; its yellow is too pale, so olive stands in.
BLUE, ORANGE, GREEN, PURPLE = "#0072B2", "#E69F00", "#009E73", "#CC79A7"
SKY, RED, BLACK, OLIVE = "#56B4E9", "#D55E00", "#222222", "#999933"
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED, BLACK, OLIVE)
# Shape repeats what colour says, for print and for readers who see no colour.
SYMBOLS = ("circle", "square", "diamond", "up", "down", "plus", "star", "pentagon")
# One hue from light to dark.
SHADES = ("#F4F8FC", "#C6DBEF", "#6BAED6", "#2171B5", "#08306B")


@dataclass(frozen=True)
class Axis:
    title: str
    range: tuple[float, float] | None = None
    names: Sequence[str] = ()
    """What stands at 0, 1, 2 and so on."""
    most_ticks: int = 20
    step: float | None = None
    log: bool = False

    def named_ticks(self) -> dict[int, str]:
        stride = math.ceil(len(self.names) / self.most_ticks)
        return {at: shortened(self.names[at]) for at in range(0, len(self.names), stride)}


@dataclass(frozen=True)
class Mark:
    """NaN in `x` parts one piece from the next."""

    x: ArrayLike
    y: ArrayLike
    colour: str
    name: str = ""
    """For the legend."""
    key: str = ""
    """For the script that moves it."""


@dataclass(frozen=True)
class Line(Mark):
    width: float = 1.8
    symbol: str = ""
    dashed: bool = False


@dataclass(frozen=True)
class Area(Mark):
    opacity: float = 1
    outline: str = ""


@dataclass(frozen=True)
class Points(Mark):
    symbol: str = "circle"
    size: float = 8
    hints: Sequence[str] = ()
    """Shown under the pointer."""


@dataclass(frozen=True)
class Label:
    x: float
    y: float
    text: str
    anchor: Literal["left", "center", "right"]
    """The part of the text that lies at `x`."""


@dataclass(frozen=True)
class Heat:
    """Row i lies at y = i. `x_edges` has one more entry than there are columns."""

    x_edges: ArrayLike
    values: NDArray[np.float64]
    title: str
    most: float
    shades: Sequence[str] = SHADES

    @property
    def is_numbered(self) -> bool:
        rows, columns = self.values.shape
        return bool(rows <= 20 and columns <= 24)


@dataclass(frozen=True)
class Chart:
    key: str
    title: str
    note: str
    x: Axis
    y: Axis
    marks: Sequence[Mark] = ()
    heat: Heat | None = None
    labels: Sequence[Label] = ()
    is_wide: bool = False
    is_map: bool = False
    has_legend: bool = True
    height_px: int = 300


def style(index: int) -> tuple[str, str]:
    """A colour and a symbol. The pairs differ for the first 64 indices."""
    turn, place = divmod(index, len(COLOURS))
    return COLOURS[place], SYMBOLS[(place + turn) % len(SYMBOLS)]


def series(index: int, name: str, x: ArrayLike, y: ArrayLike) -> Line:
    colour, symbol = style(index)
    return Line(x, y, colour, name, symbol=symbol)


def band(x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str, name: str = "") -> Area:
    outline_x, outline_y = np.append(x, np.flip(x)), np.append(low, np.flip(high))
    return Area(outline_x, outline_y, colour, name, opacity=0.2)


def rows_axis(title: str, names: Sequence[str]) -> Axis:
    """Names from the top down."""
    return Axis(title, (len(names) - 0.5, -0.5), names, most_ticks=24)


def rows_height_px(rows: int) -> int:
    return min(520, 110 + 24 * rows)


def shortened(text: str, most: int = 28) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 1] + "…"


def titled(words: str) -> str:
    """With a capital first, and the rest as it is: `mean IoU` becomes `Mean IoU`."""
    return words[:1].upper() + words[1:]
