"""Tables with a row for each sample, which a `file` column names."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from fedorbit.errors import InputError
from fedorbit.scenario.text_files import CsvTable, as_text

LABELS_FILE = "labels.csv"
TABLE_NAMES = ("locations.csv", LABELS_FILE)
_FILE_COLUMNS = ("file", "filename", "file_name", "path", "image", "image_name", "image_id", "id")


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    """The table and the line, for messages."""
    file: str
    cells: list[str]
    """One for each column."""


class SampleTable:
    def __init__(self, content: bytes, origin: str, folder: str = "") -> None:
        """`folder` is where the table lies among the samples; it speaks only of those below it."""
        self.origin, self.folder = origin, folder
        self._table = CsvTable(
            as_text(content, origin), origin, lambda keys: len(keys) > 1 and bool(_files(keys))
        )
        self.columns = self._table.columns
        if not self.columns:
            raise InputError(
                f"{origin} needs a header with a column `file`, which names each image, and at"
                " least one other"
            )
        self.titles = self._table.heading[-1][1]
        """The columns as they are written."""
        self.delimiter = self._table.delimiter
        self.file_column = self.columns.index(_files(self.columns)[0])

    def rows(self) -> Iterator[Row]:
        for line, cells, flaw in self._table.rows():
            place = f"{self.origin}, line {line}"
            if flaw and any(cells[len(self.columns) :]):
                raise InputError(f"{place}: {flaw}")
            cells = (cells + [""] * len(self.columns))[: len(self.columns)]
            yield Row(place, cells[self.file_column], cells)


def _files(columns: list[str]) -> list[str]:
    return [name for name in _FILE_COLUMNS if name in columns]


class NameIndex:
    """Finds a sample by its path or by any end of that, with or without the extension."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = [_plain_path(name) for name in names]
        self._whole: dict[str, list[int]] = {}
        self._ends: dict[str, list[int]] = {}
        for number, name in enumerate(self._names):
            for spelling in {name, name.removesuffix(PurePosixPath(name).suffix)}:
                self._whole.setdefault(spelling, []).append(number)
                for end in _shorter_ends(spelling):
                    self._ends.setdefault(end, []).append(number)

    def find(self, row: Row, folder: str) -> int | None:
        """The number of the sample that the row names, if any."""
        path, inside = _plain_path(row.file), f"{folder}/" if folder else ""
        guesses = [
            self._whole.get(inside + path, []),
            self._ends.get(path, []),
            # A path from further up than the data's own folder.
            *(self._whole.get(end, []) for end in [path, *_shorter_ends(path)]),
        ]
        for numbers in guesses:
            found = [number for number in numbers if self._names[number].startswith(inside)]
            if len(found) > 1:
                first, second = (self._names[number] for number in found[:2])
                raise InputError(
                    f"{row.place}: {row.file} may be {first} or {second}; give more of its path"
                )
            if found:
                return found[0]
        return None


def _plain_path(text: str) -> str:
    parts = unicodedata.normalize("NFC", text).replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", "."))


def _shorter_ends(path: str) -> Iterator[str]:
    while path := path.partition("/")[2]:
        yield path
