"""Reading the files that a scenario names: within a limit, as text, as JSON and as a table."""

import csv
import io
import itertools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from fedorbit.errors import InputError

NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_HEADER_WITHIN_ROWS = 30


def read_limited(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(content) > max_bytes:
        raise InputError(f"{path} is over the limit of {max_bytes:,} bytes for such a file")
    return content


def as_text(content: bytes, origin: str) -> str:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{origin}, line {line}: not UTF-8 text; save it as UTF-8") from None
    if "\0" in text:
        raise InputError(f"{origin} is not plain text; save it as UTF-8")
    return text


def lines_of(text: str) -> Iterator[str]:
    """Whatever ends them. A `StringIO` would take four bytes for each character."""
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline=None)


def parse_json(text: str, origin: str, make_object: Callable[..., Any] | None = None) -> Any:
    try:
        return json.loads(text, object_pairs_hook=make_object or keeping_repeats)
    except json.JSONDecodeError as error:
        raise InputError(f"{origin}, line {error.lineno}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{origin} nests too deeply, or holds too long a number") from None


def keeping_repeats(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """A key with several values holds them all, so that it cannot pass for a number."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        every: dict[str, list[Any]] = {}
        for key, value in pairs:
            every.setdefault(key, []).append(value)
        for key, values in every.items():
            if any(isinstance(value, dict | list) for value in values):
                fields[key] = values
            elif len(texts := dict.fromkeys(map(str, values))) > 1:
                fields[key] = " and ".join(texts)
    return fields


def plain_key(label: str) -> str:
    """`Latitude (deg)` and `latitudeDeg` as `latitude_deg`."""
    return "_".join(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).lower()))


class CsvTable:
    """A table whose header, perhaps below a title, also shows what separates its cells."""

    def __init__(self, text: str, origin: str, is_header: Callable[[list[str]], bool]) -> None:
        self._origin = origin
        self.columns: list[str] = []
        """Empty if there is no header."""
        self.heading: list[tuple[int, list[str]]] = []
        """The lines and cells down to the header, which is the last, as they are written."""
        for delimiter in ",;\t|":
            self.delimiter = delimiter
            self._reader = csv.reader(lines_of(text), delimiter=delimiter, skipinitialspace=True)
            above: list[tuple[int, list[str]]] = []
            for cells in itertools.islice(self._filled_rows(), _HEADER_WITHIN_ROWS):
                if is_header(keys := [plain_key(cell) for cell in cells]):
                    self.columns, self.heading = keys, [*above, (self._reader.line_num, cells)]
                    self._refuse_data(above)
                    return
                above.append((self._reader.line_num, cells))

    def _refuse_data(self, above_header: list[tuple[int, list[str]]]) -> None:
        for line, cells in above_header:
            if len(cells) == len(self.columns) and sum(map(is_number, cells)) > 1:
                raise InputError(
                    f"{self._origin}, line {line}: this looks like data; move the header above it"
                )

    def rows(self) -> Iterator[tuple[int, list[str], str]]:
        """Each row's line, its cells, and what is wrong with its shape."""
        width = len(self.columns)
        for cells in self._filled_rows():
            if cells[0].startswith("#") and not any(cells[1:]):
                continue
            flaw = ""
            if len(cells) > width:
                flaw = f"has {len(cells)} cells under {width} columns; quote text that has a comma"
            yield self._reader.line_num, cells, flaw

    def by_column(self, cells: list[str]) -> dict[str, Any]:
        """The filled ones."""
        return keeping_repeats([pair for pair in zip(self.columns, cells, strict=False) if pair[1]])

    def _filled_rows(self) -> Iterator[list[str]]:
        try:
            for cells in self._reader:
                if any(stripped := [cell.strip() for cell in cells]):
                    yield stripped
        except csv.Error as error:
            place = f"{self._origin}, line {self._reader.line_num}"
            raise InputError(f"{place}: not valid CSV: {error}") from None


def plain_number(cell: str) -> str:
    """Text with a decimal comma or a typeset minus, as Python reads it."""
    return cell.strip().replace(",", ".").replace("−", "-")


def is_number(cell: str) -> bool:
    return re.fullmatch(NUMBER, plain_number(cell)) is not None
